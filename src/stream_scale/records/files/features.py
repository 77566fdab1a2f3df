"""Decides which of a CSV file's columns hold numbers, and with which decimal mark."""

import logging
import re
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream_scale.errors import DataError
from stream_scale.records.batch import Floats
from stream_scale.records.decimals import decimals
from stream_scale.records.files import numbers
from stream_scale.records.files.batch import Numbers
from stream_scale.records.files.blocks import Block
from stream_scale.records.files.columns import count, has_any, matches, quoted, where
from stream_scale.records.files.csv_cells import unquoted
from stream_scale.records.files.names import Names
from stream_scale.records.files.options import DecimalMark, FileOptions
from stream_scale.records.spans import Indices, Spans
from stream_scale.scalers.selection import list_of

log = logging.getLogger(__name__)

# A column of numbers may have this many different stray words, or one in this many values.
_STRAY_WORDS = 2
_STRAY_ODDS = 20
_WITH_UNIT = re.compile(r"-?\d[\d.,]* ?[^\d\s]{1,5}")
_CUSTOMS = {",": "point", ";": "comma"}  # The decimal mark that goes with a delimiter.
_LIST = r"^\s*\[[^][]*\]\s*$"

Cells = Callable[[tuple[int, ...]], pa.Array]


class _Style(NamedTuple):
    """How a column's numbers have been written so far. Columns of one style are read at once.

    In a column that `is_bare`, each cell that ends in a digit is a number with no decoration.
    """

    mark: DecimalMark | None
    is_bare: bool = True


class _Parsed(NamedTuple):
    """Some columns' values, a reason for each row that has text in one, and if all were bare."""

    values: Floats
    faults: dict[int, str]
    is_bare: bool


Ahead = dict[tuple[_Style, tuple[int, ...]], _Parsed]


