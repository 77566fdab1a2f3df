"""A decoded stretch of a CSV, TSV or Parquet file."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from stream_scale.records.batch import ABSENT, NUMBER, Decoded, Features, Floats, Mask, Messages
from stream_scale.records.files import lists
from stream_scale.records.files.columns import flattened
from stream_scale.records.files.json_text import python_values, to_json
from stream_scale.records.files.scaled_table import float_columns, with_scaled
from stream_scale.records.spans import Indices, Spans
from stream_scale.scalers.inputs.matrix import Labels
from stream_scale.scalers.selection import Selection, list_of


class Origin(NamedTuple):
    """A file and its fields, each row's line, and how it was written. Parquet's `unit` is a row."""

    path: str
    line: Callable[[int], int]
    raw: Callable[[int], bytes]
    fields: Sequence[str]
    unit: str = "line"


class Numbers(NamedTuple):
    """A table's columns of numbers as a matrix, and its columns of lists of numbers.

    Those that are `certain` to be features become floats even where no cell is scaled.
    """

    names: list[str]
    values: Floats
    lists: Mapping[str, pa.Array]
    certain: Collection[str]


def budget_for(columns: int, usual: int) -> int:
    """Return the bytes to handle at once. Each column has a fixed cost, so wide files get more."""
    return usual * min(max(math.isqrt(columns // 60), 1), 8)


class TableBatch(Decoded):
    """`keys` has the labels and the time field, under the selection's names for them.

    Unless the job rewrites the records, `table` may have no columns.
    """

    def __init__(
        self,
        table: pa.Table,
        numbers: Numbers,
        keys: Mapping[str, pa.Array],
        selection: Selection,
        origin: Origin,
    ) -> None:
        super().__init__(len(numbers.values), selection)
        self.source, self.fields = origin.path, origin.fields
        self.unscaled, self._numbers, self._origin = table, numbers, origin
        self.labels = {name: _labels(name, keys[name]) for name in selection.labels if name in keys}
        self.time_cells = keys.get(selection.time_field or "")
        self.has_null_parent[:] = bool(numbers.lists)  # A null list still stands for its features.
        self._scaled: list[tuple[Indices, pa.Table]] = []

    def features(self) -> Iterator[Features]:
        numbers = self._numbers
        for rows in lists.dense_pieces(np.flatnonzero(self.live), numbers.lists.values()):
            names, kinds = numbers.names, None
            values = numbers.values if len(rows) == len(self) else numbers.values[rows]
            is_held = np.ones(values.shape if numbers.lists else (), np.bool_)
            for name, column in numbers.lists.items():
                items, has_item = lists.as_matrix(column.take(rows))
                places = [f"{name}[{at}]" for at in range(items.shape[1])]
                kept = [at for at, each in enumerate(places) if self.selection.feature_for(each)]
                names = [*names, *(places[at] for at in kept)]
                values = np.hstack([values, items[:, kept]])
                is_held = np.hstack([is_held, has_item[:, kept]])
            if not is_held.all():
                kinds = np.where(is_held, NUMBER, ABSENT).astype(np.uint8)
            yield self._piece(rows, names, values, kinds)

    def put(self, features: Features, scaled: Floats, changed: Mask) -> None:
        rows, numbers = features.rows, self._numbers
        changed = np.broadcast_to(changed, scaled.shape)
        has_changes: Any = np.ones(len(features.names), np.bool_)
        if not changed.all():
            scaled, has_changes = np.where(changed, scaled, features.values), changed.any(axis=0)
        arrays, items = {}, {name: dict[int, int]() for name in numbers.lists}
        plain, spread = set(numbers.names), set(map(list_of, numbers.names))
        for at, (name, array) in enumerate(zip(features.names, float_columns(scaled), strict=True)):
            if (
                name not in plain
                and (whole := list_of(name))
                and (whole in items or whole not in spread)
            ):
                items.setdefault(whole, {})[int(name[len(whole) + 1 : -1])] = at
            elif has_changes[at] or name in numbers.certain:
                arrays[name] = array
        for name, places in items.items():
            given = numbers.lists[name].take(rows) if name in numbers.lists else None
            columns = list(places.values())
            arrays[name] = lists.with_items(
                given, list(places), scaled[:, columns], changed[:, columns]
            )
        table = self.unscaled if len(rows) == len(self) else self.unscaled.take(rows)
        self._scaled.append((rows, with_scaled(table, arrays, self.selection.keep_raw)))

    def given(self, rows: Indices) -> Messages:
        raws = [self._origin.raw(row) for row in rows.tolist()]
        lines = [self._origin.line(row) for row in rows.tolist()]
        return Messages.of(raws, offsets=lines, source=self.source)

    def position(self, row: int) -> str:
        return f"{self.source}, {self._origin.unit} {self._origin.line(row)}"

    def outgoing(self) -> Indices:
        """A table has no tombstones, and its totals are left out."""
        return np.flatnonzero(self.live)

    def encode(self) -> Spans:
        records = to_json(self.table(flat=False))
        starts, sizes = np.zeros(len(self), np.intp), np.full(len(self), -1)
        starts[self.live], sizes[self.live] = records.starts, records.sizes
        return Spans(records.data, starts, sizes)

    def table(self, *, flat: bool) -> pa.Table:
        if not self._scaled:  # With no good row the columns still change, so that batches agree.
            none = self._piece(np.arange(0), self._numbers.names, self._numbers.values[:0], None)
            self.put(none, none.values, np.zeros(len(none.names), np.bool_))
        parts = [
            part if (live := self.live[rows]).all() else part.take(np.flatnonzero(live))
            for rows, part in self._scaled
        ]
        table = (
            parts[0] if len(parts) == 1 else pa.concat_tables(parts, promote_options="permissive")
        )
        return flattened(table) if flat else table


def _labels(name: str, column: pa.Array) -> Labels:
    try:
        coded = column.dictionary_encode(null_encoding="encode")
        codes, column = coded.indices.to_numpy().astype(np.intp), coded.dictionary
    except pa.ArrowNotImplementedError:  # Such as lists, which the scaler refuses by name.
        codes = np.arange(len(column))
    try:
        return Labels(codes, column.to_pylist())
    except (ValueError, OverflowError, KeyError):  # Python lacks the year, the unit or the zone.
        return Labels(codes, python_values(name, column))
