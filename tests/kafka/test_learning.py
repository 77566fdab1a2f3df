"""Learning workers, their state, and freezing a group."""

import threading
from datetime import timedelta

import numpy as np
import pytest

import stream_scale as ss
from stream_scale.kafka.observer import Observer, Totals
from stream_scale.kafka.state.store import StateStore
from stream_scale.kafka.worker import learner
from tests.support.pipeline import learned_and_scaled, numbers, standard
from tests.support.topics import wait_for
from tests.support.workers import Command, in_background

pytestmark = pytest.mark.in_memory


def assert_moments(snapshot, values):
    fitted = snapshot.describe()["a"]
    assert fitted["count"] == len(values)
    assert (fitted["mean"], fitted["scale"]) == pytest.approx((np.mean(values), np.std(values)))


@pytest.mark.everywhere
def test_each_partition_is_scaled_by_its_own_state_across_restarts(new_pipeline):
    pipeline = new_pipeline(2)
    scaler = ss.ColumnScaler({"a": ss.QuantileTransformer(output_distribution="normal")})
    rows = numbers(np.random.default_rng(0).lognormal(size=3000))
    for part, batch_size in [(rows[:1002], 97), (rows[1002:], 5000)]:
        pipeline.write(part)
        pipeline.learn(scaler, batch_size=batch_size)
    expected = [learned_and_scaled(scaler.clone(), rows[p::2]) for p in range(2)]
    assert pipeline.output() == expected[0] + expected[1]


def test_a_backlog_that_is_scaled_in_pieces_gives_what_single_records_do(pipeline):
    rows = [row | {"note": "x" * 4000} for row in numbers(range(3000))]
    pipeline.write([*rows[:2500], b"{", *rows[2500:]])
    assert pipeline.learn() == Totals(records=3001, dead_letters=1)
    assert pipeline.output() == learned_and_scaled(standard(), rows)


def test_a_tombstone_is_forwarded_and_committed_but_not_learned(topics, pipeline):
    pipeline.write([{"a": 1}, None, {"a": "x"}, {"a": 3}])
    pipeline.learn()
    assert pipeline.output() == [{"a": 0.0}, None, {"a": 1.0}]
    assert topics.committed(pipeline.group) == {0: 4}
    assert_moments(pipeline.freeze(), [1, 3])


@pytest.mark.on_kafka
def test_fit_freezes_to_a_drift_reference_with_the_offsets_it_covers(
    topics, new_pipeline, tmp_path
):
    pipeline, values = new_pipeline(3), np.random.default_rng(1).normal(5, 2, 1000)
    pipeline.write(numbers(values))
    group = topics.url(pipeline.source), "--group", pipeline.group
    client = "--client", pipeline.connection.client
    with Command("fit", *group, "--scale", "a=standard", "--until-end", *client) as fit:
        fit.finish()
    with Command("freeze", *group, "-o", tmp_path / "scaler.json", *client) as freeze:
        freeze.finish()
    snapshot = ss.Snapshot.load(tmp_path / "scaler.json")
    assert_moments(snapshot, values)
    assert snapshot.metadata["offsets"] == {"0": 334, "1": 333, "2": 333}
    assert snapshot.profile()["a"].digest.quantile(0.5) == pytest.approx(
        np.median(values), abs=0.02
    )


def test_a_warm_start_scales_every_partition_and_counts_once(new_pipeline):
    pipeline, warm = new_pipeline(3), standard(10, 20, 60).snapshot()
    for values in ([1, 2, 3], [4, 5, 6]):
        pipeline.write(numbers(values))
        pipeline.learn(warm)
    expected = [learned_and_scaled(warm.restore(), numbers([p + 1, p + 4])) for p in range(3)]
    assert pipeline.output() == [row for rows in expected for row in rows]
    assert_moments(pipeline.freeze(), [10, 20, 60, 1, 2, 3, 4, 5, 6])


def test_freezing_pools_windows_of_records(new_pipeline):
    pipeline = new_pipeline(2)
    pipeline.write(numbers([1e9, 1e9, 1, 2, 3, 4]))
    pipeline.learn(standard(window_size=2))
    assert_moments(pipeline.freeze(), [1, 2, 3, 4])


def test_a_window_of_time_follows_kafka_timestamps(new_pipeline):
    pipeline = new_pipeline(config={"retention.ms": -1})
    pipeline.write(numbers([1e9]), timestamp=1_000_000)
    pipeline.write(numbers([1, 3]), timestamp=1_200_000)
    pipeline.learn(standard(window_size=timedelta(seconds=60)))
    assert pipeline.output()[-1] == {"a": 1.0}


