"""Turn tables of one schema into the bytes of a file, on other threads and in order."""

from collections.abc import Iterator
from typing import Any, BinaryIO, Protocol

import numpy as np
import pyarrow as pa

from stream_scale.records.files.batch import budget_for
from stream_scale.records.files.columns import flattened
from stream_scale.records.files.csv_text import csv_header, csv_rows
from stream_scale.records.files.notes import with_true_notes
from stream_scale.records.files.schemas import arranged, count_leaves, fitted, widened_schema
from stream_scale.records.files.threads import Background

_CHUNK_BYTES = 500  # What Arrow takes to hold a column, however short.
_ROW_GROUP_BYTES = 16 << 20
_MOST_CELLS = 1 << 22  # A table that lacks most of the columns is filled out a piece at a time.
_SAMPLE = 4096


class Encoder(Protocol):
    """Writes one file. A table may lack columns of the schema, but must bring no others."""

    schema: pa.Schema

    def write(self, table: pa.Table) -> None: ...

    def widened(self, schema: pa.Schema) -> pa.Schema:
        """Return a schema that holds both this file's rows and those of `schema`."""

    def copy(self, earlier: BinaryIO, schema: pa.Schema) -> None:
        """Add the rows of a file that was written with a narrower schema."""

    def flush(self) -> None:
        """Wait until every row is written, and raise if one was not."""

    def close(self) -> None:
        """Stop the threads and end the file. Rows that were not flushed may be lost."""


class CsvEncoder:
    def __init__(self, stream: BinaryIO, schema: pa.Schema, delimiter: str, guard: bool) -> None:
        self.schema = schema
        self._stream = stream
        self._delimiter = delimiter
        self._guard = guard
        self._background = Background[pa.Buffer]()
        if schema.names:
            stream.write(csv_header(schema.names, delimiter, guard))

    def write(self, table: pa.Table) -> None:
        for piece in _pieces(table, len(self.schema)):
            piece = arranged(piece, self.schema.names)
            done = self._background.add(csv_rows, piece, self._delimiter, self._guard)
            self._stream.writelines(done)

    def widened(self, schema: pa.Schema) -> pa.Schema:
        known = set(self.schema.names)
        return pa.schema([*self.schema, *(field for field in schema if field.name not in known)])

    def copy(self, earlier: BinaryIO, schema: pa.Schema) -> None:
        ending = (self._delimiter * (len(self.schema) - len(schema)) + "\n").encode()
        in_quotes, in_header = False, True
        for line in earlier:
            in_quotes ^= line.count(b'"') % 2 == 1
            if not in_header:
                self._stream.write(line if in_quotes else line[:-1] + ending)
            in_header &= in_quotes

    def flush(self) -> None:
        self._stream.writelines(self._background.finish())
        self._stream.flush()

    def close(self) -> None:
        self._background.close()


class ParquetEncoder:
    def __init__(self, stream: BinaryIO, schema: pa.Schema) -> None:
        self.schema = schema
        self._stream = stream
        self._leaves = count_leaves(pa.struct(schema))
        self._writer: Any = None
        self._background = Background[None](in_turn=True)
        self._held: list[pa.Table] = []
        self._held_bytes = 0

    def write(self, table: pa.Table) -> None:
        for piece in _pieces(table, self._leaves):
            self._held.append(piece := fitted(piece, self.schema))
            # A slice counts all of its buffers, which it keeps from being freed.
            self._held_bytes += piece.get_total_buffer_size() + _CHUNK_BYTES * self._leaves
            if self._held_bytes >= budget_for(self._leaves, _ROW_GROUP_BYTES):
                self._start_row_group()

    def widened(self, schema: pa.Schema) -> pa.Schema:
        return widened_schema(self.schema, schema)

    def copy(self, earlier: BinaryIO, schema: pa.Schema) -> None:
        import pyarrow.parquet as pq

        with pq.ParquetFile(earlier) as file:
            for group in range(file.num_row_groups):
                self.write(file.read_row_group(group))

    def flush(self) -> None:
        if self._held or not self._writer:
            self._start_row_group()
        self._background.finish()

    def close(self) -> None:
        self._background.close()
        if self._writer:
            self._writer.close()

    def _start_row_group(self) -> None:
        import pyarrow.parquet as pq

        table = pa.concat_tables(self._held) if self._held else self.schema.empty_table()
        self._writer = self._writer or pq.ParquetWriter(
            self._stream,
            with_true_notes(self.schema),
            use_dictionary=_repeating(table),
            write_page_checksum=True,
        )
        if table.num_rows:
            self._background.add(self._writer.write_table, table)
        self._held, self._held_bytes = [], 0


def _pieces(table: pa.Table, width: int) -> Iterator[pa.Table]:
    step = max(_MOST_CELLS // max(width, 1), 1)
    rows = table.num_rows  # A table with no columns would give a slice of any length.
    return (table.slice(start, min(step, rows - start)) for start in range(0, rows, step))


def _repeating(table: pa.Table) -> list[str]:
    """Name the columns that a dictionary suits: trying one on the others is most of the cost."""
    sample = flattened(table.slice(0, _SAMPLE))
    return [
        field.name
        for field, column in zip(sample.schema, sample.columns, strict=True)
        if field.type not in (pa.float64(), pa.float32(), pa.int64())
        or _share_distinct(column.drop_null().to_numpy()) <= 0.9
    ]


def _share_distinct(values: Any) -> float:
    ordered = np.sort(values)
    return float(np.count_nonzero(ordered[1:] != ordered[:-1]) / max(len(values), 1))
