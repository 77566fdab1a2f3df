"""The monitor's guarantees on a topic, on Apache Kafka with both clients."""

import itertools
import json
import re
import signal
import time
import urllib.request
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import stream_scale as ss
from stream_scale.kafka.drift import whole_topic
from tests.support.commands import invoke, refusal
from tests.support.drift import reference_of
from tests.support.fault_jobs import assert_each_record_once
from tests.support.topics import wait_for
from tests.support.workers import Command, in_background

SHARES = [0.55, 0.25, 0.15, 0.05]
HOUR_AGO = (int(time.time()) // 60 - 60) * 60_000
SECOND = timedelta(seconds=1)

pytestmark = pytest.mark.in_memory


def keyed(count, seed):
    """Partitions of unlike size and mean, which together are steady."""
    rng = np.random.default_rng(seed)
    partitions = rng.choice(4, count, p=SHARES)
    return partitions, rng.normal(3.0 * partitions)


REFERENCE = reference_of(x=keyed(50_000, 0)[1])


def send(topics, topic, partitions, values, milliseconds=None):
    stamps = (
        [0] * len(values) if milliseconds is None else [HOUR_AGO + int(m) for m in milliseconds]
    )
    data = (
        v if v is None or isinstance(v, bytes) else json.dumps({"x": v}).encode() for v in values
    )
    fields = ({"timestamp": stamp} for stamp in stamps)
    topics.send(topic, zip(map(int, partitions), data, fields, strict=True))


def reports_of(topics, topic, window, **options):
    reports = []
    monitor = ss.DriftMonitor(REFERENCE, window)
    ss.watch(topics.url(topic), monitor, reports.append, until_end=True, **options)
    return reports


@pytest.fixture
def snapshot(tmp_path):
    REFERENCE.save(tmp_path / "scaler.json")
    return tmp_path / "scaler.json"


@pytest.mark.parametrize("per_millisecond", [1, 5000, 100_000])
@pytest.mark.everywhere
@pytest.mark.slow
def test_a_keyed_backlog_is_steady(topics, client_name, monkeypatch, per_millisecond):
    monkeypatch.setattr(whole_topic, "_HELD_VALUES", 64_000)
    source, (partitions, values) = topics.create(4), keyed(40_000, 1)
    send(topics, source, partitions, values, np.arange(40_000) // per_millisecond)
    reports = reports_of(topics, source, 1000, client=client_name)
    assert [(r.records, r.drifted) for r in reports] == [(1000, [])] * 40

    by_partition = values[np.argsort(partitions)]
    assert all(r.drifted for r in ss.DriftMonitor(REFERENCE).update_many(by_partition, columns="x"))


@pytest.mark.slow
def test_a_live_keyed_topic_is_steady_until_it_moves(topics, client_name):
    source, reports = topics.create(4), []
    monitor, options = ss.DriftMonitor(REFERENCE, 1000), {"client": client_name, "idle": 2 * SECOND}
    with in_background(ss.watch, topics.url(source), monitor, reports.append, **options) as job:
        for seed in range(10):
            send(topics, source, *keyed(1500, seed))
        wait_for(lambda: len(reports) == 15 or job.done())
        assert not any(report.drifted for report in reports)
        partitions, values = keyed(1000, 11)
        send(topics, source, partitions, values + 2)
        wait_for(lambda: len(reports) == 16)
    assert (reports[-1].drifted, job.result().drifted) == (["x"], ["x"])


@pytest.mark.everywhere
@pytest.mark.slow
def test_idle_partitions_do_not_hold_a_window_open(topics, client_name):
    source, reports = topics.create(3), []
    send(topics, source, [1] + [0] * 250, [0.0] * 251, [0, *range(0, 2500, 10)])
    monitor, options = ss.DriftMonitor(REFERENCE, SECOND), {"client": client_name, "idle": SECOND}
    with in_background(ss.watch, topics.url(source), monitor, reports.append, **options):
        wait_for(lambda: len(reports) == 3)
        topics.grow(source, 4)
        send(topics, source, [3] * 5, [0.0] * 5, range(9000, 9005))
        wait_for(lambda: len(reports) == 4)
    assert [report.records for report in reports] == [101, 100, 50, 5]


@pytest.mark.parametrize("window", [1000, SECOND])
@pytest.mark.everywhere
def test_stopping_and_starting_gives_the_events_of_one_run(topics, client_name, window):
    source, once, twice = topics.create(4), topics.name(), topics.name()
    partitions, values = keyed(8001, 1)
    values[5000:] += 2
    send(topics, source, partitions[:3500], values[:3500], range(3500))
    assert len(reports_of(topics, source, window, events=twice, client=client_name)) == 3
    send(topics, source, partitions[3500:], values[3500:], range(3500, 8001))
    for events in (twice, once):
        reports_of(topics, source, window, events=events, client=client_name)
    found, expected = (topics.records(events) for events in (twice, once))
    assert [event["drifted"] for event in found] == [[]] * 5 + [["x"]] * 3
    for key in ("offsets", "start", "end", "partial"):
        assert [event[key] for event in found] == [event[key] for event in expected]
    assert "the mean rose" in found[-1]["features"]["x"]["reason"]


@pytest.mark.on_kafka
def test_a_standby_takes_over_and_no_event_is_lost_or_repeated(topics, client_name, snapshot):
    source, events = topics.create(4), topics.name()
    line = ["drift", topics.url(source), "--snapshot", snapshot, "--events", events]
    line += ["--window", 500, "--idle", "1s", "--client", client_name]

    def leader_and_standby(*monitors):
        def role(monitor):
            monitor.check_running()
            return re.findall("watching all|standing by", monitor.log)[-1:]

        wait_for(lambda: sorted(map(role, monitors)) == [["standing by"], ["watching all"]])
        return sorted(monitors, key=role, reverse=True)

    def feed(seed, total):
        send(topics, source, *keyed(5250, seed))
        wait_for(lambda: len(topics.read(events)) >= total)

    with Command(*line) as one, Command(*line) as other:
        leader, standby = leader_and_standby(one, other)
        feed(1, 10)
        leader.process.send_signal(signal.SIGSTOP)
        feed(2, 21)
        leader.process.send_signal(signal.SIGCONT)
        wait_for(lambda: sum(m.log.count("standing by") for m in (one, other)) > 1)
        leader, standby = leader_and_standby(one, other)
        feed(3, 22)
        leader.kill()
        feed(4, 42)
        standby.stop()
    found = topics.records(events)
    assert [(event["records"], event["drifted"]) for event in found] == [(500, [])] * 42
    assert_each_record_once(found, topics.ends(source))


@pytest.mark.slow
def test_a_partition_whose_clock_runs_ahead_stalls_no_window(topics, monkeypatch):
    monkeypatch.setattr(whole_topic, "_HELD_VALUES", 2000)
    source, reports, count = topics.create(2), [], itertools.count()
    monitor, ahead = ss.DriftMonitor(REFERENCE, 100), 3_600_000 + 3_000_000

    def keeps_coming():
        send(topics, source, [0] * 50, [0.0] * 50, [ahead] * 50)
        send(topics, source, [1] * 50, [0.0] * 50)
        return next(count) >= 30

    with in_background(ss.watch, topics.url(source), monitor, reports.append, idle=600 * SECOND):
        wait_for(keeps_coming)
        wait_for(lambda: len(reports) >= 29, 10)


def test_text_and_unreadable_records_are_missing_and_tombstones_are_skipped(topics):
    source, events = topics.create(), topics.name()
    send(topics, source, [0] * 500, [1.0, "text", b"{", None, 2.0] * 100)
    reports_of(topics, source, 400, events=events)
    (event,) = topics.records(events)
    assert (event["unreadable"], event["features"]["x"]["missing_rate"]) == (100, 0.5)


def test_a_period_by_timestamp_or_by_field(topics):
    source, start = topics.create(2), datetime.fromtimestamp(HOUR_AGO / 1000, UTC)
    values = [json.dumps({"x": i, "at": HOUR_AGO + 100 * i + 1000}).encode() for i in range(100)]
    send(topics, source, np.arange(100) % 2, values, range(0, 10_000, 100))
    period = {"since": start + 2 * SECOND, "until": start + 5 * SECOND}
    for formats, first in ((None, 20), (ss.Formats(time_field="at"), 10)):
        reports = reports_of(topics, source, SECOND, formats=formats, **period)
        assert [r.features["x"].percentiles[0] for r in reports] == [first, first + 10, first + 20]


def test_records_lost_to_retention_are_reported_and_the_rest_checked(topics, caplog):
    source, events = topics.create(), topics.name()
    send(topics, source, [0] * 250, [0.0] * 250)
    reports_of(topics, source, 100, events=events)
    send(topics, source, [0] * 250, [0.0] * 250)
    topics.expire(source, before=300)
    reports_of(topics, source, 100, events=events)
    assert [event["offsets"]["0"][0] for event in topics.records(events)] == [0, 100, 300, 400]
    assert "retention deleted" in caplog.text


def test_calibrating_on_a_topic_equals_calibrating_on_its_records(topics):
    source, (partitions, values) = topics.create(4), keyed(6000, 1)
    send(topics, source, partitions, values, range(6000))
    found = ss.calibrate(topics.url(source), ss.DriftMonitor(REFERENCE, 500))
    assert found == ss.DriftMonitor(REFERENCE, 500).calibrate(values, columns="x")


@pytest.mark.on_kafka
def test_gauges_health_and_a_page_while_it_runs(topics, snapshot, tmp_path):
    source, page = topics.create(), tmp_path / "report.html"
    send(topics, source, [0] * 100, [99.0] * 100)
    options = "--window", 100, "--idle", "1s", "--metrics", 0, "--html", page
    with Command("drift", topics.url(source), "--snapshot", snapshot, *options) as monitor:
        monitor.await_log("x: the mean rose")
        wait_for(page.exists)
        address = re.search(r"http://127\.0\.0\.1:\d+", monitor.log)[0]
        fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
        assert fetch(f"{address}/health").status == 200
        families = text_string_to_metric_families(fetch(f"{address}/metrics").read().decode())
        gauges = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
        monitor.stop()
    assert gauges["stream_scale_drift_ks", "x"] == gauges[("stream_scale_drift_features",)] == 1
    docs = (Path(__file__).parents[2] / "docs" / "monitoring.md").read_text("utf-8")
    ours = {name for name, *_ in gauges if name.startswith("stream_scale")}
    assert {
        name for name in ours if f"`{name.replace('stream_scale_drift', '')}`" not in docs
    } == set()


def test_the_command_gives_a_verdict_or_one_clear_line(topics, snapshot):
    source, scalers = topics.url(topics.create()), topics.url(topics.name())
    line = "drift", source, "--snapshot", snapshot, "--until-end"
    assert "no records" in refusal(*line)
    assert "same topic" in refusal(*line, "--events", source)
    assert "does not exist" in refusal("drift", topics.url("absent"), "--snapshot", snapshot)
    scaler = ss.RobustScaler()
    scaler.learn_many(np.arange(1000), columns="x")
    ss.publish(scaler.snapshot(), scalers, activate=True)
    send(topics, source.rpartition("/")[2], [0] * 100, [5000] * 100)
    assert invoke("drift", source, "--snapshot", scalers, "--until-end").exit_code == 1


@pytest.mark.on_kafka
def test_the_consumer_publishes_one_inactive_candidate_on_lasting_drift(topics, tmp_path):
    source, scalers, (partitions, values) = topics.create(4), topics.name(), keyed(24_000, 1)
    values[2000:4000] += 50  # This passes.
    values[11_000:] += 100
    send(topics, source, partitions, values, range(24_000))
    scaler = ss.RobustScaler()
    scaler.learn_many(keyed(20_000, 0)[1], columns="x")
    scaler.snapshot().save(tmp_path / "scaler.json")
    ss.publish(scaler.snapshot(), topics.url(scalers), activate=True)
    program = [Path(__file__).parents[2] / "consumers" / "drift_monitor.py"]
    arguments = topics.url(source), tmp_path / "scaler.json", topics.url(scalers), "--until-end"
    with Command(*arguments, program=program) as consumer:
        consumer.finish()
        (candidate,) = re.findall(r"published candidate (\w+) for x", consumer.log)
    assert ss.load_published(topics.url(scalers)).id == scaler.snapshot().id
    assert ss.load_published(topics.url(scalers), candidate).profile()["x"].extremes.min > 90
