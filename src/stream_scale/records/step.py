"""The one step that takes a batch's features through a scaler: by matrix, else by record.

A matrix is only a shortcut. It is taken where it gives what a call for each record would, so no
result depends on the format, or on how a stream is cut into batches.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np

from stream_scale.errors import DataError
from stream_scale.records.batch import (
    ABSENT,
    NUMBER,
    OTHER,
    Decoded,
    Features,
    Floats,
    Mask,
)
from stream_scale.scalers import FrozenScaler, Learner, Scaler, Selection
from stream_scale.scalers.core.values import possible_times
from stream_scale.scalers.selection import list_of

Record = dict[str, Any]

FEWEST_FOR_MATRIX = 16  # A refused matrix is halved down to this, to find its bad records.


@lru_cache(maxsize=16)
def _meant(selection: Selection, names: tuple[str, ...]) -> list[str]:
    return list(map(selection.feature_for, names))


@dataclass
class Step:
    """The `learners` learn each record. If the step `emits`, the batch gets the scaled values."""

    batch: Decoded
    scaler: Scaler | FrozenScaler
    learners: Sequence[Learner] = ()
    emits: bool = True
    inverse: bool = False

    def run(self, features: Features) -> Mask:
        """Return which of the records' own cells were scaled."""
        whole = self._with_gaps(features)
        return self._put(features, whole, *self._scale(whole))

    def run_slowly(self, features: Features) -> Iterator[int]:
        """Run record by record, and yield each one's row just before it meets the scaler."""
        whole = self._with_gaps(features)
        scaled, changed = _unscaled(whole)
        yield from self._each_record(whole, scaled, changed)
        self._put(features, whole, scaled, changed)

    def _put(self, features: Features, whole: Features, scaled: Floats, changed: Mask) -> Mask:
        if self.emits:
            self.batch.put(whole, scaled, changed)
        self._note_presence(features)
        if self._fills and whole.kinds is not None:
            changed = (changed & (whole.kinds != ABSENT))[:, : len(features.names)]
        return changed

    @property
    def _fills(self) -> bool:
        return self.batch.selection.fills and self.emits and not self.inverse

    def _with_gaps(self, features: Features) -> Features:
        """Add a column of ABSENT cells for each feature with a fill that the piece lacks."""
        if not self._fills:
            return features
        meant = set(_meant(self.scaler.selection, tuple(features.names)))
        if not (lacking := [name for name in self.scaler.filled if name not in meant]):
            return features
        kinds, more = features.kinds, ((0, 0), (0, len(lacking)))
        kinds = np.full(features.values.shape, NUMBER, np.uint8) if kinds is None else kinds
        values = np.pad(features.values, more, constant_values=np.nan)
        names = [*features.names, *lacking]
        return replace(features, names=names, values=values, kinds=np.pad(kinds, more))

    def _gap_columns(self, features: Features, is_held: Mask) -> list[int]:
        """A column for each feature with a fill, unless one that stands for it `is_held`."""
        meant = _meant(self.scaler.selection, tuple(features.names))
        held = {name for name, flag in zip(meant, is_held.tolist(), strict=True) if flag}
        columns = {name: column for column, name in enumerate(meant) if name not in held}
        return [columns[name] for name in self.scaler.filled if name in columns]

    def _note_presence(self, features: Features) -> None:
        batch, count, finite = self.batch, len(features.rows), np.isfinite(features.values)
        values = lasts = [count] * len(features.names)
        if not finite.all():
            values, lasts = finite.sum(0).tolist(), (count - finite[::-1].argmax(0)).tolist()
        meant = _meant(batch.selection, tuple(features.names))
        presence, done = batch.presence, batch.scaled_records
        for name, held, last in zip(meant, values, lasts, strict=True):
            if held and name in presence:
                before, earlier = presence[name]
                presence[name] = before + held, max(done + last, earlier)
            elif held:
                presence[name] = held, done + last
        batch.scaled_records += count

    def _scale(self, features: Features) -> tuple[Floats, Mask]:
        columns = self._plain_columns(features)
        if columns is not None:
            try:
                return self._by_matrix(features, columns)
            except DataError:
                pass
        count = len(features.rows)
        if count <= FEWEST_FOR_MATRIX:
            return self._by_record(features)
        halves = features.take(slice(count // 2)), features.take(slice(count // 2, count))
        scaled, changed = zip(*map(self._scale, halves), strict=True)
        return np.concatenate(scaled), np.concatenate(changed)

    def _plain_columns(self, features: Features) -> list[int] | None:
        """The columns to scale, if each plays one part in all the rows."""
        names, kinds, selection = features.names, features.kinds, self.batch.selection
        columns = list(range(len(names)))
        if kinds is not None:
            has_number, has_other = (kinds == NUMBER).any(axis=0), (kinds == OTHER).any(axis=0)
            for column in np.flatnonzero(has_other).tolist():
                is_feature = self.scaler.holds_numbers(names[column])
                if is_feature or np.isfinite(features.values[:, column]).any():
                    return None
            is_plain = has_number & ~has_other
            if self._fills:
                is_plain[self._gap_columns(features, has_number | has_other)] = True
            columns = np.flatnonzero(is_plain).tolist()
        # Whether a list may stand where a number does depends on which came first.
        if any(np.isfinite(features.values[:, c]).any() for c in _also_lists(tuple(names))):
            return None
        if self._fills and self.learners and self._has_unsettled_fills(features):
            return None
        if _meant(selection, tuple(names)) == names:
            return columns
        # A respelling stands for its feature only in the rows that lack the feature itself.
        plan = self.scaler.selection
        full = {names[c] for c in np.flatnonzero(np.isfinite(features.values).all(axis=0))}
        for column in list(columns):
            name = names[column]
            may_pass = not self.learners and plan.rule_for(name) is None
            if plan.feature_for(name) is None or (may_pass and full >= set(plan.respelt(name))):
                columns.remove(column)
        return None if self.scaler.has_rivals([names[column] for column in columns]) else columns

    def _has_unsettled_fills(self, features: Features) -> bool:
        """Whether the rows may change what has a fill, which a matrix would not notice.

        A named field has one until it has held a list, and a Normalizer's glob once it has matched.
        """
        names, filled, plan = features.names, set(self.scaler.filled), self.scaler.selection
        if any(names[column] in filled for column in _also_lists(tuple(names))):
            return True
        for column in np.flatnonzero(np.isnan(features.values).any(axis=0)).tolist():
            name = names[column]
            if name not in filled and not plan.is_named(name):
                rule = plan.rule_for(name)
                if rule and rule.norm and np.isfinite(rule.fill):
                    return True
        is_empty = np.isnan(features.values).all(axis=0)
        firsts = {f"{names[c]}[0]" for c in np.flatnonzero(is_empty) if names[c] not in filled}
        return bool(firsts) and not firsts.isdisjoint(self.scaler.features)

    def _by_matrix(self, features: Features, columns: list[int]) -> tuple[Floats, Mask]:
        is_whole = len(columns) == len(features.names)
        names = features.names if is_whole else [features.names[column] for column in columns]
        given = features
        if not is_whole:
            given = replace(features, names=names, values=features.values[:, columns], kinds=None)
        had_fill = set(self.scaler.filled) if self._fills else ()
        was_feature = [name in had_fill or self.scaler.holds_numbers(name) for name in names]
        if self.learners:
            first, *others = self.learners
            scaled = first.learn_rows(given, given.times, transform=self.emits)
            for other in others:
                try:
                    other.learn_rows(given, given.times)
                except DataError:  # The first has learned these rows, and must not meet them again.
                    Step(self.batch, self.scaler, [other], emits=False)._by_record(given)
        else:
            scale: Any = self.scaler.transform_many
            scaled = (self.scaler.inverse_transform_many if self.inverse else scale)(given)
        shape = features.values.shape
        if not self.emits:
            return features.values, np.broadcast_to(False, shape)
        changed = np.broadcast_to(True, given.values.shape)
        if not all(was_feature):
            # A null is a feature's only once the field has held a number.
            finite = np.isfinite(given.values)
            is_feature = np.array(list(map(self.scaler.holds_numbers, names)))
            changed = was_feature | finite | (np.logical_or.accumulate(finite) & is_feature)
        if not is_whole:
            scaled, changed = (_widened(part, columns, shape) for part in (scaled, changed))
        if features.kinds is None:
            return scaled, changed
        is_written = features.kinds == NUMBER
        if self._fills:
            filled = set(self.scaler.filled)
            meant = _meant(self.batch.selection, tuple(features.names))
            is_written |= np.isfinite(scaled) & [name in filled for name in meant]
        return scaled, changed & is_written

    def _by_record(self, features: Features) -> tuple[Floats, Mask]:
        scaled, changed = _unscaled(features)
        for _ in self._each_record(features, scaled, changed):
            pass
        return scaled, changed

    def _each_record(self, features: Features, scaled: Floats, changed: Mask) -> Iterator[int]:
        scale = self.scaler.inverse_transform_one if self.inverse else self.scaler.transform_one
        rows, kinds, fills = features.rows.tolist(), features.kinds, self._fills
        clock = features.times
        if clock is not None and not self.scaler.selection.needs_time:
            clock = possible_times(clock)  # A profile must not refuse what the scaler has learned.
        times = [None] * len(rows) if clock is None else clock.tolist()
        for index, record in enumerate(_records(features)):
            yield rows[index]
            try:
                for learner in self.learners:
                    learner.learn_one(record, times[index])
                if fills and kinds is not None:
                    gaps = self._gap_columns(features, kinds[index] != ABSENT)
                    record.update({features.names[column]: None for column in gaps})
                output = scale(record) if self.emits else {}
            except DataError as error:
                self.batch.refuse(rows[index], str(error))
                continue
            numbers, is_changed = scaled[index], changed[index]
            for column, name in enumerate(features.names):
                if name not in record or name not in output:
                    continue
                if output[name] is not record[name]:
                    numbers[column], is_changed[column] = output[name], True
                elif output[name] is None:
                    is_absent = kinds is not None and kinds[index, column] == ABSENT
                    is_changed[column] = not is_absent and self.scaler.holds_numbers(name)


@lru_cache(maxsize=16)
def _also_lists(names: tuple[str, ...]) -> list[int]:
    """The columns whose field is a list in some rows."""
    lists = set(map(list_of, names))
    return [column for column, name in enumerate(names) if name in lists]


def _unscaled(features: Features) -> tuple[Floats, Mask]:
    return np.full(features.values.shape, np.nan), np.zeros(features.values.shape, np.bool_)


def _records(features: Features) -> Iterator[Record]:
    cells, kinds = features.values.astype(object), features.kinds
    cells[~np.isfinite(features.values)] = None
    if kinds is not None:
        cells[kinds == OTHER] = ""
    for index, own in enumerate(cells.tolist()):
        record = {name: values[codes[index]] for name, (codes, values) in features.labels.items()}
        pairs = zip(features.names, own, strict=True)
        record.update(pairs if kinds is None else compress(pairs, kinds[index].tolist()))
        yield record


def _widened(part: Any, columns: list[int], shape: tuple[int, ...]) -> Any:
    whole = np.zeros(shape, part.dtype)
    whole[:, columns] = part
    return whole
