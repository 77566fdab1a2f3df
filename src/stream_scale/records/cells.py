"""Decoded messages, whatever their format."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import cython
import numpy as np
from numpy.typing import NDArray

from stream_scale.records.batch import (
    ABSENT,
    NO_PARTITION,
    NUMBER,
    Decoded,
    Features,
    Floats,
    Mask,
    Messages,
)
from stream_scale.records.spans import Indices
from stream_scale.scalers.selection import Selection

if not cython.compiled:
    from stream_scale.records.c_types import Byte, Bytes, ByteView, FloatView, IndexView, MatrixView

    AnyMask: TypeAlias = Any
    AnyNumbers: TypeAlias = Any
    KindsView: TypeAlias = Any
    NumbersView: TypeAlias = Any

# A piece has at most this many places for each cell, beyond a few that any piece may have.
_SPARSEST = cython.declare(cython.Py_ssize_t, 16)
_FREE_PLACES = cython.declare(cython.Py_ssize_t, 1 << 15)
_MOST_ROWS = cython.declare(cython.Py_ssize_t, 1 << 16)


class CellBatch(Decoded):
    """Cells stored row after row, so that memory follows the messages however many names they use.

    A format fills these in. Message `i` has the cells from `starts[i]` up to `starts[i + 1]`.
    `columns` gives each cell's index in `names`, and no message has a column twice. `kinds` says
    whether it is a NUMBER or OTHER. `numbers` has NaN for a null and for OTHER.

    The format then encodes from `scaled`, in the cells that are `changed`. `added` has the features
    that were filled where a message has no cell: which rows those are, and a value for each row.

    Each of the `twins` has a second record for some rows, which is scaled just as the row's own
    but never learned.
    """

    twins: Sequence[CellBatch] = ()

    def __init__(self, messages: Messages, selection: Selection) -> None:
        super().__init__(len(messages), selection)
        self.messages, self.source, self.partition = messages, messages.source, messages.partition
        self.live = messages.values.sizes >= 0
        if messages.partition != NO_PARTITION:
            self.times = messages.timestamps / 1000
        self.names: list[str] = []
        self.added: dict[str, tuple[Mask, Floats]] = {}
        self._column_of: dict[str, int] = {}
        self._in_place: tuple[Floats | None, slice] = None, slice(0)
        self.starts: Indices = np.zeros(len(messages) + 1, np.intp)
        self.hold(np.empty(0, np.intp), np.empty(0), np.empty(0, np.uint8))

    def hold(self, columns: Indices, numbers: Floats, kinds: NDArray[np.uint8]) -> None:
        """Take the cells that were found."""
        self.columns, self.numbers, self.kinds = columns, numbers, kinds
        self.scaled: Floats = np.empty(len(columns))
        self.changed: Mask = np.zeros(len(columns), np.bool_)

    def has_cells(self, rows: Indices) -> Mask:
        return self.starts[rows + 1] > self.starts[rows]

    def given(self, rows: Indices) -> Messages:
        return self.messages.take(rows)

    def position(self, row: int) -> str:
        return self.messages.position(row)

    def features(self) -> Iterator[Features]:
        places = np.full(len(self.names), -1, np.intp)
        first = 0
        while first < len(self):
            rows, used, is_full, first = _next_piece(self, first, places)
            if not len(rows):
                return
            shape = len(rows), len(used)
            if is_full:
                start = self.starts[rows[0]]
                cells = slice(start, start + len(rows) * len(used))
                values, kinds = self.numbers[cells].reshape(shape), self.kinds[cells].reshape(shape)
                self._in_place = values, cells
            else:
                values, kinds = np.full(shape, np.nan), np.zeros(shape, np.uint8)
                _spread(self, rows, places, values, kinds)
            names = []
            for column in used:
                names.append(self.names[column])
                places[column] = -1
            yield self._piece(rows, names, values, None if _are_numbers(kinds.ravel()) else kinds)

    def put(self, features: Features, scaled: Floats, changed: Mask) -> None:
        values, cells = self._in_place
        if features.values is values:
            if scaled.size == len(self.scaled):
                self.scaled = scaled.ravel()
            else:
                self.scaled[cells] = scaled.ravel()
            self.changed[cells].reshape(scaled.shape)[:] = changed
            return
        if not self._column_of:
            self._column_of = {name: column for column, name in enumerate(self.names)}
        changed = np.broadcast_to(changed, scaled.shape)
        _gather(self, features, scaled, changed.view(np.uint8))
        if self.selection.fills and features.kinds is not None:
            is_added = changed & (features.kinds == ABSENT)
            for column in np.flatnonzero(is_added.any(axis=0)).tolist():
                name = self.selection.feature_for(features.names[column])
                empty = np.zeros(len(self), np.bool_), np.empty(len(self))
                lacks, numbers = self.added.setdefault(name, empty)
                rows = features.rows[is_added[:, column]]
                lacks[rows], numbers[rows] = True, scaled[is_added[:, column], column]

    def _cells_of(self, rows: Indices) -> Any:
        """A slice where the rows' cells lie together, and otherwise their indices."""
        firsts, counts = self.starts[rows], self.starts[rows + 1] - self.starts[rows]
        first, end = firsts[0], firsts[len(rows) - 1] + counts[len(rows) - 1]
        if counts.sum() == end - first:
            return slice(first, end)
        return np.arange(counts.sum()) + np.repeat(firsts - (counts.cumsum() - counts), counts)


