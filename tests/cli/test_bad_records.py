"""A job scales what it was asked to, or says by name what it did not."""

import json
import os
import subprocess
import sys
import threading
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

import stream_scale as ss
from stream_scale.kafka.observer import Observer
from stream_scale.kafka.worker.processor import Totals
from tests.support.commands import invoke, read_lines, refusal, run, write_lines
from tests.support.schemas import halving

ESCAPE = "\x1b]0;title\x07\x1b[31m"
WRAPPED = [{"v": 30}] + [{"payload": {"v": 30}}] * 3000


def fit(records, *options, scale="v=maxabs"):
    run("fit", write_lines("fit.jsonl", records), "--scale", scale, "-o", "s.json", *options)
    return "--snapshot", "s.json"


def test_records_that_lost_their_features_are_bad():
    source, snapshot = write_lines("in.jsonl", WRAPPED), fit([{"v": 60}])
    assert "line 2: no field matches 'v'" in refusal("transform", source, "o.jsonl", *snapshot)
    letters = "--dead-letters", "dead.jsonl"
    assert "3,000 of 3,001" in refusal("transform", source, "o.jsonl", *snapshot, *letters)
    assert not Path("o.jsonl").exists()
    run("transform", source, "o.jsonl", *snapshot, *letters, "--max-bad-share", 1)
    assert (read_lines("o.jsonl"), len(read_lines("dead.jsonl"))) == ([{"v": 0.5}], 3000)


def test_records_without_features_pass_if_the_fit_had_some():
    source = write_lines("in.jsonl", [{"v": 30}, {"beat": 1}, {"v": None}])
    run("transform", source, "o.jsonl", *fit([{"v": 60}, {"beat": 0}]))
    assert read_lines("o.jsonl") == [{"v": 0.5}, {"beat": 1}, {"v": None}]


@pytest.mark.parametrize("job", [["fit", "-o", "s.json"], ["transform", "o.jsonl", "--learn"]])
@pytest.mark.thorough
def test_a_job_that_learns_refuses_a_feature_that_has_moved(job):
    line = refusal(job[0], write_lines("in.jsonl", WRAPPED), *job[1:], "--scale", "v=maxabs")
    assert "line 2: the record has no feature, but has 'v' at 'payload.v'" in line


@pytest.mark.parametrize("job", [["fit", "-o", "s.json"], ["transform", "o.jsonl", "--learn"]])
def test_a_key_is_found_or_refused(job):
    source = write_lines("in.jsonl", [{"site": "ab"[n % 2], "v": n} for n in range(10)])
    run(job[0], source, *job[1:], "--scale", "v=maxabs", "--by", "Site")
    line = refusal(job[0], source, *job[1:], "--scale", "v=maxabs", "--by", "sites")
    assert "has a value of 'sites'; did you mean 'site'?" in line


@pytest.mark.parametrize("count", [3, 999, 1001])
@pytest.mark.parametrize("command", ["fit", "profile", "transform", "drift"])
def test_mostly_bad_records_are_refused_at_any_size(command, count):
    snapshot = fit({"v": n} for n in range(100))
    Path("in.jsonl").write_text('{"v": 1}\n' + "oops\n" * (count - 1))
    rest = {"fit": ["--scale", "v=maxabs", "-o", "o"], "transform": ["o", *snapshot]}
    arguments = command, "in.jsonl", *(rest | {"profile": [], "drift": snapshot})[command]
    arguments += "--dead-letters", "dead.jsonl"
    assert f"{count - 1:,} of {count:,} records are bad" in refusal(*arguments)
    assert "are bad" not in invoke(*arguments, "--max-bad-share", 1).stderr


@pytest.mark.in_memory
def test_a_dead_letter_says_the_same_in_a_file_and_on_a_topic(topics):
    source, letters = topics.create(), topics.name()
    topics.write(source, [{"a": 1}, {"a": 2}, b"oops"])
    for sink, place in ("o.jsonl", "dead.jsonl"), (topics.url(topics.name()), topics.url(letters)):
        ss.transform(topics.url(source), sink, halving("a"), until_end=True, dead_letters=place)
    [line], [message] = read_lines("dead.jsonl"), topics.read(letters)
    assert line.pop("record").encode() == message.value() == b"oops"
    assert {f"stream-scale-{k}": str(v).encode() for k, v in line.items()} == dict(
        message.headers()
    )
    assert line["position"] == f"{source}, partition 0, offset 2"


@pytest.mark.in_memory
def test_a_burst_or_a_framed_record_stops_no_worker(pipeline):
    pipeline.write([{"a": 1}] * 1000 + [b"\0\0\0\0\7\2\4"] + [{"a": 1}] * 1000)
    assert pipeline.serve() == Totals(records=2001, dead_letters=1)
    pipeline.write([b"oops"] * 150)
    assert pipeline.serve() == Totals(records=150, dead_letters=150)
    assert b"--registry" in dict(pipeline.dead_letters()[0].headers())["stream-scale-reason"]


