"""Thresholds from history, for streams that are autocorrelated or seasonal."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

import stream_scale as ss
from tests.support.drift import reference_of, without_history

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
WINDOW, HISTORY = 200, 10_000


def sticky(rng, size, memory=0.95):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=size))


def seasonal(rng, size):
    return np.sin(np.arange(size) / WINDOW) + sticky(rng, size) / 2


def alarms(monitor, values, **options):
    return [bool(r.drifted) for r in monitor.update_many(values, columns="x", **options)]


@pytest.fixture
def history():
    return sticky(np.random.default_rng(0), HISTORY)


@pytest.fixture
def monitor(history):
    calibrated = ss.DriftMonitor(without_history(reference_of(x=history)), WINDOW)
    calibrated.calibrate(history, columns="x")
    return calibrated


@pytest.mark.parametrize("series", [sticky, seasonal, lambda *size: np.exp(sticky(*size))])
@pytest.mark.slow
def test_calibration_quiets_a_steady_stream_and_still_sees_a_change(series):
    rng = np.random.default_rng(1)
    plain, quiet, changed = [], [], []
    for _ in range(10):
        past, live = np.split(series(rng, 3 * HISTORY), [HISTORY])
        monitor = ss.DriftMonitor(without_history(reference_of(x=past)), WINDOW)
        plain += alarms(monitor, live[: 20 * WINDOW])
        monitor.calibrate(past, columns="x")
        assert not any(alarms(monitor, past))
        quiet += alarms(monitor, live)
        changed += alarms(monitor, live[: 10 * WINDOW] + 6 * past.std())
    assert np.mean(plain) > 0.5
    assert np.mean(quiet) <= 0.02
    assert np.mean(changed) >= 0.95


def test_calibration_is_stored_under_the_same_id_and_brings_its_window(monitor, history, tmp_path):
    monitor.reference.save(tmp_path / "s.json")
    loaded = ss.DriftMonitor(ss.Snapshot.load(tmp_path / "s.json"))
    assert loaded.reference.id == reference_of(x=history).id
    assert (loaded.calibrated, loaded.window_size) == (True, WINDOW)
    live = history[:2000] + 1
    assert loaded.update_many(live, columns="x") == monitor.update_many(live, columns="x")


def test_the_stored_sample_still_opens():
    monitor = ss.DriftMonitor(ss.Snapshot.load(Path(__file__).with_name("calibrated-v1.json")))
    assert monitor.window_size == timedelta(hours=1)
    values = np.repeat([3.0, 100.0, 0.0], 60)
    assert alarms(monitor, values, t=np.arange(180) * 60) == [False, True]


def test_records_calibrate_like_a_batch(monitor, history):
    other = ss.DriftMonitor(reference_of(x=history), WINDOW)
    assert other.calibrate({"x": x} for x in history.tolist()) == monitor.reference


def test_another_window_is_refused_until_calibrated_or_set_aside(monitor, history):
    other = ss.DriftMonitor(monitor.reference, 500)
    with pytest.raises(ss.ConfigError, match="windows of 200 records, not 500 records"):
        other.update_one({"x": 1})
    other.calibrate(history, columns="x")
    assert not any(alarms(other, history))
    assert any(alarms(ss.DriftMonitor(monitor.reference, 500, calibrated=False), history))


def test_a_partial_window_is_measured_but_not_judged(monitor):
    monitor.update_many(np.full(50, 9.0), columns="x")
    (report,) = monitor.flush()
    assert (report.judged, report.drifted, report.features["x"].ks) == (False, [], 1)


def test_new_nulls_and_vanishing_are_still_seen(monitor, history):
    assert alarms(monitor, np.where(np.arange(WINDOW) % 10, history[:WINDOW], np.nan)) == [True]
    bursty = history.copy()
    for start in range(0, HISTORY, 2 * WINDOW):
        bursty[start : start + 150] = np.nan
    monitor = ss.DriftMonitor(reference_of(x=bursty), WINDOW)
    monitor.calibrate(bursty, columns="x")
    assert not any(alarms(monitor, bursty))
    assert alarms(monitor, np.full(WINDOW, np.nan)) == [True]


def test_a_short_or_unordered_history_is_refused(history):
    with pytest.raises(ss.DataError, match=r"at least 10 whole windows.*holds 9"):
        ss.DriftMonitor(reference_of(x=history), WINDOW).calibrate(history[:1999], columns="x")
    timed = ss.DriftMonitor(reference_of(x=history), timedelta(minutes=1))
    with pytest.raises(ss.DataError, match="sort them"):
        timed.calibrate(history, np.arange(HISTORY)[::-1], columns="x")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2}, "upgrade"),
        ({"features": {"x": 1}}, "damaged"),
        ({"records": None}, "window"),
    ],
)
def test_a_newer_or_damaged_calibration_is_refused(monitor, change, words):
    stored = monitor.reference.metadata["drift_calibration"] | change
    with pytest.raises(ss.SnapshotError, match=words):
        ss.DriftMonitor(monitor.reference.with_metadata(drift_calibration=stored))
