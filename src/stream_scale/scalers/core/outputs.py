# cython: boundscheck=False
"""Output records, where possible without hashing a key or allocating a float.

Setting a dict's values one by one costs more than all the arithmetic. Copying a whole dict is
cheap. So a private record of the right shape is kept, its floats are overwritten, and the caller
gets a copy. A float is overwritten only when nothing else refers to it any more, so no one can see
it change; CPython reuses its own floats and tuples in the same way.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython.cimports.cpython.list import PyList_GET_ITEM

from stream_scale.errors import DataError

if not cython.compiled:
    from cython.cimports.cpython.float import PyFloatObject
    from cython.cimports.cpython.ref import Py_REFCNT

    from stream_scale.scalers.core.banks import Engine
    from stream_scale.scalers.core.fields import (
        LIST,
        NESTED,
        NOTHING,
        NUMBER,
        Fields,
        as_dict,
        as_list,
    )
    from stream_scale.scalers.core.slots import Slot


class Pattern:
    """A private record for flat fields of one shape. Of a caller's, it holds only the keys."""

    def __init__(self, fields: Fields) -> None:
        self.shape = fields.shape
        self.record: dict[Any, Any] = dict.fromkeys(fields.keys[: fields.count])
        self.floats: list[Any] = [None] * fields.count

    def filled(self, fields: Fields, record: dict[Any, Any]) -> dict[Any, Any]:
        """Return a copy of the record that was read into `fields`, with their numbers."""
        floats: list[Any] = self.floats
        numbers, kinds = fields.numbers, fields.kinds
        place: cython.Py_ssize_t
        for place in range(fields.count):
            if kinds[place] != NUMBER:
                continue
            if references(floats, place) == UNSHARED:
                held = PyList_GET_ITEM(floats, place)
                cython.cast(cython.pointer[PyFloatObject], held)[0].ob_fval = numbers[place]
            else:
                number: object = cython.cast(object, numbers[place])
                floats[place] = number
                self.record[fields.keys[place]] = number
        output: dict[Any, Any] = self.record.copy()
        for place in range(fields.count if fields.others else 0):
            if kinds[place] != NUMBER:
                output[fields.keys[place]] = record[fields.keys[place]]
        return output


@cython.cfunc
@cython.inline
def references(floats: list[Any], place: cython.Py_ssize_t) -> cython.Py_ssize_t:
    held = PyList_GET_ITEM(floats, place)
    return 0 if cython.cast(object, held) is None else Py_REFCNT(cython.cast(object, held))


def count_when_unshared() -> cython.Py_ssize_t:
    """Return the references to a float that only a pattern holds.

    On an interpreter where a second holder does not show, return a count that none ever has.
    """
    floats: list[Any] = [float("0.5")]
    record = {"key": floats[0]}
    alone: cython.Py_ssize_t = references(floats, 0)
    output = record.copy()
    shows = references(floats, 0) == alone + 1
    output.clear()
    return alone if shows and references(floats, 0) == alone else -1


UNSHARED = cython.declare(cython.Py_ssize_t, count_when_unshared())


def list_like(given: Any, values: list[Any]) -> Any:
    """Return the values in the same kind of container as `given`."""
    if isinstance(given, np.ndarray):
        return np.array(values, given.dtype if given.dtype in (np.float32, object) else None)
    return tuple(values) if isinstance(given, tuple) else values


class Writer:
    """Puts the scaled fields into a copy of their record. What holds none stays the same object."""

    cursor: cython.Py_ssize_t  # The place of the next field.
    changes: cython.Py_ssize_t
    keep_raw: cython.bint

    def write(
        self,
        engine: Engine,
        fields: Fields,
        record: dict[Any, Any],
        output: dict[Any, Any],
        numbers: cython.bint,
    ) -> dict[Any, Any]:
        """Complete a copy of the record. Without `numbers`, it has its scaled ones already."""
        for key, value in record.items():
            place: cython.Py_ssize_t = self._next(fields)
            kind: cython.char = fields.kinds[place]
            if kind == NUMBER:
                self.changes += 1
                if numbers:
                    output[key] = fields.numbers[place]
            elif kind == NESTED:
                before: cython.Py_ssize_t = self.changes
                nested: dict[Any, Any] = as_dict(value)
                nested = self.write(engine, fields, nested, nested.copy(), True)
                if self.changes != before:
                    output[key] = nested
            elif kind == LIST:
                output[key] = self._list(fields, value)
            if self.keep_raw and kind != NESTED:
                slot: Slot = cython.cast(Slot, fields.slots[place])
                if kind in (NUMBER, LIST) or (kind == NOTHING and engine.holds_numbers(slot)):
                    raw_key = slot.raw_key if fields.flat or key == slot.key else f"{key}_raw"
                    if raw_key in record:
                        raise DataError(f"keep_raw would overwrite the field {raw_key!r}")
                    output[raw_key] = value
                    self.changes += 1
        return output

    def _list(self, fields: Fields, given: Any) -> Any:
        values: list[Any] = as_list(given).copy()
        before: cython.Py_ssize_t = self.changes
        index: cython.Py_ssize_t
        for index in range(len(values)):
            place: cython.Py_ssize_t = self._next(fields)
            if fields.kinds[place] == NUMBER:
                values[index] = fields.numbers[place]
                self.changes += 1
        return given if self.changes == before else list_like(given, values)

    def _next(self, fields: Fields) -> cython.Py_ssize_t:
        if self.cursor == fields.count:
            raise DataError("the record changed while it was being scaled")
        self.cursor += 1
        return self.cursor - 1
