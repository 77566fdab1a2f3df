import gc
import tracemalloc
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import stream_scale as ss
from stream_scale.scalers.checkpoint import Checkpointer, restore_parts
from tests.support.answers import expected
from tests.support.scalers import KINDS, SHAPES, close, each, reloaded


def grouped(by="key", min_count=1, **options):
    return ss.GroupScaler(ss.MaxAbsScaler(), by=by, min_count=min_count, **options)


def taught(scaler, *pairs):
    for key, value in pairs:
        scaler.learn_one({"key": key, "x": value})
    return scaler


def one(scaler, key):
    return scaler.transform_one({"key": key, "x": 1})["x"]


@each("kind", KINDS)
def test_each_key_has_its_own_scale_and_small_groups_fall_back(kind):
    rng = np.random.default_rng(0)
    keys = rng.permutation(["a"] * 60 + ["b"] * 10 + ["c"] * 9 + [None] * 5).tolist()
    frame = pd.DataFrame({"key": keys, "x": rng.lognormal([3 * (key == "a") for key in keys])})
    scaler, other = (ss.GroupScaler(KINDS[kind](), by="key", min_count=10) for _ in range(2))
    scaler.learn_many(frame[:40])
    other.learn_many(frame[40:])
    scaler.merge(other)
    for key in ["a", "b", "c", "new", None]:
        values = frame.x[frame.key == key] if key in ("a", "b") else frame.x
        answer = close(kind, expected(kind, values.tolist(), [1])[0])
        for user in (scaler, reloaded(scaler).restore(), reloaded(scaler.freeze()).freeze()):
            assert one(user, key) == answer


def test_the_fallback_is_for_each_feature():
    scaler = taught(grouped(min_count=2), ("a", 2), ("a", 2), ("b", 8))
    scaler.learn_one({"key": "a", "y": 5})
    scaler.learn_one({"key": "b", "y": 10})
    assert scaler.transform_one({"key": "a", "x": 1, "y": 1}) == {"key": "a", "x": 0.5, "y": 0.1}


def test_the_least_recently_learned_group_is_evicted():
    scaler = taught(grouped(max_groups=2), ("a", 2), ("b", 4), ("a", 2))
    one(scaler, "b")
    for twin in (reloaded(scaler).restore(), scaler):
        taught(twin, ("c", 8))
        assert twin.groups == ["a", "c"]
        assert [one(twin, key) for key in "abc"] == [0.5, 0.125, 0.125]
        assert one(taught(twin, ("b", 1)), "b") == 1


def test_a_merge_respects_max_groups():
    scaler = taught(grouped(max_groups=2), ("a", 2), ("b", 4))
    scaler.merge(taught(grouped(max_groups=2), ("c", 8), ("a", 1)))
    assert scaler.groups == ["c", "a"]
    assert one(scaler, "a") == 0.5


@each("key", [7, 7.0, "7", np.int32(7), np.str_("7"), Decimal("7.00")])
def test_a_key_is_the_same_in_any_spelling_and_passes_through(key):
    scaler = taught(grouped(), (7, 2), (8, 100))
    assert scaler.transform_one({"key": key, "x": 1}) == {"key": key, "x": 0.5}
    taught(scaler := grouped(), (key, 2), (8, 100))
    assert one(reloaded(scaler).freeze(), 7) == 0.5
    assert scaler.describe(7)["x"]["max"] == 2


@each("library", ["pandas", "polars", "arrow"])
def test_long_whole_keys_stay_apart_beside_nulls(library):
    frame = pl.DataFrame({"key": [2**60, 2**60 + 1, None], "x": [2.0, 4.0, 8.0]})
    pandas = frame.to_pandas(use_pyarrow_extension_array=True)
    scaler = grouped()
    scaler.learn_many({"polars": frame, "arrow": frame.to_arrow(), "pandas": pandas}[library])
    assert [one(scaler, key) for key in (2**60, 2**60 + 1, None)] == [0.5, 0.25, 0.125]


@each("null", [None, np.nan, pd.NA, pd.NaT])
def test_no_kind_of_null_is_a_key(null):
    assert taught(grouped(), (null, 1)).groups == []


def test_several_and_nested_key_fields():
    scaler = grouped(by=["site", "device.id"])
    rows = [("a", "1,2", 2), ("a,1", "2", 4), ("a", None, 8)]
    records = [{"site": site, "device": {"id": device}, "x": x} for site, device, x in rows]
    scaler.learn_many(pl.DataFrame(records))
    assert scaler.groups == [("a", "1,2"), ("a,1", "2")]
    frozen = reloaded(scaler).freeze()
    assert [frozen.transform_one(record) for record in records] == [r | {"x": 1} for r in records]


