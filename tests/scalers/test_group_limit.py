"""At `max_groups`, keys that keep reporting keep their scalers, and those that left make room."""

import numpy as np
import polars as pl

import stream_scale as ss
from stream_scale.scalers.checkpoint import Checkpointer, restore_parts
from tests.support.scalers import each, reloaded


def limited(max_groups=200):
    return ss.GroupScaler(ss.MaxAbsScaler(), by="key", max_groups=max_groups)


def frame_of(keys):
    return pl.DataFrame({"key": np.asarray(keys), "x": np.asarray(keys) + 1.0})


def own_scalers(scaler, keys):
    """Each key's one value scales to 1 in its own group, and to less by all records."""
    scaler.learn_one({"x": 1e9})
    return (scaler.transform_many(frame_of(keys))["x"] == 1).sum()


ORDERS = {
    "in turn": lambda keys: np.tile(keys, 50),
    "in bursts": lambda keys: np.tile(np.repeat(keys, 10), 8),
    "shuffled": lambda keys: np.random.default_rng(0).permuted([keys] * 50, axis=1).ravel(),
    "at random": lambda keys: np.random.default_rng(0).choice(keys, 80 * len(keys)),
}


@each("order", ORDERS)
@each("learn", ["learn_many", "learn_rows"])
def test_with_one_key_too_many_99_percent_keep_a_scaler(order, learn):
    scaler, keys = limited(), np.arange(201)
    getattr(scaler, learn)(frame_of(ORDERS[order](keys)))
    assert own_scalers(scaler, keys) >= 199
    assert len(scaler.groups) == 200
    assert scaler.tally.refused > scaler.tally.evicted > 0


@each("count", [220, 400, 600, 2000])
def test_with_far_too_many_keys_the_room_is_still_used(count):
    scaler, keys = limited(), np.arange(count)
    scaler.learn_many(frame_of(ORDERS["in turn"](keys)))
    assert own_scalers(scaler, keys) >= 198


@each("count", [200, 201])
def test_groups_that_went_away_make_room(count):
    scaler, old, new = limited(), np.arange(count), np.arange(1000, 1200)
    for keys in (old, new, old):
        scaler.learn_many(frame_of(np.tile(keys, 60)))
        assert own_scalers(scaler, keys) >= 199


def test_keys_that_come_and_go_are_never_refused():
    scaler = limited(20)
    scaler.learn_many(frame_of(np.repeat(np.arange(500), 40)))
    assert own_scalers(scaler, np.arange(480, 500)) == 20
    assert (scaler.tally.evicted, scaler.tally.refused) == (480, 0)


def test_records_batches_and_restarts_admit_the_same_keys():
    frame = frame_of(np.random.default_rng(0).zipf(1.3, 1500) % 60)
    by_record, scaler, parts = limited(8), limited(8), {}
    for record in frame.to_dicts():
        by_record.learn_one(record)
    for step, batch in enumerate(frame.iter_slices(50)):
        checkpointer = Checkpointer(scaler, saved=step > 0)
        scaler.learn_rows(batch)
        parts = {name: data for name, data in (parts | checkpointer.changes()).items() if data}
        scaler = restore_parts(parts) if step % 2 else reloaded(scaler).restore()
    assert scaler.snapshot().id == by_record.snapshot().id
    assert by_record.tally.refused > 0


def test_rows_without_a_group_are_counted():
    scaler = limited()
    scaler.learn_many(frame_of([1, 2]))
    batch = pl.DataFrame({"key": [1, 3, None, 3, 2], "x": [1.0] * 5})
    assert scaler.freeze().rows_without_group(batch) == scaler.rows_without_group(batch) == 2
    assert ss.MaxAbsScaler().rows_without_group(batch) == 0
