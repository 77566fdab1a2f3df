# cython: boundscheck=False
"""The loops that learn and scale the fields of one record.

They borrow their references to slots and features, since counting them is slow.
"""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.cpython.list import PyList_GET_ITEM
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.libc.math import isfinite

from stream_scale.errors import ConfigError

if not cython.compiled:
    from stream_scale.mappings.mapping import LANES, Mapping
    from stream_scale.mappings.norms import normalize
    from stream_scale.scalers.core.bank import Bank
    from stream_scale.scalers.core.banks import Engine
    from stream_scale.scalers.core.features import Feature
    from stream_scale.scalers.core.fields import NESTED, NOTHING, NUMBER, PASSING, Fields
    from stream_scale.scalers.core.rules import Rule
    from stream_scale.scalers.core.slots import Slot
    from stream_scale.scalers.core.timeline import Timeline
    from stream_scale.sketches.memory import allocate
    from stream_scale.sketches.sketch import FlatSketch

NOT_INVERTIBLE = "a Normalizer has no inverse, since it discards each row's length"


def learn_fields(engine: Engine, fields: Fields, group: Bank | None) -> cython.Py_ssize_t:
    """Learn a record that has been checked, and that its banks have counted."""
    overall: Bank = engine.overall
    slots: list[Any] = fields.slots
    numbers, kinds = fields.numbers, fields.kinds
    is_bare: cython.bint = True
    if fields.met_shape != fields.shape:
        meet(engine, fields)
    place: cython.Py_ssize_t
    for place in range(fields.count):
        if kinds[place] != NUMBER and kinds[place] != NOTHING:
            continue
        number: float = numbers[place]
        held = PyList_GET_ITEM(slots, place)
        if cython.cast(Slot, held).feature is None and not admit(engine, slots[place], number):
            is_bare &= not isfinite(number)
        elif isfinite(number):
            is_bare = False
            feature: cython.p_void = cython.cast(cython.p_void, cython.cast(Slot, held).feature)
            if type(cython.cast(Feature, feature)) is Feature:  # Its `learn`, without the call.
                cython.cast(Feature, feature).seen += 1
                cython.cast(Feature, feature).sketch.add(number)
            else:
                cython.cast(Feature, feature).learn(number, overall)
            if group is not None:
                slot: Slot = slots[place]
                group.ensure(slot.index, slot.rule).learn(number, group)
    if is_bare:
        engine.layout.has_bare_records = True
    return 0


@cython.cfunc
def meet(engine: Engine, fields: Fields) -> cython.void:
    """Tell the layout of the selected fields that are new, but not of objects and lists."""
    names: list[Any] | None = None
    place: cython.Py_ssize_t
    for place in range(fields.count):
        held = PyList_GET_ITEM(fields.slots, place)
        if fields.kinds[place] >= NESTED:
            continue
        if not cython.cast(Slot, held).met and cython.cast(Slot, held).rule is not None:
            cython.cast(Slot, held).met, names = True, names or []
            names.append(cython.cast(Slot, held).name)
    if names is not None:
        engine.layout.meet(names)
    fields.met_shape = fields.shape


@cython.cfunc
def admit(engine: Engine, slot: Slot, number: float) -> cython.bint:
    """Give a slot its feature. Return False for a Normalizer's, which has none."""
    if not slot.rule.norm:
        slot.feature = engine.overall.ensure(engine.slots.admit(slot), slot.rule)
    elif isfinite(number):
        engine.layout.note_row(slot.name)
    return not slot.rule.norm


