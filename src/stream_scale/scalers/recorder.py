"""Feeds a profile's history from records and batches."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from stream_scale.errors import ConfigError
from stream_scale.panes.history import PaneHistory
from stream_scale.panes.pieces import Piece
from stream_scale.scalers.inputs.pieces import flat_copy, piece_of_records
from stream_scale.scalers.selection import Selection

if TYPE_CHECKING:
    from stream_scale import Profile

_RECORDS_AT_ONCE = 1024


class Recorder:
    """`unscaled` learns the numbers in watched fields that are no features.

    Single records wait until there are a piece's worth, so call `catch_up` before reading.
    """

    def __init__(self, history: PaneHistory, unscaled: Profile | None) -> None:
        self.history, self.unscaled = history, unscaled
        self._records: list[dict[Any, Any]] = []
        self._times: list[float] = []

    @property
    def watched(self) -> tuple[Any, ...]:
        """The fields that are read as labels."""
        return tuple(dict.fromkeys(chain(self.history.categories, *self.history.segments)))

    def add_one(self, record: Mapping[Any, Any], time: float | None, selection: Selection) -> None:
        self._records.append(flat_copy(record, selection))
        self._times.append(math.nan if time is None else time)
        if len(self._records) == _RECORDS_AT_ONCE:
            self.catch_up(selection)

    def catch_up(self, selection: Selection) -> None:
        if self._records:
            piece, fields = piece_of_records(self._records, self._times, selection)
            self._records, self._times = [], []
            self.add(piece, fields)

    def add(self, piece: Piece, fields: Iterable[Hashable]) -> None:
        self.history.note_fields(fields)
        if self.unscaled is not None:
            numbers = {name: piece.labels[name].numbers() for name in self.unscaled.selection.rules}
            found = {name: column for name, column in numbers.items() if column is not None}
            self.unscaled.learn_rows(replace(piece, numbers=found).matrix(), columns=list(found))
            piece = replace(piece, numbers=piece.numbers | found)
        self.history.add(piece)

    def saved_unscaled(self) -> dict[str, Any] | None:
        return None if self.unscaled is None else self.unscaled.saved()

    def check_like(self, other: Recorder) -> None:
        ours, theirs = (
            (list(h.categories), list(h.segments)) for h in (self.history, other.history)
        )
        if ours != theirs:
            raise ConfigError("cannot merge profiles that watch or segment by different fields")

    def merge(self, other: Recorder) -> None:
        self.history.merge(other.history)
        if self.unscaled is not None and other.unscaled is not None:
            self.unscaled.merge(other.unscaled)
