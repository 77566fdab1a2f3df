"""Writes batches as one CSV, TSV or Parquet file."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial, reduce
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from stream_scale.atomic import replacing, standard_output
from stream_scale.errors import DataError, listed
from stream_scale.records.batch import Decoded
from stream_scale.records.files.encoders import CsvEncoder, Encoder, ParquetEncoder
from stream_scale.records.files.json_rows import MAX_COLUMNS
from stream_scale.records.files.locations import format_of, is_gzipped, packing, reading
from stream_scale.records.files.schemas import count_leaves, widened_schema
from stream_scale.records.formats import Formats

# A pipe's columns cannot change later, so they wait for this many rows or bytes.
_EARLY_ROWS, _EARLY_BYTES = 10_000, 8 << 20


@contextmanager
def open_writer(name: str, formats: Formats, *, is_live: bool) -> Iterator["TableWriter"]:
    kind, guard = format_of(name, formats.format), not formats.keep_formulas
    as_csv = partial(CsvEncoder, delimiter="\t" if kind == "tsv" else ",", guard=guard)
    with ExitStack() as stack:
        scratch = None if name == "-" else stack.enter_context(replacing(name))
        flat = kind != "parquet"
        encoder = as_csv if flat else ParquetEncoder
        writer = TableWriter(
            scratch, is_gzipped(name), encoder, flat=flat, is_live=is_live and flat
        )
        with closing(writer):
            yield writer
            writer.finish()


class TableWriter:
    """Takes rows in order. Columns may appear, vanish or change their type along the way.

    A header or schema cannot be changed once written. When it no longer fits, the file so far is
    set aside as a part and a new one begins; `finish` then joins the parts.
    """

    def __init__(
        self,
        path: Path | None,
        gzipped: bool,
        make_encoder: Callable[[BinaryIO, pa.Schema], Encoder],
        *,
        flat: bool,
        is_live: bool,
    ) -> None:
        self._path = path
        self._gzipped = gzipped
        self._make_encoder = make_encoder
        self._flat = flat
        self._is_live = is_live
        self._encoder: Encoder | None = None
        self._fitting: pa.Schema | None = None
        self._is_file = path is not None and path.is_file()
        self._early: list[pa.Table] = []
        self._early_share = 0.0
        self._open = ExitStack()
        self._parts: list[tuple[Path, pa.Schema]] = []

    def encode(self, batch: Decoded) -> pa.Table:
        return batch.table(flat=self._flat)

    def write(self, table: pa.Table) -> None:
        if self._encoder:
            self._write(self._encoder, table)
            return
        self._early.append(table)
        self._early_share += max(table.num_rows / _EARLY_ROWS, table.nbytes / _EARLY_BYTES)
        if table.num_columns and (self._is_file or self._is_live or self._early_share >= 1):
            self._write_early()

    def _write_early(self) -> Encoder:
        tables, self._early = self._early, []
        schemas = [table.schema for table in tables if table.num_columns]
        if not schemas and any(table.num_rows for table in tables):
            raise DataError("the records have no fields, so they make no row; write JSON Lines")
        encoder = self._begin(reduce(widened_schema, schemas) if schemas else pa.schema([]))
        for table in tables:
            self._write(encoder, table)
        return encoder

    def _write(self, encoder: Encoder, table: pa.Table) -> None:
        if self._fitting is None or table.schema != self._fitting:
            schema = encoder.widened(table.schema)
            if schema != encoder.schema:
                self._set_aside(encoder, schema)
                encoder = self._begin(schema)
            self._fitting = table.schema
        encoder.write(table)
        if self._is_live:
            encoder.flush()

    def finish(self) -> None:
        encoder = self._encoder or self._write_early()
        if self._parts:
            self._set_aside(encoder, encoder.schema)
            encoder = self._begin(encoder.schema)
            for part, schema in self._parts:
                with reading(str(part)) as file:
                    encoder.copy(file.stream, schema)
                part.unlink()
        encoder.flush()

    def close(self) -> None:
        for part, _ in self._parts:
            part.unlink(missing_ok=True)
        self._open.close()

    def _begin(self, schema: pa.Schema) -> Encoder:
        if count_leaves(pa.struct(schema)) > MAX_COLUMNS:
            raise DataError(f"the records have over {MAX_COLUMNS:,} fields; write JSON Lines")
        path = self._path
        stream = self._open.enter_context(
            packing(path, self._gzipped) if path else standard_output()
        )
        self._encoder = self._open.enter_context(closing(self._make_encoder(stream, schema)))
        return self._encoder

    def _set_aside(self, encoder: Encoder, schema: pa.Schema) -> None:
        encoder.flush()
        if self._path is None or not self._is_file:
            changed = [field.name for field in schema if field not in list(encoder.schema)]
            raise DataError(
                f"{listed(changed)} appeared or changed type after the first rows were written, "
                "and a pipe cannot take them back; write to a file"
            )
        self._open.close()
        suffix = f".{len(self._parts)}{'.gz' if self._gzipped else ''}"
        part = self._path.with_name(self._path.name + suffix)
        self._parts.append((part, encoder.schema))
        mode = self._path.stat().st_mode
        self._path.rename(part)
        self._path.touch()
        self._path.chmod(mode)
