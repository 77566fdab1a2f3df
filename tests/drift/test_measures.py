"""Each measure against SciPy or NumPy on the raw values."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import jensenshannon

from tests.support.drift import SHAPES, check


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("size", [100, 5000, 200_000])
@pytest.mark.thorough
def test_measures_agree_with_the_raw_data(shape, size):
    rng = np.random.default_rng(size)
    before, now = SHAPES[shape](rng, 50_000), SHAPES[shape](rng, size) * 1.2
    found = check(before, now).features["x"]
    assert found.missing_rate == pytest.approx(np.isnan(now).mean())
    before, now = before[~np.isnan(before)], now[~np.isnan(now)]
    assert found.count == len(now)
    assert found.ks == pytest.approx(stats.ks_2samp(before, now).statistic, abs=0.005)
    assert found.wasserstein == pytest.approx(stats.wasserstein_distance(before, now), rel=0.03)
    outside = (now < before.min()) | (now > before.max())
    assert found.out_of_range_rate == pytest.approx(outside.mean(), abs=1e-4)
    if shape != "constant":
        assert found.mean_shift == pytest.approx((now.mean() - before.mean()) / before.std())
        assert found.spread_ratio == pytest.approx(now.std() / before.std())


small_samples = st.lists(st.integers(-5, 5) | st.floats(-1e6, 1e6), min_size=1, max_size=60)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(small_samples, small_samples)
@pytest.mark.thorough
def test_distances_of_small_samples_are_exact(before, now):
    before, now = np.array(before, float), np.array(now, float)
    found = check(before, now).features["x"]
    gaps = [abs((before <= x).mean() - (now <= x).mean()) for x in [*before, *now]]
    assert found.ks == pytest.approx(max(gaps), abs=1e-12)
    assert found.wasserstein == pytest.approx(stats.wasserstein_distance(before, now), abs=1e-8)
    assert 0 <= found.js <= 1
    assert 0 <= found.psi < math.inf


def test_psi_and_js_are_over_the_references_deciles():
    rng = np.random.default_rng(0)
    before, now = rng.normal(size=50_000), rng.normal(0.4, 1.3, 20_000)
    edges = [-np.inf, *np.quantile(before, np.arange(1, 10) / 10), np.inf]
    p, q = (np.histogram(side, edges)[0] / len(side) for side in (before, now))
    found = check(before, now).features["x"]
    assert found.psi == pytest.approx(((q - p) * np.log(q / p)).sum(), rel=0.01)
    assert found.js == pytest.approx(jensenshannon(p, q, base=2), rel=0.01)


def test_a_repeated_value_has_a_bin_of_its_own():
    assert check(np.full(100, 5.0), np.full(100, 4.0)).features["x"].js == pytest.approx(1)


def test_an_empty_bin_leaves_psi_finite():
    rng = np.random.default_rng(0)
    report = check(rng.random(10_000), rng.random(2000) * 0.75)
    assert 1 < report.features["x"].psi < 10
    assert report.drifted == ["x"]


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize("size", [1e-300, 1e300, 4e307])
def test_the_unit_changes_nothing(size):
    rng = np.random.default_rng(0)
    before, now = rng.uniform(-4, 3, 5000), rng.uniform(-3, 4, 2000)
    plain, scaled = (check(before * unit, now * unit).features["x"] for unit in (1, size))
    for measure in ("score", "ks", "psi", "js", "mean_shift", "spread_ratio"):
        assert getattr(scaled, measure) == pytest.approx(getattr(plain, measure), rel=1e-3)
    assert scaled.wasserstein / size == pytest.approx(plain.wasserstein, rel=1e-3)
    assert scaled.reason
