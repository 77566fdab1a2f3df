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
from cython.cimports.libc.math import NAN
from cython.cimports.libc.string import memset

if not cython.compiled:
    from cython.cimports.cpython.buffer import Py_buffer

    from stream_scale.panes.cells import CELL, add_pairs, add_values, fold_row
    from stream_scale.sketches.memory import doubles

NO_PANE = -(2.0**62)
NOWHERE = cython.declare(cython.double, NO_PANE)
NO_TIME = cython.declare(cython.double, -1e15)
# Pairs cost the most, so of a long run they take the first records, and then one in eight.
EVERY_PAIR = cython.declare(cython.Py_ssize_t, 64)
EVERY_PAIR_OF_WINDOW = cython.declare(cython.Py_ssize_t, 512)
PAIR_STEP = cython.declare(cython.Py_ssize_t, 8)
TILE = cython.declare(cython.Py_ssize_t, 1024)
CATEGORY_CELLS = cython.declare(cython.Py_ssize_t, 48)  # What a pane of counts is reckoned as.


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def floor(x: float) -> float:
    """C's is a call, or a long way round, on the oldest processors that we build for."""
    whole: float = cython.cast(cython.longlong, x)
    return whole - (whole > x)


@cython.ccall
@cython.exceptval(check=False)
def rank_of(block: float) -> float:
    """Multiples of the root of 3 spread evenly over the hours of a day and the days of a week."""
    turns: float = (block + 0.5) * 0.7320508075688772
    return turns - floor(turns)


