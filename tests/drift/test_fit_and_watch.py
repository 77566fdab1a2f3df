"""From `fit` with a history to the alarms of `drift`, on files and topics."""

import json
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import stream_scale as ss
from stream_scale.kafka.drift.metrics import DriftMetrics
from stream_scale.panes.figures import figures_of
from tests.support.commands import invoke
from tests.support.drift import DAY, HOUR, MONDAY, profile_of, reports_on, shop
from tests.support.topics import wait_for
from tests.support.workers import in_background

PAST, LIVE = shop(21, 0, per_hour=20), shop(7, 1, first_day=21, per_hour=20)
SCALES = "--scale price=standard --scale tax=standard --scale wait=robust"
FIT = f"{SCALES} --time-field time --watch store --segment store"
CHECK = "--snapshot scaler.json --time-field time --window 1d"


def run(line, stdin=None):
    return invoke(*shlex.split(line), stdin=stdin)


def write(frame, name):
    if name.endswith("jsonl"):
        Path(name).write_text("".join(f"{json.dumps(row)}\n" for row in frame.to_dict("records")))
    else:
        getattr(frame, f"to_{name.partition('.')[2]}")(name, index=False)


def send(topics, topic, frame):
    rows = frame.to_dict("records")
    topics.send(topic, [(ord(row["store"]) % 2, json.dumps(row).encode(), {}) for row in rows])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(PAST, "past.parquet")
    assert run(f"fit past.parquet {FIT} -o scaler.json").exit_code == 0


@pytest.mark.parametrize("name", ["past.csv", "past.jsonl"])
def test_every_format_and_a_profile_give_the_same_history(name):
    write(PAST, name)
    assert run(f"fit {name} {FIT} -o other.json").exit_code == 0
    first, other = (json.loads(Path(n).read_bytes()) for n in ("scaler.json", "other.json"))
    assert (other["id"], other["history"]) == (first["id"], first["history"])
    assert first["history"] == json.loads(profile_of(PAST).snapshot().to_bytes())["history"]


def test_a_watched_field_that_no_record_has_is_refused():
    result = run("fit past.parquet --scale price=standard --watch stores -o other.json")
    assert (result.exit_code, "did you mean 'store'" in result.stderr) == (2, True)


@pytest.mark.slow
def test_a_lasting_change_opens_and_closes_once():
    day = (LIVE.time - MONDAY) // 86_400
    write(LIVE.assign(wait=LIVE.wait.mask(day.between(22, 24), 1.5)), "live.csv")
    result = run(f"drift live.csv {CHECK} --html report.html")
    assert re.findall(r"^2026.*", result.stdout, re.MULTILINE) == [
        "2026-01-27 00:00:00 UTC  broken, look now: wait: it is stuck at 1.5",
        "2026-01-31 00:00:00 UTC  back to usual: wait, after alarms in 3 windows",
    ]
    assert (result.exit_code, result.stderr) == (1, "")
    page = Path("report.html").read_text("utf-8")
    assert "broken, look now" in page
    assert "The records in each window, against their usual band" in page


@pytest.mark.parametrize("name", ["live.csv", "live.jsonl", "live.parquet"])
def test_a_renamed_field_is_named_in_every_format(name):
    write(LIVE.rename(columns={"wait": "seconds"}), name)
    first = json.loads(run(f"drift {name} {CHECK} --json").stdout.splitlines()[0])
    assert (first["broken"], first["shifted"]) == (["wait", "seconds"], [])


@pytest.mark.slow
def test_terminal_escapes_and_bad_cells_are_not_printed():
    odd = LIVE.assign(store=LIVE.store.replace("b", "\x1b[2J<b>"))
    write(odd.rename(columns={"wait": "w\x1b]0;x\x07"}), "live.jsonl")
    result = run(f"drift live.jsonl {CHECK} --html report.html")
    assert (result.exit_code, r"'\x1b[2J<b>'" in result.stdout) == (1, True)
    assert not re.search("[\x1b\x07]", result.stdout + result.stderr)
    assert "<b>" not in Path("report.html").read_text("utf-8")
    for name in ("bad.csv", "bad.jsonl"):
        write(LIVE.assign(wait=LIVE.wait.astype(object).mask(LIVE.index == 5, "secret\x1b")), name)
        result = run(f"drift {name} {CHECK}")
        assert (result.exit_code, "'wait'" in result.stderr) == (2, True)
        assert not re.search("secret|\x1b", result.stdout + result.stderr)


@pytest.mark.parametrize("count", [0, 1, 4])
def test_nothing_to_judge_is_refused(count):
    write(LIVE[:count], "few.jsonl")
    result = run(f"drift {'few.jsonl' if count else 'scaler.json'} --snapshot scaler.json")
    assert (result.exit_code, "No drift" in result.stdout) == (2, False)
    assert "is it the right file?" in result.stderr