def test_a_file_job_honours_stop_and_its_observer():
    source, stop, heard = (
        write_lines("in.jsonl", [{"a": 1, "text": "x" * 2000}] * 10_000),
        threading.Event(),
        [],
    )

    class Stopper(Observer):
        def committed(self, commit):
            heard.append(commit.records)
            stop.set()

    totals = ss.transform(source, "o.jsonl", halving("a"), observer=Stopper(), stop=stop)
    assert [totals.records] == heard == [Path("o.jsonl").read_text().count("\n")]
    assert totals.records < 10_000


def test_a_workers_option_is_refused_without_a_worker():
    source = write_lines("in.jsonl", [{"a": 1}])
    with pytest.raises(ss.ConfigError, match="--batch-size is for a worker"):
        ss.transform(source, "o.jsonl", halving("a"), batch_size=10)
    scale = "--scale", "a=maxabs"
    assert "--allow-gaps" in refusal("fit", source, *scale, "-o", "s.json", "--allow-gaps")
    Path("shared.toml").write_text("batch-size = 10\n")
    run("fit", source, *scale, "-o", "s.json", "--config", "shared.toml")


def test_a_job_names_what_it_did_not_scale_as_asked(caplog):
    rng = np.random.default_rng(0)
    fitted = [{"k": "a", "v": rng.normal(), "w": rng.normal(), "flat": 1} for _ in range(500)]
    for record in fitted[::100]:
        record["rare"] = rng.normal()
    snapshot = fit(fitted, "--by", "k", scale="*=standard")
    assert "'flat' never varied" in caplog.text
    served = fitted[1:50] + [{"k": "new", "v": 1, "flat": 1}] * 300
    run("transform", write_lines("in.jsonl", served), "o.jsonl", *snapshot)
    assert "'w' stopped appearing" in caplog.text
    assert "'rare' stopped" not in caplog.text
    assert "never learned, scaled by the overall scaler: 300" in caplog.text


def test_a_job_counts_late_records_and_keys_past_the_limit(caplog):
    times = [1e9 + n for n in range(200)] + [1e9] * 3
    source = write_lines("in.jsonl", [{"t": t, "k": n % 3, "v": n} for n, t in enumerate(times)])
    recent = ss.ColumnScaler({"v": ss.MaxAbsScaler(window_size=timedelta(seconds=20))})
    ss.learn(source, "o.jsonl", recent, formats=ss.Formats(time_field="t"))
    assert "late records, left out of their window: 3" in caplog.text
    ss.fit(source, ss.GroupScaler(ss.MaxAbsScaler(), "k", max_groups=2))
    assert "at the limit of --max-groups" in caplog.text


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
@pytest.mark.parametrize("raw", [[], ["--keep-raw"]])
def test_inverse_undoes_a_snapshot(suffix, raw):
    records = [{"id": "a", "v": 3.0}, {"id": "b", "v": -4.0}]
    snapshot = fit(records, *raw, scale="v*=maxabs")
    run("transform", "fit.jsonl", f"scaled.{suffix}", *snapshot)
    run("transform", f"scaled.{suffix}", "back.jsonl", *snapshot, "--inverse")
    assert [record["v"] for record in read_lines("back.jsonl")] == [3, -4]
    assert "--learn" in refusal("transform", "fit.jsonl", "o", *snapshot, "--inverse", "--learn")


@pytest.mark.in_memory
def test_an_inverted_record_is_not_stamped_as_scaled(topics):
    raw, scaled, back = topics.create(), topics.name(), topics.name()
    topics.write(raw, [{"a": 3}])
    ss.transform(topics.url(raw), topics.url(scaled), halving("a"), until_end=True)
    ss.transform(topics.url(scaled), topics.url(back), halving("a"), until_end=True, inverse=True)
    [message] = topics.read(back)
    assert (json.loads(message.value()), message.headers()) == ({"a": 3}, None)


@pytest.mark.parametrize(
    "arguments",
    [
        "profile in.jsonl -o c.toml --registry http://me:hunter2@localhost:1",
        "profile in.jsonl -o c.toml --registry me:hunter2@localhost:1",
        "profile in.jsonl -o c.toml --registry http://localhost:1?token=hunter2",
        "profile kafka+ssl://me:hunter2@localhost:1/raw",
        "profile kafka://localhost:1/raw?sasl.password=hunter2",
        "profile s3://me:hunter2@bucket/in.csv",
        "profile in.jsonl --dead-letters kafka+ssl://me:hunter2@localhost:1/dead",
        "transform in.jsonl SASL_SSL://me:hunter2@localhost:1/out --learn --scale a=maxabs",
        "transform in.jsonl o.jsonl --snapshot https://me:hunter2@localhost:1/s.json",
        "fit in.jsonl --scale a=maxabs -o https://me:hunter2@localhost:1/s.json",
    ],
)
def test_a_password_in_a_url_is_neither_echoed_nor_written(arguments):
    write_lines("in.jsonl", [{"a": 1}, {"a": 2}])
    assert "hunter2" not in refusal(*arguments.split())
    assert os.listdir() == ["in.jsonl"]


