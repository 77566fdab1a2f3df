"""What people pass on a first try is taken, or refused with its cause."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import stream_scale as ss
from tests.support.scalers import each

FRAME = pd.DataFrame({"a": [1.0, 3.0], "b": [2.0, 6.0]})


def taught(learner, X, t=None, **options):
    learner.learn_many(X, t, **options)
    return learner


@each("call", ["transform_many", "inverse_transform_many", "learn_many", "learn_rows", "matrix"])
def test_named_columns_are_refused_by_a_scaler_that_learned_an_array(call):
    scaler = taught(ss.MaxAbsScaler(), FRAME.to_numpy())
    with pytest.raises(ss.DataError, match=r"by column number.*'a'"):
        getattr(scaler, call)(FRAME)
    with pytest.raises(ss.DataError, match="by column number"):
        scaler.transform_many(sparse.csr_array(FRAME.to_numpy()), columns=["a", "b"])
    assert scaler.features == [0, 1]
    assert scaler.transform_many(pd.DataFrame([[3, 3]])).to_numpy().tolist() == [[1, 0.5]]


def test_a_monitor_of_an_array_refuses_names_and_does_not_report_them_as_vanished():
    monitor = ss.DriftMonitor(taught(ss.Profile(), FRAME.to_numpy()).snapshot(), 2)
    with pytest.raises(ss.DataError, match="by column number"):
        monitor.update_many(FRAME)


def test_a_list_of_records_is_not_mistaken_for_an_array_without_names():
    profile = taught(ss.Profile(), FRAME)
    for take in (profile.learn_many, ss.DriftMonitor(profile.snapshot()).update_many):
        with pytest.raises(ss.DataError, match="records one at a time"):
            take(FRAME.to_dict("records"))


def test_one_row_as_a_vector_is_told_how_to_be_a_batch():
    with pytest.raises(ss.DataError, match=r"pass \[row\]"):
        taught(ss.MaxAbsScaler(), np.eye(2)).transform_many(np.ones(2))


def test_one_name_is_not_split_into_its_letters():
    assert taught(ss.MaxAbsScaler(), np.ones(3), columns="load").features == ["load"]


@each("unit", ["s", "ms", "ns"])
def test_a_numpy_duration_is_a_window_by_time(unit):
    size = np.timedelta64(90, "s").astype(f"timedelta64[{unit}]")
    assert ss.StandardScaler(window_size=size).window_size == timedelta(seconds=90)


@each("value", [np.timedelta64("NaT", "s"), np.timedelta64(-1, "s"), 10**400])
@each("name", ["window_size", "half_life", "clip"])
def test_an_impossible_parameter_is_refused_by_name(name, value):
    with pytest.raises(ss.ConfigError, match=name):
        ss.StandardScaler(**{name: value})


def test_pandas_gives_the_fills_and_the_fields_to_group_by():
    scaler = taught(ss.ColumnScaler({"*": ss.MaxAbsScaler()}, fill=FRAME.median()), FRAME)
    assert scaler.freeze().fill_values() == {"a": 2, "b": 4}
    assert ss.GroupScaler(ss.MaxAbsScaler(), by=FRAME.columns).by == ["a", "b"]


@each("kind", ["datetime64", "zoned", "polars", "floats", "records"])
def test_a_profile_learns_a_row_that_has_no_time(kind):
    seconds = np.where(np.arange(600) % 3, 60.0 * np.arange(600), np.nan)
    times = pd.Series(pd.to_datetime(seconds, unit="s"))
    profile, values = ss.Profile(), np.arange(600.0)
    if kind == "records":
        for value, time in zip(values, times, strict=True):
            profile.learn_one({0: value}, time)
    else:
        zoned, polars = times.dt.tz_localize("UTC"), pl.Series(times)
        given = {"datetime64": times, "zoned": zoned, "polars": polars, "floats": seconds}
        profile.learn_many(values, given[kind])
    levels = profile.snapshot().profile().history.numbers.levels
    (hours,) = (level for level in levels if (level.rung.by_time, level.rung.length) == (1, 3600))
    assert (list(profile), profile[0].count) == ([0], 600)
    assert hours.panes[:, 0, 0].tolist() == [40] * 10


@each("t", [1.7e12, 1_700_000_000_000])
def test_a_profile_refuses_milliseconds_by_record_as_by_batch(t):
    profile = ss.Profile()
    with pytest.raises(ss.DataError, match="milliseconds"):
        profile.learn_one({"a": 1}, t)
    with pytest.raises(ss.DataError, match="milliseconds"):
        profile.learn_many(FRAME, t)
    assert profile.records == 0


def test_a_window_by_time_still_needs_every_time():
    profile = taught(ss.Profile(), FRAME)
    monitor = ss.DriftMonitor(profile.snapshot(), timedelta(hours=1))
    for take in (monitor.update_many, ss.MaxAbsScaler(window_size=timedelta(hours=1)).learn_many):
        with pytest.raises(ss.DataError, match="lacks the time"):
            take(FRAME, pd.to_datetime(["2026-03-01", None], utc=True))


@each("given", [{"features": ["a", "bb"]}, {"watch": ["bb"]}, {"segment": ["bb"]}])
def test_a_monitor_names_what_its_reference_never_met(given):
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 9, (400, 2)), columns=["a", "b"])
    note = ss.DriftMonitor(taught(ss.Profile(**given), frame).snapshot(), 10).note
    assert note == "the reference has no values of 'bb': check the spelling"
    frame = frame.rename(columns={"b": "bb"})
    assert ss.DriftMonitor(taught(ss.Profile(**given), frame).snapshot(), 10).note == ""


def test_a_monitor_that_could_check_nothing_is_refused():
    values, hour = np.arange(6000.0), timedelta(hours=1)
    timed, untimed = (taught(ss.Profile(), values, t).snapshot() for t in (values * 60, None))
    for reference, window in ((timed, 100), (untimed, hour)):
        with pytest.raises(ss.ConfigError, match="nothing is left to check"):
            ss.DriftMonitor(reference, window, features=["volume"])
    monitor = ss.DriftMonitor(timed, hour, features=["volume"])
    assert monitor.update_many(values, values)[0].drifted == ["volume"]


@each("rows", [3, 700_000])
@each("kind", [ss.MaxAbsScaler(), ss.RobustScaler(), ss.StandardScaler(half_life=9)])
def test_a_batch_shows_whether_some_record_had_no_feature(rows, kind):
    values = np.ones((rows, 3), "f4")
    values[0, :2], values[1, 2], values[-1, 1:] = np.nan, np.inf, np.nan
    assert taught(kind.clone(), values).freeze().expects_features
    values[-1, 0] = -np.inf
    assert not taught(kind.clone(), values).freeze().expects_features


def test_a_folder_in_the_place_of_a_snapshot_is_named(tmp_path):
    with pytest.raises(OSError, match=r"directory|denied") as caught:
        taught(ss.MaxAbsScaler(), FRAME).snapshot().save(tmp_path)
    assert caught.value.filename == str(tmp_path)
