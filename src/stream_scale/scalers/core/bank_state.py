"""Whole banks at a time: saving, loading, merging and describing them."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import replace
from operator import itemgetter
from typing import Any

import cython

from stream_scale.mappings import load_mapping
from stream_scale.scalers.core.admission import stored_key

if not cython.compiled:
    from stream_scale.mappings.mapping import Mapping
    from stream_scale.scalers.core.atomic_change import AtomicChange
    from stream_scale.scalers.core.bank import Bank
    from stream_scale.scalers.core.banks import Engine
    from stream_scale.scalers.core.features import Feature, FixedFeature
    from stream_scale.scalers.core.slots import Slot
    from stream_scale.sketches.sketch import Sketch
    from stream_scale.sketches.stored import finite, whole

PLAIN_NAMES = ({str}, {int})


def features_of(engine: Engine, bank: Bank) -> list[tuple[Hashable, Feature]]:
    """Return a bank's features by name, in an order that does not depend on the records'.

    A field that only a glob matches is left out until it has had a value: it may be one of text.
    So is the name of a list, which a null does not make a feature.
    """
    pairs, slots = [], engine.slots
    place: cython.Py_ssize_t
    for place in bank.places():
        name, feature = slots.names[place], bank.get(place)
        if feature.seen or (slots.top(name).named and f"{name}[0]" not in slots.indexes):
            pairs.append((name, feature))
    pairs.sort(key=itemgetter(0) if {type(name) for name, _ in pairs} in PLAIN_NAMES else by_name)
    return pairs


def by_name(pair: tuple[Any, Any]) -> tuple[str, Any]:
    name = pair[0]
    return type(name).__name__, name if isinstance(name, (int, str)) else repr(name)


def save_bank(engine: Engine, key: Any, *, mappings: cython.bint) -> dict[str, Any]:
    """Return a group's bank, or for the key None the overall one, as JSON values."""
    bank: Bank = engine.overall if key is None else engine.group(key)
    entries = []
    feature: Feature
    for name, feature in features_of(engine, bank):
        entry: dict[str, Any] = {"name": name, "seen": feature.seen}
        if not engine.frozen:
            entry["learned"] = feature.state(bank)
        serves: cython.bint = key is None or feature.seen >= engine.min_count
        mapping: Mapping | None = (
            final_mapping(engine, bank, feature) if mappings and serves else None
        )
        if mapping is not None:
            entry["mapping"] = mapping.state()
            if feature.rule.middle is not None and math.isfinite(fill := feature.fill(bank, True)):
                entry["fill"] = fill
        entries.append(entry)
    state: dict[str, Any] = {"records": bank.records, "features": entries} | bank.time_state()
    if key is None and engine.admission.turned_away:
        state["admission"] = engine.admission.state()
    if key is not None:
        state["key"], state["stamp"] = [key] if type(key) is str else list(key), bank.stamp
    return state


@cython.cfunc
def final_mapping(engine: Engine, bank: Bank, feature: Feature) -> Mapping | None:
    if engine.frozen:
        return feature.working(bank)
    sketch: Sketch = feature.current(bank)
    return feature.rule.fit(sketch) if sketch.total else None


def load_overall(engine: Engine, state: Any) -> None:
    if "key" in state:
        raise ValueError("its first bank must be that of all records")
    if "admission" in state and not engine.frozen:
        engine.admission.load(state["admission"])
    load_bank(engine, engine.overall, state)


def load_group(engine: Engine, state: Any) -> Any:
    """Take on a group's bank, and return its key."""
    key = stored_key(state["key"])
    if len(state["key"]) != len(engine.by) or key in engine.groups:
        raise ValueError("a group's key does not match the scaler, or is there twice")
    bank: Bank = Bank(engine.windows)
    bank.stamp, engine.groups[key] = whole(state["stamp"]), bank
    load_bank(engine, bank, state)
    return key


@cython.cfunc
def load_bank(engine: Engine, bank: Bank, state: Any) -> cython.void:
    bank.records = whole(state["records"], 2**51)
    if engine.windows:
        bank.load_time(state)
    if type(state["features"]) is not list:
        raise ValueError("a bank's features must be a list")
    for entry in state["features"]:
        if type(entry["name"]) is not str and type(entry["name"]) is not int and engine.frozen:
            raise ValueError("a feature's name must be text or a whole number")
        slot: Slot = engine.slots.top(entry["name"])
        if slot.rule is None or slot.rule.norm:
            raise ValueError(f"the scaler does not learn feature {slot.name!r}")
        if bank.get(engine.slots.index_of(slot)) is not None:
            raise ValueError(f"feature {slot.name!r} is there twice")
        seen: cython.longlong = whole(entry["seen"])
        if not engine.frozen:
            feature: Feature = bank.ensure(engine.slots.admit(slot), slot.rule)
            feature.seen = seen
            feature.load(entry["learned"], bank)
        elif "mapping" in entry:
            fill = finite(entry["fill"]) if "fill" in entry else slot.rule.fill
            fixed = FixedFeature(slot.rule, load_mapping(entry["mapping"]), seen, fill)
            bank.put(engine.slots.admit(slot), fixed)


def merge_engines(target: Engine, source: Engine) -> None:
    """Add the source's current sketches to a target that does not forget: all of them, or none."""
    earlier_records: cython.longlong = target.overall.records
    bank: Bank
    change: AtomicChange
    with AtomicChange(target) as change:
        parts = []
        for key, bank in [(None, source.overall), *source.groups.items()]:
            pairs = features_of(source, bank)
            slots = [target.slots.top(name) for name, _ in pairs]
            change.cover(key, change.admit(slots))
            parts.append((key, bank, slots, pairs))
        change.begin()
        slot: Slot
        for key, bank, slots, pairs in parts:  # As if the source's records came afterwards.
            into: Bank = (
                target.overall if key is None else target.touch(key, earlier_records + bank.stamp)
            )
            into.records += bank.records
            for slot, (_, feature) in zip(slots, pairs, strict=True):
                into.ensure(slot.index, slot.rule).absorb(feature, bank)
        target.evict()


def describe_bank(engine: Engine, bank: Bank) -> dict[Hashable, dict[str, Any]]:
    pairs = features_of(engine, bank)
    return {name: cython.cast(Feature, feature).describe(bank) for name, feature in pairs}


def sketch_of(engine: Engine, name: Hashable) -> tuple[Sketch, int]:
    """Return a feature's current sketch, to be read only, and how many values it ever learned."""
    feature: Feature = engine.overall.get(engine.slots.indexes[name])
    return feature.current(engine.overall), feature.seen


def sketches(engine: Engine) -> dict[Any, Any]:
    """Return the overall sketches, for features that do not forget."""
    names, bank = engine.slots.names, engine.overall
    return {names[place]: bank.get(place).sketch for place in bank.places()}


def clear(engine: Engine) -> None:
    """Give those features new sketches, and forget all else that the records have shown."""
    engine.overall.records = 0
    for place in engine.overall.places():
        feature: Feature = engine.overall.get(place)
        feature.sketch, feature.seen = feature.sketch.blank(), 0
    if engine.slots.selection.apart:
        engine.slots.follow(replace(engine.slots.selection, apart=frozenset()))
