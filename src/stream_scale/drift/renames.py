"""A new field that appears as a feature vanishes."""

from collections.abc import Collection
from difflib import SequenceMatcher
from typing import Any

from stream_scale.panes.history import MOST_FIELDS

_ALIKE, _SETTLED = 0.5, 3
_MOST_COMPARED = 50


class Renames:
    """`known` are the reference's fields. A new one needs a like name once it has been seen
    beside every feature in three batches. One batch may span a change, so it proves nothing."""

    def __init__(self, known: Collection[str]) -> None:
        self.batch = 0
        self.known = set(known)
        self._sightings: dict[str, set[int]] = {}

    def find(self, fields: set[str], vanished: Collection[Any], is_whole: bool) -> dict[Any, str]:
        """The likeliest new name of each vanished feature that has one."""
        unknown = sorted(fields - self.known)[:_MOST_COMPARED]
        new = {name for name in unknown if len(self._sightings.get(name, ())) < _SETTLED}
        if is_whole and not vanished and len(self._sightings) < MOST_FIELDS:
            for name in new:
                self._sightings.setdefault(name, set()).add(self.batch)
        lost = list(vanished)[:_MOST_COMPARED]
        likeness = {
            (old, name): SequenceMatcher(None, str(old).lower()[:99], name.lower()[:99]).ratio()
            for old in lost
            for name in unknown
        }
        found: dict[Any, str] = {}
        for old, name in sorted(likeness, key=lambda pair: -likeness[pair]):
            is_likely = (name in new and len(new) <= len(lost)) or likeness[old, name] >= _ALIKE
            if is_likely and old not in found and name not in found.values():
                found[old] = name
        return found
