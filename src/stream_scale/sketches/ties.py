"""Ties across float32 and float64.

A float32 cannot hold 0.1, so it would rank just beside a heavy tie at 0.1, and the whole tie's
weight away from it. So a number that is exactly a float32 is the tie that rounds to it. And among
values learned as float32, a double is the tie that it rounds to. The value alone decides, so every
path agrees. Neither holds where the learned values lie closer than a float32 can tell apart.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import fabs, floor

if not cython.compiled:
    from stream_scale.sketches.centroids import Centroids

    Single = float

# What the ties were learned as. PLAIN ones, such as 0, 2.5 and 7, are the same in both precisions.
PLAIN, DOUBLES, SINGLES = 0, 1, 2


def single(value: float) -> float:
    """Round to the nearest float32."""
    return cython.cast(Single, value)


def precision_of(centroids: Centroids) -> cython.Py_ssize_t:
    if centroids.total == centroids.size:
        return PLAIN
    has_doubles: cython.bint = False
    has_singles: cython.bint = False
    index: cython.Py_ssize_t
    for index in range(centroids.size):
        if centroids.points[index]:
            value: float = centroids.values[index]
            if single(value) != value:
                if centroids.weights[index] > 1:
                    return DOUBLES
                has_doubles = True
            elif not has_singles and centroids.weights[index] > 1:
                has_singles = looks_rounded(value)
    return SINGLES if has_singles and not has_doubles else PLAIN


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def looks_rounded(value: float) -> cython.bint:
    """Whether a float32 is neither a small whole number nor a short binary fraction."""
    if fabs(value) < 2.0**24 and floor(value) == value:
        return False
    spread: float = value * (2.0**41 + 1)
    return spread - (spread - value) != value  # Veltkamp's split keeps the first 12 bits.


def tie_beside(
    centroids: Centroids, precision: cython.Py_ssize_t, cell: cython.Py_ssize_t, x: float
) -> cython.Py_ssize_t:
    """Return which of the centroids `cell` and `cell + 1` is a tie that `x` stands for, or -1."""
    rounded: float = single(x)
    if (precision != SINGLES and rounded != x) or not 2.0**-126 <= fabs(rounded) < 2.0**128:
        return -1
    values: cython.p_double = centroids.values
    last: cython.Py_ssize_t = centroids.size - 1
    if single(values[cell]) != rounded and cell < last:
        cell += 1
    if (
        single(values[cell]) != rounded
        or not (centroids.points[cell] and centroids.weights[cell] > 1)
        or (cell > 0 and single(values[cell - 1]) == rounded)
        or (cell < last and single(values[cell + 1]) == rounded)
    ):
        return -1
    return cell if precision != SINGLES or looks_rounded(rounded) else -1


def aliases_of(centroids: Centroids, precision: cython.Py_ssize_t) -> tuple[Any, Any, Any]:
    """Return the least and the greatest number that stand for each such tie, and the ties."""
    found: list[float] = []
    index: cython.Py_ssize_t
    for index in range(0 if precision == PLAIN else centroids.size):
        value: float = centroids.values[index]
        differs: cython.bint = precision == SINGLES or single(value) != value
        if differs and tie_beside(centroids, precision, index, single(value)) == index:
            found.append(value)
    ties = np.array(found)
    singles = ties.astype(np.float32)
    ends = []
    for side in (-np.inf, np.inf):
        end = singles.astype(np.float64)
        if precision == SINGLES:  # Half way to the next float32, if that rounds to this one.
            with np.errstate(over="ignore"):
                end += (
                    np.clip(np.nextafter(singles, np.float32(side)) - ties, -(2.0**104), 2.0**104)
                    / 2
                )
                end = np.where(end.astype(np.float32) == singles, end, np.nextafter(end, ties))
        ends.append(end)
    return ends[0], ends[1], ties
