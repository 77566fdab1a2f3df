"""A profile's history, with the sketches of the watched numbers that are no features."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from stream_scale.errors import ConfigError
from stream_scale.panes.history import PaneHistory
from stream_scale.panes.pieces import Piece

if TYPE_CHECKING:
    from stream_scale import Profile


class Recorder:
    def __init__(self, history: PaneHistory, unscaled: Profile | None) -> None:
        self.history, self.unscaled = history, unscaled

    @property
    def watched(self) -> tuple[Any, ...]:
        """The fields that are read as labels."""
        return tuple(dict.fromkeys(chain(self.history.categories, *self.history.segments)))

    def for_window(self) -> Recorder:
        return Recorder(self.history.for_window(), self.unscaled and self.unscaled.afresh())

    def add(self, piece: Piece, fields: Iterable[Hashable]) -> None:
        self.history.note_fields(fields)
        if self.unscaled is not None:
            numbers = {name: piece.labels[name].numbers() for name in self.unscaled.selection.rules}
            found = {name: column for name, column in numbers.items() if column is not None}
            if found:  # It counts only records with a number, so that text costs it nothing.
                values = replace(piece, numbers=found).matrix()
                self.unscaled.learn_rows(values[np.isfinite(values).any(axis=1)], columns=[*found])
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
