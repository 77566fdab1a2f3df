"""Kinds of fault that scalers are known for, each on every scaler and path that it can touch."""

import json
import math
import random

import numpy as np
import pytest

import stream_scale as ss
from tests.support.answers import expected, mid_ranks
from tests.support.scalers import (
    AFFINE,
    EXACT,
    KINDS,
    LEARNING_PATHS,
    PATHS,
    POWER,
    SHAPES,
    SIGNED,
    close,
    each,
    fit,
    frame_of,
    learned,
    reloaded,
    scaled,
)

NAN, INF = math.nan, math.inf
NO_SPREAD = dict.fromkeys(KINDS, 0.0) | {"quantile": 0.5}


@each("path", PATHS, thorough=["columns", "count window, batch", "group", "restored", "pickled"])
class TestOnEveryPath:
    @each("kind", KINDS)
    def test_a_batch_with_the_feature_wholly_missing(self, kind, path):
        fitted = fit(path, kind, [NAN], [2, 4, 6], [NAN], [None], [], [8])
        assert fitted.scale([8, 3]) == close(kind, expected(kind, [2, 4, 6, 8], [8, 3]))

    @each("kind", KINDS)
    def test_missing_values_among_others(self, kind, path):
        values = [2, NAN, 4, INF, 6, None, 8, -INF, 10, 12]
        assert fit(path, kind, values).scale([12]) == close(kind, expected(kind, values, [12]))

    @pytest.mark.parametrize(
        ("kind", "values", "probe", "answer"),
        [
            ("standard", [2, 4, 6, NAN, 8], 8, 1.3416),
            ("standard", [2, NAN, 4, 6, 8, 10, 12], 12, 1.4639),
            ("robust", [2, 4, 6, 8, 10, 12], 12, 1.0),
            ("quantile-normal", [0] * 60 + list(range(1, 41)), 0, -0.5244),
            ("quantile-normal", list(range(1, 41)) + [50] * 60, 50, 0.5244),
        ],
    )
    def test_answers_worked_out_on_paper(self, kind, values, probe, answer, path):
        assert round(fit(path, kind, values).scale([probe])[0], 4) == answer

    @each("kind", AFFINE)
    @each("values", [[-1e308, 0, 1e308], [1.7e308, 1.6e308, 1e308], [3e-320, 0, -1e-320, 8e-320]])
    def test_nothing_overflows_or_underflows_on_the_way(self, kind, values, path):
        fitted = fit(path, kind, values)
        precision = 1e-3 if abs(values[0]) < 1e-300 else 1e-12  # Subnormals have few digits.
        outputs = fitted.scale(values)
        assert outputs == pytest.approx(expected(kind, values, values), abs=precision)
        assert fitted.invert(outputs) == pytest.approx(values, abs=precision * abs(values[0]))

    @each("kind", sorted(set(KINDS) - set(AFFINE)))
    def test_the_whole_range_of_floats_keeps_its_order(self, kind, path):
        values = [1e-308, 1, 1e308] if kind == "box-cox" else [-1e308, 0, 1e308]
        low, middle, high = fit(path, kind, values).scale(values)
        assert -2 < low < middle < high < 2

    @each("kind", [kind for kind in KINDS if kind != "maxabs"])
    @each("size", [2.0**-600, 1, 2.0**600])
    def test_rounding_noise_is_no_spread(self, kind, size, path):
        fitted = fit(path, kind, [0.3 * size, (0.1 + 0.2) * size] * 5)
        assert fitted.scale([0.4 * size, 0.3 * size]) == [NO_SPREAD[kind]] * 2

    @each("kind", [*AFFINE, "quantile", "box-cox"])
    def test_a_tiny_feature_is_not_taken_for_constant(self, kind, path):
        values = [1e-30, 2e-30, 3e-30, 7e-30]
        assert fit(path, kind, values).scale(values) == close(kind, expected(kind, values, values))

    @each("sevens", [20, 3000])
    @each("outlier", [507, -493])
    def test_coinciding_quartiles_do_not_hide_an_outlier(self, sevens, outlier, path):
        usual, unusual = fit(path, "robust", [7] * sevens + [outlier]).scale([7, outlier])
        assert usual == 0
        assert 0 < unusual * np.sign(outlier) < INF

    @each("kind", POWER)
    @each("offset", [0, 1e6, 1e12])
    def test_a_power_does_not_flatten_values_far_from_zero(self, kind, offset, path):
        values = [offset + value for value in (800, 801, 803, 806, 860)]
        fitted = fit(path, kind, values)
        outputs = fitted.scale(values)
        assert (np.diff(outputs) > 0.01).all()
        assert (np.mean(outputs), np.var(outputs)) == pytest.approx((0, 1), abs=1e-9)
        assert fitted.invert(outputs) == pytest.approx(values, rel=1e-12)

    @each("kind", POWER)
    def test_an_inverse_outside_the_image_is_the_learned_extreme(self, kind, path):
        assert fit(path, kind, [1, 1, 2, 2, 3, 5, 400]).invert([3, 1e300]) == [400, 400]

    def test_the_same_on_the_negative_side(self, path):
        assert fit(path, "yeo-johnson", [-1, -1, -2, -2, -3, -5, -400]).invert([-3]) == [-400]

    @each("kind", KINDS)
    @each("values", [[4], [4, 4, 4, 4]])
    def test_a_constant_start(self, kind, values, path):
        fitted = fit(path, kind, values)
        assert fitted.scale([4, 8]) == ([1, 2] if kind == "maxabs" else [NO_SPREAD[kind]] * 2)
        assert fitted.invert(fitted.scale([4])) == [4]

    @each("value", [0, -0.0, -3])
    def test_box_cox_refuses_zero_and_less(self, value, path):
        with pytest.raises(ss.DataError, match=r"'x'.*Yeo-Johnson"):
            fit(path, "box-cox", [1, 2, value, 4])
        fitted = fit(path, "box-cox", [1, 2, 4])
        with pytest.raises(ss.DataError, match=r"'x'.*Yeo-Johnson"):
            fitted.scale([1, value])

    def test_repeated_values_keep_their_ranks(self, path):
        values = [1] * 1400 + [5] * 500 + [100] * 100
        random.Random(0).shuffle(values)
        assert fit(path, "quantile", values).frozen().scale([1, 5, 100]) == [0.35, 0.825, 0.975]
        assert fit(path, "robust", values).scale([1, 5]) == [0, 1]

    def test_values_outside_the_data_get_the_nearest_rank(self, path):
        probes = [-1e308, 3, 5, 900, 901, 1e308]
        fitted = fit(path, "quantile", [3, 4, 6, 900])
        assert fitted.scale(probes) == mid_ranks([3, 4, 6, 900], probes).tolist()
        assert fitted.invert([-1, 0, 1, 2]) == [3, 3, 900, 900]

    @each("kind", KINDS)
    def test_transforming_new_fields_grows_no_state(self, kind, path):
        scaler = fit(path, kind, [1, 2, 4]).scaler
        scaler = scaler.snapshot().freeze(on_unknown="pass") if path == "frozen" else scaler
        before = scaler.snapshot().id
        for number in range(1000):
            scaler.transform_one({f"field {number}": 1.0, "key": f"key {number}"})
        scaler.transform_many(frame_of([1]).with_columns(another=1.0))
        assert scaler.snapshot().id == before


