"""Learning workers, their state, and freezing a group."""

import threading
from datetime import timedelta

import numpy as np
import pytest

import stream_scale as ss
from stream_scale.kafka.observer import Observer
from stream_scale.kafka.state.store import StateStore
from tests.support.pipeline import standard
from tests.support.topics import wait_for
from tests.support.workers import Command, in_background


def records(values):
    return [{"a": float(value)} for value in values]


def learned_and_scaled(scaler, rows):
    return [scaler.learn_one(row) or scaler.transform_one(row) for row in rows]


def assert_moments(snapshot, values):
    fitted = snapshot.describe()["a"]
    assert fitted["count"] == len(values)
    assert (fitted["mean"], fitted["scale"]) == pytest.approx((np.mean(values), np.std(values)))


def test_each_partition_is_scaled_by_its_own_state_across_restarts(new_pipeline):
    pipeline = new_pipeline(2)
    scaler = ss.ColumnScaler({"a": ss.QuantileTransformer(output_distribution="normal")})
    rows = records(np.random.default_rng(0).lognormal(size=3000))
    for part, batch_size in [(rows[:1002], 97), (rows[1002:], 5000)]:
        pipeline.write(part)
        pipeline.learn(scaler, batch_size=batch_size)
    expected = [learned_and_scaled(scaler.clone(), rows[p::2]) for p in range(2)]
    assert pipeline.output() == expected[0] + expected[1]


def test_a_tombstone_is_forwarded_and_committed_but_not_learned(topics, pipeline):
    pipeline.write([{"a": 1}, None, {"a": "x"}, {"a": 3}])
    pipeline.learn()
    assert pipeline.output() == [{"a": 0.0}, None, {"a": 1.0}]
    assert topics.committed(pipeline.group) == {0: 4}
    assert_moments(pipeline.freeze(), [1, 3])


def test_fit_freezes_to_a_drift_reference_with_the_offsets_it_covers(
    topics, new_pipeline, tmp_path
):
    pipeline, values = new_pipeline(3), np.random.default_rng(1).normal(5, 2, 1000)
    pipeline.write(records(values))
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
        pipeline.write(records(values))
        pipeline.learn(warm)
    expected = [learned_and_scaled(warm.restore(), records([p + 1, p + 4])) for p in range(3)]
    assert pipeline.output() == [row for rows in expected for row in rows]
    assert_moments(pipeline.freeze(), [10, 20, 60, 1, 2, 3, 4, 5, 6])


def test_freezing_pools_windows_of_records(new_pipeline):
    pipeline = new_pipeline(2)
    pipeline.write(records([1e9, 1e9, 1, 2, 3, 4]))
    pipeline.learn(standard(window_size=2))
    assert_moments(pipeline.freeze(), [1, 2, 3, 4])


def test_a_window_of_time_follows_kafka_timestamps(new_pipeline):
    pipeline = new_pipeline(config={"retention.ms": -1})
    pipeline.write(records([1e9]), timestamp=1_000_000)
    pipeline.write(records([1, 3]), timestamp=1_200_000)
    pipeline.learn(standard(window_size=timedelta(seconds=60)))
    assert pipeline.output()[-1] == {"a": 1.0}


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


def test_added_partitions_just_work(topics, pipeline):
    pipeline.write(records([1]))
    with in_background(pipeline.learn) as job:
        wait_for(lambda: topics.committed(pipeline.group) or job.done())
        topics.grow(pipeline.source, 3)
        pipeline.write(records([2, 3, 4]))
        wait_for(lambda: len(topics.committed(pipeline.group)) == 3 or job.done())
        assert_moments(pipeline.freeze(), [1, 2, 3, 4])
    assert job.result().records == len(pipeline.output()) == 4


def test_a_rebalance_during_a_restore_gives_the_totals_of_one_worker(
    topics, new_pipeline, monkeypatch
):
    pipeline, values = new_pipeline(4), np.random.default_rng(3).normal(size=800)
    pipeline.write(records(values[:400]))
    pipeline.learn()
    pipeline.write(records(values[400:]))
    restoring, load = threading.Event(), StateStore.load

    def slow_first_load(store, keep_alive=None):
        if not restoring.is_set():
            restoring.set()
            wait_for(keep_alive)  # Only the rebalance ends this.
        return load(store, keep_alive)

    monkeypatch.setattr(StateStore, "load", slow_first_load)
    with in_background(pipeline.learn, until_end=True) as first:
        assert restoring.wait(60)
        second = pipeline.learn()
        assert sum(topics.committed(pipeline.group).values()) == 800
        assert first.result(60).records + second.records == 400
    assert_moments(pipeline.freeze(), values)
    expected = [learned_and_scaled(standard(), records(values[p::4])) for p in range(4)]
    assert pipeline.output() == [row for rows in expected for row in rows]


def test_a_restore_ends_on_a_compacted_topic_with_aborted_state(topics, pipeline):
    eager = {"cleanup.policy": "compact", "segment.ms": 100, "min.cleanable.dirty.ratio": 0}
    topics.create(name=pipeline.state, config=eager)
    pipeline.write(records(range(60)))
    pipeline.learn(batch_size=1)
    wait_for(lambda: len(topics.read(pipeline.state)) < 60)
    with pipeline.connection.open(topics.servers) as client:
        producer = client.producer(topics.name())
        producer.begin()
        producer.send(StateStore(client, pipeline.state, 0).update(b"junk", {"scaler/x": b"junk"}))
        producer.flush()
        producer.abort()
        producer.close()
    pipeline.write(records([60]))
    pipeline.learn()
    assert_moments(pipeline.freeze(), range(61))


def test_freezing_a_running_group_covers_exactly_its_offsets(new_pipeline):
    pipeline, values = new_pipeline(2), np.random.default_rng(4).normal(size=20_000)
    pipeline.write(records(values))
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