@pytest.mark.everywhere
@pytest.mark.slow
def test_state_past_the_message_limit_is_restored(topics, pipeline):
    rng, names = np.random.default_rng(2), [f"f{i}" for i in range(1200)]
    rows = [dict(zip(names, row, strict=True)) for row in rng.normal(size=(210, 1200)).tolist()]
    scaler = ss.ColumnScaler({"f*": ss.RobustScaler()})
    for part in (rows[:200], rows[200:]):
        pipeline.write(part)
        pipeline.learn(scaler, commit_interval=60)
    assert any(message.key().endswith(b"#1") for message in topics.read(pipeline.state))
    assert pipeline.output() == learned_and_scaled(scaler.clone(), rows)


def test_only_changed_groups_are_written_and_evicted_ones_stay_gone(topics, pipeline):
    scaler = ss.GroupScaler(standard(), by="key", min_count=1, max_groups=500)
    keys = [*range(500), 3, 500, 0, 3, 501, 1]
    rows = [{"key": key, "a": float(i % 7)} for i, key in enumerate(keys)]
    written = []
    for part in (rows[:500], rows[500:502], rows[502:]):
        pipeline.write(part)
        pipeline.learn(scaler)
        written.append(topics.ends(pipeline.state)[0])
    assert written[2] - written[0] < 30
    alone = scaler.clone()
    assert pipeline.output() == learned_and_scaled(alone, rows)
    assert pipeline.freeze().id == alone.snapshot().id


@pytest.mark.everywhere
def test_added_partitions_just_work(topics, pipeline):
    pipeline.write(numbers([1]))
    with in_background(pipeline.learn) as job:
        wait_for(lambda: topics.committed(pipeline.group) or job.done())
        topics.grow(pipeline.source, 3)
        pipeline.write(numbers([2, 3, 4]))
        wait_for(lambda: len(topics.committed(pipeline.group)) == 3 or job.done())
        assert_moments(pipeline.freeze(), [1, 2, 3, 4])
    assert job.result().records == len(pipeline.output()) == 4


@pytest.mark.everywhere
def test_a_rebalance_during_a_restore_gives_the_totals_of_one_worker(
    topics, new_pipeline, monkeypatch
):
    pipeline, values = new_pipeline(4), np.random.default_rng(3).normal(size=800)
    pipeline.write(numbers(values[:400]))
    pipeline.learn()
    pipeline.write(numbers(values[400:]))
    restoring, load = threading.Event(), learner.load_all

    def slow_first_load(client, topic, partitions, keep_alive):
        if not restoring.is_set():
            restoring.set()
            wait_for(keep_alive)  # Only the rebalance ends this.
        return load(client, topic, partitions, keep_alive)

    monkeypatch.setattr(learner, "load_all", slow_first_load)
    with in_background(pipeline.learn, until_end=True) as first:
        assert restoring.wait(60)
        second = pipeline.learn()
        assert sum(topics.committed(pipeline.group).values()) == 800
        assert first.result(60).records + second.records == 400
    assert_moments(pipeline.freeze(), values)
    expected = [learned_and_scaled(standard(), numbers(values[p::4])) for p in range(4)]
    assert pipeline.output() == [row for rows in expected for row in rows]


@pytest.mark.everywhere
def test_a_restore_ends_on_a_compacted_topic_with_aborted_state(topics, pipeline):
    eager = {"cleanup.policy": "compact", "segment.ms": 100, "min.cleanable.dirty.ratio": 0}
    topics.create(name=pipeline.state, config=eager)
    pipeline.write(numbers(range(60)))
    pipeline.learn(batch_size=1)
    wait_for(lambda: len(topics.read(pipeline.state)) < 60)
    with pipeline.connection.open(topics.servers) as client:
        producer = client.producer(topics.name())
        producer.begin()
        producer.send(StateStore(pipeline.state, 0).update(b"junk", {"scaler/x": b"junk"}))
        producer.flush()
        producer.abort()
        producer.close()
    pipeline.write(numbers([60]))
    pipeline.learn()
    assert_moments(pipeline.freeze(), range(61))


@pytest.mark.everywhere
def test_freezing_a_running_group_covers_exactly_its_offsets(new_pipeline):
    pipeline, values = new_pipeline(2), np.random.default_rng(4).normal(size=20_000)
    pipeline.write(numbers(values))
    committed = threading.Event()

    class Listener(Observer):
        def committed(self, commit):
            committed.set()

    with in_background(pipeline.fit, batch_size=10, observer=Listener()):
        assert committed.wait(60)
        for snapshot in [pipeline.freeze() for _ in range(3)]:
            offsets = snapshot.metadata["offsets"]
            covered = [values[int(p) :: 2][:offset] for p, offset in offsets.items()]
            assert_moments(snapshot, np.concatenate(covered))
