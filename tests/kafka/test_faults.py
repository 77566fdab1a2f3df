"""Crashes, on real workers and a real broker. tests/support/fault_run.py has the long run."""

import signal
import time

import pytest
from confluent_kafka import IsolationLevel

import stream_scale as ss
from tests.support.fault_run import FaultRun, Plan
from tests.support.topics import wait_for
from tests.support.workers import Command


def test_a_worker_or_monitor_that_fails_leaves_no_trace(jvm, tmp_path):
    faults = "kill,pause,leave,restart_broker"
    FaultRun(Plan(brokers=1, faults=faults, session_ms=3000), tmp_path, jvm).run()


def test_three_brokers_that_die_hang_and_move_leave_no_trace(jvm, tmp_path):
    faults = "kill_broker,hang_broker,move_brokers"
    FaultRun(Plan(members=1, faults=faults), tmp_path, jvm).run()


def test_the_same_check_fails_with_transactions_off(jvm, client_name, tmp_path):
    small = {"brokers": 1, "members": 1, "session_ms": 1800}
    plan = Plan(clients=client_name, jobs="at-least-once", faults="kill", **small)
    with pytest.raises(AssertionError, match=r"^0 records lost, [1-9]\d* repeated"):
        FaultRun(plan, tmp_path, jvm).run()


@pytest.fixture
def serving(topics, client_name, tmp_path):
    """The arguments of a worker that has 20,000 records to do, and the name of its sink."""
    source, sink = topics.create(2), topics.create(2)
    topics.write(source, ({"id": i, "a": i} for i in range(20_000)))
    scaler = ss.ColumnScaler({"a": ss.StandardScaler()})
    scaler.learn_one({"a": 1})
    scaler.snapshot().save(tmp_path / "scaler.json")
    options = "--snapshot", tmp_path / "scaler.json", "--group", sink, "--client", client_name
    return ("transform", topics.url(source), topics.url(sink), *options), sink


def test_output_resumes_soon_after_kill_9_with_each_record_once(topics, serving):
    arguments, sink = serving
    with Command(*arguments, "--batch-size", 10) as worker:
        wait_for(lambda: topics.committed(sink) or worker.check_running())
        worker.kill()
    killed, open_end = time.monotonic(), sum(topics.ends(sink).values())
    assert open_end < 20_000
    with Command(*arguments, "--until-end") as worker:
        wait_for(
            lambda: sum(topics.ends(sink, IsolationLevel.READ_COMMITTED).values()) > open_end + 50
        )
        assert time.monotonic() - killed < 15
        worker.finish()
    assert [record["id"] for record in topics.records(sink)] == [
        *range(0, 20_000, 2),
        *range(1, 20_000, 2),
    ]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_commits_and_leaves_the_group(topics, client_name, how):
    source, sink = topics.create(), topics.create()
    topics.write(source, [{"a": 1}, {"a": 3}])
    options = "--group", sink, "--client", client_name, "--commit-interval", 600
    urls = topics.url(source), topics.url(sink)
    with Command("transform", *urls, "--learn", "--scale", "a=standard", *options) as worker:
        worker.await_log("reading partitions")
        time.sleep(2)
        assert topics.records(sink) == []
        worker.stop(how)
        assert "Traceback" not in worker.log
    assert topics.records(sink) == [{"a": 0.0}, {"a": 1.0}]
    assert topics.committed(sink) == {0: 2}
    assert topics.admin.describe_consumer_groups([sink])[sink].result().members == []
