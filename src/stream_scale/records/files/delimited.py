"""Reads a CSV or TSV file: features become numbers, and every other column keeps its text."""

import io
import re
from collections.abc import Iterator
from contextlib import closing

import pyarrow as pa
import pyarrow.compute as pc

from stream_scale.errors import DataError
from stream_scale.records.files.batch import Origin, TableBatch
from stream_scale.records.files.blocks import Block, Lines, as_bytes, read_blocks
from stream_scale.records.files.features import FeatureReader
from stream_scale.records.files.header import find_header
from stream_scale.records.files.locations import format_of, reading
from stream_scale.records.files.names import Names
from stream_scale.records.files.options import FileOptions
from stream_scale.records.files.threads import ahead

_TOTAL = re.compile(r"\s*((grand )?totals?|summe|gesamt|totaa?le?)\s*:?\s*|sum:?", re.IGNORECASE)


def read_delimited(
    path: str, names: Names, options: FileOptions
) -> Iterator[tuple[TableBatch, int]]:
    """Yield a file's rows in order: at least one batch, even if there is no row."""
    usual = "\t,;|" if format_of(path, options.format) == "tsv" else ",;\t|"
    with reading(path) as file:
        text = io.TextIOWrapper(file.stream, options.encoding, "surrogateescape", newline="")
        try:
            lines = Lines(text, path)
            header = find_header(_head(lines), options.delimiter or usual, names, path)
            columns = names.spell(header.cells, path)
            advice = "; if they are split wrongly, use --delimiter" if len(columns) == 1 else ""
            names.check(columns, path, advice)
            converter = _Converter(path, columns, header.delimiter, names, options)
            with closing(ahead(read_blocks(lines, header), [path])) as blocks:
                for block in blocks:
                    yield converter.convert(block), file.advance()
        except UnicodeError as error:
            raise DataError(f"{path} does not fit --encoding {options.encoding}: {error}") from None
        finally:
            text.detach()  # Standard input is not ours to close.


def _head(lines: Lines) -> list[str]:
    first = lines.next().removeprefix("\N{BYTE ORDER MARK}")
    if first:
        lines.put_back([first])
    if re.search("[\0\udc80-\udcff]", first):
        raise DataError(
            f"{lines.path}, line 1: the text is not UTF-8; "
            "name its encoding, as in --encoding cp1252 or --encoding utf-16"
        )
    return lines.head()


class _Converter:
    """Turns one file's blocks of text into batches."""

    def __init__(
        self, path: str, columns: list[str], delimiter: str, names: Names, options: FileOptions
    ) -> None:
        self._path = path
        self._columns = columns
        self._selection = names.selection
        self._kept = [name for name in columns if names.others or name in names.keys]
        self._features = FeatureReader(path, columns, delimiter, names, options)

    def convert(self, block: Block) -> TableBatch:
        origin = Origin(self._path, block.lines, lambda index: as_bytes(block.text(index)))
        cells = dict(zip(self._columns, block.columns, strict=True))
        features, faults = self._features.read(cells, lambda at: origin.position(block.lines[at]))
        columns = {name: cells[name] for name in self._kept} | features
        if not columns:
            raise DataError(f"{self._path} has no column of numbers to read")
        batch = TableBatch(pa.table(columns), self._selection, origin, block.unparsed)
        batch.time_cells = cells.get(self._selection.time_field or "")
        batch.fields = self._columns
        for row, reason in (faults | _totals_row(block)).items():
            batch.refuse(row, reason)
        return batch


def _totals_row(block: Block) -> dict[int, str]:
    """Find a last row that sums up the others, which would spoil every statistic."""
    last = len(block.lines) - 1
    if block.is_last and last > 0:
        column = next((column for column in block.columns if column[last].is_valid), None)
        label = "" if column is None else column[last].as_py()
        if _TOTAL.fullmatch(label) and pc.index(column, label).as_py() == last:
            return {last: f"the last row is labelled {label!r}, and totals are not records"}
    return {}
