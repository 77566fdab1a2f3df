"""What a scaler has learned about its records, beside their numbers."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import filterfalse, islice
from typing import Any

from stream_scale.scalers.selection import Selection

MAX_ROW_NAMES = 100_000  # A scaler must stay small on a stream of ever new words.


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

    def arranged(
        self, selection: Selection, known: list[Any], features: Collection[Any]
    ) -> list[Any]:
        """Return the features by name or glob, and within a glob in the order that they came.

        A name or glob that has no feature yet holds its own place.
        """
        by_pattern: dict[Any, list[Any]] = {}
        met = [name for name in self.met if name in features or name in self.row_names]
        names = [*self.order, *met, *known, *self.row_names, *selection.patterns]
        for name in dict.fromkeys(names):
            is_pattern = name in selection.rules
            pattern = name if is_pattern else "*" if selection.only_rule else None
            if pattern is None and (pattern := selection.pattern_for(name)) is None:
                continue
            found = by_pattern.setdefault(pattern, [])
            if name in features or name in self.row_names:
                found.append(name)
        return [name for pattern, names in by_pattern.items() for name in names or [pattern]]


def places_of(order: list[Any], selection: Selection) -> dict[Any, int]:
    """Number the features of an order. A glob that has none is left out."""
    idle = {name for name in selection.patterns if not selection.is_named(name)}
    features = (name for name in order if name not in idle or name in selection.learned)
    return {name: place for place, name in enumerate(features)}
