# cython: boundscheck=False
"""Learning and transforming one record at a time."""

from __future__ import annotations

from collections import abc
from typing import Any

import cython
import numpy as np
from cython.cimports.cpython.list import PyList_GET_ITEM
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.libc.math import INFINITY, NAN, isfinite

from stream_scale.errors import ConfigError
from stream_scale.scalers.layout import Layout

if not cython.compiled:
    from stream_scale.mappings.mapping import Mapping
    from stream_scale.mappings.norms import normalize
    from stream_scale.scalers.core.bank import Bank
    from stream_scale.scalers.core.banks import Engine
    from stream_scale.scalers.core.features import Feature
    from stream_scale.scalers.core.fields import NOTHING, NUMBER, PASSING, Fields, as_dict
    from stream_scale.scalers.core.gaps import absent_from, fill_gaps, filled_features, with_null
    from stream_scale.scalers.core.keys import Keys
    from stream_scale.scalers.core.outputs import Pattern, Writer
    from stream_scale.scalers.core.respellings import key_in, resolve
    from stream_scale.scalers.core.rules import Rule
    from stream_scale.scalers.core.slots import Slot
    from stream_scale.scalers.core.turns import Turn
    from stream_scale.scalers.core.values import seconds
    from stream_scale.sketches.memory import allocate, doubles

NOT_INVERTIBLE = "a Normalizer has no inverse, since it discards each row's length"


# These three are the public classes' methods. A Python method around each would add a tenth.
def learn_one(self: Any, x: abc.Mapping[Any, Any], t: Any = None) -> None:
    """Learn a record. A window by time needs `t`: a datetime, or seconds since 1970."""
    engine: RecordEngine = self._engine
    engine.turn.take()
    try:
        engine._learn(x, t)
    finally:
        engine.turn.leave()


def transform_one(self: Any, x: abc.Mapping[Any, Any]) -> dict[Any, Any]:
    """Return a new record with its features scaled and all else as it was."""
    engine: RecordEngine = self._engine
    return engine._map_in_turn(x, False)


def inverse_transform_one(self: Any, x: abc.Mapping[Any, Any]) -> dict[Any, Any]:
    """Return a new record with its features back on their own scale."""
    engine: RecordEngine = self._engine
    return engine._map_in_turn(x, True)


class Workspace:
    """The scratch state of one call."""

    # Two patterns take turns, since a caller often still holds the last output.
    pattern: Pattern | None
    resting: Pattern | None

    def __init__(self) -> None:
        self.fields, self.writer = Fields(), Writer()
        self.last_shape = -1


