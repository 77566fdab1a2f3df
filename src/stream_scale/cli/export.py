"""`stream-scale export`."""

from pathlib import Path

import click

from stream_scale.cli.framework import subcommand, was_typed
from stream_scale.cli.targets import protect_snapshot, write
from stream_scale.defaults import SQL_DIALECTS
from stream_scale.errors import ConfigError


@subcommand("export")
@click.argument("snapshot", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--format",
    "form",
    type=click.Choice(["onnx", "sql", "serving"]),
    required=True,
    help="An ONNX model, a SELECT, or a snapshot of the mappings alone.",
)
@click.option(
    "--dialect",
    type=click.Choice(SQL_DIALECTS, case_sensitive=False),
    default="duckdb",
    help="The database that will run the SQL.",
)
@click.option("--table", default="records", help="The table that the SQL reads.")
@click.option(
    "--keep", metavar="COLUMN", multiple=True, help="A column that the SQL hands on, such as an id."
)
@click.option("-o", "--output", metavar="FILE", required=True, help="The file to write, or -.")
def command(
    snapshot: Path, form: str, dialect: str, table: str, keep: tuple[str, ...], output: str
) -> None:
    """Write the scaler in a SNAPSHOT file in a form that other runtimes serve."""
    from stream_scale import Snapshot, export

    for option in ("dialect", "table", "keep"):
        if form != "sql" and was_typed(option):
            raise ConfigError(f"--{option} is for --format sql")
    frozen = Snapshot.load(snapshot).freeze()
    protect_snapshot(snapshot, output)
    if form == "sql":
        data = export.to_sql(frozen, dialect=dialect, table=table, keep=keep).encode()
    elif form == "onnx":
        data = export.to_onnx(frozen).SerializeToString()
    else:
        data = export.to_serving(frozen).to_bytes()
    write(output, data)