@cython.final
@cython.cclass
class Adder:
    """One call's view of a `PaneTable`. `columns` has each cell's values, or each pair's two."""

    table: Any
    levels: list[Any]
    held: list[Any]  # What the pointers point to.
    paired: cython.bint
    width: cython.Py_ssize_t
    length: cython.Py_ssize_t
    key_count: cython.Py_ssize_t
    depth: cython.Py_ssize_t
    pending: cython.p_double
    whole: cython.p_double
    numbers: cython.p_double
    keys: cython.p_Py_ssize_t
    starts: cython.pp_char
    steps: cython.p_Py_ssize_t
    rows: cython.p_Py_ssize_t
    ends: cython.p_Py_ssize_t
    panes: cython.pp_char  # The open one at each level.
    lengths: cython.double[32]
    blocks: cython.double[32]
    shares: cython.double[32]
    lows: cython.double[32]
    highs: cython.double[32]
    timed: cython.Py_ssize_t  # The levels of time come first.

    def __init__(self, table: Any, columns: list[Any], keys: Any) -> None:
        self.table, self.levels, self.paired = table, table.levels, table.paired
        self.key_count, self.length = table.whole.shape
        self.width, self.depth = len(columns) // (2 if self.paired else 1), len(self.levels)
        pointers = np.zeros(2 * len(columns) + self.depth + 1, np.intp)
        rows = np.arange(TILE + self.key_count, dtype=np.intp)
        self.held = [columns, keys, pointers, rows]
        self.rows = cython.cast(cython.p_Py_ssize_t, doubles(rows))
        self.ends = self.rows + TILE
        memset(self.ends, 0, self.key_count * cython.sizeof(cython.Py_ssize_t))
        self.pending, self.whole = doubles(table.pending), doubles(table.whole)
        self.numbers = doubles(table.open)
        self.keys = cython.NULL if keys is None else cython.cast(cython.p_Py_ssize_t, doubles(keys))
        self.starts = cython.cast(cython.pp_char, doubles(pointers))
        self.steps = cython.cast(cython.p_Py_ssize_t, self.starts + len(columns))
        self.panes = self.starts + 2 * len(columns)
        view = cython.declare(Py_buffer)
        index: cython.Py_ssize_t
        for index, column in enumerate(columns):
            if column is not None:
                PyObject_GetBuffer(column, cython.address(view), PyBUF_STRIDES)
                self.starts[index] = cython.cast(cython.p_char, view.buf)
                self.steps[index] = view.strides[0]
                PyBuffer_Release(cython.address(view))
        self.timed = 0
        for index, level in enumerate(self.levels):
            self.timed += level.rung.by_time
            self.lengths[index], self.blocks[index] = level.rung.length, level.rung.block
            self.shares[index], self.lows[index], self.highs[index] = level.share, 0, 0
            pane = level.panes.get(int(self.numbers[index]))
            self.panes[index] = cython.cast(
                cython.p_char, cython.NULL if pane is None else doubles(pane)
            )

    def add(self, rows: cython.Py_ssize_t, times: Any) -> None:
        """Add the next `rows` records. `times` is None, or has NaN for a record without one."""
        clock: cython.p_double = cython.NULL if times is None else doubles(times)
        before: float = self.table.records
        summed: cython.Py_ssize_t = 0
        row: cython.Py_ssize_t
        level: cython.Py_ssize_t
        for row in range(rows if self.depth else 0):
            time: float = NAN if clock == cython.NULL else clock[row]
            time = time if NO_TIME < time < -NO_TIME else NO_TIME
            # Each length is a multiple of the finest, whose pane therefore tells for the others.
            for level in range(self.timed):
                if self.lows[level] <= time < self.highs[level]:
                    break
                summed = self.move(level, time, summed, row)
            if not self.lows[self.timed] <= before + row < self.highs[self.timed]:
                for level in range(self.timed, self.depth):
                    if not self.lows[level] <= before + row < self.highs[level]:
                        summed = self.move(level, before + row, summed, row)
        self.sum_rows(summed, rows)
        self.table.records += rows

    @cython.cfunc
    def move(
        self,
        level: cython.Py_ssize_t,
        place: float,
        summed: cython.Py_ssize_t,
        row: cython.Py_ssize_t,
    ) -> cython.Py_ssize_t:
        """Go to the pane of a time or count. Return how many rows have been summed by then."""
        number: float = floor(place / self.lengths[level])
        self.lows[level] = number * self.lengths[level]
        self.highs[level] = self.lows[level] + self.lengths[level]
        block: float = self.blocks[level]
        rank: float = rank_of(number if block == 1 else floor(number / block))
        # Leaving out the first pane by count spares every run the levels that it will never fill.
        if rank >= self.shares[level] or place == NO_TIME or (level >= self.timed and number == 0):
            number = NOWHERE
        if number != self.numbers[level]:
            self.sum_rows(summed, row)
            self.end_run()
            self.enter(level, number)
            return row
        return summed

    @cython.cfunc
    def enter(self, index: cython.Py_ssize_t, number: float) -> cython.void:
        pane = None
        if number != NOWHERE:
            level, key = self.levels[index], cython.cast(cython.longlong, number)
            if (pane := level.panes.get(key)) is None:
                level.panes[key] = np.zeros((self.key_count, self.length))
                if len(level.panes) > level.rung.fewest:
                    level.thin(self.cells_in_use())
                    self.shares[index] = level.share
                pane = level.panes.get(key)
        self.numbers[index] = NOWHERE if pane is None else number
        self.panes[index] = cython.cast(
            cython.p_char, cython.NULL if pane is None else doubles(pane)
        )

    @cython.ccall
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
        return keys * columns * (2 if self.paired or keys > 1 else 1)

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
        keys: cython.p_Py_ssize_t = self.keys + start
        row: cython.Py_ssize_t
        key: cython.Py_ssize_t
        total: cython.Py_ssize_t = 0
        memset(self.ends, 0, self.key_count * cython.sizeof(cython.Py_ssize_t))
        for row in range(count):
            if keys[row] >= 0:
                self.ends[keys[row]] += 1
        for key in range(self.key_count):
            size: cython.Py_ssize_t = self.ends[key]
            if size:
                self.pending[key * self.length] += size
            self.ends[key] = total
            total += size
        for row in range(count if self.width else 0):
            if keys[row] >= 0:
                self.rows[self.ends[keys[row]]] = row
                self.ends[keys[row]] += 1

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
        key: cython.Py_ssize_t
        level: cython.Py_ssize_t
        width: cython.Py_ssize_t = self.length // CELL
        for key in range(self.key_count):
            at: cython.Py_ssize_t = key * self.length
            if self.pending[at]:
                fold_row(self.whole + at, self.pending + at, width, self.paired)
                for level in range(self.depth):
                    if self.panes[level] != cython.NULL:
                        pane: cython.p_double = cython.cast(cython.p_double, self.panes[level])
                        fold_row(pane + at, self.pending + at, width, self.paired)
                memset(self.pending + at, 0, 8 * self.length)
