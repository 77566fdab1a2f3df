"""Finds a CSV file's header and delimiter: the header is the row that names the features."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import median_low

from stream_scale.errors import DataError, listed
from stream_scale.records.files.names import Names
from stream_scale.records.files.units import is_units

HEAD_LINES = 100
_ROWS_COMPARED = 20
_WIDE, _WIDE_ROWS_COMPARED = 100, 6  # A few rows of so many cells tell as much.
_NUMBER = re.compile(r"\s*-?\d+([.,]\d+)?([eE][-+]?\d+)?\s*")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\r?\n?')


@dataclass(frozen=True)
class Header:
    """A file's column names, and how its rows are written.

    `lines` counts the lines above the first record, and `units` is the line of a row of units among
    them. `padded` says that spaces follow each delimiter.
    """

    cells: list[str]
    delimiter: str
    lines: int
    padded: bool
    units: int | None


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    first_line: int
    last_line: int

    @cached_property
    def numbers(self) -> list[float]:
        return [float(cell.replace(",", ".")) for cell in self.cells if _NUMBER.fullmatch(cell)]

    @cached_property
    def used(self) -> int:
        """The number of cells up to the last one that is filled."""
        return next(at for at in range(len(self.cells), 0, -1) if self.cells[at - 1].strip())

    @property
    def is_labelled(self) -> bool:
        return self.cells[0].rstrip().endswith(":") or self.cells[0].startswith("#")


def find_header(head: Sequence[str], delimiters: str, names: Names, path: str) -> Header:
    """Choose among the first lines, split by each of the delimiters. Ties go to the earlier."""
    if head and (hint := _EXCEL_HINT.fullmatch(head[0])) and hint[1].isascii():
        head, delimiters = ["\n", *head[1:]], hint[1]
    if delimiters == " ":
        head = [line.replace("\t", " ") for line in head]
    text = "".join(head)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    # All the delimiters that never occur give the same reading: a single column.
    occurring = [sign for sign in delimiters if sign in text]
    tried = occurring + [sign for sign in delimiters if sign not in occurring][:1]
    readings = {sign: list(_rows(head, sign)) for sign in tried}
    candidates = [(sign, at) for sign, rows in readings.items() for at in range(len(rows))]
    if not candidates:
        raise DataError(f"{path} is empty: it has no header that names its columns")
    delimiter, at = max(candidates, key=lambda pair: _merit(readings[pair[0]], pair[1], names))
    rows = readings[delimiter]
    row, below = rows[at], rows[at + 1 :]
    if not names.hits(row.cells)[0] and _is_data(row, below):
        raise DataError(
            f"{path} has no header that names its columns; "
            f"line {row.first_line} holds {listed(row.cells)}"
        )
    for above in rows[:at]:
        if above.used == row.used > 2 and 2 * len(above.numbers) >= above.used:
            raise DataError(
                f"{path}, line {above.first_line}: a row of numbers stands above the header, "
                f"which is on line {row.first_line}; move or remove it"
            )
    columns = max(other.used for other in [row, *below] if other.used <= len(row.cells))
    sample = [other.cells for other in below[: 1 + _ROWS_COMPARED]]
    units = below[0] if below and is_units(sample[0], sample[1:]) else None
    line = head[row.last_line - 1]
    return Header(
        cells=row.cells[:columns],
        delimiter=delimiter,
        lines=(units or row).last_line,
        padded=delimiter == " " or line.count(delimiter + " ") >= max(columns - 1, 1),
        units=units.first_line if units else None,
    )


def _rows(head: Sequence[str], delimiter: str) -> Iterator[_Row]:
    reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
    first_line, wide = 1, 0
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield (row := _Row(cells, first_line, reader.line_num))
                if (wide := wide + (row.used > _WIDE)) == _WIDE_ROWS_COMPARED:
                    return
            first_line = reader.line_num + 1
    except csv.Error:
        return  # An overlong cell ends the sample; the reader reports it with its line.


def _merit(rows: Sequence[_Row], at: int, names: Names) -> tuple[int, ...]:
    row, below = rows[at], rows[at + 1 : at + 1 + _ROWS_COMPARED]
    width, used = len(row.cells), row.used
    within = [other for other in below if other.used <= width]
    alike = sum(used <= len(other.cells) for other in within)
    fits = 2 * alike >= len(below) and (bool(below) or at == 0)
    has_short_rows = 2 * sum(len(other.cells) > 1 for other in within) > len(below)
    filled = sum(map(bool, row.cells))
    needed = min((other.used for other in below), default=filled)
    is_full = 2 * filled > needed or (filled == 1 and used == 2)  # The latter: `,x` from pandas.
    is_table = fits and is_full
    named, by_glob = names.hits(row.cells)
    has_names = is_full and width > 1 and (named > 0 or not _is_data(row, below))
    has_columns = has_names and (fits or has_short_rows) and not _is_note(row, rows[at + 1 :])
    return named, has_columns, is_table, by_glob, -row.first_line, width


def _is_note(row: _Row, below: Sequence[_Row]) -> bool:
    """Whether a row such as `Site:,North,,` stands above a fuller row of names."""
    if not below or (row.used >= median_low(other.used for other in below) and not row.is_labelled):
        return False
    fuller = next(
        (
            other
            for other in below
            if not other.is_labelled and other.used >= row.used + (not row.is_labelled)
        ),
        None,
    )
    return fuller is not None and not fuller.numbers


def _is_data(row: _Row, below: Sequence[_Row]) -> bool:
    """Whether a row has numbers where the next has. Years, 0 to n and wavelengths are names."""
    numbers = row.numbers
    if not numbers or (below and 2 * len(numbers) < len(below[0].numbers)):
        return False
    steps = {round(b - a, 6) for a, b in pairwise(numbers)}
    are_years = all(number.is_integer() and 1900 <= number <= 2100 for number in numbers)
    return not (are_years or steps == {1} or (len(numbers) > 8 and min(steps) > 0))
