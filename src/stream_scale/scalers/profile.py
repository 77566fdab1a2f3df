"""Every sketch of every feature."""

import copy
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, cast

from stream_scale.panes import stored
from stream_scale.panes.history import PaneHistory
from stream_scale.panes.pieces import Piece
from stream_scale.scalers import inputs, record_rows
from stream_scale.scalers.base import Learner, Scaler
from stream_scale.scalers.core import bank_state
from stream_scale.scalers.core.rules import ProfileRule
from stream_scale.scalers.inputs.arrays import ArrayTable
from stream_scale.scalers.inputs.pieces import piece_of
from stream_scale.scalers.inputs.table import Table
from stream_scale.scalers.parameters import feature_name
from stream_scale.scalers.registry import from_config
from stream_scale.scalers.selection import Selection
from stream_scale.scalers.snapshots.snapshot import Snapshot
from stream_scale.sketches import Extremes, Moments, TDigest
from stream_scale.sketches.summary import Summary

Names = Iterable[str | int]
Segments = Iterable[str | int | Sequence[str | int]]


@dataclass(frozen=True)
class FeatureProfile:
    """A copy of what a profile knows of one feature."""

    count: int
    missing: int
    moments: Moments
    extremes: Extremes
    digest: TDigest


class Contents(NamedTuple):
    """What a profile holds, as a drift monitor reads it."""

    records: int
    summaries: dict[Any, Summary]
    history: PaneHistory


