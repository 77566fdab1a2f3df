"""Getting round handles that have died, members that have died, and a cluster that is away."""

import threading
import time

import pytest

from stream_scale.kafka import group, intake, tail, turns
from stream_scale.kafka.drift.metrics import DriftMetrics
from stream_scale.kafka.errors import TransientError
from stream_scale.kafka.metrics import WorkerMetrics
from tests.support.clients import Session, outgoing
from tests.support.memory.client import MemoryClient, MemoryMember, MemoryProducer
from tests.support.pipeline import learned_and_scaled, numbers, standard
from tests.support.topics import wait_for
from tests.support.workers import in_background

pytestmark = pytest.mark.in_memory


@pytest.fixture(autouse=True)
def impatience(monkeypatch):
    monkeypatch.setattr(intake, "STALL_SECONDS", 0.2)
    monkeypatch.setattr(group, "JOIN_SECONDS", 0.25)
    monkeypatch.setattr("stream_scale.kafka.worker.loop.CHECK_SECONDS", 0.05)
    monkeypatch.setattr("stream_scale.kafka.drift.whole_topic._LOOK_SECONDS", 0.05)


@pytest.mark.parametrize("job", ["serve", "learn", "watch"])
@pytest.mark.slow
def test_consumers_that_have_lost_the_cluster_are_rebuilt(topics, memory, pipeline, job):
    with in_background(getattr(pipeline, job)) as running:
        for total in (10, 20):
            pipeline.write(numbers(range(11 if total == 10 else 10)))
            wait_for(lambda: topics.committed(pipeline.group).get(0, 0) >= total or running.done())  # noqa: B023
            memory.move()
    running.result()
    assert len(pipeline.output()) == (2 if job == "watch" else 21)


def test_a_commit_that_outlasts_a_broker_is_followed_by_new_handles(
    topics, memory, pipeline, monkeypatch
):
    monkeypatch.setattr(group, "_TRUSTED_SECONDS", 0.05)
    monkeypatch.setattr(intake, "STALL_SECONDS", 600)
    commit, producers = MemoryProducer.commit, []

    def waits_for_a_broker(producer, *arguments):
        commit(producer, *arguments)
        producers.append(producer)
        if len(producers) == 1:
            memory.in_sync = frozenset()
            memory.move()
            time.sleep(0.1)

    monkeypatch.setattr(MemoryProducer, "commit", waits_for_a_broker)
    with in_background(pipeline.serve):
        for total in (1, 2):
            pipeline.write(numbers([total]))
            wait_for(lambda: topics.committed(pipeline.group) == {0: total}, 5)  # noqa: B023
    assert producers[0] is not producers[-1]
    assert len(pipeline.output()) == 2


@pytest.mark.thorough
def test_no_member_is_made_while_the_cluster_names_a_leader_that_hangs(
    topics, memory, pipeline, monkeypatch
):
    monkeypatch.setattr(turns, "_PROBE_SECONDS", 0.05)
    offsets, member, probes, made = MemoryClient.offsets, MemoryClient.member, [], []

    def hangs_for_three_probes(client, topic, partitions, at):
        if made and client is not made[0][0]:
            probes.append(client)
            time.sleep(2 * (len(probes) <= 3))
        return offsets(client, topic, partitions, at)

    def counted(client, *arguments):
        made.append((client, len(probes)))
        return member(client, *arguments)

    monkeypatch.setattr(MemoryClient, "offsets", hangs_for_three_probes)
    monkeypatch.setattr(MemoryClient, "member", counted)
    with in_background(pipeline.serve):
        for total in (1, 2):
            pipeline.write(numbers([total]))
            wait_for(lambda: topics.committed(pipeline.group) == {0: total}, 5)  # noqa: B023
            memory.move()
    assert made[1][1] >= 4


@pytest.mark.thorough
def test_one_silent_partition_is_noticed_while_the_others_flow(topics, new_pipeline, monkeypatch):
    pipeline, start, members = new_pipeline(2), MemoryMember.start, {}

    def first_is_deaf_to_one(member, offsets):
        start(member, offsets)
        member.pause([1] if members.setdefault(member, len(members)) == 0 else [])

    def has_caught_up():
        pipeline.write(numbers([1]), partition=0)
        return topics.committed(pipeline.group).get(1)

    monkeypatch.setattr(MemoryMember, "start", first_is_deaf_to_one)
    monkeypatch.setattr(intake, "STALL_SECONDS", 0.5)
    pipeline.write(numbers([1]), partition=1)
    with in_background(pipeline.serve):
        wait_for(has_caught_up, 5)


