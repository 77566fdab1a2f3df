"""Windows, kinds of input, and what is refused."""

import json
import pickle
import tracemalloc
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stream_scale as ss
from tests.support.drift import reference_of

MINUTE = timedelta(minutes=1)
REFERENCE = reference_of(a=np.arange(1000.0), b=np.arange(1000.0) % 7)


def outline(reports):
    return [(r.records, r.start.timestamp(), r.late) for r in reports]


def by_time(times, window=MINUTE):
    monitor = ss.DriftMonitor(REFERENCE, window)
    return monitor.update_many(np.ones((len(times), 2)), times, columns="ab") + monitor.flush()


def test_a_count_window_closes_with_its_last_record():
    monitor = ss.DriftMonitor(REFERENCE, 3)
    closed = [len(monitor.update_one({"a": 1, "b": 2})) for _ in range(7)]
    assert closed == [0, 0, 1, 0, 0, 1, 0]
    (last,) = monitor.flush()
    assert (last.records, last.partial, last.start, monitor.flush()) == (1, True, None, [])


def test_time_windows_are_counted_from_the_epoch_and_skip_gaps():
    assert outline(by_time([30, 59.9, 60, 119, 600])) == [(2, 0, 0), (2, 60, 0), (1, 600, 0)]


def test_a_late_record_joins_the_open_window():
    assert outline(by_time([0, 61, 59, 62])) == [(1, 0, 0), (3, 60, 1)]


def test_one_record_from_the_future_does_not_stop_the_windows():
    times = np.arange(600.0)
    times[130] = 4e9
    reports = by_time(times)
    assert [r.start.timestamp() for r in reports[-7:]] == list(range(180, 600, 60))
    assert sum(r.records for r in reports) == 600


def test_advance_closes_only_a_window_that_has_ended():
    monitor = ss.DriftMonitor(REFERENCE, MINUTE)
    monitor.update_one({"a": 1}, t=datetime(2026, 1, 1, 0, 0, 1))
    assert monitor.advance(datetime(2026, 1, 1, 0, 0, 59)) == []
    (report,) = monitor.advance(datetime(2026, 1, 1, 0, 1))
    assert report.end == datetime(2026, 1, 1, 0, 1, tzinfo=UTC)
    assert monitor.advance(datetime(2027, 1, 1)) == []


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.integers(-30, 40) | st.sampled_from([0, 1, 5000, -5000]), max_size=150),
    st.integers(1, 60),
    st.sampled_from([7, 50, MINUTE]),
)
def test_records_and_batches_of_any_size_give_the_same_reports(steps, size, window):
    times = np.cumsum(steps, dtype=float)
    values = np.column_stack([times, np.arange(len(times)) % 7])
    one, many = ss.DriftMonitor(REFERENCE, window), ss.DriftMonitor(REFERENCE, window)
    expected, found = [], []
    for (a, b), time in zip(values.tolist(), times.tolist(), strict=True):
        expected += one.update_one({"a": a, "b": b}, t=time)
    for at in range(0, len(times), size):
        found += many.update_many(values[at : at + size], times[at : at + size], columns="ab")
    expected, found = expected + one.flush(), found + many.flush()
    assert outline(found) == outline(expected)
    assert [(r.partial, r.features["a"].ks) for r in found] == [
        (r.partial, r.features["a"].ks) for r in expected
    ]
    assert sum(report.records for report in found) == len(times)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_with_other_columns_and_a_time_column(kind):
    start = datetime(2026, 1, 1)
    times = [start + timedelta(seconds=i / 10) for i in range(1200)]
    frame = kind(
        {"note": ["x"] * 1200, "b": [None] * 1200, "a": np.arange(1200) * 7 % 1000, "t": times}
    )
    (report,) = ss.DriftMonitor(REFERENCE, MINUTE).update_many(frame, frame["t"])
    assert (report.records, report.drifted) == (600, ["b"])


def test_an_absent_key_or_column_has_vanished():
    monitor = ss.DriftMonitor(REFERENCE, 100)
    reports = [r for i in range(100) for r in monitor.update_one({"a": i * 10, "new": 1})]
    reports += monitor.update_many(np.ones((100, 1)), columns=["other"])
    assert [sorted(report.drifted) for report in reports] == [["b", "new"], ["a", "b", "other"]]


