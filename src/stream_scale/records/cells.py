"""Decoded messages, whatever their format."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import cython
import numpy as np
from numpy.typing import NDArray

from stream_scale.records.batch import (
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
    from stream_scale.records.c_types import IndexView

# A piece has at most this many places for each cell, beyond a few that any piece may have.
_SPARSEST = 8
_FREE_PLACES = 4096


class CellBatch(Decoded):
    """Cells stored row after row, so that memory follows the messages however many names they use.

    A format fills these in. Message `i` has the cells from `starts[i]` up to `starts[i + 1]`.
    `columns` gives each cell's index in `names`, and no message has a column twice. `kinds` says
    whether it is a NUMBER or OTHER. `numbers` has NaN for a null and for OTHER.

    The format then encodes from `scaled`, in the cells that are `changed`.
    """

    def __init__(self, messages: Messages, selection: Selection) -> None:
        super().__init__(len(messages), selection)
        self.messages, self.source, self.partition = messages, messages.source, messages.partition
        self.live = messages.values.sizes >= 0
        if messages.partition != NO_PARTITION:
            self.times = messages.timestamps / 1000
        self.names: list[str] = []
        self.starts: Indices = np.zeros(len(messages) + 1, np.intp)
        self.hold(np.empty(0, np.intp), np.empty(0), np.empty(0, np.uint8))

    def hold(self, columns: Indices, numbers: Floats, kinds: NDArray[np.uint8]) -> None:
        """Take the cells that were found."""
        self.columns, self.numbers, self.kinds = columns, numbers, kinds
        self.scaled: Floats = np.empty(len(columns))
        self.changed: Mask = np.zeros(len(columns), np.bool_)

    def given(self, rows: Indices) -> Messages:
        return self.messages.take(rows)

    def position(self, row: int) -> str:
        return self.messages.position(row)

    def features(self) -> Iterator[Features]:
        waiting = [np.flatnonzero(self.live)] if self.live.any() else []
        while waiting:
            rows = waiting.pop()
            cells = self._cells_of(rows)
            used, columns = self._renumbered(self.columns[cells])
            if len(rows) * len(used) > _SPARSEST * len(columns) + _FREE_PLACES:
                waiting += [rows[len(rows) // 2 :], rows[: len(rows) // 2]]
                continue
            shape = len(rows), len(used)
            values, kinds = self.numbers[cells], self.kinds[cells]
            if _is_full(columns, len(rows), len(used)):
                values, kinds = values.reshape(shape), kinds.reshape(shape)
            else:
                places = self._places(rows, columns)
                values = _spread(values, places, np.full(shape, np.nan))
                kinds = _spread(kinds, places, np.zeros(shape, np.uint8))
            names = [self.names[column] for column in used.tolist()]
            yield self._piece(rows, names, values, None if (kinds == NUMBER).all() else kinds)

    def put(self, features: Features, scaled: Floats, changed: Mask) -> None:
        cells = self._cells_of(features.rows)
        used, columns = self._renumbered(self.columns[cells])
        changed = np.broadcast_to(changed, scaled.shape)
        if _is_full(columns, len(features.rows), len(used)):
            self.scaled[cells], self.changed[cells] = scaled.ravel(), changed.ravel()
        else:
            places = self._places(features.rows, columns)
            self.scaled[cells], self.changed[cells] = scaled[places], changed[places]

    def _cells_of(self, rows: Indices) -> Any:
        """A slice where the rows' cells lie together, and otherwise their indices."""
        firsts, counts = self.starts[rows], self.starts[rows + 1] - self.starts[rows]
        first, end = firsts[0], firsts[len(rows) - 1] + counts[len(rows) - 1]
        if counts.sum() == end - first:
            return slice(first, end)
        return np.arange(counts.sum()) + np.repeat(firsts - (counts.cumsum() - counts), counts)

    def _renumbered(self, columns: Indices) -> tuple[Indices, Indices]:
        """The columns that these cells use, and each cell's place among them."""
        if len(self.names) > len(columns):
            return np.unique(columns, return_inverse=True)
        is_used = np.zeros(len(self.names), np.bool_)
        is_used[columns] = True
        used = np.flatnonzero(is_used)
        return used, columns if len(used) == len(is_used) else (is_used.cumsum() - 1)[columns]

    def _places(self, rows: Indices, columns: Indices) -> tuple[Indices, Indices]:
        return np.repeat(np.arange(len(rows)), self.starts[rows + 1] - self.starts[rows]), columns


def _spread(cells: Any, places: tuple[Indices, Indices], matrix: Any) -> Any:
    matrix[places] = cells
    return matrix


@cython.cfunc
def _is_full(columns: IndexView, rows: cython.Py_ssize_t, width: cython.Py_ssize_t) -> cython.bint:
    """Whether each row has every column, in order, so that the cells are a matrix already."""
    is_full: cython.bint = columns.shape[0] == rows * width
    row: cython.Py_ssize_t
    column: cython.Py_ssize_t
    for row in range(rows if is_full else 0):
        for column in range(width):
            is_full &= columns[row * width + column] == column
    return is_full