@pytest.mark.slow
def test_names_reach_the_terminal_as_text():
    name = write_lines(f"in{ESCAPE}.jsonl", [{ESCAPE: 1, "a": 1}, {ESCAPE: "x", "a": 1}, {"a": 2}])
    outputs = []
    for rest in ([], ["--dead-letters", "dead.jsonl"]):
        command = [sys.executable, "-m", "stream_scale", "fit", name, "--scale", "*=standard"]
        done = subprocess.run([*command, "-o", f"s{ESCAPE}", *rest], capture_output=True, text=True)
        outputs.append(done.stdout + done.stderr)
    assert all("\\x1b" in text and "\x1b" not in text for text in outputs)


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_a_snapshot_fitted_on_an_array_is_refused_by_name(suffix):
    scaler = ss.StandardScaler()
    scaler.learn_many(np.eye(2))
    scaler.snapshot().save("s.json")
    Path(source := f"in.{suffix}").write_text("a,b\n1,2\n" if suffix == "csv" else '{"a": 1}\n')
    assert "columns=[...]" in refusal("transform", source, "o.csv", "--snapshot", "s.json")


@pytest.mark.parametrize("closing", ["<&-", ">&-", "2>&-"])
@pytest.mark.slow
def test_a_closed_standard_stream_is_no_verdict(closing):
    write_lines("in.jsonl", [{"a": 1}])
    job = "transform - - --learn --scale a=maxabs"
    line = f"{sys.executable} -m stream_scale {job} <in.jsonl {closing}"
    done = subprocess.run(line, shell=True, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (0 if closing == "2>&-" else 2, False)
    assert "unexpected" not in done.stderr


def test_an_unforeseen_failure_is_one_line_and_status_2(monkeypatch):
    monkeypatch.setattr(ss.Snapshot, "load", lambda path: 1 / 0)
    assert "ZeroDivisionError" in refusal("show", "s.json")


@pytest.mark.parametrize("kind", ["standard", "quantile"])
def test_a_fit_names_a_feature_that_its_last_window_holds_one_value_of(kind, caplog):
    records = [{"at": 1.7e9 + 10 * i, "v": min(i, 50)} for i in range(100)]
    window = "--window-size", "5m", "--time-field", "at"
    fit(records[:60], *window, scale=f"v={kind}")
    assert "did not vary" not in caplog.text
    fit(records, *window, scale=f"v={kind}")
    assert "'v' did not vary in the last window" in caplog.text


@pytest.mark.parametrize("kind", ["standard", "minmax"])
def test_a_fit_names_a_feature_that_winsorize_leaves_one_value_of(kind, caplog):
    fit([{"v": 2 + (i == 7), "w": i} for i in range(500)], scale=f"*={kind},winsorize=1:99")
    assert "'v' did not vary between the percentiles of winsorize" in caplog.text
    assert "'w'" not in caplog.text


@pytest.mark.parametrize("kind", ["standard", "quantile"])
def test_a_fit_leaves_out_a_last_record_from_the_future(kind, caplog):
    records = [{"at": 1.7e9 + i, "v": i} for i in range(50)] + [{"at": 1.8e9, "v": 7}]
    mappings = []
    for given in (records[:-1], records):
        assert "left out" not in caplog.text
        fit(given, "--window-size", "5m", "--time-field", "at", scale=f"v={kind}")
        mappings.append(ss.Snapshot.load("s.json").freeze().mappings())
    assert mappings[0] == mappings[1]
    assert "left out the last 1 record" in caplog.text


def test_a_learning_job_refuses_a_subclass_whose_methods_it_would_not_call():
    class Logged(ss.StandardScaler):
        def transform_one(self, x):
            return super().transform_one({name: np.log(value) for name, value in x.items()})

    with pytest.raises(ss.ConfigError, match="Logged has its own transform_one"):
        ss.learn(write_lines("in.jsonl", [{"v": 1}, {"v": 9}]), "o.jsonl", Logged())
    assert not Path("o.jsonl").exists()


def test_a_fit_does_not_list_all_the_features_for_each_of_them(monkeypatch):
    listings, features = [], ss.Profile.features.fget
    monkeypatch.setattr(
        ss.Profile, "features", property(lambda p: listings.append(p) or features(p))
    )
    fit([{f"f{i}": i * row for i in range(100)} for row in range(3)], scale="*=standard")
    assert len(listings) < 20
