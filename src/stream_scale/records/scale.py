"""The one step that takes a decoded batch through a scaler: by matrix, else by record.

A matrix is only a shortcut. It is taken where it gives what a call for each record would, so no
result depends on the format, or on how a stream is cut into batches.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from stream_scale.errors import DataError, listed
from stream_scale.records.batch import (
    ABSENT,
    NUMBER,
    OTHER,
    Decoded,
    Features,
    Floats,
    Mask,
    Messages,
)
from stream_scale.records.cells import CellBatch
from stream_scale.records.codec import Codec, OutputRefusedError
from stream_scale.scalers import FrozenScaler, Learner, Scaler, Selection
from stream_scale.scalers.selection import RAW_SUFFIX, list_of

Record = dict[str, Any]

_FEWEST_FOR_MATRIX = 16  # A refused matrix is halved down to this, to find its bad records.
_NO_FEATURES = (
    "no field matches {}, and every fitted record had a feature; if such records are meant to "
    "pass, fit with some, or use --on-unknown pass"
)


class Serving:
    """Scales by whichever frozen scaler was current when the batch's plan was asked for."""

    def __init__(self, current: Callable[[], FrozenScaler], *, inverse: bool = False) -> None:
        self._current, self._inverse = current, inverse
        self._frozen: FrozenScaler | None = None
        self._proven: FrozenScaler | None = None

    def plan(self) -> Selection:
        if (frozen := self._current()) is not self._frozen:
            self._frozen, self._plan = frozen, frozen.selection
            if self._inverse and self._plan.keep_raw:
                copies = (f"{name}{RAW_SUFFIX}" for name in frozen.features)
                ignored = (*self._plan.ignored, *copies)
                self._plan = replace(self._plan, keep_raw=False, ignored=ignored)
        return self._plan

    def process(self, batches: Sequence[Messages], codec: Codec) -> Iterator[Decoded]:
        """Decode and scale. A follower goes back if the sink refuses a new scaler's output."""
        plan = self.plan()
        for messages in batches:
            while True:
                try:
                    batch = codec.read(messages, plan)
                    break
                except OutputRefusedError as error:
                    refuse = getattr(self._current, "refuse", None)
                    if self._frozen is self._proven or not (refuse and refuse(self._frozen, error)):
                        raise
                    plan = self.plan()
            self.scale(batch)
            self._proven = self._frozen
            yield batch

    def scale(self, batch: Decoded) -> None:
        assert self._frozen is not None
        transform(batch, self._frozen, inverse=self._inverse)


def transform(batch: Decoded, frozen: FrozenScaler, *, inverse: bool = False) -> None:
    """Scale each record. One that has nothing to scale is bad, unless the fit saw such records."""
    step = _Step(batch, frozen, inverse=inverse)
    batch.served, batch.is_inverted = frozen, inverse
    for features in batch.features():
        changed = step.run(features)
        if frozen.selection.by:
            keys = replace(features, names=[], values=features.values[:, :0], kinds=None)
            batch.notices["unknown_group"] += frozen.rows_without_group(keys)
        if frozen.expects_features and frozen.on_unknown == "raise":
            for row in _bare_rows(batch, features, changed):
                batch.refuse(row, _NO_FEATURES.format(listed(frozen.selection.patterns)))
    for twin in _twins(batch):
        for features in twin.features():
            _Step(twin, frozen, inverse=inverse).run(features)


def learn(batch: Decoded, scaler: Scaler, others: Sequence[Learner] = (), *, emit: bool) -> None:
    """Learn each record, and with `emit` then scale it. `others` learn what `scaler` accepts."""
    step, before = _Step(batch, scaler, (scaler, *others), emit), scaler.tally
    twins = dict(_twin_records(batch, scaler)) if emit else {}
    scaler.note_order(batch.fields)
    for features in batch.features():
        if features.kinds is not None or not features.names:
            features = _without_moved(batch, features)
        first = 0
        for at, row in enumerate(features.rows.tolist() if twins else ()):
            if row in twins:  # A twin must meet the scaler just as its record has left it.
                step.run(features.take(slice(first, first := at + 1)))
                twins[row]()
        if first < len(features.rows):
            step.run(features.take(slice(first, None)) if first else features)
    if scaler.tally != before:
        batch.notices.update(vars(scaler.tally))
        batch.notices.subtract(vars(before))


def refuse_text(batch: Decoded) -> None:
    """For a job with no scaler: text in a field that is known to be a feature is a fault."""
    for features in batch.features():
        if features.kinds is None:
            continue
        for column, name in enumerate(features.names):
            if batch.selection.holds_numbers(name):
                for row in features.rows[features.kinds[:, column] == OTHER].tolist():
                    batch.refuse(row, f"feature {name!r} must be a number, but holds text")


def plan_for(scaler: Learner | FrozenScaler, time_field: str | None) -> Selection:
    """What a job reads of each record for a scaler that learns, or for a profile."""
    return replace(scaler.selection, time_field=time_field, learned=frozenset(scaler.features))


