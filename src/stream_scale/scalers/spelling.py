"""What stays the same in a field's name when people and programs retype it."""

import re
import unicodedata
from fnmatch import fnmatchcase
from functools import lru_cache

# `f[1-9]` is a glob. A unit after a space, `speed [km/h]`, and an index, `x[0]`, are plain names.
GLOB_MARK = re.compile(r"[*?]|(?<!\s)\[[^\]]{2,}\]")
_WILDCARD = re.compile(r"([*?]|\[[^\]]+\])")
_HUMP = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_GAP = re.compile(r"[\s_()\[\]-]+")
_NEEDLESS_GAP = re.compile(r"(?<!\d)[_.]|[_.](?!\d)")
_LONGEST = 256


def is_glob(pattern: object) -> bool:
    return isinstance(pattern, str) and GLOB_MARK.search(pattern) is not None


def fold(name: str) -> str:
    """Return the same text for every spelling of a name.

    Case, spaces, brackets, `_`, `-` and `.` do not count, except where they part two digits. A
    leading `_` counts, since it marks a system's own field.

    >>> {fold(name) for name in ["load_ms", "loadMs", " Load (ms)", "LOAD-MS"]}
    {'loadms'}
    >>> fold("x_1_1") == fold("x_11"), fold("_id") == fold("id")
    (False, False)
    """
    return _folded(name) if len(name) <= _LONGEST else name


@lru_cache(maxsize=4096)
def _folded(name: str) -> str:
    letters = _NEEDLESS_GAP.sub("", _words(name))
    return name if not letters else "_" + letters if name.startswith("_") else letters


def _words(name: str) -> str:
    """`CPU.loadMs` becomes `cpu.load_ms`."""
    parted = _GAP.sub("_", _HUMP.sub("_", unicodedata.normalize("NFC", name)).casefold())
    return ".".join(part.strip("_") for part in parted.split("."))


class Glob:
    """A pattern for dotted names. `*` crosses dots, so it matches at any depth."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        pieces = _WILDCARD.split(pattern)
        self._literals, self._wildcards = pieces[::2], pieces[1::2]
        # A class of letters, as in `[A-Z]*`, asks for one spelling.
        self._is_loose = any(self._literals) and not any(map(str.isalpha, "".join(self._wildcards)))
        self._loose = [_words(f"0{literal}0")[1:-1] for literal in map(_unhumped, self._literals)]

    def matches(self, name: str) -> bool:
        return fnmatchcase(name, self.pattern)

    def leads_into(self, name: str) -> bool:
        """Whether it may match something inside a field of this name."""
        if _may_start(f"{name}.", self._literals, self._wildcards):
            return True
        return self._is_loose and _may_start(f"{_words(name)}.", self._loose, self._wildcards)

    def respelt(self, name: str) -> str | None:
        """Return a name in the pattern's own spelling, if it matches in another.

        >>> Glob("sensor_*").respelt("Sensor 1"), Glob("sensor_*").respelt("sensors")
        ('sensor_1', None)
        """
        if not self._is_loose or len(name) > _LONGEST or name.startswith("_"):
            return None
        rest = _words(name)
        if not fnmatchcase(rest, _joined(self._loose, self._wildcards)):
            return None
        found = []
        for place, wildcard in enumerate(self._wildcards):
            rest = rest[len(self._loose[place]) :]
            after = _joined(self._loose[place + 1 :], self._wildcards[place + 1 :])
            ends = range(len(rest) + 1) if wildcard == "*" else [1]
            end = next(end for end in ends if fnmatchcase(rest[end:], after))
            found.append(rest[:end].upper() if self.pattern.isupper() else rest[:end])
            rest = rest[end:]
        return _joined(self._literals, found)


def _unhumped(literal: str) -> str:
    return _HUMP.sub("_", literal).lower()


def _joined(literals: list[str], between: list[str]) -> str:
    return "".join(a + b for a, b in zip(literals, [*between, ""], strict=True))


def _may_start(start: str, literals: list[str], wildcards: list[str]) -> bool:
    """Whether a longer name that begins with `start` can match."""
    for literal, wildcard in zip(literals, [*wildcards, ""], strict=True):
        if not start.startswith(literal):
            return literal.startswith(start)
        start = start[len(literal) :]
        if wildcard == "*" or not start:
            return bool(wildcard)
        if not fnmatchcase(start[0], wildcard):
            return False
        start = start[1:]
    return False
