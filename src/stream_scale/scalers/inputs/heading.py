"""What the names of a batch's columns stand for."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from stream_scale.errors import DataError, counted, listed
from stream_scale.scalers.core.record_engine import RecordEngine
from stream_scale.scalers.core.respellings import kin_of


class Heading:
    """`every` column's slot, and the `positions` and `slots` of those that may be features."""

    def __init__(self, engine: RecordEngine, names: Sequence[Any]) -> None:
        self.names = names
        self.every = list(map(engine.slots.top, names))
        # Whether no column is a respelling or a list's position.
        self.is_plain = not [slot for slot in self.every if slot.meant or slot.whole]
        self.respells = not self.is_plain and any(slot.meant for slot in self.every)
        if self.respells:
            self._resolve(engine)
        self.positions = [i for i, slot in enumerate(self.every) if slot.rule or slot.meant]
        self.slots = [self.every[position] for position in self.positions]
        self.is_met = False
        self.sparse: Any = None  # What a sparse matrix makes of them.

    def meet(self, engine: RecordEngine) -> None:
        """Tell the layout of these columns, once a batch of them is learned."""
        if not self.is_met:
            self.is_met = True
            names = [slot.name for slot in self.slots]
            if self.respells:
                names = [name for slot in self.slots for name in (*(slot.meant or ()), slot.name)]
            engine.layout.meet(names)

    def _resolve(self, engine: RecordEngine) -> None:
        """A respelling that has no rival gets the slot of its feature."""
        claims = Counter(name for slot in self.every for name in slot.meant or [slot.name])
        exact = [slot.name for slot in self.every if not slot.meant]
        for position, slot in enumerate(self.every):
            is_alone = slot.meant and len(slot.meant) == claims[slot.meant[0]] == 1
            if is_alone and not kin_of(engine, slot, exact):
                self.every[position] = engine.slots.top(slot.meant[0])


def heading_of(engine: RecordEngine, width: int, given: Sequence[Hashable] | None) -> Heading:
    """Most batches have the columns of the one before, so the last heading is kept."""
    given = [given] if isinstance(given, str) and width == 1 else given
    key = width, None if given is None else list(given), len(engine.slots.names)
    heading: Heading
    last_key, heading = engine.slots.last_heading
    if key != last_key:
        names = _names(engine, *key[:2])  # New features may rule out an array without names.
        if last_key is None or key[:2] != last_key[:2]:
            heading = Heading(engine, names)
        if engine.frozen or not heading.respells:
            engine.slots.last_heading = key, heading
    return heading


def _names(engine: RecordEngine, width: int, given: Sequence[Hashable] | None) -> Sequence[Any]:
    """Return the names of a matrix's columns. Positions are never matched to names by guessing."""
    if given is not None:
        if len(given) != width or len(set(given)) != width:
            raise DataError(
                f"columns= must have {counted(width, 'different name')}, one for each column"
            )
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
            raise DataError(
                f"the array has {counted(width, 'column')}, but the scaler needs column {name}"
                + "; if it is one row, pass [row]" * (width == 1)
            )
    return names


def check_not_by_number(engine: RecordEngine, names: Sequence[Any]) -> None:
    """A scaler that has learned an array would take named columns for new ones, and give zeros."""
    known = engine.slots.names or engine.slots.selection.patterns
    if engine.frozen or type(known[0]) is not int or isinstance(names, range):
        return
    if set(map(type, names)) == {str} and set(map(type, known)) == {int}:
        raise DataError(
            "the scaler knows its features by column number, and this batch has names, such as "
            f"{names[0]!r}; pass an array, or learn with columns=[...]"
        )


def refuse_featureless(engine: RecordEngine, names: Sequence[Any]) -> None:
    """Refuse a batch with these columns, none of which is a feature, if any feature is known."""
    rules = engine.slots.selection.rules
    sought = [*filter(engine.has_values, engine.slots.names), *(n for n in rules if n != "*")]
    if sought and not all(rule.kind == "profile" for rule in rules.values()):
        raise DataError(
            f"the batch has none of the scaler's features, such as {sought[0]!r}; "
            f"its columns are {listed(list(names)) or 'none'}"
        )
