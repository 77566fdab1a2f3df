"""Learning and transforming one record at a time."""

from __future__ import annotations

from collections import abc
from typing import Any

import cython
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.libc.math import INFINITY, isfinite

from stream_scale.errors import ConfigError, DataError
from stream_scale.scalers.core.row_groups import key_of

if not cython.compiled:
    from stream_scale.mappings.mapping import Mapping
    from stream_scale.mappings.norms import normalize
    from stream_scale.scalers.core.banks import Bank, Engine
    from stream_scale.scalers.core.fields import NESTED, NOTHING, NUMBER, PASSING, Fields, as_dict
    from stream_scale.scalers.core.outputs import Pattern
    from stream_scale.scalers.core.rules import Rule
    from stream_scale.scalers.core.slots import Slot
    from stream_scale.scalers.core.values import key_part, seconds
    from stream_scale.sketches.memory import allocate

NOT_INVERTIBLE = "a Normalizer has no inverse, since it discards each row's length"


# These three are the public classes' methods. A Python method around each would add a tenth.
def learn_one(self: Any, x: abc.Mapping[Any, Any], t: Any = None) -> None:
    """Learn a record. A window by time needs `t`: a datetime, or seconds since 1970."""
    engine: RecordEngine = self._engine
    engine._learn(x, t)


def transform_one(self: Any, x: abc.Mapping[Any, Any]) -> dict[Any, Any]:
    """Return a new record with its features scaled and all else as it was."""
    engine: RecordEngine = self._engine
    return engine._map_record(x, False)


def inverse_transform_one(self: Any, x: abc.Mapping[Any, Any]) -> dict[Any, Any]:
    """Return a new record with its features back on their own scale."""
    engine: RecordEngine = self._engine
    return engine._map_record(x, True)


class Workspace:
    """The scratch state of one call."""

    # Two patterns take turns, since a caller often still holds the last output.
    pattern: Pattern | None
    resting: Pattern | None

    def __init__(self) -> None:
        self.fields = Fields()
        self.last_shape, self.cursor = -1, 0


