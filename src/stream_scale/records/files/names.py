"""Which of a file's columns are the ones that the user named."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase

from stream_scale.errors import DataError, listed
from stream_scale.scalers.selection import Selection, is_glob

log = logging.getLogger(__name__)


def fold(name: str) -> str:
    """Reduce a name to what stays the same when people retype it.

    >>> fold(" Load (MS) "), fold("load-ms")
    ('load_ms', 'load_ms')
    """
    name = unicodedata.normalize("NFC", name).casefold().strip().removesuffix(")")
    return re.sub(r"[\s_(-]+", "_", name)


class Names:
    """Matches the columns of one job's files to its features, group keys and time field."""

    def __init__(self, selection: Selection, *, others: bool) -> None:
        """Unless `others` is set, only the features and the labels are wanted."""
        self.selection, self.others = selection, others
        patterns = list(map(str, selection.patterns))
        named = [pattern for pattern in patterns if not is_glob(pattern)]
        self.keys = selection.labels
        self._numeric = dict.fromkeys([*named, *sorted(selection.learned)])
        self._globs = [pattern for pattern in patterns if pattern not in self._numeric]
        time_field = [selection.time_field] if selection.time_field else []
        self._expected = dict.fromkeys([*self._numeric, *self.keys, *time_field])
        # A name such as `temp [C]` looks like a glob, yet it matches itself exactly.
        self._literal = {glob for glob in self._globs if glob != "*"}
        self._seen = self._expected | dict.fromkeys(self._literal)
        self._folded = set(map(fold, self._seen))
        self._folded_globs = list(map(fold, self._literal))

    def hits(self, cells: Sequence[str]) -> tuple[int, bool]:
        """Return how many names a row holds, and whether a glob other than `*` matches in it."""
        folded = set(map(fold, cells))
        by_glob = any(fnmatchcase(name, glob) for glob in self._folded_globs for name in folded)
        return len(folded & self._folded), by_glob

    def holds_numbers(self, name: str) -> bool:
        """Whether text in this column is a fault."""
        return (name in self._numeric or name in self._literal) and name not in self.selection.by

    def note_numbers(self, name: str) -> None:
        """Remember for the files that follow that this column has held numbers."""
        self._numeric[name] = None

    def selects(self, name: str) -> bool:
        """Whether this column is a feature, provided that it holds numbers."""
        return bool(name) and self.selection.feature_for(name) is not None

    def spell(self, cells: Sequence[str], path: str) -> list[str]:
        """Return a distinct name for each column, spelled as the user or an earlier file did."""
        names = [cell if cell in self._seen else cell.strip() for cell in cells]
        present = set(names)
        absent = {fold(name): name for name in self._seen if name not in present}
        idle = [glob for glob in self._globs if not any(fnmatchcase(n, glob) for n in names)]
        names = [
            name if name in self._seen else absent.get(fold(name)) or _as_in_glob(name, idle)
            for name in names
        ]
        for name, count in Counter(names).items():
            if count > 1 and (name in self._expected or self.selects(name)):
                raise DataError(f"{path} has {count} columns named {name!r}; rename all but one")
        names = _distinct(names)
        self._seen.update(dict.fromkeys(names))
        return names

    def check(self, columns: Sequence[str], path: str, advice: str = "") -> None:
        """Refuse a file that has no feature or lacks the time field, and warn of other gaps."""
        time_field = self.selection.time_field
        has = f"its columns are {listed(columns)}{advice}"
        if not any(map(self.selects, columns)):
            sought = listed([*self._numeric, *self._globs])
            raise DataError(f"{path} has no column that matches {sought}; {has}")
        if time_field and time_field not in columns:
            raise DataError(f"{path} has no column {time_field!r} for --time-field; {has}")
        present = set(columns)
        if absent := [name for name in self._expected if name not in present]:
            log.warning("%s has no column %s; its values count as missing", path, listed(absent))


def _as_in_glob(name: str, globs: Sequence[str]) -> str:
    """Respell `Sensor 1` as `sensor_1` for `sensor_*`."""
    for glob in globs:
        if fnmatchcase(fold(name), fold(glob)):
            wild = re.escape(fold(glob)).replace(r"\*", "(.*)").replace(r"\?", "(.)")
            found = re.fullmatch(wild, fold(name))
            if found is None:
                return fold(name)
            parts = found.groups()
            literals = re.split(r"[*?]", glob)
            spelled = "".join(a + b for a, b in zip(literals, [*parts, ""], strict=True))
            return spelled.upper() if glob.isupper() else spelled
    return name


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
