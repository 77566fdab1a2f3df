"""Takes a decoded batch through a frozen scaler, or through one that learns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from heapq import merge
from itertools import pairwise

import numpy as np

from stream_scale.errors import listed
from stream_scale.records.batch import (
    ABSENT,
    OTHER,
    Decoded,
    Features,
    Mask,
    Messages,
)
from stream_scale.records.cells import CellBatch
from stream_scale.records.codec import Codec, OutputRefusedError
from stream_scale.records.step import FEWEST_FOR_MATRIX, Step
from stream_scale.scalers import FrozenScaler, Learner, Scaler, Selection
from stream_scale.scalers.selection import RAW_SUFFIX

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
    step = Step(batch, frozen, inverse=inverse)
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
            Step(twin, frozen, inverse=inverse).run(features)


def learn(batch: Decoded, scaler: Scaler, others: Sequence[Learner] = (), *, emit: bool) -> None:
    """Learn each record, and with `emit` then scale it. `others` learn what `scaler` accepts."""
    step, before = Step(batch, scaler, (scaler, *others), emit), scaler.tally
    twins = _twins(batch) if emit else ()
    scaler.note_order(batch.fields)
    # A twin must meet the scaler just as its record has left it, so they take turns by row.
    for _ in merge(_learning(step, twins), *(_scaling(twin, scaler) for twin in twins)):
        pass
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


def _twins(batch: Decoded) -> Sequence[CellBatch]:
    return batch.twins if isinstance(batch, CellBatch) else ()


def _learning(step: Step, twins: Sequence[CellBatch]) -> Iterator[int]:
    """Run the step in parts that end at each row with a twin. Yield a part's last row before it."""
    for features in step.batch.features():
        if features.kinds is not None or not features.names:
            features = _without_moved(step.batch, features)
        rows = features.rows
        ends = np.flatnonzero(sum(twin.has_cells(rows) for twin in twins)) + 1
        if len(rows) < FEWEST_FOR_MATRIX * len(ends):
            yield from step.run_slowly(features)
            continue
        for first, end in pairwise(sorted({0, *ends.tolist(), len(rows)})):
            yield rows[end - 1]
            step.run(features.take(slice(first, end)) if len(ends) else features)


def _scaling(twin: CellBatch, scaler: Scaler) -> Iterator[int]:
    for features in twin.features():
        if (has_cells := twin.has_cells(features.rows)).any():
            yield from Step(twin, scaler).run_slowly(features.take(has_cells))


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
