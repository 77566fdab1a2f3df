"""A new field that appears as a feature vanishes."""

from collections.abc import Collection
from difflib import SequenceMatcher
from typing import Any

from stream_scale.panes.history import MOST_FIELDS

_ALIKE = 0.5
_MOST_COMPARED = 50


class Renames:
    """`known` are the reference's fields. A new one in a window with every feature joins them."""

    def __init__(self, known: Collection[str]) -> None:
        self._known = set(known)

    def find(self, fields: set[str], vanished: Collection[Any], is_whole: bool) -> dict[Any, str]:
        """The likeliest new name of each vanished feature that has one."""
        new = sorted(fields - self._known)[:_MOST_COMPARED]
        if is_whole and not vanished:
            self._known.update(new[: max(2 * MOST_FIELDS - len(self._known), 0)])
        lost = list(vanished)[:_MOST_COMPARED]
        likeness = {
            (old, name): SequenceMatcher(None, str(old).lower()[:99], name.lower()[:99]).ratio()
            for old in lost
            for name in new
        }
        found: dict[Any, str] = {}
        for old, name in sorted(likeness, key=lambda pair: -likeness[pair]):
            is_likely = len(new) <= len(lost) or likeness[old, name] >= _ALIKE
            if is_likely and old not in found and name not in found.values():
                found[old] = name
        return found
