"""Distances between the distribution functions of two digests, in one pass over their centroids."""

from typing import Any

import cython
from cython.cimports.libc.math import INFINITY

if not cython.compiled:
    from stream_scale.sketches.memory import doubles

Centroids = tuple[Any, Any, Any]  # As `TDigest.centroids` gives them; never empty.


@cython.final
@cython.cclass
class _Walk:
    """Follows a digest's `cdf` from left to right: a step at a point, a line between centroids."""

    arrays: object  # They own what the pointers point to.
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
        values, weights, points = centroids
        self.arrays = values, weights, points
        self.values, self.weights = doubles(values), doubles(weights)
        self.points = cython.cast(cython.p_char, doubles(points))
        self.index, self.size = 0, len(values)
        total: cython.double = 0
        index: cython.Py_ssize_t
        for index in range(self.size):
            total += self.weights[index]
        self.unit = 1 / total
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


def ks_and_wasserstein(first: Centroids, second: Centroids) -> tuple[float, float]:
    """The largest gap between the two functions, and the area between them."""
    one: _Walk = _Walk(first)
    other: _Walk = _Walk(second)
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


def shares_up_to(centroids: Centroids, cuts: Any) -> Any:
    """The share of values at or below each cut. Unlike `cdf`, this never takes a cut for a tie."""
    order = cuts.argsort()
    ordered = cuts[order]
    places: cython.p_double = doubles(ordered)
    walk: _Walk = _Walk(centroids)
    index: cython.Py_ssize_t
    for index in range(len(cuts)):
        cut: cython.double = places[index]
        while walk.index < walk.size and walk.upcoming() <= cut:
            walk.move_to(walk.upcoming())
        if cut == cut:
            walk.move_to(cut)
        places[index] = walk.after if cut == cut else cut
    shares = cuts.copy()
    shares[order] = ordered
    return shares