class RecordEngine(Engine):
    idle: Workspace | None

    def _learn(self, x: Any, t: Any) -> cython.Py_ssize_t:
        """Check every field first and learn afterwards, so a refused record changes nothing."""
        record: dict[Any, Any] = as_dict(x)
        time: float = seconds(t) if self.needs_time else -INFINITY
        key = self._group_key(record) if self.by else None
        space: Workspace = self._take_workspace()
        fields: Fields = space.fields
        fields.read(self, record)
        self._check(fields)
        overall: Bank = self.overall
        overall.tick(time)
        group: Bank | None = None if key is None else self.learning_group(key)
        place: cython.Py_ssize_t
        slot: Slot
        for place in range(fields.count):
            if fields.kinds[place] not in (NUMBER, NOTHING):
                continue
            if cython.cast(Slot, fields.slots[place]).feature is None:
                slot = fields.slots[place]
                if slot.rule.norm:
                    continue
                slot.feature = overall.ensure(self.slots.admit(slot), slot.rule)
            number: float = fields.numbers[place]
            if isfinite(number):
                cython.cast(Slot, fields.slots[place]).feature.learn(number, overall)
                if group is not None:
                    slot = fields.slots[place]
                    group.ensure(slot.index, slot.rule).learn(number, group)
        self.idle = space
        return 0

    def _take_workspace(self) -> Workspace:
        """Another thread that comes in meanwhile finds none, and makes its own."""
        space, self.idle = self.idle, None
        return Workspace() if space is None else space

    def _group_key(self, record: dict[Any, Any]) -> Any:
        """One text, or a tuple of them. None if a part is missing."""
        if len(self.by) == 1:
            return key_part(field_of(record, self.by[0]))
        return key_of(tuple([field_of(record, name) for name in self.by]))

    def _check(self, fields: Fields) -> cython.Py_ssize_t:
        if not self.checks_signs and self.slots.has_room(fields.count):
            return 0
        newcomers: cython.Py_ssize_t = 0
        place: cython.Py_ssize_t
        for place in range(fields.count):
            slot: Slot = cython.cast(Slot, fields.slots[place])
            if fields.kinds[place] in (NUMBER, NOTHING):
                self.check_sign(slot, fields.numbers[place])
                newcomers += self.slots.index_of(slot) < 0
        return self.slots.check_room(newcomers)

    def _map_record(self, x: Any, inverse: cython.bint) -> dict[Any, Any]:
        record: dict[Any, Any] = as_dict(x)
        group: Bank | None = self.group(self._group_key(record)) if self.by else None
        space: Workspace = self._take_workspace()
        fields: Fields = space.fields
        fields.read(self, record)
        self._scale(fields, group, inverse)
        steady: cython.bint = fields.flat and fields.shape == space.last_shape
        space.last_shape, space.cursor = fields.shape, 0
        keep_raw: cython.bint = self.keep_raw and not inverse
        output: dict[Any, Any]
        if steady and 2 * fields.others < fields.count:
            space.pattern, space.resting = space.resting, space.pattern
            if space.pattern is None or space.pattern.shape != fields.shape:
                space.pattern = Pattern(fields)
            output = space.pattern.filled(fields)
            if fields.others or keep_raw:
                self._write(record, output, space, False, keep_raw)
        else:
            output = self._write(record, record.copy(), space, True, keep_raw)
        self.idle = space
        return output

    def _scale(self, fields: Fields, group: Bank | None, inverse: cython.bint) -> cython.Py_ssize_t:
        """Replace the fields' numbers by their scaled values."""
        overall: Bank = self.overall
        usual: cython.bint = group is None and not inverse and not self.checks_signs
        has_rows: cython.bint = False
        place: cython.Py_ssize_t
        for place in range(fields.count):
            if fields.kinds[place] != NUMBER:
                continue
            number: float = fields.numbers[place]
            if usual and cython.cast(Slot, fields.slots[place]).feature is not None:
                number = cython.cast(Slot, fields.slots[place]).feature.apply(number, overall)
                fields.numbers[place] = number
                continue
            slot: Slot = cython.cast(Slot, fields.slots[place])
            if slot.rule.norm:
                has_rows = True
            else:
                mapping: Mapping = self.mapping_for(slot, group, False)
                if mapping is None:
                    if isfinite(number):
                        self.refuse_unknown(slot)
                    fields.kinds[place] = PASSING
                    fields.others += 1
                elif inverse:
                    fields.numbers[place] = mapping.invert(number)
                else:
                    self.check_sign(slot, number)
                    fields.numbers[place] = mapping.apply(number)
                slot.feature = overall.get(slot.index)
        if has_rows:
            if inverse:
                raise ConfigError(NOT_INVERTIBLE)
            for rule in self.row_rules:
                normalize_fields(fields, rule)
        return 0

    def _write(
        self,
        record: dict[Any, Any],
        output: dict[Any, Any],
        space: Workspace,
        numbers: cython.bint,
        keep_raw: cython.bint,
    ) -> dict[Any, Any]:
        """Complete an output that lacks only the `numbers`, or else has only those."""
        fields: Fields = space.fields
        for key, value in record.items():
            place: cython.Py_ssize_t = space.cursor
            if place == fields.count:
                raise DataError("the record changed while it was being scaled")
            space.cursor += 1
            kind: cython.char = fields.kinds[place]
            if kind == NESTED:
                nested: dict[Any, Any] = as_dict(value)
                output[key] = self._write(nested, nested.copy(), space, True, keep_raw)
            elif kind == NUMBER and numbers:
                output[key] = fields.numbers[place]
            elif kind != NUMBER and not numbers:
                output[key] = value
            if keep_raw and kind in (NUMBER, NOTHING):
                slot: Slot = cython.cast(Slot, fields.slots[place])
                if kind == NUMBER or self.holds_numbers(slot):
                    if slot.raw_key in record:
                        raise DataError(f"keep_raw would overwrite the field {slot.raw_key!r}")
                    output[slot.raw_key] = value
        return output


@cython.cfunc
def field_of(record: dict[Any, Any], name: Any) -> Any:
    value: Any = record.get(name)
    if value is None and isinstance(name, str) and "." in name:
        value = record
        for key in name.split("."):
            value = value.get(key) if isinstance(value, abc.Mapping) else None
    return value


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
