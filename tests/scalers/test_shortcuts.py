"""Shortcuts for steady records and for whole groups must not show in any result."""

import math
import pickle
import random

import numpy as np
import polars as pl
import pytest

import stream_scale as ss
from tests.support.scalers import KINDS, close, each, each_pair

NAMES = ["a", "b", "c", "d", "e", "n.a", "a_raw", "key", "n", 0, 1]
ODD = [None, math.nan, math.inf, "text", 3, True, np.float64(2.5), -1.0, [1], {"a": 2.0}, {}]
SCALERS = {
    "plain": ss.StandardScaler(),
    "box-cox": KINDS["box-cox"](),
    "rows": ss.Normalizer(),
    "raw": ss.ColumnScaler({"?": ss.MinMaxScaler(), "n.*": ss.MaxAbsScaler()}, keep_raw=True),
    "mixed": ss.ColumnScaler({"[a-c]": ss.Normalizer(), "d": ss.RobustScaler(window_size=9)}),
    "groups": ss.GroupScaler(ss.MaxAbsScaler(), by="key", min_count=2, max_groups=3),
}


def restless_records(rng, count):
    """Runs of records with the same keys, broken by one change at a time."""
    names = ["a", "b", "c", "d"]
    for _ in range(count):
        if rng.random() < 0.15:
            names = rng.sample(NAMES, rng.randrange(8)) if rng.random() < 0.4 else names[::-1]
        record = {name: float(rng.randint(1, 5)) for name in names}
        if names and rng.random() < 0.25:
            record[rng.choice(names)] = rng.choice(ODD)
        yield pickle.loads(pickle.dumps(record)) if rng.random() < 0.3 else record


def outcome(scaler, method, record):
    try:
        return repr(getattr(scaler, method)(record))
    except ss.Error as error:
        return repr(error)


@each_pair("name, on_unknown", SCALERS, [None, "raise", "pass"])
@pytest.mark.thorough
def test_a_record_is_treated_as_by_a_scaler_that_has_just_been_loaded(name, on_unknown):
    rng, scaler = random.Random(0), SCALERS[name].clone()
    if on_unknown:
        for value in (1.0, 2.0, 4.0):
            scaler.learn_one({"a": value, "b": value, "d": value, "n.a": value, "key": 1})
        scaler = scaler.freeze(on_unknown=on_unknown)
    for record in restless_records(rng, 800):
        method = rng.choice(["learn_one", *["transform_one"] * 3, "inverse_transform_one"])
        fresh = pickle.loads(pickle.dumps(scaler))
        assert outcome(scaler, method, record) == outcome(fresh, method, record)
        assert scaler.snapshot().id == fresh.snapshot().id


@each("kind", KINDS)
@each("keys", [3, 40])
@each("max_groups", [5, 100])
def test_a_grouped_batch_teaches_what_its_records_would(kind, keys, max_groups):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(600) < 0.1, np.nan, rng.lognormal(size=600))
    frame = pl.DataFrame({"key": rng.integers(keys, size=600), "x": values})
    frame = frame.with_columns(pl.col("key").replace(0, None))
    by_batch = ss.GroupScaler(KINDS[kind](), by="key", min_count=4, max_groups=max_groups)
    by_record = by_batch.clone()
    for start, stop in [(0, 1), (1, 300), (300, 303), (303, 600)]:
        by_batch.learn_many(frame[start:stop])
        for record in frame[start:stop].to_dicts():
            by_record.learn_one(record)
        assert by_batch.groups == by_record.groups
    frozen = by_record.freeze()
    answer = [frozen.transform_one(record)["x"] for record in frame[-60:].to_dicts()]
    assert by_batch.transform_many(frame)["x"][-60:].to_list() == close(kind, answer)
