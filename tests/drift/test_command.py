"""`stream-scale drift` on files."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stream_scale as ss
from stream_scale.cli.drift import command
from tests.support.commands import invoke

DOCS = Path(__file__).parents[2] / "docs" / "drift.md"


def run(line, stdin=None):
    return invoke(*shlex.split(line), stdin=stdin)


def records(seed, count=6000):
    rng = np.random.default_rng(seed)
    times = pd.date_range("2026-03-01", periods=count, freq="6s").astype(str)
    return pd.DataFrame({"time": times, "a": rng.normal(size=count), "b": rng.poisson(3, count)})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    records(0).to_csv("history.csv", index=False)
    records(1).to_csv("steady.csv", index=False)
    moved = records(2)
    moved.loc[4000:, "a"] += 1
    moved.to_csv("moved.csv", index=False)
    moved.to_json("moved.jsonl", orient="records", lines=True)
    moved.to_parquet("moved.parquet")
    assert run("fit history.csv --scale a=standard --scale b=minmax -o scaler.json").exit_code == 0


def test_a_steady_file_exits_with_0():
    result = run("drift steady.csv --snapshot scaler.json")
    assert result.exit_code == 0
    assert "No drift: 6,000 records, alarms in 0 of 3 windows." in result.stdout


@pytest.mark.parametrize("name", ["moved.csv", "moved.jsonl", "moved.parquet"])
@pytest.mark.slow
def test_drift_exits_with_1_and_is_named(name):
    result = run(f"drift {name} --snapshot scaler.json --html report.html")
    assert result.exit_code == 1
    assert "a: the mean rose" in result.stdout
    assert "Drift in 1 of 2 features" in Path("report.html").read_text("utf-8")
    assert run(f"drift {name} --snapshot scaler.json --feature b").exit_code == 0


def test_a_file_shorter_than_a_window_is_still_checked():
    result = run("drift - --snapshot scaler.json", stdin='{"a": 9, "b": 3}\n' * 50)
    assert result.exit_code == 1


@pytest.mark.parametrize("name", ["lost.csv", "lost.jsonl", "lost.parquet"])
def test_a_lost_column_is_drift(name):
    frame = records(1).drop(columns="b")
    frame.to_csv("lost.csv", index=False)
    frame.to_json("lost.jsonl", orient="records", lines=True)
    frame.to_parquet("lost.parquet")
    result = run(f"drift {name} --snapshot scaler.json")
    assert (result.exit_code, "b: vanished" in result.stdout) == (1, True)


def test_json_has_a_line_for_each_window_of_time():
    result = run("drift moved.csv --snapshot scaler.json --window 2h --time-field time --json")
    windows = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(w["start"][11:16], w["records"], w["drifted"]) for w in windows[2:]] == [
        ("04:00", 1200, []),
        ("06:00", 1200, ["a"]),
        ("08:00", 1200, ["a"]),
    ]


def test_a_period_is_checked_alone():
    line = "drift moved.csv --snapshot scaler.json --time-field time --until 2026-03-01T06:00"
    assert run(line).exit_code == 0


def test_calibrating_in_place_keeps_the_id_and_sets_the_window():
    before = ss.Snapshot.load("scaler.json")
    result = run("drift history.csv --snapshot scaler.json --window 500 --calibrate scaler.json")
    assert "12 windows of 500" in result.stdout
    assert ss.Snapshot.load("scaler.json").id == before.id
    assert "of 12 windows" in run("drift moved.csv --snapshot scaler.json").stdout
    short = run("drift - --snapshot scaler.json", stdin='{"a": 9, "b": 3}\n' * 50)
    assert (short.exit_code, "fill no window" in short.stderr) == (2, True)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("steady.csv --window 1h", "--time-field"),
        ("backwards.csv --window 1h --time-field time", "sort them"),
        ("empty.jsonl", "no records"),
        ("text.jsonl", "line 2"),
        ("steady.csv --html steady.csv", "steady.csv"),
        ("steady.csv --html scaler.json", "replace the snapshot"),
        ("steady.csv --events topic", "for a topic"),
        ("steady.csv --feature c", "matches 'c'"),
        ("steady.csv --false-alarm-rate 5", "below 1"),
        ("steady.csv --calibrate out.json", "at least 10 whole windows"),
    ],
)
@pytest.mark.thorough
def test_an_error_exits_with_2_and_names_the_cause(line, words):
    records(1)[::-1].to_csv("backwards.csv", index=False)
    Path("empty.jsonl").touch()
    Path("text.jsonl").write_text('{"a": 1}\n{"a": "x"}\n')
    result = run(f"drift {line} --snapshot scaler.json")
    assert result.exit_code == 2
    assert words in result.stderr


@pytest.mark.slow
def test_the_docs_commands_run_or_on_kafka_parse():
    text = DOCS.read_text("utf-8").replace("\\\n", "")
    lines = re.findall(r"^stream-scale ((?:fit|drift) .*)", text, re.MULTILINE)
    Path("today.csv").write_bytes(Path("moved.csv").read_bytes())
    records(0, 20_000).to_csv("history.csv", index=False)
    assert len(lines) >= 4
    for line in lines:
        if "kafka://" in line:
            command.make_context("drift", shlex.split(line)[1:])
        else:
            assert run(line).exit_code in (0, 1), line
