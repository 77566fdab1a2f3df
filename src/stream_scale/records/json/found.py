"""The values that the scanner finds in a batch."""

from __future__ import annotations

from typing import Any, NamedTuple

import cython
import numpy as np
from numpy.typing import NDArray

from stream_scale.records.spans import Indices, Spans

if not cython.compiled:
    from stream_scale.records.c_types import Byte, ByteView, IndexView


class Values(NamedTuple):
    """Record `i` has those from `firsts[i]` up to `firsts[i + 1]`, in the order of its text."""

    firsts: Indices
    columns: Indices
    texts: Spans
    kinds: NDArray[np.uint8]

    def rows(self) -> Indices:
        return np.repeat(np.arange(len(self.firsts) - 1), np.diff(self.firsts))

    def by_row(self, taken: Indices) -> Spans:
        """For each record, the last of the `taken` texts that is its own, or a null."""
        count, rows = len(self.firsts) - 1, np.searchsorted(self.firsts, taken, "right") - 1
        starts, sizes = np.zeros(count, np.intp), np.full(count, -1)
        starts[rows], sizes[rows] = self.texts.starts[taken], self.texts.sizes[taken]
        return Spans(self.texts.data, starts, sizes)


class Found:
    """`Values` while they are written. The writer sets `firsts` after each record."""

    def __init__(self, records: int, room: int) -> None:
        self._firsts = np.zeros(records + 1, np.intp)
        firsts: IndexView = self._firsts
        self.firsts: Any = cython.address(firsts[0])
        self.count = 0
        self._allocate(room + 1)

    def add(
        self,
        column: cython.Py_ssize_t,
        start: cython.Py_ssize_t,
        size: cython.Py_ssize_t,
        kind: Byte,
    ) -> int:
        place: cython.Py_ssize_t = self.count
        if place == self.room:
            self._grow()
        self.count = place + 1
        self.columns[place], self.starts[place], self.sizes[place] = column, start, size
        self.kinds[place] = kind
        return 0

    def values(self, data: Any) -> Values:
        table = self._table[:, : self.count]
        texts = Spans(data, table[1], table[2])
        return Values(self._firsts, table[0], texts, self._kinds[: self.count])

    def _grow(self) -> int:
        with cython.gil:
            return self._allocate(2 * self.room)

    def _allocate(self, room: cython.Py_ssize_t) -> int:
        table, kinds = np.empty((3, room), np.intp), np.empty(room, np.uint8)
        if self.count:
            table[:, : self.count], kinds[: self.count] = self._table, self._kinds
        self._table: Indices = table
        self._kinds: NDArray[np.uint8] = kinds
        self.room = room
        numbers: IndexView = table.ravel()
        codes: ByteView = kinds
        self.columns: Any = cython.address(numbers[0])
        self.starts: Any = self.columns + room
        self.sizes: Any = self.starts + room
        self.kinds: Any = cython.address(codes[0])
        return 0