class RecordEngine(Engine):
    idle: Workspace | None

    def __init__(self, selection: Any, *, frozen: cython.bint = False) -> None:
        Engine.__init__(self, selection, frozen=frozen, pass_unknown=selection.passes_unknown)
        self.turn, self.keys, self.layout = Turn(), Keys(), Layout(list(selection.patterns))
        self.fills = selection.fills
        self.filled_names: dict[Any, None] = {}
        self.filled_from = -1  # How many names were known when those were listed.

    def has_values(self, name: Any) -> cython.bint:
        """Whether the feature of exactly this name has held a number."""
        feature: Feature = self.overall.get(self.slots.indexes.get(name, -1))
        return feature is not None and feature.seen > 0

    def knows(self, name: Any) -> bool:
        """Whether the field of exactly this name is a feature, and not perhaps one of text."""
        learned = name in self.slots.learned or self.has_values(name)
        return learned or name in self.layout.row_names or self.slots.top(name).named

    def filled(self) -> abc.Collection[Any]:
        """Return the features that are added where they are absent. A list's positions are not."""
        if not self.fills:
            return ()
        count: cython.Py_ssize_t = len(self.slots.names) + len(self.layout.row_names)
        if count != self.filled_from:
            self.filled_names, is_final = filled_features(self)
            self.filled_from = count if is_final else -1
        return self.filled_names

    def has_full_feature(self, slots: list[Slot]) -> bool:
        """Whether every record so far has had a value of one of these features."""
        for slot in slots:
            feature: Feature = self.overall.get(self.slots.index_of(slot))
            if feature is not None and feature.seen == self.overall.records:
                return True
        return False

    def check_position(self, slot: Slot) -> cython.Py_ssize_t:
        """Refuse a list in a feature that has held single numbers."""
        if slot.whole is not None and self.has_values(slot.whole):
            self.refuse_text(self.slots.top(slot.whole), "a list")
        return 0

    def _learn(self, x: Any, t: Any) -> cython.Py_ssize_t:
        """Check every field first and learn afterwards, so a refused record changes nothing."""
        record: dict[Any, Any] = x if type(x) is dict else as_dict(x)
        time: float = seconds(t) if self.needs_time else -INFINITY
        key = self._group_key(record) if self.by else None
        space: Workspace = self._take_workspace()
        fields: Fields = space.fields
        fields.read(self, record)
        apart = resolve(self, fields) if fields.respelt else None
        self._check(fields)
        if apart:
            self.slots.keep_apart(apart)
        is_bare: cython.bint = True
        overall: Bank = self.overall
        overall.tick(time)
        group: Bank | None = None if key is None else self.learning_group(key)
        place: cython.Py_ssize_t
        slot: Slot
        slots: list[Any] = fields.slots
        numbers, kinds = fields.numbers, fields.kinds
        for place in range(fields.count):
            if kinds[place] not in (NUMBER, NOTHING):
                continue
            held = PyList_GET_ITEM(slots, place)
            if cython.cast(Slot, held).feature is None:
                slot = slots[place]
                if slot.rule.norm:
                    if isfinite(numbers[place]):
                        self.layout.note_row(slot.name)
                        is_bare = False
                    continue
                slot.feature = overall.ensure(self.slots.admit(slot), slot.rule)
            number: float = numbers[place]
            if isfinite(number):
                is_bare = False
                cython.cast(Slot, held).feature.learn(number, overall)
                if group is not None:
                    slot = slots[place]
                    group.ensure(slot.index, slot.rule).learn(number, group)
        if is_bare:
            self.layout.has_bare_records = True
        self.idle = space
        return 0

    def _take_workspace(self) -> Workspace:
        """Another thread that comes in meanwhile finds none, and makes its own."""
        space, self.idle = self.idle, None
        return Workspace() if space is None else space

    def _group_key(self, record: dict[Any, Any]) -> Any:
        """One text, or a tuple of them. None if a part is missing."""
        if len(self.by) == 1:
            return key_in(self, self.keys, record, self.by[0])
        parts = tuple([key_in(self, self.keys, record, name) for name in self.by])
        return None if None in parts else parts

    def _check(self, fields: Fields) -> cython.Py_ssize_t:
        if not (self.checks_signs or fields.positions) and self.slots.has_room(fields.count):
            return 0
        newcomers: cython.Py_ssize_t = 0
        place: cython.Py_ssize_t
        for place in range(fields.count):
            slot: Slot = cython.cast(Slot, fields.slots[place])
            if fields.kinds[place] in (NUMBER, NOTHING):
                self.check_sign(slot, fields.numbers[place])
                if self.slots.index_of(slot) < 0:
                    self.check_position(slot)
                    newcomers += 1
        return self.slots.check_room(newcomers)

    def _map_in_turn(self, x: Any, inverse: cython.bint) -> dict[Any, Any]:
        if self.frozen:
            return self._map_record(x, inverse)
        self.turn.take()
        try:
            return self._map_record(x, inverse)
        finally:
            self.turn.leave()

    def _map_record(self, x: Any, inverse: cython.bint) -> dict[Any, Any]:
        record: dict[Any, Any] = x if type(x) is dict else as_dict(x)
        group: Bank | None = self.group(self._group_key(record)) if self.by else None
        space: Workspace = self._take_workspace()
        fields: Fields = space.fields
        self._read(fields, record)
        if self.fills and not inverse:
            absent: list[Any] = absent_from(fields, self.filled())
            for name in absent:
                record = with_null(record, name, self.filled(), "")
            if absent:
                self._read(fields, record)
            fill_gaps(self, fields, group)
        self._scale(fields, group, inverse)
        steady: cython.bint = fields.flat and fields.shape == space.last_shape
        space.last_shape = fields.shape
        keep_raw: cython.bint = self.keep_raw and not inverse
        output: dict[Any, Any]
        if steady and 2 * fields.others < fields.count:
            space.pattern, space.resting = space.resting, space.pattern
            if space.pattern is None or space.pattern.shape != fields.shape:
                space.pattern = Pattern(fields)
            output = space.pattern.filled(fields, record)
        else:
            output = record.copy()
            place: cython.Py_ssize_t
            for place in range(fields.count if fields.flat else 0):
                if fields.kinds[place] == NUMBER:
                    output[fields.keys[place]] = fields.numbers[place]
        if keep_raw or not fields.flat:
            space.writer.cursor, space.writer.keep_raw = 0, keep_raw
            space.writer.write(self, fields, record, output, not fields.flat)
        self.idle = space
        return output

    def _read(self, fields: Fields, record: dict[Any, Any]) -> cython.Py_ssize_t:
        fields.read(self, record)
        if fields.respelt:
            resolve(self, fields)
        return 0

    def vector(self, x: Any, places: dict[Any, int]) -> Any:
        """Return a record's scaled features in their `places`, with NaN in a gap."""
        record: dict[Any, Any] = as_dict(x)
        group: Bank | None = self.group(self._group_key(record)) if self.by else None
        space: Workspace = self._take_workspace()
        fields: Fields = space.fields
        self._read(fields, record)
        if self.fills:
            absent: list[Any] = absent_from(fields, places)
            if absent:
                self._read(fields, dict.fromkeys(absent) | record)
            fill_gaps(self, fields, group)
        self._scale(fields, group, False)
        output = np.empty(len(places))
        numbers: cython.p_double = doubles(output)
        place: cython.Py_ssize_t
        for place in range(len(places)):
            numbers[place] = NAN
        for place in range(fields.count):
            if fields.kinds[place] == NUMBER:
                index: cython.Py_ssize_t = places.get(
                    cython.cast(Slot, fields.slots[place]).name, -1
                )
                if 0 <= index < len(places):
                    numbers[index] = fields.numbers[place]
        self.idle = space
        return output

    def _scale(self, fields: Fields, group: Bank | None, inverse: cython.bint) -> cython.Py_ssize_t:
        """Replace the fields' numbers by their scaled values."""
        overall: Bank = self.overall
        usual: cython.bint = not inverse and not self.checks_signs
        has_rows: cython.bint = False
        numbers, kinds = fields.numbers, fields.kinds
        slots: list[Any] = fields.slots
        place: cython.Py_ssize_t
        for place in range(fields.count):
            if kinds[place] != NUMBER:
                continue
            number: float = numbers[place]
            held = PyList_GET_ITEM(slots, place)  # Borrowed, since counting references is slow.
            if usual and cython.cast(Slot, held).feature is not None:
                if group is not None:
                    own: Feature | None = self.serving(group, cython.cast(Slot, held).index)
                    if own is not None:
                        numbers[place] = own.apply(number, group)
                        continue
                numbers[place] = cython.cast(Slot, held).feature.apply(number, overall)
                continue
            slot: Slot = cython.cast(Slot, held)
            if slot.rule.norm:
                has_rows = True
            else:
                if slot.whole is not None and slot.feature is None:
                    self.check_position(slot)
                mapping: Mapping = self.mapping_for(slot, group)
                if mapping is None:
                    if isfinite(number):
                        self.refuse_unknown(slot)
                    kinds[place] = PASSING
                    fields.others += 1
                elif inverse:
                    numbers[place] = mapping.invert(number)
                else:
                    self.check_sign(slot, number)
                    numbers[place] = mapping.apply(number)
                slot.feature = overall.get(slot.index)
        if has_rows:
            if inverse:
                raise ConfigError(NOT_INVERTIBLE)
            for rule in self.row_rules:
                normalize_fields(fields, rule)
        return 0


@cython.cfunc
def normalize_fields(fields: Fields, rule: Rule) -> cython.void:
    """Scale the numbers of one Normalizer's fields as a row."""
    row: cython.p_double = cython.cast(cython.p_double, allocate(16 * fields.count))
    places: cython.p_Py_ssize_t = cython.cast(cython.p_Py_ssize_t, row + fields.count)
    length: cython.Py_ssize_t = 0
    place: cython.Py_ssize_t
    for place in range(fields.count):
        if fields.kinds[place] == NUMBER and cython.cast(Slot, fields.slots[place]).rule is rule:
            row[length], places[length] = fields.numbers[place], place
            length += 1
    normalize(row, length, rule.norm)
    for place in range(length):
        fields.numbers[places[place]] = row[place]
    PyMem_Free(row)
