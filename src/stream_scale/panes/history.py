"""Everything that is kept of how a stream varied."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from typing import Any, Self

import numpy as np

from stream_scale.errors import ConfigError
from stream_scale.panes.labels import Categories, Segments
from stream_scale.panes.levels import LADDER
from stream_scale.panes.pairs import choose_pairs
from stream_scale.panes.pieces import Coded, Piece
from stream_scale.panes.table import Overwritten, PaneTable
from stream_scale.sketches.summary import Summary

MOST_FEATURES, MOST_FIELDS = 2000, 5000
FIRST_ROWS = 256


class PaneHistory:
    """Tables of panes: for the features, their pairs, each watched field and each segment field.

    The first 256 records wait in `first`, since they decide the pairs.
    A stream of more than 2,000 features is `too_wide`, and keeps none of them. `fields` are all
    the names that records had. `interleaved` says that it was merged from parts of the same period.
    `unscaled` has the sketches of the numbers in those watched fields that are no features.

    The compiled loop holds pointers into the panes, so a history is changed only in its profile's
    turn.
    """

    def __init__(
        self, watch: Sequence[Any], segment: Sequence[tuple[Any, ...]], unscaled: Iterable[Any] = ()
    ) -> None:
        self.numbers = PaneTable(LADDER)
        # Single seconds cost the most to sample, and seldom fill a pair, a category or a segment.
        coarser = LADDER[1:]
        self.pairs = PaneTable(coarser, paired=True)
        self.categories = {name: Categories(coarser) for name in watch}
        self.segments = {names: Segments(coarser) for names in segment}
        self.unscaled = {name: Summary() for name in unscaled}
        self.fields: set[str] = set()
        self.first: list[Piece] | None = []
        self.too_wide = self.interleaved = False

    def for_window(self) -> Self:
        """An empty history with no panes, whose sums lie in the same places as ours."""
        window = copy.copy(self)
        window.first, window.fields = None, set()
        window.unscaled = {name: Summary() for name in self.unscaled}
        window.numbers, window.pairs = self.numbers.without_panes(), self.pairs.without_panes()
        window.categories = {name: copy.copy(each) for name, each in self.categories.items()}
        window.segments = {names: Segments(()) for names in self.segments}
        for own, ours in zip(window.keyed(), self.keyed(), strict=True):
            own.table = ours.table.without_panes()
        return window

    @property
    def watched(self) -> tuple[Any, ...]:
        """The fields that are read as labels."""
        return tuple(dict.fromkeys(chain(self.categories, *self.segments)))

    def keyed(self) -> list[Categories | Segments]:
        return [*self.categories.values(), *self.segments.values()]

    def tables(self) -> list[PaneTable]:
        return [self.numbers, self.pairs, *(each.table for each in self.keyed())]

    def note_fields(self, names: Iterable[Any]) -> None:
        """Past the limit it keeps the first in the alphabet, whatever order they came in."""
        self.fields.update(map(str, names))
        if len(self.fields) > MOST_FIELDS:
            self.fields = set(sorted(self.fields)[:MOST_FIELDS])

    def add(self, piece: Piece) -> None:
        for name, summary in self.unscaled.items():
            if (numbers := piece.labels[name].numbers()) is not None:
                summary.update_each(numbers)
                piece = replace(piece, numbers=piece.numbers | {name: numbers})
        self.note_fields(piece.fields)
        if self.first is not None:
            room = FIRST_ROWS - sum(each.rows for each in self.first)
            self.first = [Piece.joined([*self.first, piece.part(0, room)])]
            if piece.rows < room:
                return
            self._begin()
            piece = piece.part(room, piece.rows)
        self._add(piece)

    @contextmanager
    def undoable(self) -> Iterator[Callable[[], None]]:
        """Yield a function that takes back what has been added in the block so far.

        All that is small is copied now. A pane is copied only when it comes to be written.
        """
        tables, overwritten = self.tables(), Overwritten()
        unscaled = {name: summary.copy() for name, summary in self.unscaled.items()}
        states: list[tuple[object, dict[str, Any]]] = [
            (self, vars(self) | {"fields": self.fields.copy(), "unscaled": unscaled}),
            *((each, vars(each).copy()) for each in self.keyed()),
            *((table, table.state_beside_panes()) for table in tables),
        ]

        # A level's places are only added to, or else replaced.
        levels = [
            (level, level.room, level.halvings, level.places, len(level.places))
            for table in tables
            for level in table.levels
        ]

        def undo() -> None:
            for level, room, halvings, places, count in levels:
                level.room, level.halvings = room, halvings
                level.places = dict(islice(places.items(), count))
            for pane, before in overwritten.values():
                pane[:] = before
            for owner, state in states:
                vars(owner).update(state)

        try:
            for table in tables:
                table.overwritten = overwritten
            yield undo
        finally:
            for table in tables:
                table.overwritten = None

    def begun(self) -> Self:
        """This history, or while its first records wait, a copy that has taken them in."""
        if not self.first:
            return self
        twin = copy.deepcopy(self)
        twin._begin()
        return twin

    def merge(self, other: Self) -> None:
        if [*self.categories, *self.segments] != [*other.categories, *other.segments]:
            raise ConfigError("cannot merge profiles that watch or segment by different fields")
        for name in self.unscaled.keys() & other.unscaled.keys():
            self.unscaled[name].merge(other.unscaled[name])
        other = other.begun()
        self.note_fields(other.fields)
        if not other.numbers.records:
            return
        if self.first is not None:
            self._begin()
        self.interleaved |= other.interleaved or _overlap(self.numbers, other.numbers)
        self.too_wide |= other.too_wide
        self.numbers.merge(other.numbers)
        self.pairs.merge(other.pairs)
        for name, categories in self.categories.items():
            categories.merge(other.categories[name])
        for names, segments in self.segments.items():
            segments.merge(other.segments[names])
        self._admit([])
        self._limit_pairs()

    def _begin(self) -> None:
        waiting, self.first = self.first, None
        if not waiting:
            return
        piece = Piece.joined(waiting)
        self._admit(self._newcomers(piece))
        if not self.too_wide:
            self.pairs.admit(columns=choose_pairs(piece.numbers))
            self._limit_pairs()
        self._add(piece)

    def _limit_pairs(self) -> None:
        """Each partition chooses its own, and so does a history that was stored very young."""
        if len(self.pairs.columns) > (most := 2 * len(self.numbers.columns) + 28):
            self.pairs = self.pairs.arranged((), list(self.pairs.columns)[:most])

    def _add(self, piece: Piece) -> None:
        if self.numbers.levels and (new := self._newcomers(piece)):
            self._admit(new)
        self.numbers.add(piece)
        if self.pairs.columns:
            self.pairs.add(piece)
        for name, categories in self.categories.items():
            categories.add(piece, piece.labels[name])
        for names, segments in self.segments.items():
            segments.add(piece, Coded.joined([piece.labels[name] for name in names]))

    def _newcomers(self, piece: Piece) -> list[Any]:
        known = self.numbers.columns
        columns = () if self.too_wide else piece.numbers.items()
        return [name for name, values in columns if name not in known and np.isfinite(values).any()]

    def _admit(self, names: list[Any]) -> None:
        width = len(self.numbers.columns) + len(names)
        self.too_wide |= width > MOST_FEATURES
        if self.too_wide:
            self.numbers, self.pairs = self.numbers.arranged((), ()), self.pairs.arranged((), ())
        else:
            self.numbers.admit(columns=names)
        for segments in self.segments.values():
            segments.follow(self.numbers.columns)


def _overlap(one: PaneTable, other: PaneTable) -> bool:
    """Whether most panes of time are common to both, at the finest level that can tell."""
    for ours, theirs in zip(one.levels, other.levels, strict=True):
        fewer = min(len(ours.places), len(theirs.places))
        if ours.rung.by_time and ours.halvings == theirs.halvings == 0 and fewer >= 4:
            return 2 * len(ours.places.keys() & theirs.places.keys()) > fewer
    return False
