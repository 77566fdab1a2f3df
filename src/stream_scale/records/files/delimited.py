"""Reads a CSV or TSV file: features become numbers, and every other column keeps its text."""

import logging
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import starmap

import pyarrow as pa

from stream_scale.errors import DataError
from stream_scale.records.files.batch import Numbers, Origin, TableBatch
from stream_scale.records.files.blocks import Block, CsvText
from stream_scale.records.files.features import Ahead, FeatureReader
from stream_scale.records.files.header import Header, find_header
from stream_scale.records.files.locations import format_of, reading
from stream_scale.records.files.names import Names
from stream_scale.records.files.options import FileOptions
from stream_scale.records.files.scaled_table import float_columns
from stream_scale.records.files.threads import in_order
from stream_scale.records.files.totals import TotalRows
from stream_scale.records.formats import FileRequest

log = logging.getLogger(__name__)

_NAMED_TOTALS = 5


def read_delimited(path: str, names: Names, request: FileRequest) -> Iterator[TableBatch]:
    """Yield a file's rows in order: at least one batch, even if there is no row."""
    options = request.formats
    with reading(path, options.encoding, request.advance) as file:
        text = CsvText(file, path)
        header = _header(text, path, names, options)
        converter = _Converter(path, header, names, options)
        blocks = in_order(converter.features.parse_ahead, text.blocks(header), [path])
        with closing(blocks):
            yield from starmap(converter.convert, blocks)


def _header(text: CsvText, path: str, names: Names, options: FileOptions) -> Header:
    """A slow pipe is not waited for once it has shown a header with a number below it."""
    usual = "\t,;|" if format_of(path, options.format) == "tsv" else ",;\t|"
    delimiters = options.delimiter or usual
    for head, is_all in text.heads():
        if head and re.search("[\0\udc80-\udcff]", head[0]):
            raise DataError(
                f"{path}, line 1: the text is not UTF-8; "
                "name its encoding, as in --encoding cp1252 or --encoding utf-16"
            )
        if is_all:
            break
        with suppress(DataError):
            header = find_header(head, delimiters, names, path)
            has_names = any(names.hits(header.cells)) or names.selection.patterns == ("*",)
            if has_names and re.search(r"\d", "".join(head[header.lines :])):
                return header
    return find_header(head, delimiters, names, path)


class _Converter:
    """Turns one file's blocks of text into batches."""

    def __init__(self, path: str, header: Header, names: Names, options: FileOptions) -> None:
        self._path = path
        self._names = names
        self._columns = columns = names.spell(header.cells, path)
        self._advice = ""
        if len(columns) == 1:
            is_spaced = len(header.cells[0].split()) > 1
            how = "aligned with spaces, pass --delimiter space"
            self._advice = f"; if they are {how if is_spaced else 'split wrongly, use --delimiter'}"
        names.check(columns, path, self._advice)
        if header.units:
            log.warning("%s, line %d holds units, and is left out", path, header.units)
        keys = {*names.selection.labels, names.selection.time_field}
        self._keys = {name: at for at, name in enumerate(columns) if name in keys}
        self.features = FeatureReader(path, columns, header.delimiter, names, options)
        self._totals, self._totals_met = TotalRows(), 0

    def convert(self, block: Block, ahead: Ahead) -> TableBatch:
        numbers, faults = self.features.read(block, ahead)
        if not (numbers.names or numbers.lists) and (
            self._advice or not self.features.may_find_more
        ):
            raise DataError(f"{self._path} has no column of numbers to read{self._advice}")
        table = self._table(block, numbers) if self._names.others else pa.table({})
        keys = {name: block.cells.by_row([at]) for name, at in self._keys.items()}
        origin = Origin(self._path, block.line, block.text, self._columns)
        batch = TableBatch(table, numbers, keys, self._names.selection, origin)
        totals = self._totals.find(numbers.names, numbers.values, block)
        for row in totals:
            batch.live[row] = False
            self._name_total(batch.position(row))
        for row, reason in (faults | block.faults).items():
            if batch.live[row]:
                batch.refuse(row, reason)
        return batch

    def _table(self, block: Block, numbers: Numbers) -> pa.Table:
        """A feature's own column is sure to be replaced, so only `keep_raw` needs its values."""
        values = [pa.nulls(len(block), pa.float64())] * len(numbers.names)
        if self._names.selection.keep_raw:
            values = float_columns(numbers.values, keeps_infinite=True)
        named = zip(numbers.names, values, strict=True)
        columns = {name: each for name, each in named if name in numbers.certain}
        columns.update(numbers.lists)
        texts = {name: at for at, name in enumerate(self._columns) if name not in columns}
        columns |= zip(texts, block.cells.columns(list(texts.values())), strict=True)
        return pa.Table.from_arrays([columns[name] for name in self._columns], self._columns)

    def _name_total(self, position: str) -> None:
        self._totals_met += 1
        if self._totals_met <= _NAMED_TOTALS:
            more = ", as any later ones will be" if self._totals_met == _NAMED_TOTALS else ""
            log.warning(
                "%s is a total of the rows above or a note, and is left out%s", position, more
            )
