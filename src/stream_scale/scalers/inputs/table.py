"""A batch, as the scalers see it."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stream_scale.errors import DataError, listed
from stream_scale.scalers.core.columns import Columns
from stream_scale.scalers.core.record_engine import RecordEngine
from stream_scale.scalers.core.respellings import kin_of, refuse_ambiguous
from stream_scale.scalers.core.row_groups import Grouping
from stream_scale.scalers.core.slots import Slot


class Labels(NamedTuple):
    """A field that names things, such as a group's key. Row `i` holds `values[codes[i]]`.

    The values stand as the format gave them: text, numbers, dates, or None where there is none.
    Two of them may spell one key.
    """

    codes: NDArray[np.intp]
    values: list[Any]

    @classmethod
    def of(cls, values: list[Any]) -> Self:
        return cls(np.arange(len(values)), values)


class Table(ABC):
    """The numeric features of a batch, each at a *place*, and the output that is made from them."""

    engine: RecordEngine
    rows: int
    slots: list[Slot]
    names: Sequence[Any]  # Of every column, as they are written.
    apart: Sequence[Any] = ()  # Columns that turned out to respell nothing.

    @abstractmethod
    def column(self, place: int) -> NDArray[Any]:
        """Return a feature's values."""

    @abstractmethod
    def labels(self, name: Hashable) -> Labels:
        """Return the values of the column with this written name."""

    @abstractmethod
    def prepare(self, scaled: Sequence[int], *, keep_raw: bool) -> None:
        """Make the output. The features at the places in `scaled` must then all be written."""

    @abstractmethod
    def target(self, place: int) -> NDArray[Any]:
        """Return where a feature's scaled values go."""

    @abstractmethod
    def result(self) -> Any:
        """Return the output, of the same kind as the input."""

    def read(self, places: Sequence[int]) -> Columns:
        return Columns(self.rows, [(self.column(place), (0,)) for place in places])

    def write(self, places: Sequence[int]) -> Columns:
        return Columns(self.rows, [(self.target(place), (0,)) for place in places])

    def add_gaps(self, features: Sequence[Any]) -> None:  # noqa: B027
        """Get a column of nulls for each of these that it lacks, if its kind can grow."""

    def mapped(self) -> list[int]:
        """Return the places of the features that are scaled one by one, and not as rows."""
        return [place for place, slot in enumerate(self.slots) if not slot.rule.norm]

    def pick(self, places: Sequence[int]) -> list[Slot]:
        slots = self.slots
        return slots if len(places) == len(slots) else [slots[place] for place in places]

    def grouping(self) -> Grouping | None:
        """Return each row's group, or None if the scaler has no groups."""
        return Grouping(*self.row_keys()) if self.engine.by else None

    def row_keys(self) -> Labels:
        """Return the distinct keys of the rows' groups, with None for rows that have none."""
        codes, keys = self.keys(self.engine.by[0])
        keys = [(key,) for key in keys] if len(self.engine.by) > 1 else keys
        for name in self.engine.by[1:]:
            more, parts = self.keys(name)
            pairs, codes = np.unique(codes * len(parts) + more, return_inverse=True)
            keys = [
                (*keys[pair // len(parts)], parts[pair % len(parts)]) for pair in pairs.tolist()
            ]
        used = np.flatnonzero(np.bincount(codes, minlength=len(keys)))
        places: dict[Any, int] = {}
        renumbered = np.zeros(len(keys), np.int64)
        whole = [None if type(key) is tuple and None in key else key for key in keys]
        renumbered[used] = [places.setdefault(whole[code], len(places)) for code in used.tolist()]
        return Labels(renumbered[codes], list(places))

    def keys(self, label: Hashable) -> Labels:
        """Return each row's value of a label as a key, from its exact name or else a respelling."""
        places: dict[Any, int] = {None: 0}

        def codes_in(name: Hashable) -> NDArray[np.intp]:
            codes, values = self.labels(name)
            return self.engine.keys.encode(values, places)[codes]

        exact = codes_in(label) if label in self.label_names else np.zeros(self.rows, np.intp)
        found, source = exact, None
        for name in [] if exact.all() else self.label_names:
            if name != label and self.engine.slots.selection.label_for(name) == label:
                codes = np.where(exact == 0, codes_in(name), 0)
                if ((codes != found) & (codes != 0) & (found != 0)).any():
                    refuse_ambiguous(name, (label,), source)
                found, source = np.maximum(found, codes), name
        return Labels(found, list(places))

    @property
    def label_names(self) -> Sequence[Any]:
        return self.names


def is_wanted(slot: Slot) -> bool:
    return slot.rule is not None or slot.meant is not None


def refuse_featureless(engine: RecordEngine, names: Sequence[Any]) -> None:
    """Refuse a batch with these columns, none of which is a feature, if any feature is known."""
    rules = engine.slots.selection.rules
    sought = [*filter(engine.has_values, engine.slots.names), *(n for n in rules if n != "*")]
    if sought and not all(rule.kind == "profile" for rule in rules.values()):
        raise DataError(
            f"the batch has none of the scaler's features, such as {sought[0]!r}; "
            f"its columns are {listed(list(names)) or 'none'}"
        )


def slots_for(engine: RecordEngine, names: Sequence[Hashable]) -> list[Slot]:
    """Return each column's slot. A respelling that has no rival gets that of its feature."""
    slots = list(map(engine.slots.top, names))
    if not any([slot.meant for slot in slots]):  # noqa: C419 (twice as fast on a wide batch)
        return slots
    claims = Counter(name for slot in slots for name in slot.meant or [slot.name])
    exact = [slot.name for slot in slots if not slot.meant]
    for place, slot in enumerate(slots):
        is_alone = slot.meant and len(slot.meant) == claims[slot.meant[0]] == 1
        if is_alone and not kin_of(engine, slot, exact):
            slots[place] = engine.slots.top(slot.meant[0])
    return slots


def output_type(dtype: np.dtype[Any]) -> type[np.floating[Any]]:
    return np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64


def column_names(
    engine: RecordEngine, width: int, given: Sequence[Hashable] | None
) -> Sequence[Any]:
    """Return the names of a matrix's columns. Positions are never matched to names by guessing."""
    if given is not None:
        if len(given) != width or len(set(given)) != width:
            raise DataError(f"columns= must have {width} different names, one for each column")
        return given
    names = range(width)
    selection = engine.slots.selection
    expected = engine.slots.names or [name for name in selection.patterns if name != "*"]
    for name in (*selection.by, *expected):
        if type(name) is not int:
            raise DataError(
                f"the scaler knows its features by name, such as {name!r}, and an array has no "
                "names; pass columns=[...] or a frame"
            )
        if name >= width:
            raise DataError(f"the array has {width} columns, but the scaler needs column {name}")
    return names
