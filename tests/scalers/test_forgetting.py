"""Windows and half-lives, against a scaler's answer worked out afresh from the raw values."""

import math
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import stream_scale as ss
from tests.support.answers import expected, present
from tests.support.scalers import DIGEST, EXACT, KINDS, close, each, learned, reloaded, scaled

MINUTE = timedelta(minutes=1)


def drifting(length, gaps=0.0):
    rng = np.random.default_rng(length)
    values = rng.lognormal(size=length) + np.arange(length) / 20
    return np.where(rng.random(length) < gaps, np.nan, values).tolist()


def held(scaler):
    return scaler.describe()["x"]["count"]


@each("kind", EXACT)
@each("size", [1, 2, 31, 32, 33, 100])
@each("stride", [1, 47])
def test_a_count_window_is_exact(kind, size, stride):
    scaler, values = KINDS[kind](window_size=size), drifting(330, gaps=0.2)
    for end, value in enumerate(values, 1):
        scaler.learn_one({} if math.isnan(value) and end % 2 else {"x": value})
        window = present(values[max(end - size, 0) : end])
        if end % stride == 0 and "x" in scaler.features:
            assert held(scaler) == len(window)
            if len(window) > 1:
                assert scaled(scaler, [7]) == close(kind, expected(kind, window, [7]))


@each("kind", DIGEST)
@each("size", [5, 23, 100])
@pytest.mark.thorough
def test_a_digests_count_window_is_within_an_eighth(kind, size):
    scaler, values = KINDS[kind](window_size=size), drifting(400)
    for end, value in enumerate(values, 1):
        scaler.learn_one({"x": value})
        assert min(end, size) <= held(scaler) <= size * 9 / 8
        if end % 57 == 0:
            window = values[end - held(scaler) : end]
            assert scaled(scaler.freeze(), [value]) == close(kind, expected(kind, window, [value]))


@each("kind", KINDS)
def test_a_time_window_is_within_an_eighth(kind):
    scaler, values = KINDS[kind](window_size=MINUTE), drifting(400)
    times = 1.7e9 + np.random.default_rng(0).exponential(1.5, 400).cumsum()
    for end, (value, time) in enumerate(zip(values, times, strict=True), 1):
        scaler.learn_one({"x": value}, t=time)
        ages = time - times[:end]
        assert (ages < 60).sum() <= held(scaler) <= (ages <= 60 * 9 / 8).sum()
        if end % 57 == 0:
            window = values[end - held(scaler) : end]
            assert scaled(scaler.freeze(), [value]) == close(kind, expected(kind, window, [value]))


@each("kind", DIGEST)
def test_a_long_window_follows_a_change_of_level(kind):
    scaler, rng = KINDS[kind](window_size=20_000), np.random.default_rng(0)
    for level in (1000, 10):
        scaler.learn_many(rng.normal(level, 1, 30_000))
    assert scaler.describe()[0]["max"] < 16
    assert scaled(scaler, [10], 0)[0] == pytest.approx(0.5 if kind == "quantile" else 0, abs=0.03)


@each("kind", KINDS)
@each("size", [50, MINUTE])
def test_a_batch_fills_a_window_as_its_records_would(kind, size):
    values, by_record = drifting(700, gaps=0.1), KINDS[kind](window_size=size)
    for second, value in enumerate(values):
        by_record.learn_one({0: value}, t=second)
    by_batch = by_record.clone()
    for seconds in np.split(np.arange(700), [1, 30, 500]):
        by_batch.learn_many(np.array(values)[seconds], t=seconds)
    assert by_batch.describe()[0] == pytest.approx(by_record.describe()[0])


@each("kind", KINDS)
class TestTime:
    def test_a_late_record_is_learned_while_its_time_is_in_the_window(self, kind):
        scaler = KINDS[kind](window_size=MINUTE)
        for value, second in [(2, 1000), (4, 1001), (9, 960), (1e9, 900), (3, 1002)]:
            scaler.learn_one({"x": value}, t=second)
        assert scaled(scaler, [4]) == close(kind, expected(kind, [2, 4, 9, 3], [4]))
        assert scaler.describe()["x"]["late"] == 1
        scaler.learn_one({}, t=1040)
        assert scaled(scaler, [4]) == close(kind, expected(kind, [2, 4, 3], [4]))

    def test_a_feature_that_has_left_the_window_is_as_if_unlearned(self, kind):
        scaler = KINDS[kind](window_size=MINUTE)
        scaler.learn_one({"x": 1}, t=0)
        scaler.learn_one({"x": 5}, t=1)
        scaler.learn_one({"y": 5}, t=1000)
        assert scaled(scaler, [4]) == scaled(KINDS[kind](), [4])
        with pytest.raises(ss.UnknownFeatureError):
            scaled(scaler.freeze(), [4])

    @each("time", [None, math.nan, "noon", pd.NaT, np.datetime64("NaT"), MINUTE])
    def test_a_record_without_a_time_is_refused(self, kind, time):
        scaler = KINDS[kind](window_size=MINUTE)
        with pytest.raises(ss.DataError, match="t="):
            scaler.learn_one({"x": 1}, t=time)
        with pytest.raises(ss.DataError, match="t="):
            scaler.learn_many(np.ones(2), t=[datetime(2026, 1, 1), time])
        assert scaler.records == 0