def test_a_topic_that_is_followed_outside_a_group_gets_a_new_reader(memory, pipeline, monkeypatch):
    monkeypatch.setattr(tail, "CHECK_SECONDS", 0.05)
    stop, seen = threading.Event(), []
    pipeline.write([b"1"])
    for batch in tail.tail_topic(pipeline.address(pipeline.source), pipeline.connection, stop=stop):
        seen += batch.values
        memory.move()
        stop.set() if len(seen) > 1 else pipeline.write([b"2"])
    assert seen == [b"1", b"2"]


@pytest.mark.parametrize("job", ["serve", "watch"])
@pytest.mark.thorough
def test_a_member_that_never_joins_is_replaced(topics, pipeline, monkeypatch, job):
    poll, members = MemoryMember.poll, {}

    def first_is_stuck(member, limit, timeout):
        is_first = members.setdefault(member, len(members)) == 0
        return time.sleep(timeout) or [] if is_first else poll(member, limit, timeout)

    monkeypatch.setattr(MemoryMember, "poll", first_is_stuck)
    pipeline.write(numbers(range(10)))
    getattr(pipeline, job)()
    assert (topics.committed(pipeline.group), len(members)) == ({0: 10}, 2)


@pytest.mark.slow
def test_a_dead_members_transaction_is_ended_by_whoever_gets_its_partition(topics, new_pipeline):
    pipeline = new_pipeline(4)
    topics.create(4, name=pipeline.sink)
    with Session("confluent-kafka", topics.servers, {"transaction.timeout.ms": 900_000}) as dead:
        dead.transaction(
            f"{pipeline.group}.{pipeline.source}.2", outgoing(pipeline.sink, [b"0"], 3)
        )
    pipeline.write(numbers([1, 2, 3, 4]))
    pipeline.serve()
    assert pipeline.output() == numbers([0, 1, 2, 3])


@pytest.mark.parametrize("reaches_the_broker", [False, True])
def test_a_commit_in_doubt_counts_once(new_pipeline, monkeypatch, reaches_the_broker):
    monkeypatch.setattr(turns, "_LONGEST_BACKOFF", 0.01)
    pipeline, rows, commit, calls = new_pipeline(), numbers(range(40)), MemoryProducer.commit, []

    def fails_now_and_then(producer, *arguments):
        calls.append(producer)
        if len(calls) % 3 or reaches_the_broker:
            commit(producer, *arguments)
        if not len(calls) % 3:
            raise TransientError("no answer")

    monkeypatch.setattr(MemoryProducer, "commit", fails_now_and_then)
    pipeline.write(rows)
    pipeline.learn(batch_size=4)
    assert len(calls) > 9
    assert pipeline.output() == learned_and_scaled(standard(), rows)
    assert pipeline.freeze().describe()["a"]["count"] == 40


@pytest.mark.slow
def test_an_outage_ends_readiness_and_not_liveness(memory, pipeline, monkeypatch):
    monkeypatch.setattr("stream_scale.kafka.monitoring.LIVENESS_SECONDS", 1.5)
    metrics = WorkerMetrics(patience=2)
    with in_background(pipeline.serve, observer=metrics):
        wait_for(lambda: metrics.health.complaint() is None)
        memory.is_down = True
        assert "cannot reach Kafka" in wait_for(metrics.health.complaint)
        assert metrics.health.silence() is None
        memory.is_down = False
        wait_for(lambda: metrics.health.complaint() is None)
    assert "hung" in wait_for(metrics.health.silence)


def test_growing_lag_is_no_progress_for_a_monitor():
    metrics = DriftMetrics("id")
    for lag in (5, 9, 9, 30):
        metrics.lag({0: lag, 1: 0})
    assert metrics.health.complaint() == "starting"
    metrics.lag({0: 29, 1: 4})
    assert metrics.health.complaint() is None
