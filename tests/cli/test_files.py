import base64
import json
import os
import signal
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import preprocessing

import stream_scale as ss
from stream_scale.jobs import learn
from tests.support.commands import read_lines, refusal, run, write_lines
from tests.support.topics import wait_for

SUFFIXES = ["jsonl", "csv", "parquet", "tsv.gz"]
SCALES = "--scale", "a=standard", "--scale", "b=minmax", "--scale", "c=maxabs"


def save(frame, name):
    if name.endswith("parquet"):
        frame.to_parquet(name)
    elif name.endswith("jsonl"):
        write_lines(name, frame.to_dict("records"))
    else:
        frame.to_csv(name, index=False, sep="\t" if ".tsv" in name else ",")
    return name


def load(name):
    if name.endswith("parquet"):
        return pd.read_parquet(name)
    if name.endswith("jsonl"):
        return pd.DataFrame(read_lines(name))
    separator = "\t" if ".tsv" in name else ","
    return pd.read_csv(name, sep=separator, dtype={"id": str}, float_precision="round_trip")


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.lognormal(size=(300, 3)), columns=list("abc"))
    frame.loc[::17, "b"] = np.nan
    return frame.assign(id=[f"{n:05}" for n in range(300)], g=rng.choice(list("xyz"), 300))


@pytest.mark.parametrize("sink", SUFFIXES)
@pytest.mark.parametrize("source", SUFFIXES)
def test_every_pairing_agrees_with_scikit_learn(frame, source, sink):
    source = save(frame, f"in.{source}")
    run("fit", source, *SCALES, "-o", "s.json")
    run("transform", source, f"out.{sink}", "--snapshot", "s.json")
    expected = frame.assign(
        a=preprocessing.scale(frame.a),
        b=preprocessing.minmax_scale(frame.b),
        c=preprocessing.maxabs_scale(frame.c),
    )
    pd.testing.assert_frame_equal(load(f"out.{sink}"), expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("options", [["--keep-raw"], ["--by", "g", "--min-count", "5"]], ids=str)
def test_all_formats_learn_to_the_same_bits(frame, options):
    for suffix in SUFFIXES:
        source = save(frame, f"in.{suffix}")
        run("transform", source, f"out.{suffix}", "--learn", *SCALES, *options)
        pd.testing.assert_frame_equal(load(f"out.{suffix}"), load("out.jsonl"), check_exact=True)
        run("fit", source, *SCALES, *options, "-o", f"{suffix}.json")
        assert ss.Snapshot.load(f"{suffix}.json").id == ss.Snapshot.load("jsonl.json").id
    assert not load("out.jsonl").a.equals(frame.a)
    assert (
        run("transform", "in.csv", "-", "--learn", *SCALES, *options) == Path("out.csv").read_text()
    )


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_warm_start_goes_on_as_if_never_stopped(frame, suffix):
    run("fit", save(frame[:100], "first.jsonl"), *SCALES, "-o", "s.json")
    run(
        "transform",
        save(frame[100:], f"rest.{suffix}"),
        "warm.jsonl",
        "--learn",
        "--snapshot",
        "s.json",
    )
    run("transform", save(frame, "all.jsonl"), "whole.jsonl", "--learn", *SCALES)
    assert read_lines("warm.jsonl") == read_lines("whole.jsonl")[100:]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_period_keeps_the_test_days_out(suffix):
    days = pd.DataFrame({"a": [1, 2, 4, 8], "at": [f"2026-03-0{day}" for day in range(1, 5)]})
    fit = "fit", save(days, f"in.{suffix}"), "--scale", "a=standard", "--time-field", "at"
    run(*fit, "-o", "s.json", "--since", "2026-03-02", "--until", "2026-03-04")
    facts = ss.Snapshot.load("s.json").describe()["a"]
    assert (facts["count"], facts["missing"], facts["mean"]) == (2, 0, 3)
    assert "no records in that period" in refusal(*fit, "-o", "s.json", "--since", "2026-04-01")
    run(*fit, "-o", "s.json", "--window-size", "36h")
    assert ss.Snapshot.load("s.json").describe()["a"]["mean"] == 6


@pytest.mark.parametrize(
    ("suffix", "place"), [("jsonl", "line 70000"), ("csv", "line 70001"), ("parquet", "row 70000")]
)
@pytest.mark.thorough
def test_a_value_that_the_scaler_refuses_is_named_by_its_place(suffix, place):
    values = np.arange(1.0, 70_011)
    values[69_999] = 0
    source = save(pd.DataFrame({"a": values, "b": 1}), f"in.{suffix}")
    fit = "fit", source, "--scale", "a=box-cox", "-o", "s.json"
    assert f"{source}, {place}: " in refusal(*fit)
    run(*fit, "--dead-letters", "bad.jsonl")
    assert ss.Snapshot.load("s.json").profile().records == 70_009
    transform = "transform", source, f"out.{suffix}", "--snapshot", "s.json"
    assert f"{source}, {place}: " in refusal(*transform)
    assert not Path(f"out.{suffix}").exists()
    run(*transform, "--dead-letters", "bad.jsonl")
    assert len(load(f"out.{suffix}")) == 70_009
    assert [letter["position"] for letter in read_lines("bad.jsonl")] == [f"{source}, {place}"]


def test_dead_letters_keep_bytes_position_and_reason():
    Path("in.jsonl").write_bytes(b'{"a":1}\n\n{"a":\n{"a":"\xff"}\nnull\n{"a":3}\n')
    options = "--learn", "--scale", "a=standard", "--dead-letters", "bad.jsonl"
    run("transform", "in.jsonl", "out.jsonl", *options)
    assert read_lines("out.jsonl") == [{"a": 0}, None, {"a": 1}]
    cut, binary = read_lines("bad.jsonl")
    assert (cut["position"], cut["record"]) == ("in.jsonl, line 3", '{"a":')
    assert base64.b64decode(binary["record_base64"]) == b'{"a":"\xff"}'
    assert "UTF-8" in binary["reason"]


def test_a_run_stops_when_most_records_are_bad():
    write_lines("in.jsonl", [{"a": 1 if n % 3 == 0 else "x"} for n in range(3000)])
    fit = "fit", "in.jsonl", "--scale", "a=standard", "-o", "s.json", "--dead-letters", "bad.jsonl"
    assert "2,000 of 3,000" in refusal(*fit)
    run(*fit, "--max-bad-share", "1")
    assert len(read_lines("bad.jsonl")) == 2000


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("transform in.jsonl in.jsonl --snapshot s.json", "also the source"),
        ("transform in.jsonl s.json --snapshot s.json", "snapshot"),
        ("transform in.jsonl o.jsonl --snapshot s.json --dead-letters in.jsonl", "also the source"),
        ("transform in.jsonl o.jsonl --snapshot s.json --dead-letters ./o.jsonl", "both"),
        ("transform in.jsonl no/o.jsonl --snapshot s.json", "no/o.jsonl"),
        ("transform no.jsonl o.jsonl --snapshot s.json", "no.jsonl"),
        ("transform other.jsonl o.jsonl --snapshot s.json", "matches 'a'"),
        ("transform in.jsonl o.jsonl --snapshot in.jsonl", "in.jsonl"),
        ("transform in.jsonl o.jsonl --snapshot s.json --group g", "topic"),
        ("transform in.jsonl o.jsonl --snapshot s.json --scale a=robust", "--scale"),
        ("transform in.jsonl o.jsonl --snapshot s.json --scale a=robust --learn", "--scale"),
        ("transform in.jsonl o.jsonl --snapshot s.json --follow", "kafka://"),
        ("transform in.jsonl o.jsonl --snapshot s.json --workers 2", "topic"),
        ("transform in.jsonl o.jsonl --scale a=robust", "--learn"),
        ("fit in.jsonl --scale a=robust -o in.jsonl", "also the source"),
        ("fit in.jsonl --scale a=robust -o no/s.json", "folder"),
        ("fit array.json --scale a=robust -o s.json", "one object on each line"),
        ("fit empty.jsonl --scale a=robust -o s.json", "no records"),
    ],
)
def test_a_refusal_leaves_every_file_as_it_was(arguments, cause):
    run(
        "fit",
        write_lines("in.jsonl", [{"a": 1}, {"a": 2}]),
        "--scale",
        "a=robust,clip=3",
        "-o",
        "s.json",
    )
    write_lines("other.jsonl", [{"b": 1}])
    write_lines("array.json", [[1, 2]])
    write_lines("empty.jsonl", [])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in refusal(*arguments.split())
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_parquet_keeps_its_types_and_its_nesting():
    nested = pa.array([{"x": 1, "s": "p"}, None, {"x": 4, "s": "q"}])
    table = pa.table(
        {
            "n": nested,
            "f": pa.array([1, 2, None], pa.float32()),
            "d": pa.array([Decimal("0.10"), Decimal("0.20"), Decimal("0.40")]),
            "id": pa.array([2**63 - 1, 2, 3]),
        }
    )
    pq.write_table(table, "in.parquet")
    scales = [f"--scale={name}=maxabs" for name in ("n.x", "f", "d")]
    run("fit", "in.parquet", *scales, "--keep-raw", "-o", "s.json")
    run("transform", "in.parquet", "out.parquet", "--snapshot", "s.json")
    out = pq.read_table("out.parquet")
    assert out["n"].to_pylist() == [
        {"x": 0.25, "x_raw": 1, "s": "p"},
        None,
        {"x": 1, "x_raw": 4, "s": "q"},
    ]
    assert out["f"].equals(pa.chunked_array([[0.5, 1, None]], pa.float32()))
    assert out["d"].to_pylist() == [0.25, 0.5, 1]
    assert out["d_raw"].equals(table["d"])
    assert out["id"].equals(table["id"])


