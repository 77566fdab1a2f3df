"""Files through `fit` and `transform`, as functions and as commands."""

import csv
import gzip
import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from sklearn.preprocessing import StandardScaler

import stream_scale as ss
from stream_scale.cli import main
from stream_scale.records.files import blocks

ROWS = 3000
SCALE = "--scale income=standard --scale 'sensor_*=quantile-normal'"
SOURCES = ["a.csv", "saved.csv", "a.tsv.gz", "a.parquet", "parts/*", "a.jsonl"]


def run(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def load(name):
    if ".parquet" in name:
        return pd.read_parquet(name)
    if ".jsonl" in name:
        return pd.DataFrame(map(json.loads, Path(name).read_text().splitlines()))
    delimiter = "\t" if ".tsv" in name else ","
    return pd.read_csv(name, sep=delimiter, dtype={"id": str}, float_precision="round_trip")


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """A frame, and a folder with its rows in every format."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": [f"{row:05}" for row in range(ROWS)],
            "income": np.where(random.random(ROWS) < 0.1, np.nan, random.normal(6e4, 1e4, ROWS)),
            "sensor_1": random.lognormal(size=ROWS),
        }
    )
    with chdir(folder := tmp_path_factory.mktemp("samples")):
        frame.to_csv("a.csv", index=False)
        frame.to_csv("a.tsv.gz", sep="\t", index=False)
        frame.to_parquet("a.parquet", row_group_size=700)
        saved = frame.rename(columns={"income": "Income", "sensor_1": "Sensor 1"}).to_csv(
            sep=";", decimal=",", na_rep="NA", index=False, lineterminator="\r\n"
        )
        Path("saved.csv").write_bytes(f"\ufeffReport\r\n\r\n{saved}".encode())
        Path("parts").mkdir()
        frame[:1234].to_csv("parts/1.csv", index=False)
        frame[1234:].to_parquet("parts/2.parquet", index=False)
        Path("a.jsonl").write_text("".join(json.dumps(r) + "\n" for r in frame.to_dict("records")))
    return frame, folder


@pytest.fixture(autouse=True)
def frame(samples, tmp_path, monkeypatch):
    """The rows of the samples, which are copied to the current folder."""
    rows, folder = samples
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(blocks, "BLOCK", 20_000)
    return rows.copy()


@pytest.fixture
def snapshot():
    run(f"fit a.csv {SCALE} -o scaler.json")
    return ss.Snapshot.load("scaler.json")


@pytest.mark.parametrize("source", SOURCES[1:])
def test_the_same_rows_give_the_same_snapshot(snapshot, source):
    run(f"fit '{source}' {SCALE} -o other.json")
    assert ss.Snapshot.load("other.json").id == snapshot.id


@pytest.mark.parametrize("sink", ["out.csv", "out.tsv.gz", "out.parquet", "out.jsonl"])
@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.thorough
def test_one_snapshot_gives_the_same_bits_between_all_formats(frame, snapshot, source, sink):
    frozen = snapshot.freeze()
    expected = pd.DataFrame(map(frozen.transform_one, frame.to_dict("records")))
    run(f"transform '{source}' {sink} --snapshot scaler.json")
    pd.testing.assert_frame_equal(load(sink), expected, check_exact=True)


def test_the_output_equals_scikit_learns(frame):
    fitted = ss.fit("saved.csv", ss.ColumnScaler({"income": ss.StandardScaler()}))
    ss.transform("saved.csv", "out.csv", fitted.freeze())
    expected = StandardScaler().fit_transform(frame[["income"]])
    np.testing.assert_allclose(load("out.csv")[["income"]], expected, rtol=0, atol=1e-9)


def test_a_bad_row_stops_the_run_or_becomes_a_dead_letter(snapshot):
    with open("a.csv", "a") as file:
        file.write("99999,lots,1\n")
    assert f"a.csv, line {ROWS + 2}" in run("transform a.csv out.csv --snapshot scaler.json", 2)
    assert not list(Path().glob("*out.csv*"))
    run("transform a.csv out.csv --snapshot scaler.json --dead-letters dead.jsonl")
    assert len(load("out.csv")) == ROWS
    [letter] = Path("dead.jsonl").read_text().splitlines()
    assert "99999,lots,1" in letter
    assert f"line {ROWS + 2}" in letter


def test_a_value_that_the_scaler_refuses_is_reported_with_its_line():
    Path("b.csv").write_text("x\n1\n\n-2\n3\n")
    assert "b.csv, line 4" in run("fit b.csv --scale x=box-cox -o scaler.json", 2)


@pytest.mark.parametrize(
    "line", ["transform a.csv a.csv --snapshot scaler.json", f"fit a.csv {SCALE} -o a.csv"]
)
def test_the_source_is_never_replaced(snapshot, line):
    before = Path("a.csv").read_bytes()
    assert "is also the source" in run(line, 2)
    assert Path("a.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("source", "option", "cell"),
    [("b.jsonl", "", "'=A1"), ("b.jsonl", "--keep-formulas", "=A1"), ("b.csv", "", "=A1")],
)
def test_formulas_are_guarded_on_their_way_into_a_spreadsheet(snapshot, source, option, cell):
    Path("b.jsonl").write_text('{"income":1,"sensor_1":1,"note":"=A1"}\n')
    Path("b.csv").write_text("income,sensor_1,note\n1,1,=A1\n")
    run(f"transform {source} out.csv --snapshot scaler.json {option}")
    assert next(csv.DictReader(Path("out.csv").read_text().splitlines()))["note"] == cell


def test_a_period_in_a_spreadsheets_dates():
    Path("b.csv").write_text("Day;x\n01/02/2026;1\n02/02/2026;3\n01/03/2026;100\n")
    line = "fit b.csv --scale x=standard --time-field day --until 2026-03-01 -o scaler.json"
    assert "line 2" in run(line, 2)
    run(f"{line} --time-format dmy")
    assert ss.Snapshot.load("scaler.json").describe()["x"]["mean"] == 2


def test_pandas_reads_back_a_scaled_integer_column_with_its_index():
    index = pd.Index(["a", "b", "c"], name="key")
    pd.DataFrame({"x": pd.array([1, None, 2], "Int64")}, index).to_parquet("b.parquet")
    frozen = ss.fit("b.parquet", ss.ColumnScaler({"x": ss.MaxAbsScaler()})).freeze()
    ss.transform("b.parquet", "out.parquet", frozen)
    pd.testing.assert_frame_equal(load("out.parquet"), pd.DataFrame({"x": [0.5, None, 1]}, index))


def test_a_nested_feature_in_parquet():
    pq.write_table(pa.table({"d": [{"x": 1, "n": "a"}, None, {"x": 2, "n": "b"}]}), "b.parquet")
    frozen = ss.fit("b.parquet", ss.ColumnScaler({"d.x": ss.MaxAbsScaler()})).freeze()
    ss.transform("b.parquet", "out.parquet", frozen)
    scaled = pq.read_table("out.parquet")["d"].to_pylist()
    assert scaled == [{"x": 0.5, "n": "a"}, None, {"x": 1.0, "n": "b"}]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.thorough
def test_pipes(snapshot, kind):
    run(f"transform a.{kind} out.{kind} --snapshot scaler.json")
    line = f"-m stream_scale transform - - --format {kind} --snapshot scaler.json"
    data = Path(f"a.{kind}").read_bytes()
    done = subprocess.run([sys.executable, *line.split()], input=data, capture_output=True)
    assert done.stdout == Path(f"out.{kind}").read_bytes(), done.stderr


def test_the_commands_in_the_manual_run():
    Path("history").mkdir()
    Path("history/1.csv.gz").write_bytes(gzip.compress(Path("a.csv").read_bytes()))
    Path("saved.csv").rename("today.csv")
    manual = (Path(__file__).parents[2] / "docs/files.md").read_text(encoding="utf-8")
    for line in re.findall(r"^stream-scale (.*)", manual, re.MULTILINE):
        run(line)
    assert len(load("scaled.parquet")) == ROWS
