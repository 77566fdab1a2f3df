# cython: boundscheck=False
"""A record's fields, read into flat arrays."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython.cimports.cpython.dict import PyDict_Next
from cython.cimports.cpython.float import PyFloat_AS_DOUBLE
from cython.cimports.cpython.list import PyList_GET_ITEM
from cython.cimports.cpython.object import PyObject
from cython.cimports.libc.math import NAN

from stream_scale.errors import DataError
from stream_scale.scalers.objects import reader_for
from stream_scale.scalers.selection import MAX_DEPTH

if not cython.compiled:
    from stream_scale.scalers.core.banks import Engine
    from stream_scale.scalers.core.slots import Slot
    from stream_scale.scalers.core.values import is_nothing, read_number
    from stream_scale.sketches.memory import doubles

# The kinds of field. NUMBER and NOTHING are those of a feature.
if not cython.compiled:
    PASSING, NUMBER, NOTHING, RESPELT, NESTED, LIST = range(6)


class Fields:
    """Each field's slot, kind and number, with the insides of an object or list right after it.

    Most of a record's cost is dict work, so keys are first sought in the last record's places.
    `shape` changes whenever the slots do.
    """

    numbers: cython.p_double
    kinds: cython.p_char
    selected: cython.p_char  # Whether the slot has a rule.

    def __init__(self) -> None:
        self.slots: list[Any] = []
        self.keys: list[Any] = []
        self.flat = False
        self.storage = np.empty(0)
        self.count = self.shape = 0
        self.met_shape = 0  # The last shape that the layout was told of.
        self.others = 0  # The fields that are not numbers to be scaled.
        # Whether any record so far had a dot in a key, or a feature at a position in a list.
        self.dotted = self.positions = False
        self.respelt: list[Any] = []  # The place and value of each field that is still RESPELT.

    def read(self, engine: Engine, record: dict[Any, Any]) -> cython.Py_ssize_t:
        """Read a record, refusing text where a number belongs."""
        self.others = 0
        if self.flat and len(record) == self.count and self._skim(engine, record):
            return 0
        self.others, self.flat, self.nested = 0, False, False
        if self.respelt:
            self.respelt = []
        count: cython.Py_ssize_t = self._walk(engine, record, engine.slots.root, 0, 0)
        self.shape += count != self.count
        self.count, self.flat = count, not (self.nested or self.respelt)
        if self.dotted and self.nested:
            self._check_names()
        return 0

    def _skim(self, engine: Engine, record: dict[Any, Any]) -> cython.bint:
        """Read a flat record that has the last one's keys. Return False if it is not one."""
        key = cython.declare(cython.pointer[PyObject])
        value = cython.declare(cython.pointer[PyObject])
        cursor: cython.Py_ssize_t = 0
        place: cython.Py_ssize_t
        # In locals, since a write through a pointer to char could change any attribute.
        numbers, kinds, selected = self.numbers, self.kinds, self.selected
        keys: list[Any] = self.keys
        for place in range(self.count):
            if not PyDict_Next(
                record, cython.address(cursor), cython.address(key), cython.address(value)
            ):
                return False
            if key != PyList_GET_ITEM(keys, place) and not is_same_text(
                cython.cast(object, key), keys[place]
            ):
                return False
            if type(cython.cast(object, value)) is float and selected[place]:
                numbers[place], kinds[place] = PyFloat_AS_DOUBLE(cython.cast(object, value)), NUMBER
            elif not selected[place] and is_scalar(cython.cast(object, value)):
                kinds[place] = PASSING
                self.others += 1
            else:
                held: object = cython.cast(object, value)
                if self.classify(engine, held, place) >= RESPELT:
                    return False
        return True

    def _walk(
        self,
        engine: Engine,
        record: dict[Any, Any],
        parent: Slot,
        place: cython.Py_ssize_t,
        depth: cython.Py_ssize_t,
    ) -> cython.Py_ssize_t:
        for key, value in record.items():
            slot: Slot = cython.cast(Slot, parent.children.get(key))
            if slot is None:
                slot = engine.slots.find(parent, key)
            kind: cython.Py_ssize_t = self._take(engine, slot, value, place)
            self.keys[place] = key
            place += 1
            if kind == NESTED:
                check_depth(slot.name, depth + 1)
                self.nested = True
                place = self._walk(engine, opened(slot, value), slot, place, depth + 1)
            elif kind == LIST:
                self.nested = True
                place = self._spread(engine, as_list(value), slot, place)
        return place

    def _spread(
        self, engine: Engine, values: list[Any], parent: Slot, place: cython.Py_ssize_t
    ) -> cython.Py_ssize_t:
        engine.slots.check_room(len(values) - len(engine.slots.names))
        index: cython.Py_ssize_t
        for index, value in enumerate(values):
            slot: Slot = engine.slots.position(parent, index)
            if self._take(engine, slot, value, place) >= NESTED:
                engine.refuse_text(slot, kind_of(value))
                self.kinds[place] = PASSING
            place += 1
        return place

    def _take(
        self, engine: Engine, slot: Slot, value: Any, place: cython.Py_ssize_t
    ) -> cython.Py_ssize_t:
        if place == len(self.slots):
            self._grow()
        if self.slots[place] is not slot:
            self.slots[place] = slot
            self.selected[place] = slot.rule is not None and slot.meant is None
            self.dotted |= slot.dotted
            self.positions |= slot.whole is not None
            self.shape += 1
        if type(value) is float and self.selected[place]:
            self.numbers[place], self.kinds[place] = value, NUMBER
            return NUMBER
        kind: cython.Py_ssize_t = self.classify(engine, value, place)
        if kind == RESPELT:
            self.respelt.append((place, value))
        return kind

    def settle(
        self, engine: Engine, slot: Slot, value: Any, place: cython.Py_ssize_t
    ) -> cython.Py_ssize_t:
        """Make a RESPELT field the one that `slot` stands for."""
        self.slots[place], self.selected[place] = slot, slot.rule is not None
        self.others -= 1
        self.classify(engine, value, place)
        self.selected[place] &= slot.meant is None
        return 0

    def _check_names(self) -> cython.Py_ssize_t:
        seen = set()
        place: cython.Py_ssize_t
        for place in range(self.count):
            name = cython.cast(Slot, self.slots[place]).name
            if self.kinds[place] == NUMBER:
                if name in seen:
                    refuse_twice(name)
                seen.add(name)
        return 0

    def _grow(self) -> cython.void:
        old: cython.Py_ssize_t = len(self.slots)
        size: cython.Py_ssize_t = 2 * old + 32
        storage = np.empty(2 * size)
        numbers: cython.p_double = doubles(storage)
        kinds: cython.p_char = cython.cast(cython.p_char, numbers + size)
        place: cython.Py_ssize_t
        for place in range(old):
            numbers[place], kinds[place] = self.numbers[place], self.kinds[place]
            kinds[size + place] = self.selected[place]
        self.storage, self.numbers, self.kinds, self.selected = (
            storage,
            numbers,
            kinds,
            kinds + size,
        )
        self.slots += [None] * (size - old)
        self.keys += [None] * (size - old)

    def classify(self, engine: Engine, value: Any, place: cython.Py_ssize_t) -> cython.Py_ssize_t:
        slot: Slot = cython.cast(Slot, self.slots[place])
        kind: cython.Py_ssize_t = PASSING
        if self.selected[place] and read_number(value, self.numbers + place):
            kind = NUMBER
        elif not is_scalar(value):
            kind = kind_of_container(engine, slot, value)
        if kind == PASSING and self.selected[place]:
            if is_nothing(value):
                kind, self.numbers[place] = NOTHING, NAN
            else:
                engine.refuse_text(slot, kind_of(value))
        elif kind == PASSING and slot.meant is not None:
            kind = RESPELT
        self.kinds[place] = kind
        self.others += kind != NUMBER
        return kind


