"""Reads CSV text a block of rows at a time, and knows the line of every row."""

import codecs
from collections.abc import Generator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from stream_scale.errors import DataError, counted
from stream_scale.records.files.batch import budget_for
from stream_scale.records.files.columns import is_utf8
from stream_scale.records.files.csv_scan import OPEN_QUOTE, Scanner
from stream_scale.records.files.header import HEAD_LINES, Header
from stream_scale.records.files.locations import KEEP_BYTES, Reading

MAX_ROW = 16 << 20
BLOCK = 4 << 20
_PATIENCE = 0.1  # Seconds that a row from a pipe may wait for others.
_TAIL = 2048  # The last block has at least this much of a file, so that it shows the file's end.


@dataclass(frozen=True)
class Block:
    """Some rows. `faults` has a reason for each that does not fit the header or the encoding."""

    data: bytes
    cells: Scanner
    first_line: int
    faults: dict[int, str]
    is_last: bool

    def __len__(self) -> int:
        return len(self.cells)

    def line(self, row: int) -> int:
        return self.first_line + int(self.cells.facts[row, 1])

    def text(self, row: int) -> bytes:
        """Return a row as it was written."""
        return self.data[self.cells.bounds[row, 0] + 1 : self.cells.facts[row, 0]]

    def texts(self, row: int) -> list[str]:
        """Return a row's cells as they were written."""
        ends = pairwise(self.cells.bounds[row].tolist())
        return [self.data[start + 1 : end].decode(errors="replace") for start, end in ends]

    def is_lone(self, row: int) -> bool:
        """Whether a row of several columns is filled in its first alone."""
        ends = self.cells.bounds[row]
        return len(ends) > 2 and bool(ends[-1] - ends[1] < len(ends) - 1)


class CsvText:
    """From a pipe, rows are handed on as they come."""

    def __init__(self, file: Reading, path: str) -> None:
        file.keep_odd_bytes()
        self._file = file
        self._path = path
        self._data = b""
        self._line = 1
        self._has_short_rows = False

    def heads(self) -> Generator[tuple[list[str], bool], None, None]:
        """Yield the first lines whenever a pipe pauses, and say when they are all there."""
        while True:
            self._data += self._file.read(max(BLOCK, len(self._data)), _PATIENCE)
            self._data = self._data.removeprefix(codecs.BOM_UTF8)
            lines = self._data.splitlines(keepends=True)[: HEAD_LINES + 1]
            for number, line in enumerate(lines, 1):
                self._check_length(number, len(line))
            if len(lines) > HEAD_LINES or not (self._file.at_end or self._data.endswith(b"\n")):
                lines = lines[:-1]
            is_full = len(lines) >= (HEAD_LINES if len(self._data) < 4 << 20 else 4)
            if (is_all := is_full or self._file.at_end) or self._file.is_paused:
                yield [line.decode(errors=KEEP_BYTES) for line in lines], is_all

    def blocks(self, header: Header) -> Generator[Block, None, None]:
        """Yield the rows below the header: at least one block, even if it is empty."""
        self._data = self._data[sum(map(len, self._data.splitlines(True)[: header.lines])) :]
        self._line += header.lines
        size = budget_for(len(header.cells), BLOCK)
        while True:
            file, data = self._file, self._data
            if header.delimiter == " ":
                data = data.replace(b"\t", b" ")
            end = len(data) if file.at_end or file.is_paused else max(len(data) - _TAIL, 0)
            cells = _scan(data, end, header, size, is_whole=file.at_end)
            if not cells.used and end > MAX_ROW:  # A quote that never closes, or an endless line.
                self._check_length(self._line, end := len(data.splitlines(keepends=True)[0]))
                cells = _scan(data, end, header, size, is_whole=True)
            self._data = data[cells.used :]
            is_last = file.at_end and not self._data
            block = Block(data, cells, self._line, {}, is_last)
            self._line += cells.lines
            if len(block) or is_last:
                self._find_faults(block, header)
                yield block
            if is_last:
                return
            if not cells.used or (len(block) < _most_rows(header, size) and not file.at_end):
                self._data += file.read(max(size, len(self._data)), _PATIENCE)

    def _check_length(self, line: int, length: int) -> None:
        if length > MAX_ROW:
            raise DataError(f"{self._path}, line {line} is over the limit of {MAX_ROW >> 20} MB")

    def _find_faults(self, block: Block, header: Header) -> None:
        width, counts = len(header.cells), block.cells.facts[:, 2]
        if len(block):
            lengths = block.cells.facts[:, 0] - block.cells.bounds[:, 0]
            self._check_length(block.line(int(lengths.argmax())), lengths.max())
        is_short = (counts < width) & (counts != OPEN_QUOTE)
        # Between spaces, nothing shows which cell a short row lacks.
        is_bad = counts != width if header.delimiter == " " else (counts != width) & ~is_short
        for row in np.flatnonzero(is_bad).tolist():
            block.faults[row] = (
                "a quote opens a cell and does not close it"
                if counts[row] == OPEN_QUOTE
                else f"the header has {counted(width, 'column')}, but this row has {counts[row]}"
            )
        is_open = len(block) > 0 and block.cells.facts[-1, 0] == len(block.data)
        self._has_short_rows |= bool(is_short[: len(block) - is_open].any())
        if is_open and is_short[-1] and not self._has_short_rows:
            block.faults[len(block) - 1] = "the file ends in the middle of this row"
        if not is_utf8(memoryview(block.data)[: block.cells.used]):
            reason = "the text is not UTF-8; name its encoding, as in --encoding cp1252"
            rows = (row for row in range(len(block)) if not is_utf8(block.text(row)))
            block.faults.update(dict.fromkeys(rows, reason))
        # Their cells would only mislead, so they are emptied.
        block.cells.bounds[list(block.faults), 1:] = block.cells.bounds[list(block.faults), :1]


def _most_rows(header: Header, size: int) -> int:
    """A cell takes more memory than its text, so a block of short ones is cut short."""
    return max(size // 16 // len(header.cells), 16)


def _scan(data: bytes, end: int, header: Header, size: int, *, is_whole: bool) -> Scanner:
    text, width = memoryview(data)[:end], len(header.cells)
    return Scanner(text, header.delimiter, header.padded, width, _most_rows(header, size), is_whole)
