"""Filling a record's missing values. inputs/views.py does the same by column."""

from __future__ import annotations

from collections import abc
from typing import Any

import cython
from cython.cimports.libc.math import isfinite

from stream_scale.errors import ConfigError, DataError

if not cython.compiled:
    from stream_scale.scalers.core.bank import Bank
    from stream_scale.scalers.core.banks import Engine
    from stream_scale.scalers.core.fields import NOTHING, NUMBER, Fields, as_dict, is_object
    from stream_scale.scalers.core.slots import Slot
    from stream_scale.sketches.memory import doubles


def fill_gaps(engine: Engine, fields: Fields, group: Bank | None) -> cython.Py_ssize_t:
    """Put the raw fill in the place of each null and NaN that has one."""
    place: cython.Py_ssize_t
    for place in range(fields.count):
        kind: cython.char = fields.kinds[place]
        if kind == NOTHING or (kind == NUMBER and not isfinite(fields.numbers[place])):
            number: float = fill_of(engine, fields.slots[place], group)
            if isfinite(number):
                fields.others -= kind == NOTHING
                fields.numbers[place], fields.kinds[place] = number, NUMBER
    return 0


def fill_of(engine: Any, slot: Slot, group: Bank | None) -> float:
    """Return NaN for a field that may not be a feature, or that a frozen scaler cannot scale."""
    known: cython.bint = engine.knows(slot.name)
    if engine.frozen and slot.rule.needs_values:
        known = slot.name in engine.slots.selection.learned
    elif slot.named and not engine.has_values(slot.name):  # It may be the name of a list.
        first = f"{slot.name}[0]"
        known = first not in engine.slots.indexes and first not in engine.layout.row_names
    return cython.cast(Engine, engine).fill_for(slot, group) if known else float("nan")


def filled_features(engine: Any) -> tuple[dict[Any, None], bool]:
    """Return the features that have a fill, and whether only a new name can change that."""
    names: dict[Any, None] = {}
    is_final = True
    for name in (*engine.slots.names, *engine.layout.row_names, *engine.slots.selection.patterns):
        slot: Slot = engine.slots.top(name)
        if slot.rule is None or slot.whole is not None:
            continue
        # A window that is empty just now has no fill, and yet it will have one again.
        is_learned = slot.rule.middle is not None and not engine.frozen and engine.has_values(name)
        if is_learned or isfinite(fill_of(engine, slot, cython.cast(Bank, None))):
            names[name] = None
        elif name in engine.slots.indexes and not engine.has_values(name):
            is_final = engine.frozen
    return names, is_final


def absent_from(fields: Fields, names: abc.Collection[Any]) -> list[Any]:
    """Return those of these features that the record has no field for."""
    found: cython.Py_ssize_t = 0
    place: cython.Py_ssize_t
    for place in range(fields.count if fields.flat else 0):
        if fields.kinds[place] in (NUMBER, NOTHING):
            found += cython.cast(Slot, fields.slots[place]).name in names
    if found == len(names):
        return []
    present = set()
    for place in range(fields.count):
        if fields.kinds[place] in (NUMBER, NOTHING):
            present.add(cython.cast(Slot, fields.slots[place]).name)
    return [name for name in names if name not in present]


def without_gaps(values: Any, places: dict[Any, int]) -> Any:
    """Return a vector or a matrix of them, if it is whole."""
    if not places:
        raise ConfigError("the scaler knows no feature yet, so it has no order of inputs")
    numbers: cython.p_double = doubles(values)
    index: cython.Py_ssize_t
    for index in range(values.size):
        if numbers[index] != numbers[index]:
            row, column = divmod(index, len(places))
            where = f" in row {row}" if values.ndim == 2 else ""
            raise DataError(
                f"feature {list(places)[column]!r} has no value{where}; "
                "if it may be missing, give the ColumnScaler a fill"
            )
    return values


def with_null(record: Any, name: Any, filled: abc.Container[Any], prefix: str) -> dict[Any, Any]:
    """Return a copy of a record with None under a dotted name, nested as the record is.

    A gap in a feature that is `filled` will hold a number, so it does not become an object.
    """
    copy = as_dict(record).copy()
    parent, dot, rest = name.partition(".") if isinstance(name, str) else (name, "", "")
    inner, path = copy.get(parent), f"{prefix}{parent}"
    is_free = dot and inner is None and path not in filled
    is_new = is_free and (parent in copy or "." not in "".join(map(str, copy)))
    if is_new or (dot and is_object(inner)):
        copy[parent] = with_null({} if is_new else inner, rest, filled, f"{path}.")
    else:
        copy.setdefault(name, None)
    return copy