@cython.cfunc
def opened(slot: Slot, value: Any) -> dict[Any, Any]:
    try:
        return as_dict(value)
    except DataError as error:
        raise DataError(f"field {slot.name!r} cannot be read: {error}") from None


@cython.cfunc
def kind_of_container(engine: Engine, slot: Slot, value: Any) -> cython.Py_ssize_t:
    engine.slots.explore(slot)
    if slot.positions is not None and is_list(value):
        return LIST
    if slot.children is None or not is_object(value):
        return PASSING
    is_feature: cython.bint = slot.rule is not None and engine.holds_numbers(slot)
    return PASSING if is_feature and not engine.slots.selection.points_into(slot.name) else NESTED


@cython.cfunc
@cython.inline
def is_scalar(value: Any) -> cython.bint:
    """The usual ones, which need no slower question."""
    return type(value) is str or type(value) is int or type(value) is float or value is None


@cython.cfunc
@cython.inline
def is_same_text(key: Any, other: Any) -> cython.bint:
    """A JSON parser makes each record's keys anew."""
    if type(key) is not str or type(other) is not str:
        return False
    return cython.cast(str, key) == cython.cast(str, other)


def is_object(value: Any) -> cython.bint:
    return type(value) is dict or (
        not is_scalar(value) and reader_for(cython.cast(object, type(value))) is not None
    )


def is_list(value: Any) -> cython.bint:
    return isinstance(value, (list, tuple)) or (isinstance(value, np.ndarray) and value.ndim == 1)


def as_list(values: Any) -> list[Any]:
    if type(values) is list:
        return values
    is_plain = isinstance(values, np.ndarray) and values.dtype == np.float64
    return cython.cast(list, values.tolist() if is_plain else list(values))


def check_depth(name: Any, depth: cython.Py_ssize_t) -> cython.Py_ssize_t:
    if depth > MAX_DEPTH:
        raise DataError(f"field {name[:60]!r} has more than {MAX_DEPTH} levels of nesting")
    return 0


def refuse_twice(name: Any) -> None:
    raise DataError(f"two fields have the name {name!r}, one with a dot and one nested")


def as_dict(x: Any) -> dict[Any, Any]:
    if type(x) is dict:
        return x
    reader = reader_for(cython.cast(object, type(x)))
    if reader is None:
        raise DataError(f"a record must be a mapping from names to values, not {kind_of(x)}")
    return reader(x)


@cython.cfunc
def kind_of(value: Any) -> str:
    return "text" if isinstance(value, str) else f"a value of type {type(value).__name__}"
