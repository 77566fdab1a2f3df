"""Each mapping as a formula. A missing value gives NaN, or null where it was null."""

import math
import sys
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from stream_scale.export.lines import Floats, Line
from stream_scale.export.terms import Term, apply, clamp, shared, term, where
from stream_scale.mappings.normal import score_tables

States = Sequence[dict[str, Any]]  # One mapping's state for each variant, all of one `shape`.
LARGEST, SMALLEST = sys.float_info.max, sys.float_info.min
HARMLESS_GAIN = 1000  # Roundings of 1e-15 that grow by this much stay far below 1e-9.
FINITE = object()  # The value of a term whose gaps are all filled.


def shape(state: dict[str, Any]) -> tuple[Any, ...]:
    """Mappings of one shape differ only in their numbers, and so can share a formula."""
    if state["kind"] == "chain":
        return shape(state["first"]), shape(state["then"])
    return state["kind"], state.get("normal"), state.get("box_cox"), state.get("shift")


def mapped(x: Term, states: States, gain: float = 1.0) -> Term:
    """`gain` is the most by which later steps magnify a rounding error."""
    return FORMULAS[states[0]["kind"]](x, states, gain)


def filled(x: Term, fills: Sequence[float]) -> Term:
    """Put a number in place of a missing value. A variant without one has NaN."""
    if np.isnan(fills).all():
        return x
    whole = FINITE if np.isfinite(fills).all() else None
    return Term("shared", (where(abs(x) <= LARGEST, x, fills),), whole)


def numbers(states: States, key: str, default: float = math.nan) -> Floats:
    return np.array([state.get(key, default) for state in states], dtype=np.float64)


def unless_missing(x: Term, y: Term) -> Term:
    return y if x.value is FINITE else y + (x - x)


def affine(x: Term, states: States, gain: float) -> Term:
    """The steps of `Affine.apply`, in its order, so that the bits are the same."""
    y = x * numbers(states, "shrink") - numbers(states, "center")
    y = y / numbers(states, "divisor", math.inf) * numbers(states, "width")
    ends = numbers(states, "floor", -math.inf), numbers(states, "ceiling", math.inf)
    return unless_missing(x, clamp(y + numbers(states, "offset"), *ends))


def chain(x: Term, states: States, gain: float) -> Term:
    first, then = ([state[part] for state in states] for part in ("first", "then"))
    slope = math.inf
    if then[0]["kind"] == "affine":
        slope = float(np.abs(numbers(then, "width") / numbers(then, "divisor", math.inf)).max())
    return mapped(shared(mapped(x, first, gain * slope)), then, gain)


def rank(x: Term, states: States, gain: float) -> Term:
    lines = [Line.of(state) for state in states]
    height = Term("line", (shared(x * [line.shrink for line in lines]),), lines)
    share = height / [line.total for line in lines]
    return unless_missing(x, normal_score(shared(share)) if states[0]["normal"] else share)


def normal_score(p: Term) -> Term:
    central, near, far = score_tables()
    q = p - 0.5
    tail = clamp(apply("least", p, term(1) - p), 2.0**-54)
    depth = shared(apply("sqrt", apply("log", tail) * -1))
    size = where(depth <= 5, rational(near, depth - 1.6), rational(far, depth - 5))
    inner = q * rational(central, shared(term(0.180625) - q * q))
    return where(abs(q) <= 0.425, inner, where(q < 0, -1, 1) * size)


def rational(table: list[float], x: Term) -> Term:
    def polynomial(first: float, second: float, *rest: float) -> Term:
        return reduce(lambda value, number: value * x + number, rest, x * first + second)

    return polynomial(*table[:8]) / polynomial(*table[8:])


def logarithm(x: Term, states: States, gain: float) -> Term:
    shift = numbers(states, "shift")
    y = log_ratio(clamp(x, -shift), 1 - shift, shift, gain, may_be_zero=True)
    return where(x <= -shift, math.nan, unless_missing(x, y))