def scale_fields(
    engine: Engine, fields: Fields, group: Bank | None, inverse: cython.bint
) -> cython.Py_ssize_t:
    """Replace the fields' numbers by their scaled values. Curves of one kind go side by side."""
    curves = cython.declare(cython.p_void[LANES])
    cells = cython.declare(cython.p_double[LANES])  # type: ignore[type-arg, valid-type]
    waiting: cython.Py_ssize_t = 0
    has_rows: cython.bint = False
    checks_signs: cython.bint = engine.checks_signs
    numbers, kinds = fields.numbers, fields.kinds
    slots: list[Any] = fields.slots
    place: cython.Py_ssize_t
    first: cython.Py_ssize_t = 0
    if fields.count > 3 and group is None and not inverse and is_flat(engine):
        first = scale_flat(fields, engine.slots.only_rule, engine.overall)
    for place in range(first, fields.count):
        if kinds[place] != NUMBER:
            continue
        held = PyList_GET_ITEM(slots, place)
        if inverse or cython.cast(Slot, held).feature is None:
            if cython.cast(Slot, held).rule.norm:
                has_rows = True
            else:
                scale_slowly(engine, fields, place, group, inverse)
            continue
        if checks_signs:
            engine.check_sign(cython.cast(Slot, held), numbers[place])
        feature: cython.p_void = cython.cast(cython.p_void, cython.cast(Slot, held).feature)
        bank: cython.p_void = cython.cast(cython.p_void, engine.overall)
        if group is not None:
            own: Feature | None = engine.serving(group, cython.cast(Slot, held).index)
            if own is not None:
                feature, bank = cython.cast(cython.p_void, own), cython.cast(cython.p_void, group)
        if not cython.cast(Feature, feature).rule.curved:
            numbers[place] = cython.cast(Feature, feature).apply(
                numbers[place], cython.cast(Bank, bank)
            )
            continue
        curve: Mapping = cython.cast(Feature, feature).working(cython.cast(Bank, bank))
        if waiting == LANES or (
            waiting and type(curve) is not type(cython.cast(Mapping, curves[0]))
        ):
            apply_curves(curves, cells, waiting)
            waiting = 0
        curves[waiting], cells[waiting] = cython.cast(cython.p_void, curve), numbers + place
        waiting += 1
    apply_curves(curves, cells, waiting)
    if has_rows:
        if inverse:
            raise ConfigError(NOT_INVERTIBLE)
        for rule in engine.row_rules:
            normalize_fields(fields, rule)
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def is_flat(engine: Engine) -> cython.bint:
    """Whether one flat rule fits every field's working mapping on its `current` sketch."""
    if engine.frozen or engine.slots.only_rule is None or engine.has_digests:
        return False
    for timeline in engine.overall.timelines:  # noqa: SIM110
        if cython.cast(Timeline, timeline).others:
            return False
    return True


@cython.cfunc
def scale_flat(fields: Fields, rule: Rule, overall: Bank) -> cython.Py_ssize_t:
    """Fit and scale fields together, up to about the first that is new. Return how many."""
    firsts = cython.declare(cython.double[64])
    seconds = cython.declare(cython.double[64])
    numbers, kinds = fields.numbers, fields.kinds
    slots: list[Any] = fields.slots
    done: cython.Py_ssize_t
    lane: cython.Py_ssize_t
    for done in range(0, fields.count, 64):
        lanes: cython.Py_ssize_t = min(64, fields.count - done)
        for lane in range(lanes):
            held = PyList_GET_ITEM(slots, done + lane)
            feature: cython.p_void = cython.cast(cython.p_void, cython.cast(Slot, held).feature)
            if kinds[done + lane] != NUMBER:
                firsts[lane] = seconds[lane] = numbers[done + lane] = 0
            elif cython.cast(Slot, held).feature is None:
                return done
            elif type(cython.cast(Feature, feature)) is Feature:  # Its `current`, without the call.
                sketch = cython.cast(cython.p_void, cython.cast(Feature, feature).sketch)
                cython.cast(FlatSketch, sketch).read(firsts + lane, seconds + lane)
            else:
                current = cython.cast(FlatSketch, cython.cast(Feature, feature).current(overall))
                current.read(firsts + lane, seconds + lane)
        rule.apply_each(firsts, seconds, numbers + done, lanes, numbers + done)
    return fields.count


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def apply_curves(
    curves: cython.pp_void, cells: cython.pointer[cython.p_double], count: cython.Py_ssize_t
) -> cython.void:
    if count == 1:
        cells[0][0] = cython.cast(Mapping, curves[0]).apply(cells[0][0])
    elif count:
        cython.cast(Mapping, curves[0]).apply_across(curves, cells, count)


@cython.cfunc
def scale_slowly(
    engine: Engine,
    fields: Fields,
    place: cython.Py_ssize_t,
    group: Bank | None,
    inverse: cython.bint,
) -> cython.void:
    slot: Slot = fields.slots[place]
    number: float = fields.numbers[place]
    if slot.whole is not None and slot.feature is None:
        engine.check_position(slot)
    mapping: Mapping = engine.mapping_for(slot, group)
    if mapping is None:
        if isfinite(number):
            engine.refuse_unknown(slot)
        fields.kinds[place] = PASSING
        fields.others += 1
    elif inverse:
        fields.numbers[place] = mapping.invert(number)
    else:
        engine.check_sign(slot, number)
        fields.numbers[place] = mapping.apply(number)
    slot.feature = engine.overall.get(slot.index)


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
