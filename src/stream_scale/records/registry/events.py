"""Debezium's change events under a registry, whatever the kind of their schema."""

from collections import Counter
from collections.abc import Hashable
from copy import copy
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from stream_scale.records.batch import Floats, Mask, Messages
from stream_scale.records.cells import CellBatch
from stream_scale.records.debezium import ChangeEvent, is_under
from stream_scale.records.registry.mixed import MixedBatch, Part
from stream_scale.scalers.selection import Selection

EVENT = ChangeEvent()


@dataclass(frozen=True, eq=False, kw_only=True)
class EventSelection(Selection):
    """Has a format find in `before` what `plain` wants of `after`, under the records' own names."""

    plain: Selection

    @staticmethod
    def of(plain: Selection) -> "EventSelection":
        own = {each.name: getattr(plain, each.name) for each in fields(Selection)}
        # A format must not make an image for a fill: that would turn a deletion into a row.
        own["fills"] = False
        return EventSelection(**own, plain=plain)

    def feature_for(self, name: Hashable) -> Any:
        meant = EVENT.meant(self.plain, str(name))
        return None if meant is None else self.plain.feature_for(meant)

    def label_for(self, name: Hashable) -> Any:
        mirrored = self._mirrored(name)
        label = self.plain.label_for(mirrored)
        return label if label is None or mirrored == name else _in_before(label)

    def holds_numbers(self, name: Hashable) -> bool:
        return self.plain.holds_numbers(self._mirrored(name))

    def points_into(self, name: Hashable) -> bool:
        return self.plain.points_into(self._mirrored(name)) or self.plain.points_into(name)

    def reaches_into(self, name: Hashable) -> bool:
        return self.plain.reaches_into(self._mirrored(name)) or self.plain.points_into(name)

    def spreads(self, name: Hashable) -> bool:
        return self.plain.spreads(self._mirrored(name))

    def _mirrored(self, name: Hashable) -> str:
        return EVENT.mirrored(self.plain, str(name))


class EventBatch(MixedBatch):
    """The cells of the events' `before` make a twin, under the names of `after`."""

    def __init__(self, messages: Messages, selection: Selection, parts: list[Part]) -> None:
        super().__init__(messages, selection, parts)
        is_event = np.zeros(len(self), np.bool_)
        for rows, batch, *_ in parts:
            is_event[rows] = isinstance(batch.selection, EventSelection)
        self.has_null_parent |= is_event
        mirrored = [EVENT.mirrored(selection, name) for name in self.names]
        is_before = np.array([a != b for a, b in zip(mirrored, self.names, strict=True)], np.bool_)
        self._is_before = is_before[self.columns] & np.repeat(is_event, np.diff(self.starts))

        twin = copy(self)  # It shares `live` and `bad`, so a fault in it makes the event bad.
        twin.presence, twin.notices, twin.added = {}, Counter(), {}
        twin.labels = {n: each for n, each in self.labels.items() if not is_under(n, EVENT.after)}
        for label in selection.labels:
            if is_under(label, EVENT.after) and _in_before(label) in self.labels:
                twin.labels[label] = self.labels[_in_before(label)]
        twin.names = list(dict.fromkeys(mirrored))
        column_of = {name: column for column, name in enumerate(twin.names)}
        twin.columns = np.array([column_of[name] for name in mirrored], np.intp)[self.columns]
        for batch, cells in ((twin, self._is_before), (self, ~self._is_before)):
            _keep(batch, cells)
            batch.labels = {n: each for n, each in batch.labels.items() if n in selection.labels}
        self.twins = [twin]

    def _scaled_cells(self) -> tuple[Floats, Mask]:
        scaled, changed = np.empty(len(self._is_before)), np.empty_like(self._is_before)
        for batch, cells in ((self.twins[0], self._is_before), (self, ~self._is_before)):
            scaled[cells], changed[cells] = batch.scaled, batch.changed
        return scaled, changed


def _in_before(name: str) -> str:
    return EVENT.before + name.removeprefix(EVENT.after)


def _keep(batch: CellBatch, cells: Mask) -> None:
    batch.starts = np.concatenate([[0], cells.cumsum()])[batch.starts]
    batch.hold(batch.columns[cells], batch.numbers[cells], batch.kinds[cells])
