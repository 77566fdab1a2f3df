"""What the respelt fields of one record stand for. inputs/rivals.py does the same by column."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.libc.math import NAN, isfinite

from stream_scale.errors import DataError

if not cython.compiled:
    from stream_scale.scalers.core.banks import Engine
    from stream_scale.scalers.core.fields import (
        NOTHING,
        NUMBER,
        PASSING,
        Fields,
        as_dict,
        check_depth,
        is_object,
    )
    from stream_scale.scalers.core.keys import Keys
    from stream_scale.scalers.core.slots import Slot
    from stream_scale.scalers.core.values import is_nothing, read_number


def resolve(engine: Engine, fields: Fields) -> list[Any]:
    """Let a respelling stand for its feature if that has no value, and else be an ordinary field.

    Return the names of those that hold a number beside one under the exact name.
    """
    narrow: cython.bint = engine.slots.selection.narrow
    present: dict[Any, int] = {}
    valued = set()
    slot: Slot
    place: cython.Py_ssize_t
    for place in range(fields.count):
        if fields.kinds[place] in (NUMBER, NOTHING):
            slot = fields.slots[place]
            present[slot.name] = place
            if narrow or isfinite(fields.numbers[place]):
                valued.add(slot.name)
    apart, gaps = [], []
    taken: dict[Any, Any] = {}
    number: float = NAN
    for place, value in fields.respelt:
        slot = fields.slots[place]
        feature = slot.meant[0]
        if not (read_number(value, cython.address(number)) and isfinite(number)):
            gaps.append((place, value))
        elif valued.issuperset(slot.meant) or not valued.isdisjoint(kin_of(engine, slot, valued)):
            apart.append(slot.name)
            make_ordinary(engine, fields, value, place)
        else:
            if len(slot.meant) > 1 or feature in taken:
                refuse_ambiguous(slot.name, slot.meant, taken.get(feature))
            if feature in present:
                pass_over(fields, present[feature])
            taken[feature], present[feature] = slot.name, place
            fields.settle(engine, engine.slots.top(feature), value, place)
    for place, value in gaps:
        slot = fields.slots[place]
        feature = slot.meant[0]
        is_gap = is_nothing(value) or read_number(value, cython.address(number))
        if feature in present and not is_gap:
            make_ordinary(engine, fields, value, place)
        elif feature in present or (is_gap and len(slot.meant) > 1):
            pass_over(fields, place)
        else:
            present[feature] = place
            fields.settle(engine, engine.slots.top(feature), value, place)
    fields.respelt = []
    return apart


def kin_of(engine: Any, slot: Slot, names: Any) -> list[Any]:
    """If a field respells only a glob, return those of `names` that the glob matches as written.

    Beside one of them it is an ordinary field: `X1` is not for `x*` where there is an `x2`.
    """
    selection, feature = engine.slots.selection, slot.meant[0]
    if engine.knows(feature):
        return []
    glob = selection.pattern_for(feature)
    return [name for name in names if selection.pattern_for(name) == glob]


@cython.cfunc
def make_ordinary(
    engine: Engine, fields: Fields, value: Any, place: cython.Py_ssize_t
) -> cython.void:
    slot: Slot = fields.slots[place]
    if slot.rule is None:
        pass_over(fields, place)
    else:
        fields.settle(engine, slot, value, place)


@cython.cfunc
def pass_over(fields: Fields, place: cython.Py_ssize_t) -> cython.void:
    fields.others += fields.kinds[place] == NUMBER
    fields.kinds[place] = PASSING


def refuse_ambiguous(name: Any, meant: Any, rival: Any) -> None:
    if len(meant) > 1:
        raise DataError(f"field {name!r} could be {meant[0]!r} or {meant[1]!r}; name it exactly")
    raise DataError(f"fields {rival!r} and {name!r} could both be {meant[0]!r}; name one exactly")


def key_in(engine: Engine, keys: Keys, record: dict[Any, Any], fields: Fields, name: Any) -> Any:
    """Return the key that a record holds in one of the `by` fields, however that is spelled."""
    value: Any = record.get(name)
    if value is None and isinstance(name, str) and "." in name:
        value = record
        for step in name.split("."):
            value = as_dict(value).get(step) if is_object(value) else None
    key = keys.part(value)
    if key is not None or not (isinstance(name, str) and may_be_elsewhere(engine, fields)):
        return key
    found: dict[Any, Any] = {}
    for written, value in labelled(engine, record, engine.slots.root, name, 0):
        found.setdefault(keys.part(value), written)
    found.pop(None, None)
    if len(found) > 1:
        first, second = list(found.values())[:2]
        refuse_ambiguous(second, (name,), first)
    return next(iter(found), None)


@cython.cfunc
def may_be_elsewhere(engine: Engine, fields: Fields) -> cython.bint:
    """Whether the record has a respelt label, or is too involved to tell at a glance."""
    place: cython.Py_ssize_t
    for place in range(fields.count):
        slot: Slot = cython.cast(Slot, fields.slots[place])
        if not slot.explored:
            engine.slots.explore(slot)
        if slot.label is not None and slot.label != slot.name:
            return True
    return not fields.flat


@cython.cfunc
def labelled(
    engine: Engine, record: dict[Any, Any], parent: Slot, label: Any, depth: cython.Py_ssize_t
) -> list[Any]:
    found = []
    for key, value in record.items():
        slot: Slot = cython.cast(Slot, parent.children.get(key))
        if slot is None or not slot.explored:
            slot = engine.slots.find(parent, key)
            engine.slots.explore(slot)
        if slot.label is not None and slot.label == label:
            found.append((slot.name, value))
        elif slot.children is not None and type(value) is not float and is_object(value):
            check_depth(slot.name, depth + 1)
            found += labelled(engine, as_dict(value), slot, label, depth + 1)
    return found