def power(x: Term, states: States, gain: float) -> Term:
    """As `Power`: the curve on the pivot's side of zero, less the one on the far side."""
    box_cox, exponent = states[0]["box_cox"], numbers(states, "exponent")
    shift, pivot = np.array(0.0 if box_cox else 1.0), numbers(states, "pivot")
    side = np.where(pivot < 0, -1, 1)
    pivot = np.clip(np.abs(pivot), 1e-300 if box_cox else 0, 1e300)
    deviation, clip = numbers(states, "deviation"), numbers(states, "clip", math.inf)
    is_constant = deviation == 0
    deviation[is_constant], clip[is_constant] = 1, 0
    gain /= deviation.min()
    near = clamp(x * side, 0)
    height = raised(log_ratio(near, pivot, shift, gain, may_be_zero=box_cox), exponent, gain)
    if not box_cox:
        with np.errstate(over="ignore"):
            far_scale = np.minimum((pivot + 1) ** -exponent, LARGEST)
        gain *= float(far_scale.max())
        position = log_ratio(clamp(x * -side, 0), np.array(0.0), shift, gain, may_be_zero=False)
        height -= raised(position, 2 - exponent, gain) * far_scale
    y = (shared(height) * side - numbers(states, "mean")) / deviation
    y = unless_missing(x, clamp(y, -clip, clip))
    return where(x <= 0, math.nan, y) if box_cox else y


def log_ratio(size: Term, pivot: Floats, shift: Floats, gain: float, *, may_be_zero: bool) -> Term:
    """`log((size + shift) / (pivot + shift))`. Neither ONNX nor SQL has log1p."""
    top = clamp(size + shift, SMALLEST) if may_be_zero else size + shift
    plain = apply("log", top) - np.log(pivot + shift)
    if gain < HARMLESS_GAIN:
        return plain
    # Kahan's way to full precision beside the pivot: undo the rounding of `1 + excess`.
    excess = shared(clamp((size - pivot) / (pivot + shift), -0.5, 0.5))
    ratio = excess + 1
    near = where(apply("=", ratio, 1), excess, apply("log", ratio) / (ratio - 1) * excess)
    return where(abs(excess) < 0.5, near, plain)


def raised(position: Term, exponent: Floats, gain: float) -> Term:
    """`(exp(exponent * position) - 1) / exponent`. They have no expm1 either."""
    if not exponent.any():
        return position
    exponent = np.where(np.abs(exponent) > 1e-30, exponent, 1e-30)
    position = shared(position)
    product = position * exponent
    if gain < HARMLESS_GAIN * np.abs(exponent).min():
        return (apply("exp", product) - 1) / exponent
    grown = shared(apply("exp", product))
    near = where(apply("=", grown, 1), position, (grown - 1) / apply("log", grown) * position)
    return where(abs(product) < 0.5, near, (grown - 1) / exponent)


def normalized(xs: Sequence[Term], order: float) -> list[Term]:
    """Scale a row to unit length. Its values are the variants of all of `xs`."""
    present = [shared(where(abs(x) <= LARGEST, x, 0)) for x in xs]
    largest = shared(apply("row max", *map(abs, present)))
    # Divided by the largest first, no square overflows. What would underflow is left out.
    least, divisor = clamp(largest, 1) * 1e-150, where(largest > 0, largest, 1)
    units = [shared(where(abs(x) < where(largest > 1, least, 0), 0, x) / divisor) for x in present]
    if order != math.inf:
        sizes = [clamp(abs(unit), 1e-100) for unit in units]
        total = apply("row sum", *(size if order == 1 else size * size for size in sizes))
        norm = shared(clamp(total if order == 1 else apply("sqrt", total), 1))
        units = [where(abs(unit) < 1e-300, 0, unit) / norm for unit in units]
    return [unless_missing(x, unit) for x, unit in zip(xs, units, strict=True)]


FORMULAS: dict[str, Callable[[Term, States, float], Term]] = {
    "affine": affine,
    "chain": chain,
    "log": logarithm,
    "polyline": rank,
    "power": power,
    "rank": rank,
}
