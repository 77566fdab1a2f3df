"""Reads a Parquet file's rows a few megabytes at a time, and refuses a file that is not whole."""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from stream_scale.errors import DataError, counted
from stream_scale.records.files.batch import budget_for
from stream_scale.records.files.notes import SPARK

_BATCH_BYTES = 4 << 20
_MOST_BYTES = 64 << 20  # What a few rows may take if each repeats its column's longest value.
_BUFFER_BYTES = 8 << 20  # Shared by the columns that are read.
_MOST_ROWS = 1 << 16
_NANOSECOND_YEARS = 9e15  # In microseconds from 1970: 64 bits of nanoseconds reach no further.


class RowGroups:
    """`path` is the name that the user knows `source` by."""

    def __init__(self, source: str, path: str) -> None:
        self._source, self._path = source, path
        with self._refusing():
            self._metadata = metadata = pq.read_metadata(source)
            self._leaves = list(map(metadata.schema.column, range(metadata.num_columns)))
            self._groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
            self.rows = sum(group.num_rows for group in self._groups)
            if metadata.num_rows not in (0, self.rows):  # Some writers leave the count at 0.
                raise ValueError(
                    f"its footer counts {counted(metadata.num_rows, 'row')}, not {self.rows}"
                )
            self._refuse_short_groups()
            self._refuse_joined_files()
            self._file = self._open(coerce_int96_timestamp_unit=self._int96_unit())
            self.schema = self._file.schema_arrow

    def tables(self, columns: list[str]) -> Iterator[pa.Table]:
        """Yield at least one table, even if there is no row."""
        budget, done = budget_for(len(columns), _BATCH_BYTES), 0
        with self._refusing():
            held: list[pa.RecordBatch] = []
            size = rows = 0
            for piece in self._pieces(columns, budget):
                held.append(piece)
                size, rows = size + piece.get_total_buffer_size(), rows + piece.num_rows
                if 2 * size >= budget or 2 * rows > _MOST_ROWS or done + rows == self.rows:
                    table = pa.Table.from_batches(held).select(columns)
                    yield table.combine_chunks() if len(held) > 4 else table
                    held, size, rows, done = [], 0, 0, done + rows
            if done != self.rows:
                raise ValueError(
                    f"its footer counts {counted(self.rows, 'row')}, not {done + rows}"
                )
            if not done:
                yield self.schema.empty_table().select(columns)

    def close(self) -> None:
        self._file.close()

    def _open(self, **options: object) -> pq.ParquetFile:
        buffer_size = min(max(_BUFFER_BYTES // max(len(self._leaves), 1), 1 << 12), 1 << 20)
        options |= {"buffer_size": buffer_size, "page_checksum_verification": True}
        return pq.ParquetFile(self._source, metadata=self._metadata, pre_buffer=False, **options)

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError) as error:
            reason = " ".join(str(error).split())
            raise DataError(f"{self._path} cannot be read as Parquet: {reason}") from None

    def _pieces(self, columns: list[str], budget: int) -> Iterator[pa.RecordBatch]:
        wanted = {*columns, *(name.partition(".")[0] for name in columns)}
        leaves = [
            at for at, leaf in enumerate(self._leaves) if leaf.path.partition(".")[0] in wanted
        ]
        varying = [
            at
            for at in leaves
            if self._leaves[at].max_repetition_level
            or "BYTE_ARRAY" in self._leaves[at].physical_type
        ]
        texts = [self._leaves[at].path for at in varying]

        def step(group: int) -> int:
            worst = 8 * len(leaves) + sum(self._row_bytes(coded, group, at) for at in varying)
            rows = max(budget // worst, min(64, _MOST_BYTES // worst), 1)
            return min(1 << rows.bit_length() - 1, _MOST_ROWS)

        with self._open(read_dictionary=texts) as coded:
            filled = (at for at, group in enumerate(self._groups) if group.num_rows)
            for rows, groups in groupby(filled, step):
                yield from self._file.iter_batches(rows, list(groups), columns, use_threads=False)

    def _row_bytes(self, coded: pq.ParquetFile, group: int, leaf: int) -> int:
        """Repeated values take little room in the file, but their full size in memory."""
        chunk, rows = self._groups[group].column(leaf), self._groups[group].num_rows
        nulls = chunk.statistics.null_count if chunk.is_stats_set else None
        size = max(chunk.total_uncompressed_size // max(chunk.num_values - (nulls or 0), 1), 8)
        size = max(size, self._leaves[leaf].length or 0)
        if chunk.physical_type == "BYTE_ARRAY" and chunk.total_uncompressed_size > 256:
            first = next(coded.reader.iter_batches(16, [group], [leaf], use_threads=False))
            size = max(size, _longest(first.column(0)))
        return int(size * max(chunk.num_values // rows, 1))

    def _int96_unit(self) -> str:
        """Old timestamps are read as microseconds, unless they need nanoseconds and fit them."""
        old = [at for at, leaf in enumerate(self._leaves) if leaf.physical_type == "INT96"]
        if not old or SPARK in (self._metadata.metadata or {}):
            return "us"
        groups, is_fine = list(range(len(self._groups))), False
        with self._open(coerce_int96_timestamp_unit="us") as coarse, self._open() as fine:
            for leaf in old:
                pieces = (f.reader.iter_batches(_MOST_ROWS, groups, [leaf]) for f in (coarse, fine))
                for pair in zip(*pieces, strict=True):
                    micros, nanos = (
                        _innermost(p.column(0)).drop_null().view(pa.int64()).to_numpy()
                        for p in pair
                    )
                    if (abs(micros) > _NANOSECOND_YEARS).any():
                        return "us"
                    is_fine |= bool((nanos % 1000).any())
        return "ns" if is_fine else "us"

    def _refuse_short_groups(self) -> None:
        flat = [at for at, leaf in enumerate(self._leaves) if not leaf.max_repetition_level]
        for group in self._groups if flat else ():
            if (values := group.column(flat[0]).num_values) != group.num_rows:
                rows = counted(group.num_rows, "row")
                raise ValueError(f"its footer counts {rows} in a group of {values}")

    def _refuse_joined_files(self) -> None:
        """After `cat a b`, the last footer leads to the first file's rows, and to them alone."""
        if not self._groups or not self._leaves:
            return
        last = self._groups[-1].column(len(self._leaves) - 1)
        start = last.dictionary_page_offset or last.data_page_offset
        with (
            open(self._source, "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            if start and data.find(b"\0PAR1PAR1", start + last.total_compressed_size) >= 0:
                raise ValueError("it is several files joined end to end")


def _innermost(array: pa.Array) -> pa.Array:
    """Return the values of the one leaf that was read."""
    while True:
        if isinstance(array, pa.ExtensionArray):
            array = array.storage
        elif isinstance(array, pa.StructArray):
            array = array.field(0)
        elif pa.types.is_nested(array.type):
            array = array.values
        else:
            return array


def _longest(array: pa.Array) -> int:
    """The first rows bring their row group's whole dictionary with them."""
    values = _innermost(array)
    values = values.dictionary if isinstance(values, pa.DictionaryArray) else values
    if pa.types.is_decimal(values.type) or not len(values):
        return 0
    return int(pc.max(pc.binary_length(values.cast(pa.large_binary()))).as_py() or 0)