@cython.cfunc
def _next_piece(batch: Any, first: cython.Py_ssize_t, places: IndexView) -> tuple[Any, ...]:
    """Take live rows from `first` on while they make a dense matrix, and fill in their `places`.

    Return the rows, their columns in the order met, whether their cells are that matrix already,
    and the next row.
    """
    live: ByteView = batch.live.view(np.uint8)
    starts: IndexView = batch.starts
    columns: IndexView = batch.columns
    taken = np.empty(min(live.shape[0] - first, _MOST_ROWS), np.intp)
    rows: IndexView = taken
    used: list[int] = []
    count: cython.Py_ssize_t = 0
    cells: cython.Py_ssize_t = 0
    strays: cython.Py_ssize_t = 0
    cell: cython.Py_ssize_t
    row: cython.Py_ssize_t = first
    while row < live.shape[0] and count < rows.shape[0]:
        if live[row]:
            start: cython.Py_ssize_t = starts[row]
            end: cython.Py_ssize_t = starts[row + 1]
            new: cython.Py_ssize_t = 0
            out_of_place: cython.Py_ssize_t = 0
            for cell in range(start, end):
                new += places[columns[cell]] < 0
                out_of_place += places[columns[cell]] != cell - start
            if (count + 1) * (len(used) + new) > _SPARSEST * (cells + end - start) + _FREE_PLACES:
                break
            for cell in range(start, end if new else start):
                if places[columns[cell]] < 0:
                    places[columns[cell]] = len(used)
                    used.append(columns[cell])
            strays += out_of_place if count else 0
            rows[count] = row
            count, cells = count + 1, cells + end - start
        row += 1
    is_full = count and not strays and cells == count * len(used) == starts[row] - starts[rows[0]]
    return taken[:count], used, is_full, row


@cython.cfunc
def _spread(
    batch: Any, rows: IndexView, places: IndexView, values: MatrixView, kinds: KindsView
) -> None:
    starts: IndexView = batch.starts
    columns: IndexView = batch.columns
    numbers: NumbersView = batch.numbers
    own_kinds: ByteView = batch.kinds
    index: cython.Py_ssize_t
    cell: cython.Py_ssize_t
    for index in range(rows.shape[0]):
        for cell in range(starts[rows[index]], starts[rows[index] + 1]):
            place: cython.Py_ssize_t = places[columns[cell]]
            values[index, place], kinds[index, place] = numbers[cell], own_kinds[cell]


@cython.cfunc
def _gather(batch: Any, features: Any, scaled: AnyNumbers, changed: AnyMask) -> None:
    starts: IndexView = batch.starts
    columns: IndexView = batch.columns
    own_scaled: FloatView = batch.scaled
    own_changed: ByteView = batch.changed.view(np.uint8)
    rows: IndexView = np.ascontiguousarray(features.rows)
    # Only the places of this piece's columns are set, and only those are read.
    places: IndexView = np.empty(len(batch.names), np.intp)
    column_of: dict[str, int] = batch._column_of
    index: cython.Py_ssize_t
    cell: cython.Py_ssize_t
    for index, name in enumerate(features.names):
        if name in column_of:
            column: cython.Py_ssize_t = column_of[name]
            places[column] = index
    for index in range(rows.shape[0]):
        for cell in range(starts[rows[index]], starts[rows[index] + 1]):
            place: cython.Py_ssize_t = places[columns[cell]]
            own_scaled[cell], own_changed[cell] = scaled[index, place], changed[index, place]


@cython.cfunc
def _are_numbers(kinds: ByteView) -> cython.bint:
    number: Byte = NUMBER
    others: Byte = 0
    first: Bytes = cython.address(kinds[0]) if kinds.shape[0] else cython.NULL
    cell: cython.Py_ssize_t
    for cell in range(kinds.shape[0]):
        others |= first[cell] ^ number
    return not others
