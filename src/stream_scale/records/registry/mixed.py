"""A batch whose messages have several schemas."""

from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from stream_scale.records.batch import Floats, Mask, Messages
from stream_scale.records.cells import CellBatch
from stream_scale.records.spans import Indices, Spans
from stream_scale.scalers.inputs.matrix import Labels
from stream_scale.scalers.selection import Selection

if TYPE_CHECKING:
    import pyarrow as pa


class Part(NamedTuple):
    """The messages of one schema: their rows in the batch, and the frame that they go out with."""

    rows: Indices
    batch: CellBatch
    frame: bytes
    fillable: Callable[[CellBatch, Collection[str]], dict[str, Mask]]


class MixedBatch(CellBatch):
    """The parts' records, back in the order of the stream."""

    def __init__(self, messages: Messages, selection: Selection, parts: list[Part]) -> None:
        super().__init__(messages, selection)
        self.names = list(dict.fromkeys(name for part in parts for name in part.batch.names))
        self.fields = list(dict.fromkeys(name for part in parts for name in part.batch.fields))
        column_of = {name: column for column, name in enumerate(self.names)}
        for rows, batch, *_ in parts:
            self.starts[rows + 1] = np.diff(batch.starts)
        np.cumsum(self.starts, out=self.starts)
        self._parts = [(part, self._cells_of(part.rows)) for part in parts]
        if len(parts) == 1:
            self.hold(parts[0].batch.columns, parts[0].batch.numbers, parts[0].batch.kinds)
        else:
            self.hold(*(np.empty(self.starts[-1], kind) for kind in (np.intp, float, np.uint8)))
            for (_, batch, *_), cells in self._parts:
                columns = np.array([column_of[name] for name in batch.names], np.intp)
                self.columns[cells] = columns[batch.columns]
                self.numbers[cells], self.kinds[cells] = batch.numbers, batch.kinds
        for rows, batch, *_ in parts:
            for row, reason in batch.bad.items():
                self.refuse(int(rows[row]), reason)
            self.has_null_parent[rows] = batch.has_null_parent
            self._take_times(rows, batch.time_cells)
            for name, (codes, values) in batch.labels.items():
                whole = self.labels.setdefault(name, Labels(np.zeros(len(self), np.intp), [None]))
                whole.codes[rows] = codes + len(whole.values)
                whole.values.extend(values)

    def _take_times(self, rows: Indices, cells: Any) -> None:
        if len(rows) == len(self):
            self.time_cells = cells
        elif cells is not None:
            self.time_cells = self.time_cells or [None] * len(self)
            listed = cells if isinstance(cells, list) else cells.to_pylist()
            for row, cell in zip(rows.tolist(), listed, strict=True):
                self.time_cells[row] = cell

    def all_fields(self, row: int) -> Iterable[str]:
        for (rows, batch, *_), _ in self._parts:
            if row in rows[(at := int(rows.searchsorted(row))) : at + 1]:
                return batch.all_fields(at)
        return ()

    def encode(self) -> Spans:
        return self._gathered(lambda part: _framed(part.frame, part.batch.encode()))

    def as_json(self) -> Spans:
        return self._gathered(lambda part: part.batch.as_json())

    def table(self, *, flat: bool) -> "pa.Table":
        from stream_scale.records.files.schemas import concatenated

        tables = [part.batch.table(flat=flat) for part in self._scaled_parts()]
        rows = [part.rows[part.batch.live] for part in self._taking_faults()]
        if len(tables) == 1:
            return tables[0]
        return concatenated(tables).take(np.argsort(np.concatenate([np.empty(0, np.intp), *rows])))

    def _gathered(self, encode: Callable[[Part], Spans]) -> Spans:
        encoded = [Spans.of([None]), *map(encode, self._scaled_parts())]
        order, first = np.zeros(len(self), np.intp), 1
        for part in self._taking_faults():
            order[part.rows] = np.arange(first, first := first + len(part.rows))
        if len(encoded) == 2 and len(encoded[1]) == len(self):
            return encoded[1]
        return Spans.concatenate(encoded).take(order)

    def _scaled_parts(self) -> list[Part]:
        scaled, changed = self._scaled_cells()
        for (rows, batch, _, fillable), cells in self._parts:
            batch.live = self.live[rows]
            batch.scaled, batch.changed = scaled[cells], changed[cells]
            if not (self.added and batch.selection.fills):
                continue
            for name, may_gain in fillable(batch, self.added).items():
                lacks, values = self.added[name]
                if (gains := lacks[rows] & may_gain).any():
                    batch.added[name] = gains, values[rows]
        return [part for part, _ in self._parts]

    def _scaled_cells(self) -> tuple[Floats, Mask]:
        return self.scaled, self.changed

    def _taking_faults(self) -> list[Part]:
        """A record may turn out to be bad only when all its fields are read."""
        for (rows, batch, *_), _ in self._parts:
            for row, reason in batch.bad.items():
                self.refuse(int(rows[row]), reason)
        return [part for part, _ in self._parts]


def _framed(frame: bytes, payloads: Spans) -> Spans:
    if not frame:
        return payloads
    sizes = np.maximum(payloads.sizes, 0) + len(frame)
    data = frame + payloads.joined(frame)
    return Spans(data, sizes.cumsum() - sizes, np.where(payloads.sizes < 0, -1, sizes))
