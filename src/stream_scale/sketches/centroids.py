"""The t-digest's sorted list of centroids."""

from __future__ import annotations

import base64
from typing import Any

import cython
import numpy as np
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.libc.math import NAN
from cython.cimports.libc.string import memcpy, memset
from numpy.typing import NDArray

from stream_scale.sketches.memory import unpack

if not cython.compiled:
    from stream_scale.sketches.memory import (
        all_finite,
        allocate,
        count_below,
        doubles,
        is_sorted,
        keep_finite,
        pack,
    )


class Centroids:
    """Strictly increasing values with whole weights. Never changed once built.

    A *point* stands for copies of one value. Any other centroid is the mean of nearby values.
    """

    size: cython.Py_ssize_t
    capacity: cython.Py_ssize_t
    total: float
    values: cython.p_double
    weights: cython.p_double
    points: cython.p_char

    def __dealloc__(self) -> None:
        PyMem_Free(self.values)

    def arrays(self) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.bool_]]:
        """Return copies of the values, the weights and the point flags."""
        values, weights, points = np.empty(self.size), np.empty(self.size), np.empty(self.size, "?")
        memcpy(doubles(values), self.values, 8 * self.size)
        memcpy(doubles(weights), self.weights, 8 * self.size)
        memcpy(doubles(points), self.points, self.size)
        return values, weights, points

    def state(self) -> dict[str, Any]:
        return {
            "values": pack(self.values, self.size),
            "weights": pack(self.weights, self.size),
            "points": base64.b64encode(np.packbits(self.arrays()[2]).data).decode(),
        }

    def is_exact(self) -> cython.bint:
        index: cython.Py_ssize_t
        points: cython.Py_ssize_t = 0
        for index in range(self.size):
            points += self.points[index]
        return points == self.size

    def append(self, value: float, weight: float, point: cython.bint) -> cython.void:
        """Add a centroid that is not below the last one, while the list is being built."""
        last: cython.Py_ssize_t = self.size - 1
        self.total += weight
        if last >= 0 and self.values[last] == value:
            if weight > self.weights[last]:  # A mean that lands on a point: the heavier decides.
                self.points[last] = point
            self.weights[last] += weight
        else:
            self.values[last + 1], self.weights[last + 1] = value, weight
            self.points[last + 1] = point
            self.size += 1

    def extend(
        self, source: Centroids, start: cython.Py_ssize_t, stop: cython.Py_ssize_t
    ) -> cython.void:
        index: cython.Py_ssize_t
        for index in range(start, stop):
            self.append(source.values[index], source.weights[index], source.points[index] != 0)

    def shrink(self) -> float:
        """A power of two at which sums of weighted distances between the values stay finite."""
        huge: cython.bint = max(-self.values[0], self.values[self.size - 1]) > 1e280
        return 2.0**-64 if huge else 1.0


def reserve(capacity: cython.Py_ssize_t) -> Centroids:
    """Return an empty list with room for `capacity` centroids."""
    centroids: Centroids = Centroids.__new__(Centroids)
    centroids.values = cython.cast(cython.p_double, allocate(17 * capacity + 1))
    centroids.capacity, centroids.weights = capacity, centroids.values + capacity
    centroids.points = cython.cast(cython.p_char, centroids.weights + capacity)
    return centroids


def points_of(
    finite: cython.p_double,
    count: cython.Py_ssize_t,
    more: cython.p_double,
    length: cython.Py_ssize_t,
) -> Centroids:
    """Return one point for each distinct value of two arrays. The second may have gaps."""
    if count == 0 and is_sorted(more, length, True):
        return of_sorted(more, length)
    ordered = np.empty(count + length)
    data: cython.p_double = doubles(ordered)
    if count:
        memcpy(data, finite, count * 8)
    if length and all_finite(more, length):
        memcpy(data + count, more, length * 8)
    elif length:
        length = keep_finite(more, length, data + count)
        ordered = ordered[: count + length]
    ordered.sort()
    return of_sorted(data, count + length)


@cython.cfunc
def of_sorted(values: cython.p_double, length: cython.Py_ssize_t) -> Centroids:
    new: Centroids = reserve(length)
    if length > 4096:
        with cython.nogil:
            count_runs(values, length, new)
    else:
        count_runs(values, length, new)
    return new


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def count_runs(values: cython.p_double, length: cython.Py_ssize_t, new: Centroids) -> cython.void:
    index: cython.Py_ssize_t
    last: cython.Py_ssize_t = -1
    previous: float = NAN
    run_start: cython.Py_ssize_t = 0
    distinct, weights = new.values, new.weights
    if is_sorted(values, length, False):
        for index in range(length):
            distinct[index], weights[index] = values[index] + 0.0, 1
        last = length - 1
    for index in range(last + 1, length):  # Without branches, since ties fall at random.
        value: float = values[index] + 0.0  # This makes -0.0 a zero like any other.
        fresh: cython.Py_ssize_t = value != previous
        last += fresh
        run_start = index if fresh else run_start
        distinct[last], weights[last], previous = value, index - run_start + 1, value
    new.size, new.total = last + 1, length
    memset(new.points, 1, new.size)


def with_value(points: Centroids, value: float) -> Centroids:
    """Return a list of points with one more value, as `points_of` would give them all."""
    place: cython.Py_ssize_t = count_below(points.values, points.size, value)
    is_tie: cython.bint = place < points.size and points.values[place] == value
    rest: cython.Py_ssize_t = points.size - place - is_tie
    new: Centroids = reserve(place + 1 + rest)
    memcpy(new.values, points.values, 8 * place)
    memcpy(new.weights, points.weights, 8 * place)
    new.values[place], new.weights[place] = value + 0.0, points.weights[place] + 1 if is_tie else 1
    memcpy(new.values + place + 1, points.values + place + is_tie, 8 * rest)
    memcpy(new.weights + place + 1, points.weights + place + is_tie, 8 * rest)
    new.size, new.total = new.capacity, points.total + 1
    memset(new.points, 1, new.size)
    return new


def from_arrays(values: Any, weights: Any, points: Any) -> Centroids:
    """Build a list from sorted values, their weights and their point flags."""
    if not (
        np.isfinite(values).all()
        and (np.sort(values) == values).all()
        and ((weights >= 1) & (weights < 2.0**53) & (weights == weights.round())).all()
        and weights.sum() <= 2.0**53
    ):
        raise ValueError("centroids need finite values in order, and whole weights from 1")
    centroids: Centroids = reserve(len(values))
    for value, weight, point in zip(
        values.tolist(), weights.tolist(), points.tolist(), strict=True
    ):
        centroids.append(value, weight, point)
    return centroids


def from_state(state: dict[str, Any]) -> Centroids:
    values = unpack(state["values"])
    flags = np.unpackbits(np.frombuffer(base64.b64decode(state["points"]), np.uint8))
    return from_arrays(values, unpack(state["weights"]), flags[: len(values)])