@each("path", LEARNING_PATHS)
@each("kind", KINDS)
def test_a_start_of_only_missing_values(kind, path):
    assert fit(path, kind, [NAN, None]).scale([4]) == [NO_SPREAD[kind]]


@each("shape", SHAPES)
@each("kind", KINDS)
def test_an_empty_scaler_round_trips_in_strict_json(kind, shape):
    scaler = SHAPES[shape](KINDS[kind])
    json.loads(scaler.snapshot().to_bytes(), parse_constant=pytest.fail)
    assert reloaded(scaler).restore().snapshot().id == scaler.snapshot().id


@each("kind", EXACT)
@each("spike", [1e9, -1e300])
def test_a_spike_leaves_no_trace_in_a_window(kind, spike):
    scaler = learned(KINDS[kind](window_size=3), [spike, 0.1, 0.2, 0.3, 0.1, 0.2, 0.3])
    assert scaled(scaler, [0.3]) == pytest.approx(expected(kind, [0.1, 0.2, 0.3], [0.3]), rel=1e-14)


@each("kind", SIGNED)
def test_negative_zero_is_zero(kind):
    scalers = [learned(KINDS[kind](), [zero, 0.0, 1, 2]) for zero in (0.0, -0.0)]
    assert scaled(scalers[0], [0.0, 1.5]) == scaled(scalers[1], [-0.0, 1.5])