def test_an_arrays_key_is_a_column_number():
    scaler, rows = grouped(by=0), np.array([[1, 2], [2, 8], [1, 4]])
    scaler.learn_many(rows)
    outputs = scaler.transform_many(rows)
    assert outputs.tolist() == [[1, 0.5], [2, 1], [1, 1]]
    assert scaler.inverse_transform_many(outputs).tolist() == rows.tolist()


def test_an_array_cannot_hold_a_named_key_without_column_names():
    scaler = grouped(by="Sensor")
    with pytest.raises(ss.DataError, match="Sensor"):
        scaler.learn_many(np.ones((3, 2)))
    assert scaler.records == 0


def test_a_key_that_is_a_record_is_refused():
    scaler = grouped()
    with pytest.raises(ss.DataError, match="key"):
        taught(scaler, ({"id": 1}, 1))
    assert scaler.records == 0


def test_each_group_has_a_window_of_its_own_records():
    scaler = ss.GroupScaler(ss.MaxAbsScaler(window_size=2), by="key", min_count=1)
    taught(scaler, ("a", 100), ("a", 2), ("a", 4), ("b", 8), ("b", 8), ("b", 8))
    assert (one(scaler, "a"), one(scaler, None)) == (0.25, 0.125)


def test_each_group_keeps_its_own_time():
    scaler = ss.GroupScaler(ss.MaxAbsScaler(window_size=timedelta(minutes=1)), "key", min_count=1)
    scaler.learn_one({"key": "on time", "x": 8}, t=1000)
    scaler.learn_one({"key": "behind", "x": 2}, t=0)
    assert (one(scaler, "behind"), one(scaler, None)) == (0.5, 0.125)


@each("options", [{"by": []}, {"by": None}, {"min_count": 0}, {"max_groups": -1}])
def test_bad_parameters_are_refused(options):
    with pytest.raises(ss.ConfigError):
        grouped(**options)


def bytes_held(scaler, groups, rows_each):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(groups * rows_each, 8)))
    frame = frame.with_columns(key=pl.Series([f"sensor-{n}" for n in range(groups)] * rows_each))
    scaler.clone().learn_many(frame[:1])
    tracemalloc.start()
    try:
        scaler.learn_many(frame)
        scaler.transform_many(frame)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_100_000_groups_of_8_features_fit_in_150_mb():
    scaler = ss.GroupScaler(ss.StandardScaler(), by="key", min_count=2)
    assert bytes_held(scaler, 100_000, 2) < 150e6
    assert len(scaler.groups) == 100_000


@pytest.mark.thorough
@each("kind", ["robust", "quantile", "yeo-johnson"])
def test_a_small_groups_digest_stays_small(kind):
    scaler = ss.GroupScaler(KINDS[kind](), by="key", min_count=2)
    assert bytes_held(scaler, 1000, 10) / (1000 * 8) < 2000


class TestCheckpoints:
    @each("shape", SHAPES)
    @each("kind", KINDS)
    def test_the_latest_parts_restore_the_scaler(self, kind, shape):
        rng, parts = np.random.default_rng(0), {}
        undisturbed, scaler = (SHAPES[shape](KINDS[kind]) for _ in range(2))
        checkpointer = Checkpointer(scaler)
        for step in range(20):
            for _ in range(rng.integers(6)):
                record = {"key": "abcd"[rng.integers(4)], "x": rng.lognormal()}
                scaler.learn_one(record, t=3 * step)
                undisturbed.learn_one(record, t=3 * step)
            parts = {name: data for name, data in (parts | checkpointer.changes()).items() if data}
            restored = restore_parts(dict(sorted(parts.items())))
            assert restored.snapshot().id == undisturbed.snapshot().id
            if step % 3 == 0:
                scaler, checkpointer = restored, Checkpointer(restored, saved=True)

    def test_only_what_changed_is_written(self):
        scaler = taught(grouped(max_groups=3), ("a", 1), ("b", 1), ("c", 1))
        checkpointer = Checkpointer(scaler)
        assert len(checkpointer.changes()) == 4
        assert checkpointer.changes() == {}
        taught(scaler, ("d", 1))
        written = {name: data is not None for name, data in checkpointer.changes().items()}
        assert written == {"scaler": True, 'group:"d"': True, 'group:"a"': False}

    @each("main", [None, b"{", b"[]", b'{"version": 99}', b'{"version": 1}'])
    def test_damaged_parts_are_refused(self, main):
        with pytest.raises(ss.SnapshotError):
            restore_parts({} if main is None else {"scaler": main})
