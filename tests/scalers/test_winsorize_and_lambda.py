"""Clamping to percentiles, a fixed lambda and a clipped power curve, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy import stats

import stream_scale as ss
from tests.support.scalers import PATHS, POWER, each, fit, learned, scaled

VALUES = np.random.default_rng(0).lognormal(0, 2, 200).round(2) + 0.01
PROBES = np.array([1e-9, 0.3, 1.0, 7.5, 1e9])


def winsorized(kind, values, probes, ends):
    low, high = np.percentile(values, ends)
    values, probes = np.clip(values, low, high), np.clip(probes, low, high)
    if kind == "standard":
        return (probes - values.mean()) / values.std()
    return (probes - low) / (high - low)


def curved(kind, values, lmbda):
    return (stats.boxcox if kind == "box-cox" else stats.yeojohnson)(values, lmbda)


@each("path", PATHS)
@each("kind", ["standard", "minmax"])
def test_winsorize_clamps_then_learns_and_scales(kind, path):
    fitted = fit(path, kind, VALUES.tolist(), winsorize=(5, 90))
    answer = winsorized(kind, VALUES, PROBES, (5, 90))
    assert fitted.scale(PROBES.tolist()) == pytest.approx(answer, rel=1e-12, abs=1e-12)
    assert fitted.invert(answer[1:4].tolist()) == pytest.approx(PROBES[1:4])


@each("kind", ["standard", "minmax"])
def test_winsorize_on_a_long_stream_ignores_wild_values(kind):
    values = np.random.default_rng(1).lognormal(size=200_000)
    values[::500] = 1e300
    scaler = {"standard": ss.StandardScaler, "minmax": ss.MinMaxScaler}[kind](winsorize=(1, 99))
    scaler.learn_many(values)
    answer = winsorized(kind, values, PROBES, (1, 99))
    assert scaler.transform_many(PROBES) == pytest.approx(answer, rel=0.01, abs=0.002)


def test_winsorize_keeps_the_other_options():
    scaler = learned(ss.StandardScaler(winsorize=(0, 75), clip=1), [1, 2, 3, 4, 1000])
    assert scaled(scaler, [-50, 4, 50]) == [-1, 1, 1]
    row = scaler.describe()["x"]
    assert (row["count"], row["low"], row["high"], row["mean"]) == (5, 1, 4, pytest.approx(2.8))
    scaler = learned(ss.MinMaxScaler(winsorize=(25, 75), feature_range=(-1, 1)), range(5))
    assert scaled(scaler, [0, 2, 9]) == [-1, 0, 1]
    assert scaled(scaler.clone(), [3]) == [-1]


@each("path", PATHS)
@each("kind", POWER)
@each("lmbda", [-2, 0, 0.5])
def test_a_fixed_lambda(kind, path, lmbda):
    values, probes = VALUES - (kind == "yeo-johnson") * 2, PROBES[1:4]
    heights = curved(kind, values, lmbda)
    fitted = fit(path, kind, values.tolist(), lmbda=lmbda)
    answer = (curved(kind, probes, lmbda) - heights.mean()) / heights.std()
    assert fitted.scale(probes.tolist()) == pytest.approx(answer, rel=1e-9)
    assert fitted.invert(answer.tolist()) == pytest.approx(probes, rel=1e-6)


@each("values", [[], [5, 5], [1, 40]])
def test_a_plain_logarithm_needs_no_learning(values):
    for method, logarithm in (("yeo-johnson", np.log1p), ("box-cox", np.log)):
        template = ss.PowerTransformer(method=method, lmbda=0, standardize=False)
        scaler = learned(ss.ColumnScaler({"x": template}), values)
        for user in (scaler, scaler.freeze()):
            assert scaled(user, PROBES) == pytest.approx(logarithm(PROBES), rel=1e-14)


def test_a_fixed_lambda_does_not_overflow_where_the_answer_fits():
    scaler = learned(ss.PowerTransformer(lmbda=5), [1, 1, 1, 1e200])
    assert scaled(scaler.freeze(), [1, 1e200]) == pytest.approx([-(3**-0.5), 3**0.5])


@each("path", PATHS)
@each("kind", POWER)
def test_clip_bounds_a_power_curve(kind, path):
    free, bounded = (fit(path, kind, VALUES.tolist(), clip=clip) for clip in (None, 1.5))
    probes = [*PROBES.tolist(), None]
    answer = np.clip(np.array(free.scale(probes), dtype=float), -1.5, 1.5)
    assert np.array_equal(np.array(bounded.scale(probes), dtype=float), answer, equal_nan=True)
    assert answer[-2] == 1.5


@each(
    "make",
    [
        lambda: ss.StandardScaler(winsorize=(0.01, 0.99)),
        lambda: ss.StandardScaler(winsorize=(1, 101)),
        lambda: ss.StandardScaler(winsorize=5),
        lambda: ss.StandardScaler(winsorize=(1, 99), half_life=10),
        lambda: ss.MinMaxScaler(winsorize=(1, 99), bounds=(0, 1)),
        lambda: ss.PowerTransformer(lmbda=6),
        lambda: ss.PowerTransformer(lmbda="log"),
        lambda: ss.PowerTransformer(clip=0),
    ],
)
def test_bad_options_are_refused(make):
    with pytest.raises(ss.ConfigError, match=r"winsorize|lmbda|clip"):
        make()
