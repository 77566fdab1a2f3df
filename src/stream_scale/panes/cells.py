# cython: boundscheck=False
"""The sums that are kept for one feature, or one pair of features, over some records.

A *pane* has a *row* for each key. A row is a count of records and then a *cell* of nine numbers for
each column. Sums are taken about the cell's first value, its pivot, so they do not cancel, and a
stuck value gives exact zeros.

    a feature   count, pivot, four sums of powers, the sum of log2 |x|, the count of zeros, hidden
    a pair      count, two pivots, the sums of x, y, xx, yy and xy, hidden

`hidden` counts further values, which were too few to be stored and so are in no sum.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from stream_scale.sketches.memory import doubles

    HIDDEN, CELL = 8, 9


def add_values(
    cell: cython.p_double,
    x: cython.p_char,
    step: cython.Py_ssize_t,
    rows: cython.p_Py_ssize_t,
    length: cython.Py_ssize_t,
) -> cython.void:
    """Add the finite values in some `rows` of a column."""
    index: cython.Py_ssize_t
    value: float
    for index in range(0 if cell[0] else length):
        value = cython.cast(cython.p_double, x + rows[index] * step)[0]
        if value - value == 0:
            cell[1] = value
            break
    pivot: float = cell[1]
    first: float = cell[2]
    second: float = cell[3]
    third: float = cell[4]
    fourth: float = cell[5]
    bits: cython.longlong = 0
    sizes: cython.longlong = 0
    zeros: cython.longlong = 0
    count: cython.longlong = length
    for index in range(length):
        place: cython.p_char = x + rows[index] * step
        memcpy(cython.address(bits), place, 8)
        # A float's leading bits are its logarithm, to within 0.09, and the same on every machine.
        size: cython.longlong = (bits >> 32) & 0x7FFFFFFF
        if size >= 0x7FF00000:
            count -= 1
            continue
        sizes += size
        zeros += size == 0
        value = cython.cast(cython.p_double, place)[0] - pivot
        square: float = value * value
        first += value
        second += square
        third += square * value
        fourth += square * square
    cell[0] += count
    cell[2], cell[3], cell[4], cell[5] = first, second, third, fourth
    cell[6] += (sizes - 0x3FF00000 * (count - zeros)) * (1.0 / 0x100000)
    cell[7] += zeros


def add_pairs(
    cell: cython.p_double,
    x: cython.p_char,
    x_step: cython.Py_ssize_t,
    y: cython.p_char,
    y_step: cython.Py_ssize_t,
    length: cython.Py_ssize_t,
) -> cython.void:
    """Add the records that have both values."""
    index: cython.Py_ssize_t
    count, x_pivot, y_pivot = cell[0], cell[1], cell[2]
    xs, ys, xx, yy, xy = cell[3], cell[4], cell[5], cell[6], cell[7]
    for index in range(length):
        first: float = cython.cast(cython.p_double, x + index * x_step)[0]
        second: float = cython.cast(cython.p_double, y + index * y_step)[0]
        if first - first == second - second:  # Both are finite.
            if count == 0:
                x_pivot = cell[1] = first
                y_pivot = cell[2] = second
            first, second, count = first - x_pivot, second - y_pivot, count + 1
            xs, ys = xs + first, ys + second
            xx, yy, xy = xx + first * first, yy + second * second, xy + first * second
    cell[0], cell[3], cell[4], cell[5], cell[6], cell[7] = count, xs, ys, xx, yy, xy


def fold_row(
    target: cython.p_double, source: cython.p_double, width: cython.Py_ssize_t, paired: cython.bint
) -> cython.void:
    """Add one row of `width` cells to another."""
    target[0] += source[0]
    column: cython.Py_ssize_t
    for column in range(width):
        fold_cell(target + (1 + column * CELL), source + (1 + column * CELL), paired)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def fold_cell(into: cython.p_double, cell: cython.p_double, paired: cython.bint) -> cython.void:
    n: float = cell[0]
    into[HIDDEN] += cell[HIDDEN]
    if n == 0:
        return
    if into[0] == 0:
        memcpy(into, cell, 8 * HIDDEN)
        return
    into[0] += n
    d: float = cell[1] - into[1]
    if paired:
        e: float = cell[2] - into[2]
        into[3] += cell[3] + n * d
        into[4] += cell[4] + n * e
        into[5] += cell[5] + d * (2 * cell[3] + n * d)
        into[6] += cell[6] + e * (2 * cell[4] + n * e)
        into[7] += cell[7] + d * cell[4] + e * (cell[3] + n * d)
    else:
        first, second, third, moved = cell[2], cell[3], cell[4], n * d
        into[2] += first + moved
        into[3] += second + d * (2 * first + moved)
        into[4] += third + d * (3 * second + d * (3 * first + moved))
        into[5] += cell[5] + d * (4 * third + d * (6 * second + d * (4 * first + moved)))
        into[6] += cell[6]
        into[7] += cell[7]


def fold(target: Any, source: Any, places: tuple[Any, Any, Any], paired: cython.bint) -> None:
    """Add a stack of panes to another. `places` says where each pane, each row and each cell goes,
    with -1 for nowhere."""
    room = len(target), target.shape[1], target.shape[2] // CELL
    given = len(source), source.shape[1], source.shape[2] // CELL
    indices = [np.ascontiguousarray(each, np.intp) for each in places]
    for each, most, count in zip(indices, room, given, strict=True):
        if len(each) > count or each.max(initial=-1) >= most:
            raise ValueError("the panes differ in shape")
    panes = cython.cast(cython.p_Py_ssize_t, doubles(indices[0]))
    rows = cython.cast(cython.p_Py_ssize_t, doubles(indices[1]))
    cells = cython.cast(cython.p_Py_ssize_t, doubles(indices[2]))
    into, read = doubles(target), doubles(source)
    height: cython.Py_ssize_t = target.shape[1]
    length: cython.Py_ssize_t = target.shape[2]
    read_height: cython.Py_ssize_t = source.shape[1]
    read_length: cython.Py_ssize_t = source.shape[2]
    keys: cython.Py_ssize_t = len(indices[1])
    width: cython.Py_ssize_t = len(indices[2])
    pane: cython.Py_ssize_t
    key: cython.Py_ssize_t
    column: cython.Py_ssize_t
    for pane in range(len(indices[0])):
        for key in range(keys if panes[pane] >= 0 else 0):
            row: cython.p_double = read + (pane * read_height + key) * read_length
            if rows[key] < 0 or row[0] == 0:
                continue
            to: cython.p_double = into + (panes[pane] * height + rows[key]) * length
            to[0] += row[0]
            for column in range(width):
                if cells[column] >= 0:
                    fold_cell(to + (1 + cells[column] * CELL), row + (1 + column * CELL), paired)
