import numpy as np
import pytest
from scipy import stats

import stream_scale as ss
from tests.support.answers import best_lambda
from tests.support.scalers import POWER, each

POSITIVE = {
    "log-normal": lambda rng, n: rng.lognormal(0, 1.5, n),
    "exponential": lambda rng, n: rng.exponential(50, n),
    "pareto": lambda rng, n: 1 + rng.pareto(0.8, n),
    "uniform": lambda rng, n: rng.uniform(0.001, 10, n),
    "normal": lambda rng, n: rng.normal(100, 10, n),
    "left-skewed": lambda rng, n: 10 * rng.beta(8, 2, n),
    "counts": lambda rng, n: 1.0 + rng.poisson(3, n),
    "two modes": lambda rng, n: rng.lognormal(4 * rng.integers(2, size=n), 0.3),
    "narrow": lambda rng, n: 1000 + rng.exponential(size=n),
}
SIGNED = {
    "around zero": lambda rng, n: rng.gumbel(0, 3, n),
    "negative": lambda rng, n: -rng.lognormal(2, 1, n),
    "heavy on both sides": lambda rng, n: rng.standard_t(1.5, n),
    "mostly zeros": lambda rng, n: rng.exponential(9, n) * (rng.random(n) < 0.3),
    "mostly negative": lambda rng, n: rng.exponential(4, n) - 6,
}
CASES = [(method, shape) for method in POWER for shape in POSITIVE]
CASES += [("yeo-johnson", shape) for shape in SIGNED]


def sample(shape, size):
    return (POSITIVE | SIGNED)[shape](np.random.default_rng(size), size)


def merged(values, **options):
    scaler = ss.PowerTransformer(**options)
    for piece in np.array_split(values, 8):
        part = scaler.clone()
        part.learn_many(piece)
        scaler.merge(part)
    return scaler.freeze()


@each("size", [40, 60_000], thorough=[60_000])
@pytest.mark.parametrize(("method", "shape"), CASES)
def test_lambda_is_scipys_and_the_output_is_standard(method, shape, size):
    values = sample(shape, size)
    frozen = merged(values, method=method)
    assert frozen.describe()[0]["lambda"] == pytest.approx(best_lambda(method, values), abs=0.01)
    outputs = frozen.transform_many(values)
    assert (outputs.mean(), outputs.std()) == pytest.approx((0, 1), abs=0.002)
    assert (np.diff(outputs[np.argsort(values)]) >= 0).all()
    errors = abs(frozen.inverse_transform_many(outputs) - values)
    assert (errors <= np.maximum(1e-7 * abs(values), 1e-9)).all()


@each("size", [3, 12, 200])
@each("unit", [0.01, 1e6])
@pytest.mark.parametrize(("method", "shape"), CASES)
@pytest.mark.thorough
def test_the_search_for_lambda_converges_on_few_values(method, shape, unit, size):
    values, scaler = (
        unit * (sample(shape, size) + 0.001 * np.arange(size)),
        ss.PowerTransformer(method=method),
    )
    scaler.learn_many(values)
    assert scaler.describe()[0]["lambda"] == pytest.approx(best_lambda(method, values), abs=1e-4)


@pytest.mark.parametrize(("method", "shape"), CASES)
def test_without_standardizing_it_is_the_textbook_curve(method, shape):
    values = sample(shape, 500)
    frozen = merged(values, method=method, standardize=False)
    curve = stats.boxcox if method == "box-cox" else stats.yeojohnson
    answer = curve(values, frozen.describe()[0]["lambda"])
    assert frozen.transform_many(values) == pytest.approx(answer, rel=1e-11, abs=1e-13)


@each("method", POWER)
@pytest.mark.parametrize(("side", "bound"), [(1, -5), (-1, 5)])
def test_lambda_is_bounded(method, side, bound):
    values = 1000 + side * np.random.default_rng(0).exponential(size=200)
    assert merged(values, method=method).describe()[0]["lambda"] == bound


@each("method", POWER)
@each("shape", ["log-normal", "left-skewed", "narrow"])
def test_far_outside_the_data_order_is_kept_and_nothing_is_nan(method, shape):
    frozen = merged(sample(shape, 200), method=method)
    probes = np.logspace(-300, 300, 601)
    probes = probes if method == "box-cox" else np.concatenate([-probes[::-1], probes])
    outputs = frozen.transform_many(probes)
    assert (outputs[1:] >= outputs[:-1]).all()
    assert np.isfinite(frozen.inverse_transform_many(np.append(-probes, probes))).all()


@each("method", POWER)
def test_a_constant_start_without_standardizing_inverts(method):
    frozen = merged(np.full(8, 4.0), method=method, standardize=False)
    assert frozen.inverse_transform_many(frozen.transform_many([4, 9])) == pytest.approx([4, 9])


def test_box_cox_does_not_depend_on_the_unit():
    values = sample("exponential", 300)
    plain = merged(values, method="box-cox").transform_many(values)
    for unit in (1e-250, 1e250):
        outputs = merged(values * unit, method="box-cox").transform_many(values * unit)
        assert outputs == pytest.approx(plain, abs=1e-5)
