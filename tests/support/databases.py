"""Real SQL engines behind one call: load an Arrow table as `records`, and run a query on it."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import psycopg
import pyarrow as pa
from psycopg import sql

from tests.support.broker import free_ports

POSTGRES_TYPES = {
    "double": "float8",
    "float": "float4",
    "int64": "bigint",
    "string": "text",
    "bool": "boolean",
    "date32[day]": "date",
    "timestamp[us]": "timestamp",
    "timestamp[us, tz=UTC]": "timestamptz",
}


def postgres_programs():
    """Return the folder of the server's programs, or None. Debian keeps them off the path."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).parent


@contextmanager
def postgres():
    """Start a server on loopback. It refuses to run as root."""
    programs, [port] = postgres_programs(), free_ports(1)
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "--no-sync", "--auth=trust", "--username=test", "-E", "UTF8", "--no-locale")
        settings = f"-h 127.0.0.1 -p {port} -k {folder} -c fsync=off -c timezone=UTC"
        call("pg_ctl", "start", "--wait", "-l", "log", "-o", settings)
        try:
            address = f"postgresql://test@127.0.0.1:{port}/postgres"
            with psycopg.connect(address, autocommit=True) as connection:
                yield lambda table, query: on_postgres(connection, table, query)
        finally:
            call("pg_ctl", "stop", "--wait", "--mode=immediate")


def on_postgres(connection, table, query):
    kinds = [POSTGRES_TYPES.get(str(field.type), "numeric") for field in table.schema]
    pairs = zip(table.column_names, kinds, strict=True)
    columns = sql.SQL(", ").join(sql.Identifier(name) + sql.SQL(f" {kind}") for name, kind in pairs)
    connection.execute(
        sql.SQL("DROP TABLE IF EXISTS records; CREATE TABLE records ({})").format(columns)
    )
    with connection.cursor().copy("COPY records FROM STDIN") as copy:
        for row in rows_of(table):
            copy.write_row(row)
    return columns_of(connection.execute(query))


def on_duckdb(table, query):
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        connection.register("records", table)
        return columns_of(connection.execute(query))


def on_sqlite(table, query):
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in table.column_names)
    plain = (type(None), int, float)
    rows = [
        [cell if isinstance(cell, plain) else str(cell) for cell in row] for row in rows_of(table)
    ]
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE records ({names})")
        connection.executemany(
            f"INSERT INTO records VALUES ({','.join('?' * table.num_columns)})", rows
        )
        return columns_of(connection.execute(query))


def on_spark(spark, table, query):
    spark.createDataFrame(table).coalesce(1).createOrReplaceTempView("records")
    return spark.sql(query).toArrow().to_pydict()


def rows_of(table: pa.Table):
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def columns_of(cursor):
    names = [column[0] for column in cursor.description]
    return dict(zip(names, map(list, zip(*cursor.fetchall(), strict=True)), strict=True))