class FeatureReader:
    """Reads the features of one file, and remembers what each column has shown so far."""

    def __init__(
        self, path: str, columns: list[str], delimiter: str, names: Names, options: FileOptions
    ) -> None:
        self._path = path
        self._columns = columns
        self._delimiter = delimiter
        self._names = names
        self._options = options
        self._has_missing_numbers = any(word[-1:].isdigit() for word in options.missing)
        self._certain = names.holding_numbers(columns)
        self._undecided = [at for at, name in enumerate(columns) if names.selects(name)]
        self._styles: dict[int, _Style] = {}
        self._groups: list[tuple[_Style, tuple[int, ...]]] = []
        learned = set(map(list_of, names.selection.learned))
        self._lists = [at for at in self._undecided if columns[at] in learned]
        self._undecided = [at for at in self._undecided if columns[at] not in learned]

    @property
    def may_find_more(self) -> bool:
        return bool(self._undecided)

    def parse_ahead(self, block: Block) -> tuple[Block, Ahead]:
        """Do the bulk of `read` on any thread, guessing that no column will change its style."""
        return block, {key: self._parse(block, *key) for key in self._groups}

    def read(self, block: Block, ahead: Ahead) -> tuple[Numbers, dict[int, str]]:
        """Return the features, and a reason for each row that has text in one."""
        cells: Cells = cache(block.cells.by_row)
        faults: dict[int, str] = {}
        empty = [at for at in list(self._undecided) if not self._classify(at, cells((at,)))]
        self._settle_marks(cells, block)
        order = sorted([*self._styles, *empty])
        groups: dict[_Style, list[int]] = {}
        for at in sorted(self._styles):
            groups.setdefault(self._styles[at], []).append(at)
        self._groups = [(style, tuple(group)) for style, group in groups.items()]
        matrix = np.empty((len(block), len(order)))
        matrix[:, np.searchsorted(order, empty)] = np.nan
        for style, group in self._groups:
            part = ahead.get((style, group)) or self._parse(block, style, group)
            faults = part.faults | faults
            for at in group if style.is_bare and not part.is_bare else ():
                written = block.cells.written([at])
                self._styles[at] = _Style(style.mark, _bare(written, style) is not None)
            if len(group) == len(order):
                matrix = part.values
            else:
                matrix[:, np.searchsorted(order, group)] = part.values
        lists = {self._columns[at]: self._list(at, cells((at,)), faults) for at in self._lists}
        return Numbers([self._columns[at] for at in order], matrix, lists, self._certain), faults

    def _parse(self, block: Block, style: _Style, group: tuple[int, ...]) -> _Parsed:
        mark, faults = style.mark or "point", dict[int, str]()
        bare = _bare(written := block.cells.written(group), style)
        values, others = bare or (np.empty(len(written)), np.arange(len(written)))
        if len(others):
            text = unquoted(written.take(others))
            found, bad = numbers.read_numbers(text, mark, self._options.missing)
            values[others] = found.to_numpy(zero_copy_only=False)
            for index in bad:
                row, at = divmod(int(others[index]), len(group))
                reason = _not_a_number(self._columns[group[at]], text[index].as_py(), mark)
                faults.setdefault(row, reason)
        return _Parsed(values.reshape(-1, len(group)), faults, bare is not None)

    def _list(self, at: int, cells: pa.Array, faults: dict[int, str]) -> pa.Array:
        """Read cells such as `[0.5, null]`, or NumPy's `[0.5 nan]`."""
        cells = numbers.without_missing(cells, self._options.missing)
        inner = pc.utf8_trim(pc.if_else(matches(cells, _LIST), cells, None), "[] \r\n")
        items = pc.split_pattern_regex(inner, r"\s*,\s*|\s+")
        items = pc.if_else(pc.equal(inner, ""), pa.scalar([], items.type), items)
        values, bad = numbers.read_numbers(items.flatten(), "point", self._options.missing)
        rows = pc.list_parent_indices(items).to_numpy()[bad].tolist()
        for row in [*rows, *where(pc.and_(cells.is_valid(), inner.is_null()))]:
            faults.setdefault(row, f"feature {self._columns[at]!r} is not a list of numbers")
        return pa.ListArray.from_arrays(items.offsets, values, mask=items.is_null())

    def _classify(self, at: int, column: pa.Array) -> bool:
        """A glob also matches columns of text, so let the values tell.

        Return False for a column that may be a feature, and has no value yet.
        """
        name, selection = self._columns[at], self._names.selection
        if selection.spreads(name):
            if not len(first := numbers.without_missing(column, self._options.missing).drop_null()):
                return name not in self._certain
            if has_any(first[:16], "[") or selection.feature_for(name) is None:
                self._lists.append(at)
                self._undecided.remove(at)
                return True
        codes = not self._names.hits([name])[1]
        found, words = (
            (1, [])
            if name in self._certain
            else numbers.survey(column, self._options.missing, codes)
        )
        are_few = len(set(words)) <= _STRAY_WORDS
        are_codes = any(word.isascii() and word.isdigit() for word in words)  # Such as `00123`.
        if not are_codes and found and found >= len(words) * (1 if are_few else _STRAY_ODDS):
            self._styles[at] = _Style(self._options.decimal, not self._has_missing_numbers)
            if selection.feature_for(name) == name:
                self._names.held_numbers.add(name)
                self._certain.add(name)
        elif not words:
            return False
        elif not are_codes:
            if (
                all(map(_WITH_UNIT.fullmatch, words))
                or found >= len(words)
                or (found and not codes)
            ):
                message = "%s: the column %r is read as text, since it has words or units in it"
                log.warning(message, self._path, name)
            elif are_few:  # One word throughout, such as `pending`, may yet give way to numbers.
                return True
        self._undecided.remove(at)
        return True

    def _settle_marks(self, cells: Cells, block: Block) -> None:
        """Go by a column's own cells, then by the other features, then by custom."""
        unmarked = tuple(sorted(at for at, style in self._styles.items() if style.mark is None))
        if not has_any(cells(unmarked), ".,"):
            return
        is_usual = self._delimiter == ","
        others_mark = cache(partial(self._agreed_mark, cells))
        for at in unmarked:
            column = cells((at,))
            if not has_any(column, ".,"):
                continue
            is_plain = is_usual and numbers.read_bare(column, "point") is not None
            mark = (
                "point"
                if is_plain and not has_any(column, ",")
                else numbers.shown_mark(column) or others_mark()
            )
            if mark is None:
                if not count(matches(column, r"\d[.,]\d")):
                    continue  # The signs stand in text, such as `n.a.`, and settle nothing.
                if (row := numbers.first_ambiguous(column, self._delimiter)) >= 0:
                    raise DataError(
                        f"{self._path}, line {block.line(row)}: in {self._columns[at]!r}, the sign "
                        f"in {quoted(column[row].as_py())} may mark decimals or thousands; name "
                        "the decimal mark with --decimal point or --decimal comma"
                    )
            self._styles[at] = self._styles[at]._replace(mark=mark or "point")

    def _agreed_mark(self, cells: Cells) -> DecimalMark | None:
        """Text such as `"1,2"` looks like a number, so other columns may only confirm the custom.

        The features alone may overrule it, but not with commas that stand between commas.
        """
        custom = _CUSTOMS.get(self._delimiter)
        mark = numbers.agreed_mark(numbers.shown_mark(cells((at,))) for at in self._styles)
        if mark and custom != "point":
            return mark
        columns = (cells((at,)) for at in range(len(self._columns)))
        mark = mark or numbers.agreed_mark(map(numbers.shown_mark, columns))
        return mark if mark == custom else None


def _bare(cells: Spans, style: _Style) -> tuple[Floats, Indices] | None:
    try:
        return decimals(cells, style.mark == "comma") if style.is_bare else None
    except ValueError:
        return None


def _not_a_number(name: str, cell: str, mark: DecimalMark) -> str:
    found = f"feature {name!r} is not a number"
    if numbers.is_number(cell):
        return f"{found} with a decimal {mark}; --decimal names the mark"
    return f"{found}; if its text means no value, name that text with --missing"
