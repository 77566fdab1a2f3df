import sys
from pathlib import Path

import onnx
import pandas as pd
import pyarrow as pa
import pytest

import stream_scale as ss
from tests.support.commands import refusal, run
from tests.support.databases import on_duckdb
from tests.support.exports import run_onnx
from tests.support.flights import flights


@pytest.fixture(autouse=True)
def fitted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("id,x\n1,2\n2,4\n")
    run("fit", "rows.csv", "--scale", "x=standard", "-o", "scaler.json")


def test_onnx():
    run("export", "scaler.json", "--format", "onnx", "-o", "scaler.onnx")
    assert run_onnx(onnx.load("scaler.onnx"), [[5]])[0].tolist() == [[2]]


def test_sql():
    query = run("export", "scaler.json", "--format", "sql", "--keep", "id", "-o", "-")
    assert on_duckdb(pa.table({"x": [5], "id": [7]}), query) == {"id": [7], "x": [2]}
    options = "--format", "sql", "--dialect", "bigquery", "--table", "my-project.lake.rows"
    assert "FROM `my-project`.`lake`.`rows`" in run("export", "scaler.json", *options, "-o", "-")


def test_serving_has_the_mappings_and_nothing_else_that_was_learned():
    rows = flights()[["origin", "distance", "dep_delay"]].copy()
    rows.loc[0] = "rare key", 987654, 0
    rows.to_csv("flights.csv", index=False)
    run("fit", "flights.csv", "--scale", "d*=robust", "--by", "origin", "-o", "full.json")
    run("export", "full.json", "--format", "serving", "-o", "small.json")
    for learned in ("rare key", "987654", '"learned"', "centroids", "flights.csv"):
        assert learned in Path("full.json").read_text()
        assert learned not in Path("small.json").read_text()
    full, small = (ss.Snapshot.load(name) for name in ("full.json", "small.json"))
    assert small.metadata == {"exported_from": full.id}
    assert small.freeze().order == full.freeze().order
    outputs = (each.freeze().transform_many(rows) for each in (full, small))
    pd.testing.assert_frame_equal(*outputs, check_exact=True)


def test_serving_where_every_group_is_too_small():
    Path("rows.csv").write_text("who,x\nann,2\nbob,4\n")
    run("fit", "rows.csv", "--scale", "x=standard", "--by", "who", "-o", "full.json")
    run("export", "full.json", "--format", "serving", "-o", "small.json")
    assert '"ann"' not in Path("small.json").read_text()
    assert ss.Snapshot.load("small.json").freeze().vector({"who": "ann", "x": 5}).tolist() == [2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--format onnx --table t -o out", "--table is for --format sql"),
        ("--format serving -o ./scaler.json", "the snapshot itself"),
        ("--format sql --keep x -o out", "one column"),
        ("--format sql -o absent/out", "absent/out"),
    ],
)
def test_refusals(arguments, cause):
    assert cause in refusal("export", "scaler.json", *arguments.split())
    assert not Path("out").exists()


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sqlglot", None)
    monkeypatch.delitem(sys.modules, "stream_scale.export.sql_query", raising=False)
    assert "stream-scale[export]" in refusal(
        "export", "scaler.json", "--format", "sql", "-o", "out"
    )


def test_the_commands_in_the_docs():
    page = (Path(__file__).parents[2] / "docs" / "serving.md").read_text(encoding="utf-8")
    commands = [line.split()[1:] for line in page.splitlines() if line.startswith("stream-scale ")]
    assert len(commands) == 4
    for arguments in commands:
        run(*arguments)
