"""Decides which of a CSV file's columns hold numbers, and with which decimal mark."""

import logging
import re
from collections.abc import Callable
from functools import cache

import pyarrow as pa

from stream_scale.errors import DataError
from stream_scale.records.files import numbers
from stream_scale.records.files.columns import count, has_any, matches, quoted
from stream_scale.records.files.names import Names
from stream_scale.records.files.options import DecimalMark, FileOptions

log = logging.getLogger(__name__)

# A column of numbers may have this many different stray words, or one in this many values.
_STRAY_WORDS = 2
_STRAY_ODDS = 20
_WITH_UNIT = re.compile(r"-?\d[\d.,]* ?[^\d\s]{1,5}")


class FeatureReader:
    """Reads the features of one file, and remembers what each column has shown so far."""

    def __init__(
        self, path: str, columns: list[str], delimiter: str, names: Names, options: FileOptions
    ) -> None:
        self._path = path
        self._delimiter = delimiter
        self._names = names
        self._options = options
        meant = {name: names.selection.feature_for(name) for name in filter(names.selects, columns)}
        self._selected = [name for name, own in meant.items() if own == name or own not in meant]
        self._text: set[str] = set()
        self._marks: dict[str, DecimalMark] = {}

    def read(
        self, cells: dict[str, pa.Array], place: Callable[[int], str]
    ) -> tuple[dict[str, pa.Array], dict[int, str]]:
        """Return the features as float64, and a reason for each row that has text in one."""
        features: dict[str, pa.Array] = {}
        faults: dict[int, str] = {}
        file_mark = cache(lambda: numbers.agreed_mark(map(numbers.shown_mark, cells.values())))
        for name in self._selected:
            column = cells[name]
            is_known = self._names.holds_numbers(name) or name in self._text
            has_values = is_known or self._classify(name, column)
            if self._names.holds_numbers(name):
                mark = self._mark(name, column, file_mark, place)
                features[name], bad = numbers.read_numbers(column, mark, self._options.missing)
                for index in bad:
                    faults.setdefault(index, _not_a_number(name, column[index].as_py(), mark))
            elif not has_values:
                has_text_to_keep = self._names.others and column.null_count < len(column)
                features[name] = column if has_text_to_keep else pa.nulls(len(column))
        return features, faults

    def _classify(self, name: str, column: pa.Array) -> bool:
        """A glob also matches columns of text, so let the values tell. Return if there are any."""
        codes = not self._names.hits([name])[1]
        found, words = numbers.survey(column, self._options.missing, codes)
        are_few = len(set(words)) <= _STRAY_WORDS
        if any(word.isascii() and word.isdigit() for word in words):  # Codes, such as `00123`.
            self._text.add(name)
        elif found and found >= len(words) * (1 if are_few else _STRAY_ODDS):
            self._names.note_numbers(name)
        elif words:
            if not are_few:  # One word throughout, such as `pending`, may yet give way to numbers.
                self._text.add(name)
            has_units = all(map(_WITH_UNIT.fullmatch, words))
            if has_units or found >= len(words) or (found and not codes):
                self._text.add(name)
                message = "%s: the column %r is read as text, since it has values such as %s"
                log.warning(message, self._path, name, quoted(words[0]))
        return bool(found or words)

    def _mark(
        self,
        name: str,
        column: pa.Array,
        file_mark: Callable[[], DecimalMark | None],
        place: Callable[[int], str],
    ) -> DecimalMark:
        """Go by the option, then the column's own cells, then the other columns, then custom."""
        mark = self._options.decimal or self._marks.get(name)
        if mark or not has_any(column, ".,"):
            return mark or "point"
        mark = numbers.shown_mark(column) or file_mark()
        if mark is None:
            if not count(matches(column, r"\d[.,]\d")):
                return "point"  # The signs stand in text, such as `n.a.`, and settle nothing.
            if (index := numbers.first_ambiguous(column, self._delimiter)) >= 0:
                raise _ambiguous(place(index), name, column[index].as_py())
        return self._marks.setdefault(name, mark or "point")


def _ambiguous(place: str, name: str, cell: str) -> DataError:
    return DataError(
        f"{place}: in {name!r}, the sign in {quoted(cell)} may mark decimals or thousands; "
        "name the decimal mark with --decimal point or --decimal comma"
    )


def _not_a_number(name: str, cell: str, mark: DecimalMark) -> str:
    found = f"feature {name!r} is {quoted(cell)}, which is not a number"
    if numbers.is_number(cell):
        return f"{found} with a decimal {mark}; --decimal names the mark"
    return f"{found}; if it means no value, name it with --missing"
