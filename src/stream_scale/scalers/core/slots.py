"""Remembers what each field is, so that patterns are matched once per name and not per record."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import cython
import numpy as np

from stream_scale.errors import DataError
from stream_scale.scalers.selection import list_of

if not cython.compiled:
    from stream_scale.scalers.core.features import Feature
    from stream_scale.scalers.core.rules import Rule

MAX_FEATURES = cython.declare(cython.Py_ssize_t, 5_000_000)
SPARE_SLOTS = cython.declare(cython.Py_ssize_t, 50_000)  # For fields that are not features.
MAX_APART = 1000
NUMPY_SCALAR = cython.declare(type, np.generic)


class Slot:
    """One field of the records. A cache, and no part of a scaler's state."""

    name: Any  # The key, after the dotted path to it.
    rule: Rule  # None for a field that passes through.
    named: cython.bint  # By its exact name, and not by a glob.
    key: Any  # With `keep_raw`: the key as it is written, and where the unscaled value is kept.
    raw_key: Any
    index: cython.Py_ssize_t  # The feature's place in a bank, or -1 while it is unknown.
    feature: Feature  # That of the overall bank, once it has been looked up; or None.
    meant: tuple[Any, ...]  # The features whose names this one respells, or None.
    whole: Any  # For a feature at a position in a list: the list's name. Otherwise None.
    dotted: cython.bint  # Whether the key has a dot, so that a nested field may have its name.
    met: cython.bint  # Whether the layout has been told of it.
    explored: cython.bint  # Whether the next three are set.
    label: Any  # Which of the plan's labels this field is, or None.
    children: dict[Hashable, Slot]  # None unless the plan reaches into an object in this field.
    positions: list[Slot]  # None unless a list in this field holds features.


class Slots:
    """The slots of one scaler, and the places that its features have in every bank."""

    def __init__(self, selection: Any) -> None:
        self.indexes: dict[Hashable, int] = {}
        self.names: list[Hashable] = []
        self.follow(selection)

    def follow(self, selection: Any) -> None:
        """Take on a plan with the same rules."""
        self.selection = selection
        self.forget()
        self.only_rule: Rule = selection.only_rule
        self.learned: frozenset[Any] = selection.learned

    def forget(self) -> cython.void:
        """Empty the cache."""
        self.root: Slot = new_root()
        self.cached = 0
        self.last_heading: Any = None, None

    def keep_apart(self, names: Iterable[Any]) -> None:
        """Remember that these names respell nothing."""
        apart = self.selection.apart.union(names)
        if len(self.selection.apart) < min(len(apart), MAX_APART):
            self.follow(replace(self.selection, apart=apart))

    def top(self, key: Any) -> Slot:
        """Return the slot of a top-level field, or of a full dotted name."""
        return self.find(self.root, key)

    def find(self, parent: Slot, key: Any) -> Slot:
        slot: Slot = cython.cast(Slot, parent.children.get(key))
        if slot is not None:
            return slot
        name = key.item() if isinstance(key, NUMPY_SCALAR) else key
        slot = self._new(name if parent.name is None else f"{parent.name}.{key}", key)
        parent.children[key] = slot
        return slot

    def position(self, parent: Slot, index: cython.Py_ssize_t) -> Slot:
        while len(parent.positions) <= index:
            count: cython.Py_ssize_t = len(parent.positions)
            slot: Slot = self._new(f"{parent.name}[{count}]", None)
            if len(parent.positions) == count:  # Another thread may have come in meanwhile.
                parent.positions.append(slot)
        return parent.positions[index]

    def explore(self, slot: Slot) -> cython.Py_ssize_t:
        """Few fields hold an object, a list or a respelt key, so the plan is asked only then."""
        if not slot.explored:
            if self.selection.reaches_into(slot.name) and slot.children is None:
                slot.children = {}
            if self.selection.spreads(slot.name) and slot.positions is None:
                slot.positions = []
            slot.label, slot.explored = self.selection.label_for(slot.name), True
        return 0

    def _new(self, name: Any, key: Any) -> Slot:
        if self.cached > SPARE_SLOTS + 2 * len(self.names):  # Ever new names must not fill memory.
            self.forget()
        self.cached += 1
        slot: Slot = Slot.__new__(Slot)
        slot.index, slot.name, slot.rule = -1, name, self.only_rule
        slot.dotted = type(key) is str and "." in key
        if slot.rule is None:
            slot.rule = self.selection.rule_for(name)
            slot.named = slot.rule is not None and self.selection.is_named(name)
            slot.whole = list_of(name) if slot.named and name not in self.selection.rules else None
            if key is not None and self.selection.keep_raw:
                slot.key, slot.raw_key = key, f"{key}_raw"
        elif not self.learned or name in self.learned:
            return slot
        meant = self.selection.respelt(name)
        if meant:
            slot.meant = meant
        return slot

    def index_of(self, slot: Slot) -> cython.Py_ssize_t:
        if slot.index < 0:
            slot.index = self.indexes.get(slot.name, -1)
        return slot.index

    def admit(self, slot: Slot) -> cython.Py_ssize_t:
        """Return the feature's place, which it gets now if it is new."""
        if self.index_of(slot) < 0:
            slot.index = self.indexes[slot.name] = len(self.names)
            self.names.append(slot.name)
        return slot.index

    def has_room(self, newcomers: cython.Py_ssize_t) -> cython.bint:
        return len(self.names) + newcomers <= MAX_FEATURES

    def check_room(self, newcomers: cython.Py_ssize_t) -> cython.Py_ssize_t:
        if not self.has_room(newcomers):
            raise DataError(f"a scaler holds at most {MAX_FEATURES:,} features")
        return 0


@cython.cfunc
def new_root() -> Slot:
    root: Slot = Slot.__new__(Slot)
    root.children = {}
    return root
