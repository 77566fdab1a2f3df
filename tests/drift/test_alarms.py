"""When there is an alarm, and what it says."""

import numpy as np
import pytest
from scipy import stats

import stream_scale as ss
from tests.support.drift import SHAPES, check, reference_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def alarm_share(rng, shape, features, reference, window, windows, references=1, **options):
    names, alarms = [f"f{i}" for i in range(features)], []
    for _ in range(references):
        before = SHAPES[shape](rng, (features, reference))
        snapshot = reference_of(**dict(zip(names, before, strict=True)))
        monitor = ss.DriftMonitor(snapshot, window, **options)
        live = SHAPES[shape](rng, (window * windows, features))
        alarms += [bool(report.drifted) for report in monitor.update_many(live, columns=names)]
    assert len(alarms) == references * windows
    return np.mean(alarms)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.slow
def test_small_steady_windows_raise_few_alarms(rng, shape):
    assert alarm_share(rng, shape, 8, 10_000, 200, 500) <= 0.01


@pytest.mark.slow
def test_many_features_share_one_rate(rng):
    assert alarm_share(rng, "normal", 100, 10_000, 200, 300) <= 0.01


@pytest.mark.slow
def test_a_small_reference_is_allowed_for(rng):
    assert alarm_share(rng, "heavy", 4, 150, 5000, 1, references=400) <= 0.01


@pytest.mark.slow
def test_a_higher_rate_allows_more_alarms(rng):
    assert 0.01 < alarm_share(rng, "normal", 8, 10_000, 200, 500, false_alarm_rate=0.3) <= 0.3


def test_a_significant_but_tiny_shift_is_no_alarm(rng):
    before, now = rng.normal(size=200_000), rng.normal(0.02, size=200_000)
    assert stats.ks_2samp(before, now).pvalue < 1e-4
    assert check(before, now).drifted == []


def test_a_lower_min_effect_finds_smaller_shifts(rng):
    before, now = rng.normal(size=200_000), rng.normal(0.06, size=200_000)
    assert check(before, now).drifted == []
    assert check(before, now, min_effect=0.01).drifted == ["x"]


@pytest.mark.parametrize("min_effect", [0.05, 1e-6])
def test_the_sketchs_error_is_no_alarm(rng, min_effect):
    before, now = rng.normal(size=(2, 500_000))
    assert check(before, now, min_effect=min_effect).drifted == []


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda x: x + 0.25, "the mean rose"),
        (lambda x: x - 0.25, "the mean fell"),
        (lambda x: x * 1.5, "times wider"),
        (lambda x: x / 1.5, "times narrower"),
        (lambda x: np.where(np.arange(len(x)) % 10, x, np.nan), "missing in 10% of records"),
    ],
)
@pytest.mark.thorough
def test_a_real_change_is_caught_and_named(rng, change, words):
    names = list("abcdefgh")
    snapshot = reference_of(**{name: rng.normal(size=10_000) for name in names})
    live = rng.normal(size=(200_000, 8))
    live[:, 3] = change(live[:, 3])
    reports = ss.DriftMonitor(snapshot, 2000).update_many(live, columns=names)
    caught = [r for r in reports if r.drifted == ["d"] and words in r.features["d"].reason]
    assert len(caught) >= 95


def test_the_reason_gives_true_figures():
    report = check(np.repeat([1, 2, 3, 4], 500), np.repeat([1, 2, 3, 4], [100, 100, 100, 700]))
    assert report.features["x"].reason == (
        "the mean rose from 2.5 to 3.4 (0.8 standard deviations); "
        "70% of values are 4 or more, against 25% in the reference"
    )
    assert str(report) == f"1,000 records: drift\n  x: {report.features['x'].reason}"


@pytest.mark.parametrize(
    ("before", "now"), [(5, 5), (0, -0.0), (0.3, 0.1 + 0.2), (0.1, np.float32(0.1))]
)
def test_a_constant_is_steady_within_rounding(before, now):
    report = check(np.full(1000, before), np.full(1000, now))
    assert report.drifted == []
    assert (report.features["x"].mean_shift, report.features["x"].spread_ratio) == (0, 1)


def test_a_constant_that_changes_is_drift():
    report = check(np.full(1000, 20_260_101), np.full(1000, 20_260_102))
    assert "from 20260101 to 20260102" in report.features["x"].reason


def test_only_nulls_are_a_missing_rate_alarm(rng):
    found = check(rng.normal(size=1000), np.full(100, np.nan)).features["x"]
    assert (found.missing_rate, found.count) == (1, 0)
    assert found.reason == "vanished: missing in all records, against 0% in the reference"


def test_a_rare_feature_that_vanishes_is_drift():
    before = np.where(np.arange(100_000) % 1000, np.nan, 1.0)
    assert check(before, np.full(100_000, np.nan)).drifted == ["x"]
    assert check(before, np.full(500, np.nan)).drifted == []


def test_a_feature_that_was_always_null_and_appears_is_drift():
    assert check(np.full(1000, np.nan), np.full(100, np.nan)).drifted == []
    assert check(np.full(1000, np.nan), np.ones(100)).drifted == ["x"]


def test_a_few_strays_matter_only_if_they_move_the_mean(rng):
    before, now = rng.normal(size=(2, 50_000))
    now[:250] = 6
    assert check(before, now).drifted == []
    now[:250] = 9999
    assert "the fitted maximum" in check(before, now).features["x"].reason


def test_a_rare_flag_that_becomes_common_is_drift(rng):
    assert check(rng.random(50_000) < 0.01, rng.random(2000) < 0.035).drifted == ["x"]
