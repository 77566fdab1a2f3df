"""Batches that are made from another: with its gaps filled, or as a model's input."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_scale.scalers.core.columns import Columns
from stream_scale.scalers.core.gaps import fill_of
from stream_scale.scalers.inputs.table import Labels, Table


class View(Table):
    """The same as its `base`, but for what a subclass changes."""

    def __init__(self, base: Table) -> None:
        self.base, self.engine, self.rows = base, base.engine, base.rows
        self.heading, self.is_decoded = base.heading, base.is_decoded
        self.names, self.slots, self.apart = base.names, base.slots, base.apart

    @property
    def label_names(self) -> Sequence[Any]:
        return self.base.label_names

    def labels(self, name: Hashable) -> Labels:
        return self.base.labels(name)

    def column(self, place: int) -> NDArray[Any]:
        return self.base.column(place)

    def prepare(self, scaled: Sequence[int], *, keep_raw: bool) -> None:
        self.base.prepare(scaled, keep_raw=keep_raw)

    def target(self, place: int) -> NDArray[Any]:
        return self.base.target(place)

    def result(self) -> Any:
        return self.base.result()


class FilledTable(View):
    """Each gap holds the raw fill of its row's group."""

    def __init__(self, base: Table, places: Sequence[int]) -> None:
        super().__init__(base)
        self.filled: dict[int, NDArray[np.float64]] = {}
        codes, keys = base.grouping() or Labels(np.zeros(1, np.intp), [None])
        banks = [self.engine.groups.get(key) for key in keys]
        for place in places:
            held = np.isfinite(base.column(place))
            if not held.all():
                fills = np.array([fill_of(self.engine, self.slots[place], bank) for bank in banks])
                self.filled[place] = np.where(held, base.column(place), fills[codes])

    def column(self, place: int) -> NDArray[Any]:
        return self.filled[place] if place in self.filled else self.base.column(place)

    def read(self, places: Sequence[int]) -> Columns:
        return super().read(places) if self.filled else self.base.read(places)

    def write(self, places: Sequence[int]) -> Columns:
        return self.base.write(places)


class OrderedTable(View):
    """Its result is a float64 matrix with a column for each feature of `order`."""

    def __init__(self, base: Table, order: Sequence[Any]) -> None:
        super().__init__(base)
        present = {slot.name for slot in base.slots}
        self.slots = [*base.slots, *(self.engine.slots.top(n) for n in order if n not in present)]
        columns = {name: column for column, name in enumerate(order)}
        self.width = len(order)
        self.columns = [columns.setdefault(slot.name, len(columns)) for slot in self.slots]

    def column(self, place: int) -> NDArray[Any]:
        is_absent = place >= len(self.base.slots)
        return np.full(self.rows, np.nan) if is_absent else self.base.column(place)

    def read(self, places: Sequence[int]) -> Columns:
        is_plain = len(self.slots) == len(self.base.slots)
        return self.base.read(places) if is_plain else super().read(places)

    def prepare(self, scaled: Sequence[int], *, keep_raw: bool) -> None:
        self.output = np.empty((self.rows, len(self.slots)))
        if len(scaled) < len(self.slots):
            self.output.fill(np.nan)

    def target(self, place: int) -> NDArray[Any]:
        return self.output[:, self.columns[place]]

    def write(self, places: Sequence[int]) -> Columns:
        return Columns(self.rows, [(self.output, [self.columns[place] for place in places])])

    def result(self) -> Any:
        return np.ascontiguousarray(self.output[:, : self.width])