class Profile(Learner):
    """Learns moments, extremes and a digest, of every numeric field or of these names and globs.

    It also keeps a history of how the stream's windows varied: by count, and by time where it is
    given `t`. That follows the categories or unscaled numbers in the `watch` fields, and the
    features for each value of a `segment` field. A segment may be a tuple of fields. A sparse
    matrix is learned too, but not by the history.

    >>> profile = Profile()
    >>> for value in (1, 2, None, 9):
    ...     profile.learn_one({"x": value})
    >>> profile["x"].missing, profile["x"].moments.mean, profile["x"].digest.quantile(0.5)
    (1, 4.0, 2.0)
    """

    def __init__(
        self,
        features: Names | None = None,
        *,
        ignore: Names = (),
        watch: Names = (),
        segment: Segments = (),
    ) -> None:
        self._given = {
            "features": None if features is None else sorted_names(features),
            "ignore": sorted_names(ignore),
        }
        watch, plan = sorted_names(watch), self._plan(())
        unscaled = [name for name in watch if plan.rule_for(name) is None]
        self._history = PaneHistory(watch, _segments(segment), unscaled)
        self._rows = record_rows.RecordRows()
        self._start()

    @classmethod
    def like(cls, scaler: Scaler, *, watch: Names = (), segment: Segments = ()) -> Self:
        """Return an empty profile of what `scaler` selects, with its groups as segments."""
        by = scaler.selection.by
        segments = [*_segments(segment), by]
        return cls(scaler.selection.patterns, ignore=by, watch=watch, segment=segments)

    @classmethod
    def of_digests(cls, scaler: Scaler) -> Self:
        """Return the profile held in a scaler that keeps a digest of every feature."""
        entries = []
        for name in scaler.features:
            digest = cast(TDigest, bank_state.sketch_of(scaler._engine, name)[0])
            state = Summary.around(digest).state()
            entries.append({"name": name, "seen": digest.count, "learned": {"sketch": state}})
        profile = cls.like(scaler)
        profile.load_banks([{"records": scaler.records, "features": entries}])
        return profile

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        """Undo `saved`."""
        if not isinstance(profile := from_config(saved["config"]), cls):
            raise ValueError("its drift reference is no Profile")
        profile.load_banks([saved["bank"]])
        return profile

    def saved(self) -> dict[str, Any]:
        """Return the parameters and sketches as JSON values."""
        return {"config": self.config(), "bank": next(self.saved_banks(mappings=False))}

    @property
    def watch(self) -> tuple[Any, ...]:
        return tuple(self.history.categories)

    @property
    def segment(self) -> tuple[tuple[Any, ...], ...]:
        """The fields of each way to segment the records."""
        return tuple(self.history.segments)

    @property
    def history(self) -> PaneHistory:
        """How the stream's windows varied, up to the last record."""
        self._catch_up()
        return self._history

    def saved_history(self) -> dict[str, Any]:
        """Return the history as a snapshot holds it, in JSON values."""
        with self._engine.turn:
            return stored.save(self.history)

    def adopt(self, history: PaneHistory) -> None:
        """Take on a stored history, and with it the fields that it watches."""
        self._history = history
        self._engine.slots.follow(replace(self.selection, watched=history.watched))

    def for_window(self, features: Names) -> "Profile":
        """Return an empty profile of one window, whose sums lie in the same places as ours."""
        window = Profile(features)
        window.adopt(self.history.for_window())
        return window

    def contents(self) -> Contents:
        """Return the sketches themselves, to be read only, with those of unscaled numbers."""
        history = self.history
        return Contents(self.records, history.unscaled | bank_state.sketches(self._engine), history)

    def take(self) -> Contents:
        """Empty what `for_window` gave, which costs far less than making another."""
        contents = self.contents()
        bank_state.clear(self._engine)
        self._history = self._history.for_window()
        return contents

    def note_fields(self, names: Iterable[Hashable]) -> None:
        """Say which other fields the records had, so that a monitor can tell a new one."""
        self.history.note_fields(names)

    learn_one = record_rows.learn_one

    def read(self, X: Any, t: Any, columns: Sequence[Hashable] | None) -> Piece:
        """Check a batch, and return it as `learn_piece` takes it."""
        table = inputs.open_features(self._engine, X, columns, learning=True)
        return piece_of(table, t, gaps=False)

    def learn_piece(self, piece: Piece) -> None:
        """For a caller who has no use for the profile after a failure."""
        table = ArrayTable(self._engine, piece.matrix(), list(piece.numbers))
        with self._engine.turn:
            inputs.learn_table(table, None, as_records=False)
            self.history.add(piece)

    def _learn_table(self, table: Table, t: Any, *, as_records: bool, emit: bool = False) -> Any:
        piece, history, records = piece_of(table, t, gaps=True), self.history, self.records
        with history.undoable() as undo:
            try:
                history.add(piece)
                return super()._learn_table(table, None, as_records=as_records, emit=emit)
            except BaseException:
                if self.records == records:  # The sketches take a batch whole, or not at all.
                    undo()
                raise

    def _absorb(self, other: Self) -> None:
        merged = copy.deepcopy(self.history)  # So that a failure leaves ours as it was.
        merged.merge(other.history)
        super()._absorb(other)
        self._history = merged

    def without_forgetting(self) -> Self:
        return copy.deepcopy(self)

    def snapshot(self, *, profile: "Profile | None" = None) -> Snapshot:
        """Return the sketches and the history."""
        with self._engine.turn:
            snapshot = super().snapshot(profile=profile)
            return snapshot.with_history_of(self) if profile is None else snapshot

    def __getitem__(self, name: Hashable) -> FeatureProfile:
        sketch, seen = bank_state.sketch_of(self._engine, name)
        summary = cast(Summary, sketch.copy())
        missing = max(self.records - seen, 0)
        return FeatureProfile(seen, missing, summary.moments, summary.extremes, summary.digest)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.features)

    def __contains__(self, name: Hashable) -> bool:
        # Callers ask for each feature in turn, so the list of them all is the last resort.
        with self._engine.turn:
            is_met = name in self._engine.slots.indexes
            return is_met and (self._engine.has_values(name) or name in self.features)

    def _catch_up(self) -> None:
        with self._engine.turn:
            if self._rows.count:
                self._history.add(self._rows.take(self._engine))

    def __getstate__(self) -> dict[str, Any]:
        with self._engine.turn:
            self._catch_up()
            return super().__getstate__()

    def _parameters(self) -> dict[str, Any]:
        return dict(self._given)

    def _select(self) -> Selection:
        return self._plan(self._history.watched)

    def _plan(self, watched: tuple[Any, ...]) -> Selection:
        rule = ProfileRule("profile", Summary())
        rules = dict.fromkeys(self._given["features"] or ["*"], rule)
        return Selection(rules, ignored=tuple(self._given["ignore"] or ()), watched=watched)


def _segments(given: Segments) -> list[tuple[Any, ...]]:
    each = [given] if isinstance(given, str) else given
    listed: Any = (names if isinstance(names, list | tuple) else [names] for names in each)
    return sorted({tuple(map(feature_name, names)) for names in listed if names}, key=repr)


def sorted_names(names: Iterable[str | int]) -> tuple[str | int, ...]:
    unique = {feature_name(name) for name in ([names] if isinstance(names, str) else names)}
    return tuple(sorted(unique, key=lambda name: (isinstance(name, str), name)))