def test_nested_records_and_numbered_columns():
    nested = ss.DriftMonitor(reference_of(**{"s.x": np.arange(100)}), 1)
    assert nested.update_one({"s": {"x": 3}})[0].features["s.x"].count == 1
    scaler = ss.RobustScaler()
    scaler.learn_many(np.arange(200.0).reshape(100, 2))
    live = np.arange(200.0).reshape(100, 2) + np.array([0, 500])
    assert ss.DriftMonitor(scaler.snapshot(), 100).update_many(live)[0].drifted == [1]


def test_a_refused_record_or_batch_changes_nothing():
    monitor = ss.DriftMonitor(REFERENCE, MINUTE)
    monitor.update_one({"a": 1, "b": 1}, t=0)
    with pytest.raises(ss.DataError, match="'b'"):
        monitor.update_one({"a": 1, "b": "x"}, t=61)
    with pytest.raises(ss.DataError, match="'b'"):
        monitor.update_many([[1, 1], [1, 1], [1, "x"]], [61, 121, 181], columns="ab")
    with pytest.raises(ss.DataError, match="needs t="):
        monitor.update_one({"a": 1})
    with pytest.raises(ss.DataError, match="milliseconds"):
        monitor.update_many(np.ones((1, 2)), [1.8e12], columns="ab")
    (report,) = monitor.flush()
    assert (report.records, report.features["a"].count) == (1, 1)


def test_features_narrows_the_check():
    assert ss.DriftMonitor(REFERENCE, 10, features=["b*"]).features == ["b"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"window_size": 0}, "window_size"),
        ({"window_size": "1h"}, "window_size"),
        ({"false_alarm_rate": 1}, "false_alarm_rate"),
        ({"min_effect": float("nan")}, "min_effect"),
        ({"features": ["c"]}, "matches 'c'"),
        ({"features": []}, "empty"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(ss.ConfigError, match=words):
        ss.DriftMonitor(REFERENCE, **options)


def test_a_snapshot_without_digests_is_refused_with_the_way_to_get_one():
    scaler = ss.StandardScaler()
    scaler.learn_one({"a": 1})
    with pytest.raises(ss.SnapshotError, match=r"stream-scale fit.*profile="):
        ss.DriftMonitor(scaler.snapshot(), 100)
    with pytest.raises(ss.ConfigError, match="must be a Snapshot"):
        ss.DriftMonitor(scaler, 100)
    with pytest.raises(ss.SnapshotError, match="learned nothing"):
        ss.DriftMonitor(ss.Profile().snapshot(), 100)


def test_a_report_is_strict_json_and_a_monitor_pickles_mid_window():
    monitor = ss.DriftMonitor(REFERENCE, 2)
    monitor.update_one({"a": 1}, t=0)
    (report,) = pickle.loads(pickle.dumps(monitor)).update_one({"a": 2}, t=1)
    values = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert (values["end"], values["features"]["b"]["ks"]) == ("1970-01-01T00:00:01+00:00", None)


def test_memory_does_not_grow_with_the_window():
    monitor = ss.DriftMonitor(REFERENCE, 10**9)
    batch = np.random.default_rng(0).normal(size=(20_000, 2))
    tracemalloc.start()
    for _ in range(100):
        monitor.update_many(batch, columns="ab")
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 2_000_000  # The window's values come to 32,000,000 bytes.


@pytest.mark.parametrize("count", [6, 40, 300])
@pytest.mark.parametrize("future", [lambda n: np.full(n, 4e9), lambda n: 9000 + 500 * np.arange(n)])
def test_a_run_of_future_records_does_not_stop_the_windows(count, future):
    times = np.arange(6000.0) / 2
    times[260 : 260 + count] = future(count)
    reports = by_time(times)
    assert outline(reports[-20:]) == [(120, start, 0) for start in range(1800, 3000, 60)]
    assert sum(report.records for report in reports) == 6000


def test_a_producer_whose_clock_stays_wrong_does_not_cut_up_the_windows():
    times = np.arange(600.0)
    times[135::10] += 1e6
    assert outline(by_time(times)[-6:]) == [(60, start, 0) for start in range(240, 600, 60)]


@pytest.mark.parametrize("is_wary", [False, True])
def test_a_true_gap_is_followed(is_wary):
    times = np.concatenate([np.arange(120.0), 6000 + np.arange(180.0)])
    times[70] += 1e6 * is_wary
    assert outline(by_time(times)[-2:]) == [(60, 6060, 0), (60, 6120, 0)]
