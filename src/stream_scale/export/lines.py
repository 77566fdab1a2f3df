"""Ranks as stepped lines, in the form that ONNX and SQL look values up in."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stream_scale.mappings.curves import Polyline
from stream_scale.mappings.rank import Rank
from stream_scale.sketches.centroids import from_state

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Line:
    """From a knot to the next, the height goes from `after` up by `rise`, over `width`.

    On a knot it is `at`, and before the first it is `before`. A rank is a height over `total`.
    The knots are multiplied by `shrink`, which keeps every distance between them finite.
    """

    knots: Floats
    at: Floats
    after: Floats
    rise: Floats
    width: Floats
    before: float
    total: float
    shrink: float

    @classmethod
    def of(cls, state: dict[str, Any]) -> Self:
        if state["kind"] == "rank":
            knots, heights, total = steps_of_rank(state)
        else:
            polyline = Polyline.from_state(state)
            knots, heights, total = polyline.knots, polyline.heights, 1.0
        shrink = 0.5 if np.abs(knots).max() > 1e300 else 1.0
        before, at, after = heights.T
        rise, width = np.append(before[1:] - after[:-1], 0), np.append(np.diff(knots * shrink), 1)
        return cls(knots * shrink, at, after, rise, width, before[0], total, shrink)


def steps_of_rank(state: dict[str, Any]) -> tuple[Floats, Floats, float]:
    """Return the knots, their three heights as in `Polyline`, and the total, all in counts."""
    values, weights, points = from_state(state["centroids"]).arrays()
    middle = np.cumsum(weights) - weights / 2
    step = np.where(points & (weights > 1) & ~points.all(), weights / 2, 0)
    heights = np.column_stack([middle - step, middle, middle + step])
    heights[0, 0] = middle[0]
    # The numbers that stand for a tie at another precision are a level stretch of the line.
    low, high, tie = Rank.from_state(state).aliases()
    knots = np.unique([*values, *low, *high])
    on_line = np.interp(knots, np.repeat(values, 2), heights[:, ::2].ravel())
    stepped = np.repeat(on_line[:, None], 3, axis=1)
    stepped[knots.searchsorted(values)] = heights
    stretches = knots.searchsorted(low), knots.searchsorted(high), values.searchsorted(tie)
    for first, last, place in zip(*stretches, strict=True):
        stepped.flat[3 * first + 1 : 3 * last + 2] = middle[place]
    return knots, stepped, weights.sum()
