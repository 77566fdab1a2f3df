"""Ties across float32 and float64, and values at the ends of the floats."""

import numpy as np
import pytest
from scipy import stats

import stream_scale as ss
from stream_scale.mappings import load_mapping
from stream_scale.sketches import TDigest
from tests.support.scalers import KINDS, PATHS, POWER, SIGNED, bits, each, fit, scaled

TIES = [0.1, 0.7, -1 / 3, 99999.99, 1e-20, 999_999_999.0]


def tied(tie, others):
    rng = np.random.default_rng(0)
    spread = tie * (1 + rng.normal(size=others) / 10)
    return rng.permutation(np.concatenate([np.full(2 * others, tie), spread]))


def frozen_on(values, kind="quantile-normal"):
    scaler = KINDS[kind]()
    scaler.learn_many(values)
    return scaler.freeze()


@each("others", [30, 3000])
@each("tie", TIES)
@each("learned_as", [np.float64, np.float32])
def test_a_tie_is_the_same_at_either_precision(learned_as, tie, others):
    values = tied(tie, others).astype(learned_as)
    frozen, both = frozen_on(values), [tie, float(np.float32(tie))]
    answer = stats.norm.ppf(stats.rankdata(values)[values == learned_as(tie)][0] / len(values))
    outputs = scaled(frozen, both, 0)
    assert outputs[0] == outputs[1] == pytest.approx(answer, abs=0.02)
    assert bits(frozen.transform_many(np.array(both * 9))) == bits(outputs * 9)
    assert frozen.transform_many(np.float32([tie])) == np.float32(outputs[0])


@each("kind", ["quantile", "quantile-normal"])
def test_a_float32_output_gives_its_tie_back(kind):
    values = np.repeat([-5e6, 0.0, 0.1, 7e9], [13, 29, 7, 22])
    frozen = frozen_on(values, kind)
    outputs = frozen.transform_many(values.astype(np.float32))
    assert frozen.inverse_transform_many(outputs).tolist() == values.astype(np.float32).tolist()
    assert frozen.inverse_transform_many(outputs.astype(float)).tolist() == values.tolist()


def test_numbers_that_only_lie_near_a_tie_keep_their_own_rank():
    for tie, near in [(0.1, 0.1 + 1e-12), (5.0, 5 + 1e-12), (2.5, 2.5 + 1e-12), (0.0, 1e-60)]:
        at, beside = scaled(
            frozen_on(tied(tie or 1, 3000) - (tie == 0), "quantile"), [tie, near], 0
        )
        assert beside - at == pytest.approx(1 / 3, abs=0.01)
    # These values are closer than a float32 can tell apart, so 2**30 is a number of its own.
    ranks = scaled(frozen_on(np.repeat([2.0**30 - 1, 2.0**30 + 3], 2), "quantile"), [2**30], 0)
    assert ranks == [0.375]


@each("learned_as", [np.float64, np.float32])
def test_the_aliases_are_exactly_what_is_ranked_as_a_tie(learned_as):
    values = np.concatenate([tied(tie, 1000) for tie in TIES]).astype(learned_as)
    frozen = frozen_on(values, "quantile")
    low, high, ties = load_mapping(
        next(frozen.snapshot().banks())["features"][0]["mapping"]
    ).aliases()
    assert ties.tolist() == sorted(map(float, map(learned_as, TIES)))
    ranks = frozen.transform_many(ties)
    for end, outwards in ((low, -np.inf), (high, np.inf)):
        assert (frozen.transform_many(end) == ranks).all()
        assert (frozen.transform_many(np.nextafter(end, outwards)) != ranks).all()


@each("types", [(np.float64, np.float32), (np.float32, np.float64)])
def test_digests_of_two_precisions_can_be_compared(types):
    reference, window = TDigest(), TDigest()
    for digest, dtype in zip((reference, window), types, strict=True):
        digest.update_many(tied(0.7, 3000).astype(dtype))
    assert reference.cdf(0.7) == reference.cdf(np.float32(0.7)) > 0.8
    values, weights, _ = window.aligned_with(reference).centroids()
    assert (values[weights.argmax()], weights.sum()) == (float(types[0](0.7)), 9000)
    assert reference.aligned_with(reference) is reference


ENDS = {"minmax": [0, 1], "quantile": [0.25, 0.75], "quantile-normal": stats.norm.ppf([0.25, 0.75])}


@each("size", [1e308, np.finfo(float).max])
@each("path", PATHS)
@each("kind", SIGNED)
def test_the_ends_of_the_floats(kind, path, size):
    fitted = fit(path, kind, [-size, size], [size, -size])
    outputs = fitted.scale([-size, size])
    if kind == "robust":
        assert outputs == [-0.5, 0.5]
    else:
        assert outputs == pytest.approx(ENDS.get(kind, [-1, 1]), rel=1e-12)
    assert fitted.invert(outputs) == pytest.approx(
        [-size, size], rel=1e-6 if kind in POWER else 1e-12
    )


@each("options", [{"half_life": 1e300}, {"winsorize": (0, 100)}, {"window_size": 2}])
def test_the_ends_of_the_floats_row_by_row(options):
    values = np.array([-1e308, 1e308] * 3)
    outputs = ss.StandardScaler(**options).learn_rows(values, transform=True)
    assert outputs[1::2] == pytest.approx([1, 1, 1])