DAY = datetime(2026, 3, 1, tzinfo=UTC)


@each(
    "time",
    [
        DAY,
        DAY.replace(tzinfo=None),
        DAY.astimezone(timezone(timedelta(hours=5))),
        date(2026, 3, 1),
        pd.Timestamp(DAY),
        pd.Timestamp("2026-03-01"),
        np.datetime64("2026-03-01", "ns"),
        int(DAY.timestamp()),
    ],
)
@each("column", [None, list, np.array, pd.Series, "polars", "arrow"])
def test_every_spelling_of_a_time_is_the_same_moment(time, column):
    scaler = ss.StandardScaler(window_size=MINUTE)
    if column is None:
        scaler.learn_one({0: 1}, t=time)
    else:
        convert = {"polars": lambda t: pl.Series(pa.array(pd.Series(t))), "arrow": pd.Series}
        times = convert.get(column, column)([time])
        scaler.learn_many(np.ones(1), t=pa.array(times) if column == "arrow" else times)
    assert next(scaler.snapshot().banks())["latest"] == DAY.timestamp()


@each("time", [1000 * DAY.timestamp(), 1e308])
def test_milliseconds_are_not_taken_for_seconds(time):
    scaler = ss.StandardScaler(window_size=MINUTE)
    with pytest.raises(ss.DataError, match="milliseconds"):
        scaler.learn_one({0: 1}, t=time)
    with pytest.raises(ss.DataError, match="milliseconds"):
        scaler.learn_many(np.ones(2), t=[0, time])
    assert scaler.records == 0


def test_times_must_match_the_rows():
    with pytest.raises(ss.DataError, match="2 times for 3 rows"):
        ss.StandardScaler(window_size=MINUTE).learn_many(np.ones(3), t=[1, 2])


@each("half_life", [0.5, 7, 1000])
@each("by_batch", [False, True])
def test_a_half_life_weights_values_by_their_age(half_life, by_batch):
    values, scaler = np.array(drifting(600, gaps=0.2)), ss.StandardScaler(half_life=half_life)
    if by_batch:
        scaler.learn_many(values, columns=["x"])
    else:
        learned(scaler, values)
    kept = np.isfinite(values)
    weights = 0.5 ** (np.arange(600)[::-1][kept] / half_life)
    mean = np.average(values[kept], weights=weights)
    deviation = np.sqrt(np.average((values[kept] - mean) ** 2, weights=weights))
    for user in (scaler, scaler.freeze(), reloaded(scaler).restore()):
        assert scaled(user, [7]) == pytest.approx([(7 - mean) / deviation], rel=1e-9)


@each("spike", [1e9, 1e300])
def test_a_spike_fades_away(spike):
    scaler = learned(ss.StandardScaler(half_life=2), [spike] + [1, 3] * 3000)
    clean = learned(ss.StandardScaler(half_life=2), [1, 3] * 3000)
    assert scaled(scaler, [5]) == pytest.approx(scaled(clean, [5]))


def test_a_fading_scaler_on_a_stuck_sensor_stays_calm():
    scaler = learned(ss.StandardScaler(half_life=2), [1, 3])
    for _ in range(3000):
        assert abs(scaled(learned(scaler, [0.1]), [0.1])[0]) < 1.5


@each(
    "scaler",
    [
        ss.StandardScaler(half_life=5),
        ss.RobustScaler(window_size=5),
        ss.ColumnScaler({"a": ss.StandardScaler(), "b": ss.MinMaxScaler(window_size=MINUTE)}),
        ss.GroupScaler(ss.MaxAbsScaler(window_size=5), by="key"),
    ],
)
def test_scalers_that_forget_refuse_to_merge(scaler):
    with pytest.raises(ss.ConfigError, match="no common order"):
        scaler.merge(scaler.clone())
    assert not scaler.without_forgetting().forgets


@each("kind", KINDS)
def test_what_two_windows_hold_now_can_be_pooled(kind):
    first, second = (learned(KINDS[kind](window_size=2), v) for v in ([90, 1, 2], [80, 4, 9]))
    pool = first.without_forgetting()
    pool.merge(second.without_forgetting())
    assert scaled(pool, [4]) == close(kind, expected(kind, [1, 2, 4, 9], [4]))


def test_an_exact_window_has_a_limit_and_takes_memory_only_as_it_fills():
    with pytest.raises(ss.ConfigError, match="100,000,000"):
        ss.StandardScaler(window_size=100_000_001)
    scaler = learned(ss.StandardScaler(window_size=100_000_000), [1, 3])
    assert scaled(scaler, [3]) == [1]
    assert len(scaler.snapshot().to_bytes()) < 1000
