"""Reads a Parquet file, a few megabytes at a time."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from stream_scale.errors import DataError
from stream_scale.records.files.batch import Origin, TableBatch, budget_for
from stream_scale.records.files.columns import (
    flattened,
    is_numeric,
    is_text,
    plain,
    quoted,
    where,
)
from stream_scale.records.files.json_rows import to_json
from stream_scale.records.files.locations import is_gzipped, reading, total_size
from stream_scale.records.files.names import Names
from stream_scale.records.files.options import FileOptions

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_BATCH_BYTES = 2 << 20
_BUFFER_BYTES = 8 << 20  # Shared by the columns that are read.


def read_parquet(path: str, names: Names, options: FileOptions) -> Iterator[tuple[TableBatch, int]]:
    """Yield a file's rows in order: at least one batch, even if there is no row."""
    with _seekable(path) as source:
        try:
            yield from _batches(source, path, names)
        except (pa.ArrowException, OSError) as error:
            raise DataError(f"{path} cannot be read as Parquet: {error}") from None


@contextmanager
def _seekable(path: str) -> Iterator[str]:
    """Parquet is read from its end, so a pipe or a gzipped file is first copied to disk."""
    if total_size([path]) is not None and not is_gzipped(path):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="stream-scale-") as folder:
        with reading(path) as file, open(f"{folder}/source", "wb") as copy:
            shutil.copyfileobj(file.stream, copy)
        yield copy.name


def _batches(source: str, path: str, names: Names) -> Iterator[tuple[TableBatch, int]]:
    metadata = pq.read_metadata(source)
    buffer_size = min(max(_BUFFER_BYTES // max(metadata.num_columns, 1), 1 << 12), 1 << 20)
    with pq.ParquetFile(
        source, metadata=metadata, buffer_size=buffer_size, pre_buffer=False
    ) as file:
        stored = file.schema_arrow
        spelled = dict(zip(stored.names, names.spell(stored.names, path), strict=True))
        if len(spelled) < len(stored):
            raise DataError(f"{path} has two columns of one name; rename one")
        empty = stored.empty_table().rename_columns(spelled)
        converter = _Converter(path, names, stored.metadata)
        names.check(flattened(converter.with_partitions(empty)).column_names, path)
        needed = [old for old, new in spelled.items() if _is_needed(empty.select([new]), names)]
        size, reported, done = total_size([path]) or 0, 0, 0
        for piece in file.iter_batches(_batch_rows(file, needed), columns=needed):
            table = pa.table(piece).select(needed).rename_columns([spelled[n] for n in needed])
            progress = size * (done + table.num_rows) // metadata.num_rows
            yield converter.convert(table, done + 1), progress - reported
            done, reported = done + table.num_rows, progress
        if not done:
            yield converter.convert(empty, 1), size


def _is_needed(column: pa.Table, names: Names) -> bool:
    return names.others or any(
        names.selects(name) or name in (*names.keys, names.selection.time_field)
        for name in flattened(column).column_names
    )


def _batch_rows(file: pq.ParquetFile, columns: list[str]) -> int:
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    stored = max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)
    # Repeated values take little room in the file, but their full size in memory.
    first = next(file.iter_batches(16, columns=columns), None)
    loaded = first.nbytes // first.num_rows if first else 0
    budget = budget_for(file.metadata.num_columns, _BATCH_BYTES)
    return int(min(max(budget // max(stored, loaded, 1), 1), 1 << 16))


class _Converter:
    """Checks one file's tables, and keeps only what is wanted of them."""

    def __init__(self, path: str, names: Names, notes: dict[bytes, bytes] | None) -> None:
        self._path = path
        self._names = names
        self._notes = dict(notes or {})
        if b"pandas" in self._notes:
            # pandas would cast a scaled column back to the integer type that it notes here.
            frame = json.loads(self._notes[b"pandas"])
            frame["columns"] = [c for c in frame["columns"] if not self._is_typed_feature(c)]
            self._notes[b"pandas"] = json.dumps(frame).encode()

    def _is_typed_feature(self, note: dict[str, object]) -> bool:
        is_whole = str(note["numpy_type"]).lower().startswith(("int", "uint", "bool"))
        return is_whole and self._names.selects(str(note["name"]))

    def with_partitions(self, table: pa.Table) -> pa.Table:
        """Add the columns that a lake stores in folder names, such as `region=eu`, as text."""
        for folder in Path(self._path).parent.parts:
            name, equals, value = map(unquote, folder.partition("="))
            if name and equals and name not in table.column_names:
                cell = pa.scalar(None if value == _HIVE_NULL else value, pa.string())
                table = table.append_column(name, pa.repeat(cell, table.num_rows))
        return table

    def convert(self, table: pa.Table, first_row: int) -> TableBatch:
        table = self.with_partitions(table).replace_schema_metadata(self._notes)
        rows = range(first_row, first_row + table.num_rows)
        origin = Origin(self._path, rows, lambda index: to_json(table.slice(index, 1))[0], "row")
        batch, flat = TableBatch(table, self._names.selection, origin), flattened(table)
        for name, column in zip(flat.column_names, flat.columns, strict=True):
            if self._names.selection.is_time(name):
                batch.time_cells = plain(column)
            if self._names.holds_numbers(name) and not is_numeric((values := plain(column)).type):
                for index in where(values.is_valid())[:1]:
                    raise _not_numbers(origin.position(rows[index]), name, values[index])
        return batch


def _not_numbers(place: str, name: str, value: pa.Scalar) -> DataError:
    kind = "text" if is_text(value.type) else value.type
    return DataError(
        f"{place}: feature {name!r} is {quoted(str(value))}; the column holds {kind}, not numbers"
    )
