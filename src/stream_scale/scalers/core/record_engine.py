# cython: boundscheck=False
"""Learning and transforming one record at a time."""

from __future__ import annotations

from collections import abc
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, NAN

if not cython.compiled:
    from stream_scale.scalers.core.bank import Bank
    from stream_scale.scalers.core.banks import Engine
    from stream_scale.scalers.core.features import Feature
    from stream_scale.scalers.core.field_loops import learn_fields, scale_fields
    from stream_scale.scalers.core.fields import NOTHING, NUMBER, Fields, as_dict
    from stream_scale.scalers.core.gaps import absent_from, fill_gaps, filled_features, with_null
    from stream_scale.scalers.core.keys import Keys
    from stream_scale.scalers.core.outputs import Pattern, Writer
    from stream_scale.scalers.core.respellings import key_in, resolve
    from stream_scale.scalers.core.slots import Slot
    from stream_scale.scalers.core.turns import Turn
    from stream_scale.scalers.core.values import seconds
    from stream_scale.sketches.memory import doubles


class Holder:
    """The base of the public classes. An attribute in their dict would add a tenth to a record."""

    _engine: RecordEngine

    def _hold(self, engine: RecordEngine) -> None:
        self._engine = engine


@cython.cfunc
@cython.inline
def engine_of(holder: Holder) -> RecordEngine:
    if holder is None or holder._engine is None:
        raise TypeError("the scaler's __init__ has not been called")
    return holder._engine


# These three are the public classes' methods. A Python method around each would add a tenth.
def learn_one(self: Holder, x: abc.Mapping[Any, Any], t: Any = None) -> None:
    """Learn a record. A window by time needs `t`: a datetime, or seconds since 1970."""
    engine: RecordEngine = engine_of(self)
    engine.turn.take()
    try:
        engine._learn(x, t)
    finally:
        engine.turn.leave()


def transform_one(self: Holder, x: abc.Mapping[Any, Any]) -> dict[Any, Any]:
    """Return a new record with its features scaled and all else as it was."""
    engine: RecordEngine = engine_of(self)
    return engine._map_in_turn(x, False)


def inverse_transform_one(self: Holder, x: abc.Mapping[Any, Any]) -> dict[Any, Any]:
    """Return a new record with its features back on their own scale."""
    engine: RecordEngine = engine_of(self)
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
        Engine.__init__(self, selection, frozen=frozen)
        self.turn, self.keys = Turn(), Keys()
        self.filled_names: dict[Any, None] = {}
        self.filled_from = -1  # How many names were known when those were listed.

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

    def _learn(self, x: Any, t: Any) -> cython.Py_ssize_t:
        """Check every field first and learn afterwards, so a refused record changes nothing."""
        record: dict[Any, Any] = x if type(x) is dict else as_dict(x)
        time: float = seconds(t) if self.needs_time else -INFINITY
        space: Workspace = self._take_workspace()
        fields: Fields = space.fields
        fields.read(self, record)
        key = self._group_key(record, fields) if self.by else None
        apart = resolve(self, fields) if fields.respelt else None
        if self.checks_signs or fields.positions or not self.slots.has_room(fields.count):
            self._check(fields)
        if apart is not None and apart:
            self.slots.keep_apart(apart)
        self.overall.tick(time)
        learn_fields(self, fields, None if key is None else self.learning_group(key))
        self.idle = space
        return 0

    def _take_workspace(self) -> Workspace:
        """Another thread that comes in meanwhile finds none, and makes its own."""
        space, self.idle = self.idle, None
        return Workspace() if space is None else space

    def _group_key(self, record: dict[Any, Any], fields: Fields) -> Any:
        """One text, or a tuple of them. None if a part is missing."""
        if len(self.by) == 1:
            return key_in(self, self.keys, record, fields, self.by[0])
        parts = tuple([key_in(self, self.keys, record, fields, name) for name in self.by])
        return None if None in parts else parts

    def _check(self, fields: Fields) -> cython.Py_ssize_t:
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
        space: Workspace = self._take_workspace()
        fields: Fields = space.fields
        group: Bank | None = self._read(fields, record)
        if self.fills and not inverse:
            absent: list[Any] = absent_from(fields, self.filled())
            for name in absent:
                record = with_null(record, name, self.filled(), "")
            if absent:
                self._read(fields, record)
            fill_gaps(self, fields, group)
        scale_fields(self, fields, group, inverse)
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

    def _read(self, fields: Fields, record: dict[Any, Any]) -> Bank | None:
        """Read a record that is to be scaled, and return its group."""
        fields.read(self, record)
        group: Bank | None = self.group(self._group_key(record, fields)) if self.by else None
        if fields.respelt:
            resolve(self, fields)
        return group

    def vector(self, x: Any, places: dict[Any, int]) -> Any:
        """Return a record's scaled features in their `places`, with NaN in a gap."""
        record: dict[Any, Any] = as_dict(x)
        space: Workspace = self._take_workspace()
        fields: Fields = space.fields
        group: Bank | None = self._read(fields, record)
        if self.fills:
            absent: list[Any] = absent_from(fields, places)
            if absent:
                self._read(fields, dict.fromkeys(absent) | record)
            fill_gaps(self, fields, group)
        scale_fields(self, fields, group, False)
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
