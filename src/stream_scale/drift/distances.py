"""What is read from the digests of a window: shares, percentiles, and distances from others."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY

if not cython.compiled:
    from stream_scale.sketches.centroids import Centroids
    from stream_scale.sketches.distribution import Distribution
    from stream_scale.sketches.memory import doubles
    from stream_scale.sketches.summary import Summary
    from stream_scale.sketches.tdigest import TDigest

PERCENTS = np.linspace(0, 1, 101)


@cython.final
@cython.cclass
class _Walk:
    """Follows a digest's `cdf` from left to right: a step at a point, a line between centroids."""

    centroids: Centroids  # It owns what the pointers point to.
    values: cython.p_double
    weights: cython.p_double
    points: cython.p_char
    index: cython.Py_ssize_t
    size: cython.Py_ssize_t
    unit: cython.double
    passed: cython.double
    left_behind: cython.double
    before: cython.double
    after: cython.double

    def __init__(self, centroids: Centroids) -> None:
        self.centroids, self.size, self.unit = centroids, centroids.size, 1 / centroids.total
        self.values, self.weights = centroids.values, centroids.weights
        self.points, self.index = centroids.points, 0
        self.passed = self.left_behind = self.before = self.after = 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def upcoming(self) -> cython.double:
        return self.values[self.index] if self.index < self.size else INFINITY

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def move_to(self, x: cython.double) -> cython.void:
        """Set `before` and `after` to the shares below `x`, and at or below it."""
        index: cython.Py_ssize_t = self.index
        if index == self.size or (index == 0 and x < self.values[0]):
            self.before = self.after
            return
        weight: cython.double = self.weights[index]
        straddling: cython.double = 0 if self.points[index] else weight / 2
        ahead: cython.double = (self.passed + straddling) * self.unit
        if x < self.values[index]:
            last: cython.double = self.values[index - 1] / 2
            along: cython.double = (x / 2 - last) / (self.values[index] / 2 - last)
            self.before = self.after = self.left_behind + along * (ahead - self.left_behind)
            return
        self.passed += weight
        self.index += 1
        self.before = ahead if index else 0
        self.after = 1 if self.index == self.size else (self.passed - straddling) * self.unit
        self.left_behind = self.after


def ks_and_wasserstein(reference: TDigest, window: TDigest) -> tuple[float, float]:
    """The largest gap between two distribution functions, and the area between them."""
    one: _Walk = _Walk(reference.gathered())
    other: _Walk = _Walk(cython.cast(TDigest, window.aligned_with(reference)).gathered())
    largest: cython.double = 0
    area: cython.double = 0
    last_gap: cython.double = 0
    last_x: cython.double = min(one.upcoming(), other.upcoming())
    while one.index < one.size or other.index < other.size:
        x: cython.double = min(one.upcoming(), other.upcoming())
        one.move_to(x)
        other.move_to(x)
        gap: cython.double = abs(one.before - other.before)
        area += (x / 2 - last_x / 2) * (last_gap + gap)  # Halves keep any width finite.
        last_x, last_gap = x, abs(one.after - other.after)
        largest = max(largest, gap, last_gap)
    return largest, area


def read_sketches(summaries: dict[int, Any], cuts: Any) -> tuple[Any, Any, Any]:
    """Return three matrices with a row for each row of `cuts`.

    The first has the count, whether it is exact, the mean and the standard deviation. The others
    have the percentiles, and the shares at or below the cuts. What needs values is NaN without any.
    """
    figures = np.full((len(cuts), 4), (0, 1, np.nan, np.nan))
    percentiles, below = np.full((len(cuts), len(PERCENTS)), np.nan), np.full(cuts.shape, np.nan)
    levels: cython.Py_ssize_t = len(PERCENTS)
    width: cython.Py_ssize_t = cuts.shape[1]
    percents, places = doubles(PERCENTS), doubles(cuts)
    quantiles, shares = doubles(percentiles), doubles(below)
    row: cython.Py_ssize_t
    index: cython.Py_ssize_t
    summary: Summary
    for row, summary in summaries.items():
        table: Distribution = summary.digest.distribution()
        into: cython.p_double = doubles(figures) + 4 * row
        into[0], into[1] = summary.total, table.exact
        into[2], into[3] = summary.moments.average(), summary.moments.deviation()
        for index in range(levels):
            quantiles[row * levels + index] = table.quantile(percents[index])
        for index in range(row * width, (row + 1) * width):
            shares[index] = table.share_up_to(places[index])
    return figures, percentiles, below
