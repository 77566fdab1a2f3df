"""An alarm in plain words."""

import math
from datetime import timedelta
from typing import Any

import numpy as np

from stream_scale.drift.measures import Baseline, Comparison
from stream_scale.drift.shares import CUTS, DECILES, LEVELS
from stream_scale.errors import counted, lasting
from stream_scale.panes.levels import Floats

_NOTABLE_SHIFT = 0.1
_NOTABLE_RATIO = 1.15


def explain(baseline: Baseline, comparison: Comparison, row: int, scores: Floats) -> str:
    """Say what moved in a feature, given the scores of its tests."""
    before, now = baseline.summary.shares[row], comparison.window.shares[row]
    parts = []
    if scores[0] > 1:
        found = "vanished: missing in all" if now[0] == 1 else f"missing in {percent(now[0])} of"
        parts.append(f"{found} records, against {percent(before[0])} in the reference")
    if scores[1:].max() > 1:
        parts += _moments(baseline, comparison, row)
        # Of the shares that raised the alarm, the one that changed most is the easiest to picture.
        test = 1 + int(np.argmax(np.abs(now - before)[1:] * (scores[1:] > 1)))
        parts.append(_share(baseline.quantiles[row], test - 1, before[test], now[test]))
    return "; ".join(parts)


def percent(share: float) -> str:
    """Two or three digits, and never 0% or 100% by rounding.

    >>> percent(0.31234), percent(0.0004), percent(0.9997), percent(1)
    ('31.2%', '0.04%', '99.97%', '100%')
    """
    edge = min(share, 1 - share)
    decimals = max(1, math.ceil(-math.log10(edge)) - 2) if edge > 1e-12 else 0
    return f"{share:.{decimals}%}".replace(".0%", "%")


def share_at(angle: Any) -> Any:
    """Undo the arcsine scale, for a number or an array."""
    return (np.sin(np.minimum(np.maximum(angle, 0), np.pi / 2)) ** 2).round(12)


def times(logarithm: float, more: str, less: str) -> str:
    """
    >>> times(math.log(1000), "larger", "smaller"), times(-0.5, "larger", "smaller")
    ('1,000 times larger', '1.65 times smaller')
    """
    factor = math.exp(min(abs(logarithm), 700))
    return f"{_size(factor)} times {more if logarithm > 0 else less}"


def apart(*numbers: float) -> list[str]:
    """With enough digits to tell the first two apart.

    >>> apart(1013.251, 1013.92, 0.5)
    ['1013.25', '1013.92', '0.5']
    """
    return [f"{number:.{_digits(*numbers[:2])}g}" for number in numbers]


def window_text(size: int | timedelta) -> str:
    return lasting(size) if isinstance(size, timedelta) else counted(size, "record")


def quoted(text: object) -> str:
    """Users' text, cut short, with nothing in it that a terminal would act on."""
    shown = str(text)
    return repr(shown if len(shown) <= 60 else f"{shown[:59]}…")


def _moments(baseline: Baseline, comparison: Comparison, row: int) -> list[str]:
    before, now = float(baseline.summary.means[row]), float(comparison.window.means[row])
    shift, ratio = (comparison.measures[name][row] for name in ("mean_shift", "spread_ratio"))
    parts = []
    if abs(shift) >= _NOTABLE_SHIFT:
        old, new = (f"{mean:.{_digits(before, now)}g}" for mean in (before, now))
        size = ""
        if math.isfinite(shift):
            size = f" ({counted(_size(abs(shift)), 'standard deviation')})"
        parts.append(f"the mean {'rose' if shift > 0 else 'fell'} from {old} to {new}{size}")
    if ratio in (0, math.inf):
        parts.append("it was constant and now varies" if ratio else f"it is stuck at {now:.12g}")
    elif max(ratio, 1 / ratio) >= _NOTABLE_RATIO:
        parts.append(f"the spread is {times(math.log(ratio), 'wider', 'narrower')}")
    return parts


def _share(quantiles: Floats, test: int, before: float, now: float) -> str:
    digits = _digits(quantiles[DECILES][0], quantiles[DECILES][-1])
    if test >= CUTS:
        low, high = (f"{quantiles[end]:.{digits}g}" for end in (test - CUTS, CUTS - test - 1))
        inside, outside = f"lie from {low} to {high}", f"lie outside {low} to {high}"
        if test == CUTS:
            outside = f"lie outside the fitted range, {low} to {high}"
        if low == high:
            inside, outside = f"are {low}", f"are not {low}"
    else:
        value = f"{quantiles[test % len(LEVELS)]:.{digits}g}"
        if test in (0, CUTS - 1):
            value = f"{value}, the fitted {'maximum' if test else 'minimum'}"
        inside, outside = f"are below {value}", f"are {value} or more"
        if test >= len(LEVELS):
            inside, outside = f"are {value} or less", f"are above {value}"
    if now < before:
        inside, before, now = outside, 1 - before, 1 - now
    return f"{percent(now)} of values {inside}, against {percent(before)} in the reference"


def _digits(first: float, second: float) -> int:
    """Enough significant digits to show how two numbers differ, and a whole part in full."""
    gap, size = abs(first / 2 - second / 2), max(abs(first), abs(second))
    shared = int(math.log10(size / gap)) if gap else 6
    whole = len(f"{size:.0f}") if size < 1e15 else 0
    return min(max(shared + 3, whole), 15)


def _size(number: float) -> str:
    if 100 <= number < 1e9:
        return f"{number:,.0f}"
    return f"{number:.{2 if number < 1 else 3}g}"
