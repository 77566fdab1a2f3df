"""The digest's ranks against exact mid-ranks, on awkward data."""

import numpy as np
import pytest

import stream_scale as ss
from benchmarks.shapes import GOALS, OTHERS, rank_error
from stream_scale.sketches import TDigest
from tests.support.scalers import each_pair

pytestmark = pytest.mark.thorough

SIZE = 200_000
SHAPES = {name: shape for name, (shape, _) in GOALS.items()} | OTHERS


def digest_of(values):
    digest = TDigest()
    digest.update_many(values)
    return digest


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", GOALS)
def test_one_digest_meets_its_goal(name, seed):
    shape, goal = GOALS[name]
    rng = np.random.default_rng(seed)
    values = shape(rng, SIZE)
    probes = rng.choice(values, 4000)
    scaler = ss.QuantileTransformer()
    scaler.learn_many(values)
    assert rank_error(digest_of(values).rank, values, probes) <= goal
    assert rank_error(scaler.freeze().transform_many, values, probes) <= goal


@each_pair("name, order", SHAPES, ["as it came", "ascending", "descending"])
def test_64_merges_stay_accurate(name, order):
    rng = np.random.default_rng(7)
    values = SHAPES[name](rng, SIZE)
    if order != "as it came":
        values = np.sort(values)[:: 1 if order == "ascending" else -1]
    # Every value three times, so that each part is too large to be still waiting in its buffer.
    parts = [np.tile(part, 3) for part in np.array_split(values, 65)]
    in_a_line = TDigest()
    for part in parts:
        in_a_line.merge(digest_of(part))
    tree = [digest_of(part) for part in parts]
    while len(tree) > 1:
        tree[0].merge(tree[1])
        tree = tree[2:] + tree[:1]
    for digest in (in_a_line, tree[0]):
        assert digest.count == 3 * len(values)
        assert rank_error(digest.rank, values, values[::10]) <= 0.003


def test_a_spike_that_starts_late_in_a_long_stream_is_a_point_mass():
    rng = np.random.default_rng(0)
    digest = digest_of(rng.normal(size=3_000_000))
    late = np.where(rng.random(400_000) < 0.05, 0.3, rng.normal(size=400_000))
    digest.update_many(late)
    jump = digest.cdf(0.3) - digest.cdf(np.nextafter(0.3, 0))
    assert jump == pytest.approx((late == 0.3).sum() / digest.count, rel=0.01)


@pytest.mark.parametrize("name", SHAPES)
def test_a_frozen_feature_fits_in_16_kb(name):
    scaler = ss.QuantileTransformer()
    scaler.learn_many(SHAPES[name](np.random.default_rng(1), SIZE))
    assert len(scaler.freeze().snapshot().to_bytes()) <= 16_000


@pytest.mark.parametrize(
    "shape",
    [
        lambda rng: 1 + rng.integers(0, 3000, 30_000) * np.finfo(float).eps,
        lambda rng: rng.choice([-1, 1], 30_000) * 10.0 ** rng.uniform(-320, 308.2, 30_000),
        lambda rng: rng.uniform(-1, 1, 30_000) * np.finfo(float).max,
        lambda rng: rng.integers(-2000, 2000, 30_000) * 5e-324,
    ],
    ids=["adjacent floats", "every magnitude", "largest floats", "subnormals"],
)
def test_centroids_stay_in_order_at_the_limits_of_the_floats(shape):
    values = shape(np.random.default_rng(0))
    digest = digest_of(values[:20_000])
    digest.merge(digest_of(values[20_000:]))
    means, weights, _ = digest.centroids()
    assert (means[1:] > means[:-1]).all()
    assert (means[0], means[-1], weights.sum()) == (values.min(), values.max(), len(values))
    # Where one centroid spans several decades, its mean says little about its values.
    assert rank_error(digest.rank, values, values) <= 0.005