def test_an_unknown_column_that_passes_keeps_its_text():
    run("fit", write_lines("in.jsonl", [{"x1": 2}]), "--scale", "x*=maxabs", "-o", "s.json")
    transform = "transform", "-", "-", "--format", "csv", "--snapshot", "s.json"
    assert "'x2'" in refusal(*transform, stdin="x1,x2\n1,00123\n")
    assert run(*transform, "--on-unknown", "pass", stdin="x1,x2\n1,00123\n") == "x1,x2\n0.5,00123\n"


def test_a_glob_of_files_gives_the_snapshot_of_one(frame):
    for start in (0, 100, 200):
        save(frame[start : start + 100], f"part{start:03}.jsonl")
    assert "[ab] matched a, b\n" in run(
        "fit", "part*.jsonl", "--scale", "[ab]=robust", "-o", "s.json"
    )
    whole = ss.fit(Path(save(frame, "all.jsonl")), ss.ColumnScaler({"[ab]": ss.RobustScaler()}))
    assert ss.Snapshot.load("s.json").id == whole.id


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_whose_name_is_not_utf_8_is_fitted():
    run("fit", write_lines("caf\udce9.jsonl", [{"x": 1}]), "--scale", "x=maxabs", "-o", "s.json")
    assert ss.Snapshot.load("s.json").metadata["source"] == r"caf\udce9.jsonl"


