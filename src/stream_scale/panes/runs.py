# cython: boundscheck=False
"""The loop that adds records to a table's panes.

Records that belong to the same panes at every level are a *run*. A run is summed once, and folded
into those panes when it ends. Its sums wait in the table between calls, so the bits do not depend
on how the stream is cut into batches.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython.cimports.cpython.buffer import PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cython.cimports.cpython.list import PyList_GET_ITEM
from cython.cimports.libc.math import fabs
from cython.cimports.libc.string import memset

if not cython.compiled:
    from cython.cimports.cpython.buffer import Py_buffer

    from stream_scale.panes.cells import CELL, add_pairs, add_values, fold_row
    from stream_scale.panes.cursor import NO_TIME, Cursor
    from stream_scale.panes.sampling import floor
    from stream_scale.sketches.memory import doubles

# Pairs cost the most, so of a long run they take the first records, and then one in eight.
EVERY_PAIR = cython.declare(cython.Py_ssize_t, 64)
EVERY_PAIR_OF_WINDOW = cython.declare(cython.Py_ssize_t, 512)
PAIR_STEP = cython.declare(cython.Py_ssize_t, 8)
STRIDE = cython.declare(cython.Py_ssize_t, 16)  # Through times that are in order.
TILE = cython.declare(cython.Py_ssize_t, 1024)
CATEGORY_CELLS = cython.declare(cython.Py_ssize_t, 48)  # What a pane of counts is reckoned as.


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def or_no_time(time: float) -> float:
    return time if fabs(time) < -NO_TIME else NO_TIME


@cython.final
@cython.cclass
class Adder:
    """One call's view of a `PaneTable`. `columns` has each cell's values, or each pair's two."""

    table: Any
    cursors: list[Cursor]
    held: list[Any]  # What the pointers point to.
    paired: cython.bint
    width: cython.Py_ssize_t
    length: cython.Py_ssize_t
    key_count: cython.Py_ssize_t
    depth: cython.Py_ssize_t
    timed: cython.Py_ssize_t  # The levels of time come first.
    pending: cython.p_double
    whole: cython.p_double
    codes: cython.p_Py_ssize_t  # A record's row is `keys[codes[record]]`.
    keys: cython.p_Py_ssize_t
    starts: cython.pp_char
    steps: cython.p_Py_ssize_t
    rows: cython.p_Py_ssize_t
    ends: cython.p_Py_ssize_t
    summed: cython.Py_ssize_t  # The row at which the last run ended, or -1.
    low: float  # The stretch that the cursors which moved last have in common.
    high: float

    def __init__(self, table: Any, columns: list[Any], keys: Any = None) -> None:
        self.table, self.cursors, self.paired = table, [], table.paired
        self.key_count, self.length = table.whole.shape
        self.width, self.depth = len(columns) // (2 if self.paired else 1), len(table.levels)
        scratch = np.zeros(TILE + self.key_count + 2 * len(columns), np.intp)
        self.held = [columns, keys, scratch]
        self.rows = cython.cast(cython.p_Py_ssize_t, doubles(scratch))
        self.ends = self.rows + TILE
        self.steps = self.ends + self.key_count
        self.starts = cython.cast(cython.pp_char, self.steps + len(columns))
        self.pending, self.whole = doubles(table.pending), doubles(table.whole)
        if keys is not None:
            self.codes = cython.cast(cython.p_Py_ssize_t, doubles(keys[0]))
            self.keys = cython.cast(cython.p_Py_ssize_t, doubles(keys[1]))
        view = cython.declare(Py_buffer)
        index: cython.Py_ssize_t
        for index in range(TILE):
            self.rows[index] = index
        for index, column in enumerate(columns):
            if column is not None:
                PyObject_GetBuffer(column, cython.address(view), PyBUF_STRIDES)
                self.starts[index] = cython.cast(cython.p_char, view.buf)
                self.steps[index] = view.strides[0]
                PyBuffer_Release(cython.address(view))
        numbers = cython.cast(cython.p_longlong, doubles(table.open))
        for index, level in enumerate(table.levels):
            cursor: Cursor = Cursor.__new__(Cursor)
            cursor.start(table, level, numbers + index)
            self.cursors.append(cursor)
            self.timed += cursor.by_time

    def add(self, rows: cython.Py_ssize_t, times: Any, in_order: cython.bint) -> None:
        """Add the next `rows` records. `times` is None, or has NaN for a record without one."""
        clock: cython.p_double = cython.NULL if times is None else doubles(times)
        before: float = self.table.records
        row: cython.Py_ssize_t = 0 if self.depth else rows
        stop: cython.Py_ssize_t = 0
        self.summed = -1
        while row < rows:
            if row == stop:
                self.move(self.timed, self.depth, before + row, row)
                stop = floor(min(self.high - before, rows))
            time: float = NO_TIME if clock == cython.NULL else or_no_time(clock[row])
            self.move(0, self.timed, time, row)
            row = stop if clock == cython.NULL else row + 1
            low, high = self.low, self.high
            while in_order and row + STRIDE < stop and clock[row + STRIDE] < high:
                row += STRIDE
            while row < stop and low <= or_no_time(clock[row]) < high:
                row += 1
        self.sum_rows(max(self.summed, 0), rows)
        self.table.records += rows

    @cython.cfunc
    def move(
        self,
        first: cython.Py_ssize_t,
        last: cython.Py_ssize_t,
        place: float,
        row: cython.Py_ssize_t,
    ) -> cython.void:
        """Take some levels to the panes of a row's time or count."""
        level: cython.Py_ssize_t
        low, high = NO_TIME, -NO_TIME
        for level in range(first, last):
            cursor: Cursor = cython.cast(Cursor, PyList_GET_ITEM(self.cursors, level))
            if not cursor.low <= place < cursor.high:
                number: cython.longlong = cursor.locate(place)
                if number != cursor.number[0]:
                    if self.summed < row:
                        self.sum_rows(max(self.summed, 0), row)
                        self.end_run()
                        self.summed = row
                    if cursor.add_pane(number):
                        cursor.thin(self.cells_in_use())
                    cursor.point_at(number)
            low, high = max(low, cursor.low), min(high, cursor.high)
        self.low, self.high = low, high

    def thin(self) -> None:
        """Drop each level's panes until they fit."""
        cursor: Cursor
        for cursor in self.cursors:
            cursor.thin(self.cells_in_use())

    @cython.cfunc
    @cython.exceptval(check=False)
    def cells_in_use(self) -> float:
        """Room that was made for records further on in the batch must not count yet."""
        if self.length == 1:
            return CATEGORY_CELLS
        keys: cython.Py_ssize_t = 0
        columns: cython.Py_ssize_t = 0
        key: cython.Py_ssize_t
        column: cython.Py_ssize_t
        for key in range(self.key_count):
            keys += self.whole[key * self.length] > 0
        for column in range(self.length // CELL):
            for key in range(self.key_count):
                if self.whole[key * self.length + 1 + column * CELL] > 0:
                    columns += 1
                    break
        return max(keys * columns, 1) * (2 if self.paired or keys > 1 else 1)

    @cython.cfunc
    @cython.exceptval(check=False)
    def sum_rows(self, start: cython.Py_ssize_t, stop: cython.Py_ssize_t) -> cython.void:
        column: cython.Py_ssize_t
        key: cython.Py_ssize_t
        while start < stop:
            count: cython.Py_ssize_t = min(stop - start, TILE)
            if self.paired:
                self.sum_pairs(start, count)
            self.sort_rows(start, count)
            for column in range(0 if self.paired else self.width):
                step: cython.Py_ssize_t = self.steps[column]
                first: cython.Py_ssize_t = 0
                for key in range(0 if self.starts[column] == cython.NULL else self.key_count):
                    if self.ends[key] > first:
                        cell: cython.p_double = self.pending + (
                            key * self.length + 1 + column * CELL
                        )
                        x: cython.p_char = self.starts[column] + start * step
                        add_values(cell, x, step, self.rows + first, self.ends[key] - first)
                        first = self.ends[key]
            start += count

    @cython.cfunc
    @cython.exceptval(check=False)
    def sort_rows(self, start: cython.Py_ssize_t, count: cython.Py_ssize_t) -> cython.void:
        """Count a tile's records, and list them by key in `rows`, with each key's end in `ends`."""
        if self.keys == cython.NULL:
            self.pending[0] += count
            self.ends[0] = count
            return
        codes, keys, ends = self.codes + start, self.keys, self.ends
        row: cython.Py_ssize_t
        key: cython.Py_ssize_t
        total: cython.Py_ssize_t = 0
        memset(self.ends, 0, self.key_count * cython.sizeof(cython.Py_ssize_t))
        for row in range(count):
            if (key := keys[codes[row]]) >= 0:
                ends[key] += 1
        for key in range(self.key_count):
            size: cython.Py_ssize_t = ends[key]
            if size:
                self.pending[key * self.length] += size
            ends[key] = total
            total += size
        for row in range(count if self.width else 0):
            if (key := keys[codes[row]]) >= 0:
                self.rows[ends[key]] = row
                ends[key] += 1

    @cython.cfunc
    @cython.exceptval(check=False)
    def sum_pairs(self, start: cython.Py_ssize_t, count: cython.Py_ssize_t) -> cython.void:
        done: cython.Py_ssize_t = cython.cast(cython.Py_ssize_t, self.pending[0])
        every: cython.Py_ssize_t = EVERY_PAIR if self.depth else EVERY_PAIR_OF_WINDOW
        whole: cython.Py_ssize_t = max(min(every - done, count), 0)
        first: cython.Py_ssize_t = whole + (PAIR_STEP - (done + whole) % PAIR_STEP) % PAIR_STEP
        sampled: cython.Py_ssize_t = (count - first + PAIR_STEP - 1) // PAIR_STEP
        column: cython.Py_ssize_t
        for column in range(self.width):
            x: cython.p_char = self.starts[2 * column]
            y: cython.p_char = self.starts[2 * column + 1]
            if x == cython.NULL or y == cython.NULL:
                continue
            cell: cython.p_double = self.pending + (1 + column * CELL)
            dx: cython.Py_ssize_t = self.steps[2 * column]
            dy: cython.Py_ssize_t = self.steps[2 * column + 1]
            if whole:
                add_pairs(cell, x + start * dx, dx, y + start * dy, dy, whole)
            if first < count:
                x, y = x + (start + first) * dx, y + (start + first) * dy
                add_pairs(cell, x, dx * PAIR_STEP, y, dy * PAIR_STEP, sampled)

    @cython.ccall
    @cython.exceptval(check=False)
    def end_run(self) -> cython.void:
        panes = cython.declare(cython.p_double[32])  # type: ignore[type-arg, valid-type]
        panes[0] = self.whole
        count: cython.Py_ssize_t = 1
        index: cython.Py_ssize_t
        for index in range(self.depth):
            panes[count] = cython.cast(Cursor, PyList_GET_ITEM(self.cursors, index)).pane
            count += panes[count] != cython.NULL
        key: cython.Py_ssize_t
        width: cython.Py_ssize_t = self.length // CELL
        for key in range(self.key_count):
            at: cython.Py_ssize_t = key * self.length
            if self.pending[at]:
                for index in range(count):
                    fold_row(panes[index] + at, self.pending + at, width, self.paired)
                memset(self.pending + at, 0, 8 * self.length)
