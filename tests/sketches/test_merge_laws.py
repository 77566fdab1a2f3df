"""The laws that let any number of machines learn a stream, stated once for every sketch."""

import json
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stream_scale as ss
from stream_scale.sketches import Extremes, Moments, TDigest
from tests.support.answers import exact_moments, present, square_root

pytestmark = [pytest.mark.parametrize("kind", [Moments, Extremes, TDigest]), pytest.mark.thorough]
quick = settings(max_examples=80, derandomize=True, database=None, deadline=None)
parts = st.lists(st.floats() | st.floats(-100, 100) | st.integers(-3, 3).map(float), max_size=30)


def sketch_of(kind, values):
    sketch = kind()
    sketch.update_many(values)
    return sketch


def joined(*sketches):
    result = sketches[0].copy()
    for sketch in sketches[1:]:
        result.merge(sketch)
    return result


def assert_holds(sketch, values):
    """The sketch gives the exact answers for these values, within rounding."""
    values = present(values)
    assert sketch.count == len(values)
    if not values:
        return
    if isinstance(sketch, Moments):
        mean, variance = exact_moments(values)
        rounding = 1e-14 * max(map(abs, values)) + 1e-323
        assert sketch.mean == pytest.approx(float(mean), rel=0, abs=rounding)
        assert sketch.std == pytest.approx(float(square_root(variance)), rel=0, abs=rounding)
    elif isinstance(sketch, Extremes):
        assert (sketch.min, sketch.max) == (min(values), max(values))
    else:
        points, weights, _ = sketch.centroids()
        assert np.repeat(points, weights.astype(int)).tolist() == sorted(values)


@quick
@given(parts)
def test_by_value_and_by_array_agree(kind, values):
    sketch = kind()
    for value in values:
        sketch.update(value)
    assert_holds(sketch, values)
    assert_holds(sketch_of(kind, values), values)


@quick
@given(parts, parts, parts)
def test_a_merge_in_any_order_or_grouping_holds_all_values(kind, first, second, third):
    a, b, c = (sketch_of(kind, part) for part in (first, second, third))
    for result in (joined(a, b, c), joined(a, joined(b, c)), joined(c, b, a)):
        assert_holds(result, first + second + third)


@quick
@given(parts)
def test_an_empty_sketch_is_neutral(kind, values):
    sketch = sketch_of(kind, values)
    assert joined(sketch, kind()).state() == sketch.state()
    assert_holds(joined(kind(), sketch), values)


@quick
@given(parts, parts)
def test_a_merge_leaves_the_other_alone_and_shares_nothing(kind, first, second):
    sketch, other = sketch_of(kind, first), sketch_of(kind, second)
    before = other.state()
    sketch.merge(other)
    sketch.update(1.0)
    assert other.state() == before
    other.update(2.0)
    assert_holds(sketch, [*first, *second, 1.0])


@quick
@given(parts)
def test_merging_with_itself_counts_everything_twice(kind, values):
    sketch = sketch_of(kind, values)
    sketch.merge(sketch)
    assert_holds(sketch, values * 2)


@quick
@given(parts, parts)
def test_saving_loses_nothing(kind, first, second):
    sketch, loaded = sketch_of(kind, first), kind()
    loaded.load(json.loads(json.dumps(sketch.state(), allow_nan=False)))
    twins = [sketch, loaded, pickle.loads(pickle.dumps(sketch))]
    for twin in twins:
        twin.update_many(second)
    assert all(twin.state() == sketch.state() for twin in twins)


def test_the_input_is_left_as_it_was(kind):
    values = np.array([3, math.nan, 1, 2] * 3000)
    sketch_of(kind, values)
    np.testing.assert_array_equal(values, [3, math.nan, 1, 2] * 3000)


def test_missing_values_are_skipped(kind):
    values = [1, 2, math.nan, 3, math.inf, None, -math.inf]
    assert_holds(sketch_of(kind, values), [1, 2, 3])
    masked = np.ma.masked_equal([1, 2, -999, 3], -999)
    assert_holds(sketch_of(kind, masked), [1, 2, 3])


@pytest.mark.parametrize("text", ["1.5", "high"])
def test_text_is_refused(kind, text):
    sketch = sketch_of(kind, [1.0])
    with pytest.raises(ss.DataError):
        sketch.update(text)
    with pytest.raises(ss.DataError):
        sketch.update_many([2.0, text])
    assert_holds(sketch, [1.0])


def test_another_kind_of_sketch_is_refused(kind):
    with pytest.raises(ss.ConfigError, match=kind.__name__):
        kind().merge(Moments() if kind is not Moments else Extremes())