def test_show_prints_the_fitted_values_and_no_control_characters():
    write_lines("in.jsonl", [{"[b]\x1b[2J": value} for value in (2, 4, None)])
    run("fit", "in.jsonl", "--scale", "*=standard", "-o", "s.json")
    *_, header, _, row = run("show", "s.json").splitlines()
    cells = dict(zip(header.split(), row.split(), strict=True))
    expected = {"feature": r"[b]\x1b[2J", "count": "2", "missing": "1", "mean": "3", "std": "1"}
    assert cells.items() >= expected.items()
    assert json.loads(run("show", "s.json", "--json"))["id"] == ss.Snapshot.load("s.json").id


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_on_batch_hears_of_the_scaled_records(suffix):
    source, scaler, heard = save(pd.DataFrame({"a": [2, 1]}), f"in.{suffix}"), ss.MaxAbsScaler(), []
    snapshot = ss.fit(source, scaler)
    assert ss.transform(source, "out.jsonl", snapshot.freeze(), heard.append).records == 2
    learn(source, "out.jsonl", scaler, heard.append)
    assert [batch.records() for batch in heard] == [[{"a": 1}, {"a": 0.5}]] * 2
    assert [batch.snapshot_id for batch in heard] == [snapshot.id, None]
    assert scaler.records == 0
    with pytest.raises(ss.ConfigError, match="freeze"):
        ss.transform(source, "out.jsonl", scaler)


def piped(sink):
    start = [
        sys.executable,
        "-m",
        "stream_scale",
        "transform",
        "-",
        sink,
        "--learn",
        "--scale=a=maxabs",
    ]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(start, bufsize=0, **pipes)


def test_a_pipe_is_scaled_line_by_line_and_a_reader_may_leave():
    with piped("-") as process:
        for value, expected in (2, 1.0), (1, 0.5):
            process.stdin.write(b'{"a":%d}\n' % value)
            assert json.loads(process.stdout.readline()) == {"a": expected}
        process.stdout.close()
        process.stdin.write(b'{"a":1}\n')
        assert (process.wait(), process.stderr.read()) == (141, b"")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.thorough
def test_a_signal_leaves_no_half_written_file(how):
    with piped("out.jsonl") as process:
        process.stdin.write(b'{"a":1}\n' * 5000)
        wait_for(lambda: any(path.stat().st_size for path in Path().iterdir()))
        process.send_signal(how)
        assert process.wait() == 128 + how
    assert os.listdir() == []
