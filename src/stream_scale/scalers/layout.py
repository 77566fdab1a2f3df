"""What a scaler has learned about its records, beside their numbers."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import filterfalse, islice
from typing import Any

from stream_scale.errors import DataError
from stream_scale.scalers.selection import Selection

MAX_ROW_NAMES = 100_000  # A scaler must stay small on a stream of ever new words.
MAX_AWAITED = 5000


@dataclass
class Layout:
    """`order` starts as the names and globs as they were given, or as the order that was stored.

    `met` has the selected fields as they first came, whatever they held, which is the one order
    that records and the columns of a batch agree on.

    `has_bare_records` says that some record had no value of any feature. `from_version_1` says that
    some were learned by a release whose globs did not look into objects.
    """

    order: list[Any]
    met: dict[Any, None] = field(default_factory=dict)
    row_names: dict[Any, None] = field(default_factory=dict)
    has_bare_records: bool = False
    from_version_1: bool = False

    def meet(self, names: Iterable[Any]) -> None:
        new = filterfalse(self.met.__contains__, names)
        self.met |= dict.fromkeys(islice(new, MAX_ROW_NAMES - len(self.met)))

    def note_row(self, name: Any) -> None:
        """Remember a Normalizer's feature, which no bank holds."""
        if len(self.row_names) < MAX_ROW_NAMES:
            self.row_names[name] = None

    def sequence(self, known: Iterable[Any]) -> list[Any]:
        """Return every name and glob, in the order that decides the features' places."""
        return list(dict.fromkeys([*self.order, *self.met, *known, *self.row_names]))

    def with_awaited(
        self, selection: Selection, known: list[Any], features: Collection[Any]
    ) -> list[Any]:
        """Return the `sequence` to be stored, if some of its fields may yet become features."""
        settled, names = {*features, *self.row_names, *selection.rules}, self.sequence(known)
        others = (name for name in names if name not in settled and _may_await(selection, name))
        awaited = set(islice(others, MAX_AWAITED))
        return [name for name in names if name in settled or name in awaited] if awaited else []

    def arranged(
        self, selection: Selection, known: list[Any], features: Collection[Any]
    ) -> list[Any]:
        """Return the features by name or glob, and within a glob in the order that they came.

        A name or glob that has no feature yet holds its own place.
        """
        by_pattern: dict[Any, list[Any]] = {}
        for name in dict.fromkeys([*self.sequence(known), *selection.patterns]):
            if name in features or name in self.row_names:
                pattern = "*" if selection.only_rule else selection.pattern_for(name)
                by_pattern.setdefault(pattern, []).append(name)
            elif name in selection.rules:
                by_pattern.setdefault(name, [])
        by_pattern.pop(None, None)
        return [name for pattern, names in by_pattern.items() for name in names or [pattern]]


def _may_await(selection: Selection, name: Any) -> bool:
    """Whether a field is selected, and JSON can hold its name."""
    is_plain = name.isprintable() if type(name) is str else type(name) is int and abs(name) < 2**53
    try:
        return is_plain and selection.pattern_for(name) is not None
    except DataError:  # Two globs match it.
        return False


def places_of(order: list[Any], selection: Selection) -> dict[Any, int]:
    """Number the features of an order. A glob that has none is left out."""
    idle = {name for name in selection.patterns if not selection.is_named(name)}
    features = (name for name in order if name not in idle or name in selection.learned)
    return {name: place for place, name in enumerate(features)}