def _twins(batch: Decoded) -> Sequence[Decoded]:
    return batch.twins if isinstance(batch, CellBatch) else ()


def _twin_records(batch: Decoded, scaler: Scaler) -> Iterator[tuple[int, Callable[[], object]]]:
    """Each row that has a twin, and a function that scales the twin."""
    for twin in _twins(batch):
        step = _Step(twin, scaler)
        for features in twin.features():
            kinds = np.ones(features.values.shape) if features.kinds is None else features.kinds
            for at in np.flatnonzero(kinds.any(axis=1)).tolist():
                yield int(features.rows[at]), partial(step.run, features.take(slice(at, at + 1)))


def _bare_rows(batch: Decoded, features: Features, cells: Mask) -> list[int]:
    """The records that have none of these cells, nor a null in the place of their object."""
    if features.names and cells[:, 0].all():
        return []
    rows = features.rows[~cells.any(axis=1)]
    return list(rows[~batch.has_null_parent[rows]].tolist())


def _without_moved(batch: Decoded, features: Features) -> Features:
    """A record may lack every feature while a scaler learns, but not hold one in another place."""
    cells = np.isnan(features.values) if features.kinds is None else features.kinds != ABSENT
    for row in _bare_rows(batch, features, cells):
        for name in batch.all_fields(row):
            tails = [name[at + 1 :] for at, letter in enumerate(name) if letter == "."]
            if meant := next(filter(None, map(batch.selection.feature_for, tails)), None):
                batch.refuse(row, f"the record has no feature, but has {meant!r} at {name!r}")
    is_live = batch.live[features.rows]
    return features if is_live.all() else features.take(is_live)


@lru_cache(maxsize=16)
def _meant(selection: Selection, names: tuple[str, ...]) -> list[str]:
    return list(map(selection.feature_for, names))


@dataclass
class _Step:
    batch: Decoded
    scaler: Scaler | FrozenScaler
    learners: Sequence[Learner] = ()
    emits: bool = True
    inverse: bool = False

    def run(self, features: Features) -> Mask:
        """Return which of the records' own cells were scaled."""
        whole = self._with_gaps(features) if self._fills else features
        scaled, changed = self._scale(whole)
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
        for name, held, last in zip(meant, values, lasts, strict=True):
            if held:
                before, earlier = batch.presence.get(name, (0, 0))
                batch.presence[name] = before + held, max(batch.scaled_records + last, earlier)
        batch.scaled_records += count

    def _scale(self, features: Features) -> tuple[Floats, Mask]:
        columns = self._plain_columns(features)
        if columns is not None:
            try:
                return self._by_matrix(features, columns)
            except DataError:
                pass
        count = len(features.rows)
        if count <= _FEWEST_FOR_MATRIX:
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
                    _Step(self.batch, self.scaler, [other], emits=False)._by_record(given)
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
        shape = features.values.shape
        scaled, changed = np.full(shape, np.nan), np.zeros(shape, np.bool_)
        scale = self.scaler.inverse_transform_one if self.inverse else self.scaler.transform_one
        for index, row in enumerate(features.rows.tolist()):
            record = _record(features, index)
            time = None if features.times is None else float(features.times[index])
            try:
                for learner in self.learners:
                    learner.learn_one(record, time)
                if self._fills and features.kinds is not None:
                    gaps = self._gap_columns(features, features.kinds[index] != ABSENT)
                    record |= {features.names[column]: None for column in gaps}
                output = scale(record) if self.emits else {}
            except DataError as error:
                self.batch.refuse(row, str(error))
                continue
            for column, name in enumerate(features.names):
                if name in record and output.get(name, record[name]) is not record[name]:
                    scaled[index, column], changed[index, column] = output[name], True
                elif name in record and name in output and output[name] is None:
                    is_absent = (
                        features.kinds is not None and features.kinds[index, column] == ABSENT
                    )
                    changed[index, column] = not is_absent and self.scaler.holds_numbers(name)
        return scaled, changed


@lru_cache(maxsize=16)
def _also_lists(names: tuple[str, ...]) -> list[int]:
    """The columns whose field is a list in some rows."""
    lists = set(map(list_of, names))
    return [column for column, name in enumerate(names) if name in lists]


def _record(features: Features, index: int) -> Record:
    record = {name: values[codes[index]] for name, (codes, values) in features.labels.items()}
    values = features.values[index]
    kinds = np.full(len(values), NUMBER) if features.kinds is None else features.kinds[index]
    for column in np.flatnonzero(kinds).tolist():
        number = float(values[column]) if np.isfinite(values[column]) else None
        record[features.names[column]] = "" if kinds[column] == OTHER else number
    return record


def _widened(part: Any, columns: list[int], shape: tuple[int, ...]) -> Any:
    whole = np.zeros(shape, part.dtype)
    whole[:, columns] = part
    return whole
