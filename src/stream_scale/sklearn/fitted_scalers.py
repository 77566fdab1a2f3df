"""Turns each scaler that scikit-learn has fitted into mappings, as a snapshot stores them."""

import math
import sys
from collections.abc import Callable, Container
from typing import Any

import numpy as np
from scipy import special
from sklearn import preprocessing

from stream_scale import scalers
from stream_scale.mappings.curves import Polyline

State = dict[str, Any]
# Our scaler with the same parameters, and a mapping's state for each column.
Converted = tuple[scalers.Scaler, list[State]]
MARGIN = 1e-7  # scikit-learn's normal scores end this far from the ranks 0 and 1, and the extremes.
# How far rounding in earlier steps may move a value, as a share of its column's largest.
ROUNDING: dict[type, float] = {np.float64: 1e-9, np.float32: 2e-5}


def floats(fitted: Any, values: Any) -> list[float]:
    """Return one number for each column, from as many or from one for all."""
    return [float(value) for value in np.broadcast_to(values, fitted.n_features_in_)]


def line(
    center: float = 0.0, divisor: float = 1.0, ends: Any = (0, 1), limits: Any = None
) -> State:
    state = {"kind": "affine", "shrink": 1.0, "center": center, "divisor": divisor}
    state |= {"offset": float(ends[0]), "width": float(ends[1] - ends[0])}
    if limits is not None:
        state |= {"floor": float(limits[0]), "ceiling": float(limits[1])}
    return state


def chained(first: State, then: State) -> State:
    return {"kind": "chain", "first": first, "then": then}


def affine(
    fitted: Any, centers: Any, divisors: Any, ends: Any = (0, 1), limits: Any = None
) -> list[State]:
    pairs = zip(floats(fitted, centers), floats(fitted, divisors), strict=True)
    return [line(center, divisor, ends, limits) for center, divisor in pairs]


def standard(fitted: Any) -> Converted:
    centers = fitted.mean_ if fitted.with_mean else 0
    mappings = affine(fitted, centers, fitted.scale_ if fitted.with_std else 1)
    return scalers.StandardScaler(with_mean=fitted.with_mean, with_std=fitted.with_std), mappings


def min_max(fitted: Any) -> Converted:
    ends = fitted.feature_range
    # A range that scikit-learn takes for zero counts as 1 there.
    is_flat = fitted.data_range_ < 10 * np.finfo(fitted.data_range_.dtype).eps
    divisors = np.where(is_flat, 1, fitted.data_range_)
    mappings = affine(fitted, fitted.data_min_, divisors, ends, ends if fitted.clip else None)
    return scalers.MinMaxScaler(feature_range=ends, clip=fitted.clip), mappings


def max_abs(fitted: Any) -> Converted:
    mappings = affine(fitted, 0, fitted.scale_, limits=(-1, 1) if fitted.clip else None)
    return scalers.MaxAbsScaler(clip=fitted.clip), mappings


def robust(fitted: Any) -> Converted:
    scaler = scalers.RobustScaler(
        quantile_range=fitted.quantile_range,
        with_centering=fitted.with_centering,
        with_scaling=fitted.with_scaling,
    )
    centers = fitted.center_ if fitted.with_centering else 0
    return scaler, affine(fitted, centers, fitted.scale_ if fitted.with_scaling else 1)


def power(fitted: Any) -> Converted:
    box_cox = fitted.method == "box-cox"
    # scikit-learn keeps no extremes, so where a curve never reaches, the inverse gives its limit.
    shared = {"kind": "power", "box_cox": box_cox, "pivot": float(box_cox)}
    shared |= {"min": math.ulp(0) if box_cox else -sys.float_info.max, "max": sys.float_info.max}
    after = (fitted._scaler.mean_, fitted._scaler.scale_) if fitted.standardize else (0, 1)
    columns = [floats(fitted, values) for values in (fitted.lambdas_, *after)]
    mappings = [
        shared | {"exponent": exponent, "mean": mean, "deviation": deviation}
        for exponent, mean, deviation in zip(*columns, strict=True)
    ]
    return scalers.PowerTransformer(method=fitted.method, standardize=fitted.standardize), mappings


def quantile(fitted: Any, precision: type = np.float64, changed: Container[int] = ()) -> Converted:
    """`changed` has the places of the columns that come from an earlier mapping."""
    normal = fitted.output_distribution == "normal"
    margin = precision(MARGIN if normal else 0)  # In float32, it is mostly rounded away.
    states = []
    for place, quantiles in enumerate(fitted.quantiles_.T.astype(np.float64)):
        knots, heights = ranks(quantiles, fitted.references_, margin)
        if place in changed or precision is np.float32:
            # A value in the margin has the rank 0 or 1, even if it is rounded out of it.
            heights[0, 1] *= knots[0] == quantiles[0]
            heights[-1, 1] = heights[-1, 1] if knots[-1] == quantiles[-1] else 1
            slack = ROUNDING[precision] * abs(knots).max()
            knots, heights = widened(knots, heights, slack if place in changed else knots / 2**23)
        states.append(Polyline(knots, heights, normal).state())
    if normal:
        limit = -special.ndtri(MARGIN - np.spacing(1))
        states = [chained(state, line(limits=(-limit, limit))) for state in states]
    return scalers.QuantileTransformer(output_distribution=fitted.output_distribution), states


def ranks(quantiles: Any, shares: Any, margin: Any) -> tuple[Any, Any]:
    """scikit-learn's rule: a tie has the mean of its ranks, but the extremes have 0 and 1."""
    low, high = float(quantiles[0]) + margin, float(quantiles[-1]) - margin
    knots = np.unique([low, *quantiles[(low < quantiles) & (quantiles < high)], max(low, high)])
    before = -np.interp(-knots, -quantiles[::-1], -shares[::-1])
    after = np.interp(knots, quantiles, shares)
    at = (before + after) / 2
    before[0], after[-1] = 0, 1
    if not margin:
        at[-1], at[0] = 1, 0
    return knots, np.column_stack([before, at, after])


def widened(knots: Any, heights: Any, slack: Any) -> tuple[Any, Any]:
    """Give a tie's rank to the values within `slack` of it, and leave the line as it is elsewhere.

    We round the earlier steps in our own way, and the least miss would cost half the tie's weight.
    """
    gaps = np.diff(knots, prepend=-np.inf, append=np.inf)
    slack = np.minimum(abs(slack), np.minimum(gaps[:-1], gaps[1:]) / 4)
    before, at, after = heights.T
    is_tie = after - before > 1e-9
    is_tie[[0, -1]] = True  # Beside an extreme, normal scores are as steep as a step.
    is_tie &= (knots - slack < knots) & (knots < knots + slack)
    low, high, at = (knots - slack)[is_tie], (knots + slack)[is_tie], at[is_tie]
    outside = np.interp([low, high], np.repeat(knots, 2), heights[:, ::2].ravel())
    ends = np.column_stack([outside[0], at, at]), np.column_stack([at, at, outside[1]])
    knots = np.concatenate([knots[~is_tie], low, high])
    return np.sort(knots), np.concatenate([heights[~is_tie], *ends])[knots.argsort()]


CONVERTERS: dict[type, Callable[[Any], Converted]] = {
    preprocessing.StandardScaler: standard,
    preprocessing.MinMaxScaler: min_max,
    preprocessing.MaxAbsScaler: max_abs,
    preprocessing.RobustScaler: robust,
    preprocessing.PowerTransformer: power,
    preprocessing.QuantileTransformer: quantile,
}
