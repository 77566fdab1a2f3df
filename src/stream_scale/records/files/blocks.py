"""Splits CSV text into blocks of cells, and knows the line of every row.

Arrow parses a block in which each line is one whole row. Any other block goes through Python's
`csv` module, which is slower but tells where each row starts.
"""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stream_scale.errors import DataError
from stream_scale.records.files.batch import BadRow, budget_for
from stream_scale.records.files.columns import has_any
from stream_scale.records.files.header import HEAD_LINES, Header

MAX_ROW = 16 << 20
BLOCK = 4 << 20
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class Block:
    """Columns of text, with null for an empty cell. `text(index)` is a row as it was written."""

    columns: list[pa.Array]
    lines: Sequence[int]
    text: Callable[[int], str]
    unparsed: list[BadRow]
    is_last: bool


def as_bytes(text: str) -> bytes:
    return text.rstrip("\r\n").encode(errors="surrogateescape")


class Lines:
    """A file's lines, counted, with a way to put some back."""

    def __init__(self, text: TextIO, path: str) -> None:
        self.path = path
        self.count = 0
        self._text = text
        self._waiting: deque[str] = deque()
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW))

    def head(self) -> list[str]:
        """Look at the first lines without using them up."""
        head: list[str] = []
        size = 0
        while len(head) < HEAD_LINES and (size < BLOCK or len(head) < 4) and (line := self.next()):
            head.append(line)
            size += len(line)
        self.put_back(head)
        return head

    def next(self) -> str:
        """Return a line with its ending, or "" after the last."""
        line = self._waiting.popleft() if self._waiting else self._rest_of_line()
        self.count += bool(line)
        return line

    def at_end(self) -> bool:
        if line := self.next():
            self.put_back([line])
        return not line

    def put_back(self, lines: Sequence[str]) -> None:
        self._waiting.extendleft(reversed(lines))
        self.count -= len(lines)

    def take(self, size: int) -> str:
        """Return whole lines of about `size` characters. The caller adds them to the count."""
        waiting = "".join(self._waiting)
        self._waiting.clear()
        text = waiting + self._text.read(max(size - len(waiting), 0))
        return text + self._rest_of_line(text)

    def _rest_of_line(self, before: str = "") -> str:
        line = self._text.readline(MAX_ROW)
        if len(line) == MAX_ROW:
            number = self.count + len(_split(before + "."))
            raise DataError(f"{self.path}, line {number} is over the limit of {MAX_ROW >> 20} MB")
        return line


def read_blocks(lines: Lines, header: Header) -> Generator[Block, None, None]:
    """Yield the rows below the header: at least one block, even if it is empty."""
    for _ in range(header.lines):
        lines.next()
    size = budget_for(header.width, BLOCK)
    text = lines.take(size)
    while True:
        yield _regular(text, lines, header) or _irregular(text, lines, header)
        if not (text := lines.take(size)):
            return


def _split(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def _regular(text: str, lines: Lines, header: Header) -> Block | None:
    """Parse a block whose every line is a filled row of the usual width, or return None."""
    if header.padded:
        return None
    names = [str(at) for at in range(header.width)]
    try:
        data = (text if text.endswith("\n") else text + "\n").encode()
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(data), use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=header.delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except (pa.ArrowInvalid, UnicodeEncodeError):
        return None
    columns = [column.chunk(0) for column in table.combine_chunks().columns]
    columns, spare = columns[: len(header.cells)], columns[len(header.cells) :]
    if (
        any(column.null_count < len(column) for column in spare)
        or ('"' in text and any(has_any(column, "\r\n") for column in columns))
        or _has_empty_row(columns)
    ):
        return None
    first = lines.count + 1
    lines.count += table.num_rows
    split = cache(lambda: _split(text))
    numbers = range(first, lines.count + 1)
    return Block(columns, numbers, lambda index: split()[index], [], lines.at_end())


def _has_empty_row(columns: list[pa.Array]) -> bool:
    if len(columns) == 1 and pc.any(pc.utf8_is_space(columns[0])).as_py():
        return True
    return all(column.null_count for column in columns) and pc.coalesce(*columns).null_count > 0


def _irregular(text: str, lines: Lines, header: Header) -> Block:
    """Parse a block row by row. Its last row may draw on the lines that follow."""
    block = _split(text)
    lines.count += len(block)
    end = lines.count
    lines.put_back(block)
    width = len(header.cells)
    rows, numbers, texts, unparsed = [], [], [], []
    while lines.count < end:
        number = lines.count + 1
        cells, written = _next_row(lines, header)
        if cells is not None and not written.replace(header.delimiter, "").strip():
            continue
        if fault := _fault(cells, written, width):
            unparsed.append(BadRow(number, fault, as_bytes(written)))
        elif cells and (width == 1 or any(cells)):
            rows.append(cells[:width])
            numbers.append(number)
            texts.append(written)
    columns = [
        pa.array([cell or None for cell in column], pa.string())
        for column in (zip(*rows, strict=True) if rows else [()] * width)
    ]
    return Block(columns, numbers, texts.__getitem__, unparsed, lines.at_end())


def _next_row(lines: Lines, header: Header) -> tuple[list[str] | None, str]:
    """Return a row's cells and its text. A stray quote gives None, and spoils only its own line."""
    first = lines.next()
    if '"' not in first:
        cells = first.rstrip("\r\n").split(header.delimiter)
        return [cell.lstrip(" ") for cell in cells] if header.padded else cells, first
    taken = [first]

    def draw() -> Iterator[str]:
        yield first
        size = len(first)
        while size < MAX_ROW and (line := lines.next()):
            taken.append(line)
            size += len(line)
            yield line

    def parse(source: Iterator[str], strict: bool) -> list[str]:
        delimiter, padded = header.delimiter, header.padded
        return next(csv.reader(source, delimiter=delimiter, skipinitialspace=padded, strict=strict))

    try:
        return parse(draw(), strict=True), "".join(taken)
    except csv.Error:
        lines.put_back(taken[1:])
    # Within one line, text after a closing quote is harmless, and Arrow accepts it too.
    cells = parse(iter([first.rstrip("\r\n") + "\n"]), strict=False)
    return None if cells[-1].endswith("\n") else cells, first


def _fault(cells: list[str] | None, written: str, width: int) -> str | None:
    if cells is None:
        return "a quote opens a cell and does not close it"
    if not written.isascii() and _UNDECODED.search(written):
        return "the text is not UTF-8; name its encoding, as in --encoding cp1252"
    if len(cells) < width or any(map(str.strip, cells[width:])):
        return f"the header has {width} columns, but this row has {len(cells)}"
    return None
