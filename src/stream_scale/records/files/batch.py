"""A decoded stretch of a CSV, TSV or Parquet file."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from stream_scale.errors import DataError
from stream_scale.records.batch import Decoded, Features, Floats, Mask, Messages
from stream_scale.records.files.columns import doubles, flattened, is_numeric, plain
from stream_scale.records.files.json_rows import to_json
from stream_scale.records.spans import Indices, Spans
from stream_scale.scalers.inputs.matrix import Labels
from stream_scale.scalers.selection import Selection


class BadRow(NamedTuple):
    """A line that makes no row of the table."""

    line: int
    reason: str
    raw: bytes


class Origin(NamedTuple):
    """Where a table's rows stand in a file, and how one was written. Parquet's `unit` is a row."""

    path: str
    lines: Sequence[int]
    raw: Callable[[int], bytes]
    unit: str = "line"

    def position(self, line: int) -> str:
        return f"{self.path}, {self.unit} {line}"


def budget_for(columns: int, usual: int) -> int:
    """Return the bytes to handle at once. Each column has a fixed cost, so wide files get more."""
    return usual * min(1 + columns // 2000, 4)


class TableBatch(Decoded):
    """The rows of a table, and after them the lines that were `unparsed`."""

    def __init__(
        self, table: pa.Table, selection: Selection, origin: Origin, unparsed: Sequence[BadRow] = ()
    ) -> None:
        super().__init__(table.num_rows + len(unparsed), selection)
        self.source = origin.path
        self.unscaled, self._origin, self._unparsed = table, origin, unparsed
        for row, bad in enumerate(unparsed, table.num_rows):
            self.refuse(row, bad.reason)
        flat = flattened(table)
        self.fields = flat.column_names
        self._columns: dict[str, pa.Array] = {}
        self._scaled: dict[str, Floats] = {}
        for name, column in zip(self.fields, flat.columns, strict=True):
            if (label := selection.label_for(name)) is not None:
                self.labels[label] = _labels(plain(column))
            if selection.feature_for(name) is not None and is_numeric((own := plain(column)).type):
                self._columns[name] = own

    def features(self) -> Iterator[Features]:
        if len(rows := np.flatnonzero(self.live)):
            values = self._matrix if len(rows) == len(self._matrix) else self._matrix[rows]
            yield self._piece(rows, list(self._columns), values, None)

    def put(self, features: Features, scaled: Floats, changed: Mask) -> None:
        changed = np.broadcast_to(changed, scaled.shape)
        if not changed.all():
            scaled = np.where(changed, scaled, features.values)
        if len(scaled) < len(self._matrix):
            whole = np.full(self._matrix.shape, np.nan)
            whole[features.rows], scaled = scaled, whole
        passed = np.flatnonzero(~changed.any(axis=0))
        passed = passed[np.isfinite(features.values[:, passed]).any(axis=0)].tolist()
        self._scaled = {n: scaled[:, at] for at, n in enumerate(features.names) if at not in passed}

    def given(self, rows: Indices) -> Messages:
        lines, raws = zip(*map(self._written, rows.tolist()), strict=True)
        return Messages.of(raws, offsets=lines, source=self._origin.path)

    def position(self, row: int) -> str:
        return self._origin.position(self._written(row)[0])

    def encode(self) -> Spans:
        records = Spans.of(to_json(self.table(flat=False)))
        starts, sizes = np.zeros(len(self), np.intp), np.full(len(self), -1)
        starts[self.live], sizes[self.live] = records.starts, records.sizes
        return Spans(records.data, starts, sizes)

    def table(self, *, flat: bool) -> pa.Table:
        table, arrays = self.unscaled, {}
        # With no good row the columns still change their type, so that all batches agree.
        scaled = self._scaled if self.live.any() else dict(zip(self._columns, self._matrix.T))  # noqa: B905
        for name, values in scaled.items():
            kind = np.float32 if self._columns[name].type == pa.float32() else np.float64
            values = np.ascontiguousarray(values, kind)
            finite = np.isfinite(values)
            arrays[name] = pa.array(values, mask=None if finite.all() else ~finite)
        fields, columns = self._replaced(table.schema, table.columns, "", arrays)
        table = pa.table(columns, schema=pa.schema(fields, table.schema.metadata))
        live = self.live[: table.num_rows]
        table = table if live.all() else table.take(np.flatnonzero(live))
        return flattened(table) if flat else table

    @cached_property
    def _matrix(self) -> Floats:
        matrix = np.empty((self.unscaled.num_rows, len(self._columns)), order="F")
        for index, column in enumerate(self._columns.values()):
            matrix[:, index] = doubles(column).to_numpy(zero_copy_only=False)
        return matrix

    def _written(self, row: int) -> tuple[int, bytes]:
        if row < self.unscaled.num_rows:
            return self._origin.lines[row], self._origin.raw(row)
        line, _, raw = self._unparsed[row - self.unscaled.num_rows]
        return line, raw

    def _replaced(
        self, fields: Any, columns: Sequence[Any], prefix: str, arrays: dict[str, pa.Array]
    ) -> tuple[list[pa.Field], list[Any]]:
        """The fields and columns of a table or a struct, with the scaled arrays in their places."""
        pairs = []
        for field, column in zip(fields, columns, strict=True):
            name = prefix + field.name
            if name in arrays:
                pairs.append((field.with_type(arrays[name].type).with_nullable(True), arrays[name]))
                if self.selection.keep_raw:
                    if any(other.name == f"{field.name}_raw" for other in fields):
                        raise DataError(f"keep_raw would overwrite the column '{name}_raw'")
                    pairs.append((field.with_name(f"{field.name}_raw"), column))
            elif pa.types.is_struct(field.type) and any(n.startswith(f"{name}.") for n in arrays):
                struct = plain(column) if isinstance(column, pa.ChunkedArray) else column
                children = [struct.field(index) for index in range(field.type.num_fields)]
                inner, children = self._replaced(field.type, children, f"{name}.", arrays)
                rebuilt = pa.StructArray.from_arrays(children, fields=inner, mask=struct.is_null())
                pairs.append((field.with_type(rebuilt.type), rebuilt))
            else:
                pairs.append((field, column))
        return [field for field, _ in pairs], [column for _, column in pairs]


def _labels(column: pa.Array) -> Labels:
    try:
        coded = column.dictionary_encode(null_encoding="encode")
    except pa.ArrowNotImplementedError:  # Such as lists, which the scaler refuses by name.
        return Labels(np.arange(len(column)), column.to_pylist())
    return Labels(coded.indices.to_numpy().astype(np.intp), coded.dictionary.to_pylist())
