# cython: boundscheck=False
"""Cells as plain figures, and back. A figure that is not known is NaN.

a feature   count, mean, standard deviation, skewness, kurtosis, mean log2 |x|, zeros
a pair      count, two means, two standard deviations, correlation
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import NAN, copysign, fabs, sqrt
from cython.cimports.libc.string import memcpy, memset

if not cython.compiled:
    from stream_scale.panes.cells import CELL, HIDDEN
    from stream_scale.sketches.memory import doubles

FEWEST = 8  # Nothing that is stored holds a figure of fewer values, which could give them away.


def cells_in(rows: Any) -> Any:
    """A view of rows' cells, whose first axis runs over a cell's numbers."""
    *outer, length = rows.shape
    cells = rows[..., 1:].reshape(*outer, length // CELL, CELL)
    return cells.transpose(len(outer) + 1, *range(len(outer) + 1))


def figures_of(rows: Any, *, paired: cython.bint = False) -> Any:
    """The first axis runs over the figures. Those that a third of the values are hidden from are
    not known, since the others are no fair sample."""
    found = np.array(rows, np.float64, order="C")
    convert(found, paired, False)
    return cells_in(found)[: 6 if paired else 7]


def blur(rows: Any, *, paired: cython.bint = False) -> None:
    """Put in each cell the figures that are stored of it. Storing twice changes nothing more.

    A feature's digest has its values, and exact figures would tell which of them lie in which pane.
    So each figure is rounded to about its own standard error, and a few values are only counted.
    """
    convert(rows, paired, True)


def to_sums(rows: Any, *, paired: cython.bint = False) -> None:
    """Undo `blur`, in place."""
    cells = cells_in(rows)
    n, zero = cells[0], np.zeros_like(cells[0])
    with np.errstate(all="ignore"):
        if paired:
            x, y, one, other, correlation = cells[1:6]
            product = np.where(one * other == 0, 0, n * one * other * correlation)
            sums = [x, y, zero, zero, n * one * one, n * other * other, product]
        else:
            mean, spread, skew, kurtosis, size, zeros = cells[1:7]
            square = spread * spread
            higher = np.where(spread == 0, 0, [skew * square * spread, kurtosis * square * square])
            sizes = np.where(zeros == n, 0, size * (n - zeros))
            sums = [mean, zero, n * square, *(n * higher), sizes, zeros]
    cells[1:HIDDEN] = np.array(sums)


@cython.cfunc
def convert(rows: Any, paired: cython.bint, blurs: cython.bint) -> cython.void:
    numbers: cython.p_double = doubles(rows)
    length: cython.Py_ssize_t = rows.shape[rows.ndim - 1]
    fewest: float = FEWEST if blurs else 0
    row: cython.Py_ssize_t
    column: cython.Py_ssize_t
    place: cython.Py_ssize_t
    for row in range(rows.size // length):
        for column in range(length // CELL):
            cell: cython.p_double = numbers + (row * length + 1 + column * CELL)
            n, hidden = cell[0], cell[HIDDEN]
            if n < fewest:
                if n:
                    memset(cell, 0, 8 * CELL)
                    cell[HIDDEN] = hidden + n
                continue
            if paired:
                describe_pair(cell, blurs)
            else:
                describe_feature(cell, blurs)
            if hidden and not blurs:
                cell[0], cell[6] = n + hidden, cell[6] * (n + hidden) / n
            is_fair: cython.bint = blurs or 2 * hidden <= n
            for place in range(1, HIDDEN):  # One NaN and one zero, for equal bytes.
                cell[place] = cell[place] + 0.0 if is_fair and cell[place] * 0 == 0 else NAN


@cython.cfunc
@cython.exceptval(check=False)
def describe_feature(cell: cython.p_double, blurs: cython.bint) -> cython.void:
    n: float = cell[0]
    a, b, c, d = cell[2] / n, cell[3] / n, cell[4] / n, cell[5] / n
    variance: float = 0 if b < a * a else b - a * a
    cell[1], cell[2] = cell[1] + a, sqrt(variance)
    cell[3] = (c - a * (3 * b - 2 * a * a)) / (variance * cell[2])
    cell[4] = (d - a * (4 * c - a * (6 * b - 3 * a * a))) / (variance * variance)
    cell[5], cell[6], cell[7] = cell[6] / (n - cell[7]), cell[7], 0
    if blurs:
        share: float = 1 / sqrt(n)
        cell[2] = to_share(cell[2], share / 2)
        error: float = cell[2] * share
        cell[1] = to_step(cell[1], error)
        cell[3], cell[4] = to_step(cell[3], 2 * share), to_share(cell[4], share)
        cell[5] = to_step(cell[5], max(1e-6, error / (fabs(cell[1]) + cell[2])))


@cython.cfunc
@cython.exceptval(check=False)
def describe_pair(cell: cython.p_double, blurs: cython.bint) -> cython.void:
    n: float = cell[0]
    x, y, xx, yy, xy = cell[3] / n, cell[4] / n, cell[5] / n, cell[6] / n, cell[7] / n
    cell[1], cell[2] = cell[1] + x, cell[2] + y
    cell[3], cell[4] = sqrt(0 if xx < x * x else xx - x * x), sqrt(0 if yy < y * y else yy - y * y)
    cell[5], cell[6], cell[7] = (xy - x * y) / (cell[3] * cell[4]), 0, 0
    if blurs:
        share: float = 1 / sqrt(n)
        cell[3], cell[4] = to_share(cell[3], share / 2), to_share(cell[4], share / 2)
        cell[1], cell[2] = to_step(cell[1], cell[3] * share), to_step(cell[2], cell[4] * share)
        cell[5] = copysign(1 - to_share(to_step(1 - fabs(cell[5]), 1e-4), 2 * share), cell[5])


@cython.cfunc
@cython.exceptval(check=False)
def to_share(value: float, share: float) -> float:
    """Round to as many bits as make a step of at most that share of the value."""
    return to_step(value, power_below(value) * share)


@cython.cfunc
@cython.exceptval(check=False)
def to_step(value: float, error: float) -> float:
    """Round to the power of two at or below `error`, or not at all if that is 0."""
    step: float = power_below(error)
    steps: float = value / step
    if not fabs(steps) < 2.0**51:
        return value
    return cython.cast(cython.longlong, steps + copysign(0.5, steps)) * step


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def power_below(value: float) -> float:
    bits: cython.ulonglong = 0
    memcpy(cython.address(bits), cython.address(value), 8)
    bits = bits << 1 >> 53 << 52
    memcpy(cython.address(value), cython.address(bits), 8)
    return value
