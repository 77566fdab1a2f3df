"""Sums over all records and over each kept pane, with a row for each key."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Self

import numpy as np

from stream_scale.panes.cells import CELL, fold
from stream_scale.panes.cursor import NO_PANE
from stream_scale.panes.levels import Floats, Level, Rung
from stream_scale.panes.pieces import Coded, Piece
from stream_scale.panes.runs import Adder

Overwritten = dict[int, tuple[Floats, Floats]]  # By address: a pane, and what it held before.


class PaneTable:
    """`keys` and `columns` give the places in a pane, which may have room to spare.

    A key is a segment or a category. A column is a feature or, if `paired`, two. `pending` has the
    sums of the run that has not ended, and `open` the number of its pane at each level. While a
    change may yet be undone, `overwritten` hears of each pane before it is first written.
    """

    overwritten: Overwritten | None = None

    def __init__(
        self,
        ladder: Sequence[Rung],
        keys: Iterable[Any] = (),
        columns: Iterable[Hashable] = (),
        *,
        paired: bool = False,
    ) -> None:
        self.ladder, self.paired, self.records = ladder, paired, 0
        self.keys = {key: row for row, key in enumerate(keys)}
        self.columns: dict[Any, int] = {name: place for place, name in enumerate(columns)}
        sums = np.zeros((2, max(len(self.keys), 1), 1 + CELL * len(self.columns)))
        self.whole: Floats = sums[0]
        self.pending: Floats = sums[1]
        self.levels = [Level(rung, sums[:0]) for rung in ladder]
        self.open = np.array([NO_PANE] * len(ladder), np.int64)

    def without_panes(self) -> Self:
        """An empty table with no levels, whose rows and cells lie in the same places."""
        return type(self)((), self.keys, self.columns, paired=self.paired)

    def state_beside_panes(self) -> dict[str, Any]:
        """A copy of the attributes, but for the levels."""
        names = "keys", "columns", "whole", "pending", "open"
        return vars(self) | {name: vars(self)[name].copy() for name in names}

    def admit(self, keys: Iterable[Any] = (), columns: Iterable[Hashable] = ()) -> None:
        for places, names in ((self.keys, keys), (self.columns, columns)):
            for name in names:
                places.setdefault(name, len(places))
        height, length = self.whole.shape
        if len(self.keys) <= height and len(self.columns) <= length // CELL:
            return
        shape = _room(height, len(self.keys)), 1 + CELL * _room(length // CELL, len(self.columns))

        def widened(panes: Floats) -> Floats:
            wider = np.zeros((*panes.shape[:-2], *shape))
            wider[..., :height, :length] = panes
            return wider

        self.whole, self.pending = widened(self.whole), widened(self.pending)
        for level in self.levels:
            level.room = widened(level.panes)

    def add(self, piece: Piece, labels: Coded | None = None) -> None:
        """A record whose label is none of the keys is left out."""
        names = [name for pair in self.columns for name in pair] if self.paired else self.columns
        keys = None
        if labels is not None:
            rows = np.array([self.keys.get(key, -1) for key in labels.keys], np.intp)
            keys = np.ascontiguousarray(labels.codes, np.intp), rows
        adder = Adder(self, list(map(piece.numbers.get, names)), keys)
        adder.add(piece.rows, piece.times, bool(self.levels) and piece.is_in_order)

    def total(self) -> Floats:
        """The sums over all records of a table without panes, whose run never ends."""
        return self.pending

    def arranged(
        self, keys: Iterable[Any], columns: Iterable[Any], rename: Callable[[Any], Any] = str
    ) -> Self:
        """A copy with just these rows and cells. Rows whose keys get one new name are added up."""
        copy = type(self)(self.ladder, keys, columns, paired=self.paired)
        copy.absorb(self, rename)
        return copy

    def merge(self, other: Self) -> None:
        self.admit(other.keys, other.columns)
        self.absorb(other)

    def absorb(self, other: Self, rename: Callable[[Any], Any] = str) -> None:
        """Add the rows and cells that we have a place for.

        Panes of one time are added up. The other's panes by count come after ours.
        """
        Adder(self, []).end_run()
        self.open[:] = NO_PANE
        other.add_to(self.whole[None], self, rename=rename)
        for index, (level, theirs) in enumerate(zip(self.levels, other.levels, strict=True)):
            while level.halvings < theirs.halvings:
                level.halve()
            if theirs.places:
                numbers, goals = theirs.numbers, np.full(len(theirs.places), -1)
                kept = level.keeps(numbers, theirs.halvings)
                offset = 0 if level.rung.by_time else self.records // level.rung.length
                goals[kept] = level.places_for(numbers[kept] + offset)
                other.add_to(level.room, self, index, goals, rename)
        if self.records:
            Adder(self, []).thin()
        self.records += other.records

    def add_to(
        self,
        target: Floats,
        like: "PaneTable",
        index: int | None = None,
        goals: Any = (0,),
        rename: Callable[[Any], Any] = str,
    ) -> None:
        """Add a level's panes, or else the whole, to a stack that is laid out as `like` is.

        `goals` says where each pane goes, or has -1. The run that has not ended is taken along.
        """
        rows = [like.keys.get(rename(key), -1) for key in self.keys] or [0]
        cells = [like.columns.get(name, -1) for name in self.columns]
        panes, running = self.whole[None], goals
        if index is not None:
            panes, place = self.levels[index].panes, self.levels[index].places.get(self.open[index])
            running = () if place is None else goals[place : place + 1]
        fold(target, panes, (goals, rows, cells), self.paired)
        if len(running):
            fold(target, self.pending[None], (running, rows, cells), self.paired)


def _room(have: int, need: int) -> int:
    return have if need <= have else max(need, have + have // 2)
