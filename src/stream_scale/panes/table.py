"""Sums over all records and over each kept pane, with a row for each key."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stream_scale.panes.cells import fold
from stream_scale.panes.levels import Floats, Level, Rung
from stream_scale.panes.pieces import Piece
from stream_scale.panes.runs import NO_PANE, Adder

CELL = 8


class PaneTable:
    """`keys` and `columns` give the places in a pane, which may have room to spare.

    A key is a segment or a category. A column is a feature or, if `paired`, two. `pending` has the
    sums of the run that has not ended, and `open` the number of its pane at each level.
    """

    def __init__(self, ladder: Sequence[Rung], *, paired: bool = False) -> None:
        self.paired = paired
        self.records = 0
        self.keys: dict[Any, int] = {}
        self.columns: dict[Any, int] = {}
        self.levels = [Level(rung) for rung in ladder]
        self.whole, self.pending = np.zeros((2, 1, 1))
        self.open = np.full(len(ladder) + 1, NO_PANE)

    def without_panes(self) -> Self:
        """An empty table with no levels, whose rows and cells lie in the same places."""
        blank = type(self)((), paired=self.paired)
        blank.keys, blank.columns = dict(self.keys), dict(self.columns)
        blank.whole, blank.pending = np.zeros((2, *self.whole.shape))
        return blank

    def admit(self, keys: Iterable[Any] = (), columns: Iterable[Hashable] = ()) -> None:
        for places, names in ((self.keys, keys), (self.columns, columns)):
            for name in names:
                places.setdefault(name, len(places))
        height, width = self.whole.shape[0], self.whole.shape[1] // CELL
        if len(self.keys) > height or len(self.columns) > width:
            rows, cells = _room(height, len(self.keys)), _room(width, len(self.columns))
            self._move(np.arange(height), np.arange(width), (rows, 1 + CELL * cells))

    def add(self, piece: Piece, keys: NDArray[np.intp] | None = None) -> None:
        """`keys` has each record's row, or -1 to leave it out."""
        names = [name for pair in self.columns for name in pair] if self.paired else self.columns
        columns = [piece.numbers.get(name) for name in names]
        Adder(self, columns, keys).add(piece.rows, piece.times)

    def end_run(self) -> None:
        Adder(self, [], None).end_run()

    def total(self) -> Floats:
        """The sums over all records. This ends the run, so it is for a table that is complete."""
        if self.pending[:, 0].any():
            self.end_run()
        return self.whole

    def arranged(self, keys: Sequence[Any], columns: Sequence[Any]) -> Self:
        """A copy with just these rows and cells, in this order, and with its run ended."""
        copy = self.ended()
        copy.rekey({key: key for key in keys}, columns)
        return copy

    def rekey(self, new_keys: dict[Any, Any], columns: Sequence[Any]) -> None:
        """Add each row to that of its new key, or drop it if it has none. No keys means one row."""
        self.end_run()
        keys = {key: row for row, key in enumerate(dict.fromkeys(new_keys.values()))}
        places = {name: place for place, name in enumerate(columns)}
        rows = [keys[new_keys[key]] if key in new_keys else -1 for key in self.keys] or [0]
        cells = [places.get(name, -1) for name in self.columns]
        shape = max(len(keys), 1), 1 + CELL * len(places)
        self._move(np.array(rows), np.array(cells, np.intp), shape)
        self.keys, self.columns = keys, places

    def merge(self, other: Self) -> None:
        """Panes of one time are added up. The other's panes by count come after ours."""
        self.end_run()
        self.open[:] = NO_PANE
        self.admit(other.keys, other.columns)
        self.rekey({key: key for key in self.keys}, list(self.columns))
        other = other.arranged(list(self.keys), list(self.columns))
        fold(self.whole, other.whole, self.paired)
        for level, theirs in zip(self.levels, other.levels, strict=True):
            share = min(level.share, theirs.share)
            level.keep_share(share)
            theirs.keep_share(share)
            offset = 0 if level.rung.by_time else self.records // level.rung.length
            for number, pane in theirs.panes.items():
                if (ours := level.panes.setdefault(number + offset, pane)) is not pane:
                    fold(ours, pane, self.paired)
            level.thin(Adder(self, [], None).cells_in_use())
        self.records += other.records

    def ended(self) -> Self:
        """A copy whose run has ended. It shares the other panes, so it must not learn."""
        copy = type(self)((), paired=self.paired)
        copy.records, copy.keys, copy.columns = self.records, dict(self.keys), dict(self.columns)
        copy.whole, copy.pending, copy.open = (
            self.whole.copy(),
            self.pending.copy(),
            self.open.copy(),
        )
        for level, number in zip(self.levels, self.open.tolist(), strict=False):
            panes = dict(level.panes)  # Only the open one is changed in place.
            if number in panes:
                panes[int(number)] = panes[int(number)].copy()
            copy.levels.append(Level(level.rung, level.share, panes))
        copy.end_run()
        return copy

    def places(self, keys: Sequence[Any], columns: Sequence[Any]) -> Any:
        """An index that takes these rows and cells from a stack of panes."""
        rows = np.array([self.keys[key] for key in keys] or [0])
        cells = _spread(np.array([self.columns[name] for name in columns], np.intp))
        return ..., rows[:, None], cells

    def _move(
        self, rows: NDArray[np.intp], cells: NDArray[np.intp], shape: tuple[int, int]
    ) -> None:
        """Put each row and cell at a new place, or nowhere for -1."""
        source = _spread(np.flatnonzero(cells >= 0))
        target = _spread(cells[cells >= 0])
        kept = np.flatnonzero(rows >= 0)
        same = np.array_equal(source, target) and np.array_equal(kept, rows[kept])
        in_place = same and source[-1] == len(source) - 1 and kept[-1:].sum() == len(kept) - 1

        def moved(panes: list[Floats]) -> Floats:
            old, new = np.array(panes), np.zeros((len(panes), *shape))
            if in_place:
                new[:, : len(kept), : len(source)] = old[:, : len(kept), : len(source)]
            else:  # Only counts share a row, and they simply add up.
                for row in kept.tolist():
                    new[:, rows[row], target] += old[:, row, source]
            return new

        self.whole, self.pending = moved([self.whole, self.pending])
        for level in self.levels:
            if level.panes:
                # Copies, since one view would keep the dropped panes alive.
                panes = map(np.copy, moved(list(level.panes.values())))
                level.panes = dict(zip(level.panes, panes, strict=True))


def _room(have: int, need: int) -> int:
    return have if need <= have else max(need, have + have // 2)


def _spread(cells: NDArray[np.intp]) -> NDArray[np.intp]:
    """The places in a row of its count of records, and of these cells' numbers."""
    return np.append(0, 1 + CELL * cells[:, None] + np.arange(CELL))