@pytest.mark.parametrize("form", ["jsonl", "csv"])
@pytest.mark.slow
def test_an_alarm_on_a_slow_pipe_is_not_held_back(form):
    write(LIVE[:120].assign(wait=1.5), f"live.{form}")
    command = f"-m stream_scale drift - --format {form} --snapshot scaler.json --window 100"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *command.split()], **pipes) as process:
        process.stdin.write(Path(f"live.{form}").read_bytes())
        process.stdin.flush()
        assert b"broken, look now: wait" in process.stdout.readline()
        process.communicate()


def test_gauges_tell_broken_from_shifted():
    live = LIVE.assign(wait=1.5, store=LIVE.store.replace("b", "a"))
    gauges = DriftMetrics("id")
    gauges.add(reports_on(ss.Snapshot.load("scaler.json"), live, DAY)[0])
    value = gauges.registry.get_sample_value
    assert (value("stream_scale_drift_broken"), value("stream_scale_drift_shifted")) == (1, 1)
    assert [value("stream_scale_drift_alarm", {"feature": n}) for n in ("store", "wait")] == [1, 2]


@pytest.mark.everywhere
@pytest.mark.slow
def test_a_group_keeps_the_history_through_a_restart(topics, client_name):
    source, group = topics.create(2), topics.name()
    for part in np.array_split(np.arange(len(PAST)), 2):
        send(topics, source, PAST.iloc[part])
        line = f"fit {topics.url(source)} {FIT} --client {client_name}"
        assert run(f"{line} --group {group} --until-end").exit_code == 0
    assert run(f"freeze {topics.url(source)} --group {group} -o group.json").exit_code == 0
    assert run(f"{line} -o topic.json").exit_code == 0
    frozen, fitted = (
        ss.Snapshot.load(name).profile().history for name in ("group.json", "topic.json")
    )
    for ours, theirs in zip(frozen.tables(), fitted.tables(), strict=True):
        assert (ours.keys, ours.columns) == (theirs.keys, theirs.columns)
        assert [each.places for each in ours.levels] == [each.places for each in theirs.levels]
    # A checkpoint's figures are rounded to their standard errors, as a snapshot's are.
    found, (count, mean, spread, *_) = (
        figures_of(each.numbers.levels[7].panes) for each in (frozen, fitted)
    )
    assert np.array_equal(found[0], count)
    assert np.max(np.abs(found[1] - mean) / spread * np.sqrt(count)) < 2.5
    assert not any(r.drifted for r in reports_on(ss.Snapshot.load("group.json"), LIVE, DAY))
    other = run(f"{line} --group {group} --until-end --watch time")
    assert (other.exit_code, "watch was" in other.stderr) == (2, True)


@pytest.mark.everywhere
def test_events_name_categories_and_a_gap_and_keep_their_first_fields(topics, client_name):
    source, events, day = topics.create(2), topics.name(), (LIVE.time - MONDAY) // 86_400
    live = LIVE.assign(store=LIVE.store.mask((day == 22) & (LIVE.store == "b"), "z"))[day != 24]
    send(topics, source, live)
    run(f"drift {topics.url(source)} {CHECK} --events {events} --until-end --client {client_name}")
    found = [json.loads(record.value()) for record in topics.read(events)]
    alarms = [([], []), ([], ["store"]), ([], []), (["volume"], []), ([], []), ([], [])]
    assert [(event["broken"], event["shifted"]) for event in found] == alarms
    assert [sum(b - a for a, b in e["offsets"].values()) for e in found] == [
        e["records"] for e in found
    ]
    first = json.loads(Path(__file__).with_name("event-v1.json").read_bytes())
    assert {key: type(found[1][key]) for key in first} == {key: type(first[key]) for key in first}
    assert first["features"]["x"].keys() <= found[1]["features"]["price"].keys()
    assert found[1]["format"] == first["format"]


@pytest.mark.in_memory
@pytest.mark.parametrize("count", [0, 300])
@pytest.mark.slow
def test_a_silent_topic_raises_an_alarm(topics, count):
    profile, rng, reports = ss.Profile(), np.random.default_rng(0), []
    profile.learn_many(rng.normal(size=9000), np.arange(9000) / 100, columns=["x"])
    monitor, source = ss.DriftMonitor(profile.snapshot(), HOUR / 3600), topics.create(1)
    stamps = [{"timestamp": int(time.time() * 1000) - 4000 + 10 * n} for n in range(count)]
    topics.send(source, [(0, json.dumps({"x": rng.normal()}).encode(), stamp) for stamp in stamps])
    with in_background(
        lambda stop: ss.watch(
            topics.url(source), monitor, reports.append, idle=HOUR / 36_000, stop=stop
        )
    ):
        wait_for(lambda: any(not report.records for report in reports))
    assert reports[-1].broken == ["volume"]
