import os

import numpy as np
import pyarrow as pa
import pytest
import sqlglot

import stream_scale as ss
from stream_scale.defaults import SQL_DIALECTS
from stream_scale.export import to_sql
from tests.support import databases, sql_checks
from tests.support.exports import CASES, case
from tests.support.scalers import KINDS, each, learned

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["duckdb", "sqlite", "postgres"])
def engine(request):
    if request.param != "postgres":
        yield request.param, getattr(databases, f"on_{request.param}")
        return
    if not databases.postgres_programs():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install PostgreSQL's server")
    with databases.postgres() as run:
        yield "postgres", run


@each("name", CASES)
def test_a_query_agrees_with_the_frozen_scaler(engine, name):
    sql_checks.check(engine, *case(name))


def test_names_stay_text(engine):
    sql_checks.check_names(engine)


def test_a_key_of_any_type_and_spelling_finds_its_group(engine):
    sql_checks.check_keys(engine)


def test_groups_of_every_kind(engine):
    sql_checks.check_groups(engine)


def test_thousands_of_groups(engine):
    rng = np.random.default_rng(0)
    table = pa.table({"k": [f"k{n // 2}" for n in range(5000)], "x": rng.normal(size=5000)})
    scaler = ss.GroupScaler(ss.StandardScaler(), by="k", min_count=2)
    scaler.learn_many(table)
    sql_checks.check(engine, scaler.freeze(), table[::50])


def test_a_long_embedding(engine):
    rows = np.random.default_rng(0).normal(size=(3, 384))
    table = pa.table(list(rows.T), [f"emb[{place}]" for place in range(384)])
    scaler = ss.ColumnScaler({"emb": ss.Normalizer()})
    scaler.learn_one({"emb": rows[0].tolist()})
    sql_checks.check(engine, scaler.freeze(), table)


def test_integers_are_not_divided_as_integers(engine):
    table = pa.table({"x": [1, 2, 2**62, None]})
    sql_checks.check(engine, learned(ss.MaxAbsScaler(), [4]).freeze(), table)


def test_what_box_cox_refuses_spoils_only_itself(engine):
    dialect, run = engine
    frozen = learned(KINDS["box-cox"](), [1, 10, 100]).freeze()
    outputs = run(pa.table({"x": [0.0, -1.0, 10.0]}), to_sql(frozen, dialect=dialect))["x"]
    np.testing.assert_allclose(np.array(outputs, float), [np.nan, np.nan, 0], atol=1e-4)


def test_a_missing_column_is_an_error_and_not_a_text(engine):
    dialect, run = engine
    frozen = learned(ss.MaxAbsScaler(), [4], "load").freeze()
    with pytest.raises(Exception, match="load"):
        run(pa.table({"y": [1.0]}), to_sql(frozen, dialect=dialect))


def test_sqlite_does_not_read_text_as_zero():
    query = to_sql(learned(ss.StandardScaler(), [1, 3]).freeze(), dialect="sqlite")
    assert databases.on_sqlite(pa.table({"x": ["", "n/a", "5"]}), query) == {"x": [None, None, 3]}


@each("dialect", SQL_DIALECTS)
def test_every_dialect_parses_as_one_select_of_the_right_names(dialect):
    names = sql_checks.HOSTILE
    columns = ss.ColumnScaler(dict(zip(names, (make() for make in KINDS.values()), strict=True)))
    scaler = ss.GroupScaler(columns, by="k", min_count=1)
    for place, key in enumerate([*names, 7], 1):
        scaler.learn_one({"k": key} | dict.fromkeys(names, place))
    frozen = scaler.freeze()
    [select] = sqlglot.parse(to_sql(frozen, dialect=dialect, table="my db.it's"), dialect)
    assert select.named_selects == frozen.order
    [table] = (table for table in select.find_all(sqlglot.exp.Table) if table.db)
    assert (table.db, table.name) == ("my db", "it's")
    assert {*names} <= {text.this for text in select.find_all(sqlglot.exp.Literal)}


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("x", {"dialect": "oracle"}, "dialect"),
        ("x", {"keep": ["X"]}, "one column"),
        ("x", {"table": "a..b"}, "SCHEMA.NAME"),
        ("x" * 64, {"dialect": "postgres"}, "as a name"),
        ("${spark.master}", {"dialect": "spark"}, "as a name"),
        ("a\0", {}, "as a name"),
    ],
)
def test_what_sql_cannot_say_is_refused(name, options, cause):
    with pytest.raises(ss.ConfigError, match=cause):
        to_sql(learned(ss.MaxAbsScaler(), [4], name).freeze(), **options)
