# cython: boundscheck=False, initializedcheck=False
"""Finds the rows and cells in CSV text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import cython
import numpy as np
import pyarrow as pa
from cython.cimports.libc.string import memcpy
from numpy.typing import NDArray

from stream_scale.records.files.csv_cells import unquoted
from stream_scale.records.spans import Spans

if not cython.compiled:
    from stream_scale.records.c_types import Bits, Byte, Bytes, IndexView, ReadOnlyView
    from stream_scale.records.files.csv_marks import TILE, Marks

    IntView: TypeAlias = NDArray[np.int32]
    IntRows: TypeAlias = NDArray[np.int32]

OPEN_QUOTE = -1  # In place of a row's count of cells.

_QUOTE = cython.declare(Byte, 34)
_SPACE = cython.declare(Byte, 32)
_LF = cython.declare(Byte, 10)
_CR = cython.declare(Byte, 13)


@cython.final
@cython.cclass
class Scanner:
    """The rows at the start of `text`, but for empty ones. Lines end in LF, CRLF or CR.

    Cell `c` of row `r` lies after `bounds[r, c]` and before `bounds[r, c + 1]`. `facts[r]` has the
    row's end, its line counted from 0, and its count of cells. Empty cells past `width` do not
    count. `padded` drops the spaces before each cell.

    Unless the text `is_whole`, a row that may go on is left, and `used` says where it starts.
    """

    _bounds: IntRows
    _facts: IntRows
    _rows: cython.Py_ssize_t
    _used: cython.Py_ssize_t
    _lines: cython.Py_ssize_t
    _view: ReadOnlyView
    _text: Bytes
    _delimiter: Byte
    _padded: cython.bint
    _width: cython.Py_ssize_t
    _marks: Marks
    # What the last call of `_row` met.
    _count: cython.Py_ssize_t
    _breaks: cython.Py_ssize_t
    _is_loose: cython.bint

    def __init__(
        self, text: Any, delimiter: str, padded: bool, width: int, most_rows: int, is_whole: bool
    ) -> None:
        self._view = text
        self._text = cython.address(self._view[0])
        self._delimiter, self._padded, self._width = ord(delimiter), padded, width
        self._bounds = np.empty((most_rows, width + 1), np.int32)
        self._facts = np.empty((most_rows, 3), np.int32)
        self._marks = Marks(self._delimiter)
        whole: cython.bint = is_whole
        with cython.nogil:
            self._scan(whole)

    def __len__(self) -> int:
        return self._rows

    @property
    def bounds(self) -> Any:
        return np.asarray(self._bounds)[: self._rows]

    @property
    def facts(self) -> Any:
        return np.asarray(self._facts)[: self._rows]

    @property
    def used(self) -> int:
        return self._used

    @property
    def lines(self) -> int:
        return self._lines

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _scan(self, is_whole: cython.bint) -> cython.void:
        text: Bytes = self._text
        size: cython.Py_ssize_t = self._view.shape[0]
        while True:
            if not self._padded:
                self._take_full_rows(size - 1)  # A CR at the end may be half of a CRLF.
            if self._used >= size or self._rows == self._bounds.shape[0]:
                break
            start: cython.Py_ssize_t = self._used
            cells: cython.p_int = cython.address(self._bounds[self._rows, 0])
            end: cython.Py_ssize_t = self._row(start, size, cells)
            if not is_whole and (end == size or (end + 1 == size and text[end] == _CR)):
                break
            if self._breaks and (self._is_loose or self._count < 0):
                # A stray quote spoils only its own line.
                end = self._row(start, _find(text, start, size, _LF), cells)
            self._end_row(end, self._count, self._breaks)
        self._used = min(self._used, size)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _take_full_rows(self, size: cython.Py_ssize_t) -> cython.void:
        """A shortcut, up to the first row that is irregular or has another count of cells."""
        text: Bytes = self._text
        delimiter: Byte = self._delimiter
        width: cython.Py_ssize_t = self._width
        tile: cython.Py_ssize_t = self._used
        cells: cython.p_int = cython.address(self._bounds[self._rows, 0])
        count: cython.Py_ssize_t = 0
        mark: cython.Py_ssize_t
        self._marks.restart()
        while tile + TILE <= size and self._rows < self._bounds.shape[0]:
            marks: cython.Py_ssize_t = self._marks.find(text + tile)
            if marks < 0:
                return
            for mark in range(marks):
                at: cython.Py_ssize_t = tile + self._marks.places[mark]
                count += 1
                cells[count] = at
                if text[at] == delimiter:
                    if count == width:
                        return
                elif at < self._used:  # The LF of a CRLF.
                    count = 0
                elif count < width:
                    return
                else:
                    cells[0], count = self._used - 1, 0
                    self._end_row(at, width, 0)
                    if self._rows == self._bounds.shape[0]:
                        return
                    cells = cython.address(self._bounds[self._rows, 0])
            tile += TILE

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _end_row(
        self, end: cython.Py_ssize_t, count: cython.Py_ssize_t, breaks: cython.Py_ssize_t
    ) -> cython.void:
        text: Bytes = self._text
        facts: cython.p_int = cython.address(self._facts[self._rows, 0])
        facts[0], facts[1], facts[2] = end, self._lines, count
        self._rows += not self._is_empty(self._used, end)
        self._lines += 1 + breaks
        is_pair: cython.bint = end + 1 < self._view.shape[0] and text[end] == _CR
        self._used = end + 1 + (is_pair and text[end + 1] == _LF)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _row(
        self, at: cython.Py_ssize_t, size: cython.Py_ssize_t, cells: cython.p_int
    ) -> cython.Py_ssize_t:
        """Note where the cells of the row from `at` end, and return the row's end."""
        text: Bytes = self._text
        delimiter: Byte = self._delimiter
        width: cython.Py_ssize_t = self._width
        count: cython.Py_ssize_t = 0
        self._breaks, self._is_loose, self._count = 0, False, 0
        cells[0] = at - 1
        while True:
            while self._padded and at < size and text[at] == _SPACE:
                at += 1
            start: cython.Py_ssize_t = at
            closed: cython.Py_ssize_t = -1
            if at < size and text[at] == _QUOTE:
                at = closed = self._past_quotes(at + 1, size)
            at = _find(text, min(at, size), size, delimiter)
            self._is_loose |= 0 <= closed < at
            count += 1
            if count <= width:
                cells[count] = at
                self._count += at > start or delimiter != _SPACE
            elif not self._is_empty(start, at):
                self._count = count
            if closed > size or (self._breaks and self._count > 2 * width + 16):
                self._count, count = -1, 0
                break
            if at == size or text[at] != delimiter:
                break
            at += 1
        while count < width:
            cells[count + 1] = cells[count]
            count += 1
        return at

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _past_quotes(self, at: cython.Py_ssize_t, size: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """Return the place after the closing quote, which is past `size` if there is none."""
        text: Bytes = self._text
        while True:
            at = _find(text, at, size, _QUOTE) + 1
            if at > size:
                return at
            if text[at - 1] != _QUOTE:
                self._breaks += text[at - 1] == _CR or text[at - 2] != _CR
            elif at < size and text[at] == _QUOTE:
                at += 1
            else:
                return at

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_empty(self, at: cython.Py_ssize_t, end: cython.Py_ssize_t) -> cython.bint:
        """In a file of one column, `""` is a missing value and not an empty row."""
        text: Bytes = self._text
        while at < end:
            if text[at] == _SPACE or text[at] == 9 or text[at] == self._delimiter:
                at += 1
            elif self._width > 1 and at + 1 < end and text[at] == text[at + 1] == _QUOTE:
                at += 2
                if at < end and text[at] != self._delimiter:
                    return False
            else:
                return False
        return True

    def written(self, columns: Sequence[int], by_row: bool = True) -> Spans:
        """Return these columns' cells with their quotes, by row or else by column."""
        if not all(0 <= column < self._width for column in columns):
            raise IndexError("the rows have no such column")
        chosen: IntView = np.array(columns, np.int32)
        bounds: IntRows = self._bounds
        count: cython.Py_ssize_t = chosen.shape[0]
        first, length = np.empty((2, self._rows * count), np.intp)
        starts: IndexView = first
        sizes: IndexView = length
        row_step: cython.Py_ssize_t = count if by_row else 1
        column_step: cython.Py_ssize_t = 1 if by_row else self._rows
        padded: cython.bint = self._padded
        row: cython.Py_ssize_t
        index: cython.Py_ssize_t
        with cython.nogil:
            for row in range(self._rows):
                for index in range(count):
                    end: cython.Py_ssize_t = bounds[row, chosen[index] + 1]
                    at: cython.Py_ssize_t = bounds[row, chosen[index]] + 1
                    while padded and at < end and self._text[at] == _SPACE:
                        at += 1
                    cell: cython.Py_ssize_t = row * row_step + index * column_step
                    starts[cell], sizes[cell] = at * (at < end), max(end - at, 0)
        return Spans(self._view, first, length)

    def by_row(self, columns: Sequence[int]) -> pa.Array:
        """Return these columns' cells, one row after another, with null for an empty cell."""
        return unquoted(self.written(columns))

    def columns(self, columns: Sequence[int]) -> list[pa.Array]:
        """Return an array for each of these columns."""
        cells = unquoted(self.written(columns, False))
        return [cells.slice(at * self._rows, self._rows) for at in range(len(columns))]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _find(
    text: Bytes, at: cython.Py_ssize_t, size: cython.Py_ssize_t, sign: Byte
) -> cython.Py_ssize_t:
    """Return the place of the next `sign` or line end, or `size`. It tries 8 bytes at a time."""
    ones: Bits = 0x0101010101010101
    word: Bits = 0
    while at + 8 <= size:
        memcpy(cython.address(word), text + at, 8)
        a: Bits = word ^ (ones * sign)
        b: Bits = word ^ (ones * 10)
        c: Bits = word ^ (ones * 13)
        zeros: Bits = (((a - ones) & ~a) | ((b - ones) & ~b) | ((c - ones) & ~c)) & (ones << 7)
        if zeros:  # Count the bytes below the lowest one that matched.
            return at + cython.cast(
                cython.Py_ssize_t, ((((zeros - 1) & ~zeros) >> 7 & ones) * ones) >> 56
            )
        at += 8
    while at < size and text[at] != sign and text[at] != 10 and text[at] != 13:
        at += 1
    return at
