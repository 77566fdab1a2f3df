"""Which of a file's columns are the ones that the user named."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from stream_scale.errors import DataError, listed
from stream_scale.scalers.selection import Selection, list_of
from stream_scale.scalers.spelling import fold

log = logging.getLogger(__name__)

_INDEX = re.compile(r"(__index_level_\d+__)?")  # What pandas calls an index that has no name.
_NO_NAME = re.compile(r"[-+.,\d\s]*|.{257,}", re.DOTALL)


class Names:
    """Applies a job's selection to its files' columns. `others` asks for unselected ones too."""

    def __init__(self, selection: Selection, *, others: bool) -> None:
        self.selection, self.others = selection, others
        self.held_numbers: set[str] = set()  # What globs have matched in the files so far.
        named = filter(selection.is_named, selection.patterns)
        expected = (*named, *sorted(selection.learned, key=str), *selection.labels)
        self._expected = dict.fromkeys(map(str, expected))
        self._spellings: dict[str, str] = {}

    def hits(self, cells: Sequence[str]) -> tuple[int, bool]:
        """Return how many names a row holds, and whether a glob other than `*` matches in it."""
        named, by_glob = set(), False
        for cell in map(str.strip, cells):
            if cell in self._expected or not _NO_NAME.fullmatch(cell):
                with suppress(DataError):  # Two globs may match a cell that is no header's.
                    meant = self._meant(cell)
                    if meant in self._expected or meant == self.selection.time_field:
                        named.add(meant)
                    else:
                        by_glob |= self.selection.pattern_for(meant) not in (None, "*")
        return len(named), by_glob

    def selects(self, name: str) -> bool:
        """Whether a column is a feature if it holds numbers, or lists of them."""
        if _INDEX.fullmatch(name):
            return False
        return self.selection.feature_for(name) is not None or self.selection.spreads(name)

    def holding_numbers(self, columns: Sequence[str]) -> set[str]:
        """Return the columns in which text is a fault. `Age` beside `age` is not one of them."""
        selection, present = self.selection, set(columns)
        return {
            name
            for name in filter(self.selects, columns)
            if name in self.held_numbers or selection.holds_numbers(name)
            if (feature := selection.feature_for(name)) == name or feature not in present
        }

    def spell(self, cells: Sequence[str], path: str) -> list[str]:
        """Return a distinct name for each column, spelled as the user or an earlier file did."""
        names = [cell if cell in self._expected else cell.strip() for cell in cells]
        present, known = set(names), set(self._spellings.values())
        pattern_for = self.selection.pattern_for
        matched = set(map(pattern_for, names)) - {None}
        for at, name in enumerate(names):
            meant = self._meant(name)
            if meant not in self._expected and pattern_for(meant) in matched:
                meant = name  # Beside `x2`, the scaler judges whether `X1` is meant by `x*`.
            if meant == name and name not in self._expected and name not in known:
                meant = self._spellings.get(fold(name), name)
            names[at] = name if meant in present else meant
        for name, count in Counter(names).items():
            is_needed = name in self._expected or self.selection.is_time(name)
            if count > 1 and (is_needed or self.selects(name)):
                raise DataError(f"{path} has {count} columns named {name!r}; rename all but one")
        names = _distinct(names)
        self._spellings = {fold(name): name for name in names} | self._spellings
        return names

    def check(self, columns: Sequence[str], path: str, advice: str = "") -> None:
        """Refuse a file that has no feature or lacks the time field, and warn of other gaps."""
        selection = self.selection
        has = f"its columns are {listed(columns)}{advice}"
        if not any(map(self.selects, columns)):
            sought = dict.fromkeys(
                map(str, [*selection.patterns, *sorted(selection.learned, key=str)])
            )
            raise DataError(f"{path} has no column that matches {listed(list(sought))}; {has}")
        if selection.time_field and not any(map(selection.is_time, columns)):
            raise DataError(
                f"{path} has no column {selection.time_field!r} for --time-field; {has}"
            )
        present = {*columns, *map(self._meant, columns), *map(list_of, columns)} - {None}
        if absent := [name for name in self._expected if not {name, list_of(name)} & present]:
            log.warning("%s has no column %s; its values count as missing", path, listed(absent))

    def _meant(self, name: str) -> str:
        selection = self.selection
        if selection.is_time(name):
            return str(selection.time_field)
        return str(selection.label_for(name) or selection.feature_for(name) or name)


def _distinct(names: list[str]) -> list[str]:
    taken, counts = set(names), Counter[str]()
    distinct = []
    for name in names:
        counts[name] += 1
        if counts[name] > 1:
            while f"{name}_{counts[name]}" in taken:
                counts[name] += 1
            name = f"{name}_{counts[name]}"
        distinct.append(name)
    return distinct
