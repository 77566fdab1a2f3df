"""Whole banks at a time: saving, loading, merging and describing them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from operator import itemgetter
from typing import Any

import cython

from stream_scale.mappings import load_mapping

if not cython.compiled:
    from stream_scale.mappings.mapping import Mapping
    from stream_scale.scalers.core.banks import Bank, Engine, new_feature
    from stream_scale.scalers.core.features import Feature, FixedFeature
    from stream_scale.scalers.core.slots import Slot
    from stream_scale.sketches.sketch import Sketch

PLAIN_NAMES = ({str}, {int})


def features_of(engine: Engine, bank: Bank) -> list[tuple[Hashable, Feature]]:
    """Return a bank's features by name, in an order that does not depend on the records'.

    A field that only a glob matches is left out until it has had a value: it may be one of text.
    """
    pairs = []
    feature: Feature | None
    for name, feature in zip(engine.slots.names, bank.features, strict=False):
        if feature is not None and (feature.seen or engine.slots.top(name).named):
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
        if mappings and serves and not feature.is_empty(bank):
            mapping: Mapping = (
                feature.lasting(bank) if engine.frozen else feature.rule.fit(feature.current(bank))
            )
            if mapping is not None:
                entry["mapping"] = mapping.state()
        entries.append(entry)
    state: dict[str, Any] = {"records": bank.records, "features": entries}
    if math.isfinite(bank.latest):
        state["latest"] = bank.latest
    if key is not None:
        state["key"], state["stamp"] = [key] if type(key) is str else list(key), bank.stamp
    return state


def load_banks(engine: Engine, states: Iterable[dict[str, Any]]) -> None:
    """Take on saved banks, with the groups oldest first. A frozen engine takes their mappings."""
    for state in states:
        bank: Bank = engine.overall
        if "key" in state:
            bank = Bank()
            bank.stamp = state["stamp"]
            engine.groups[state["key"][0] if len(engine.by) == 1 else tuple(state["key"])] = bank
        bank.records, bank.latest = state["records"], state.get("latest", -math.inf)
        for entry in state["features"]:
            slot: Slot = engine.slots.top(entry["name"])
            if slot.rule is None or slot.rule.norm:
                raise ValueError(f"the scaler does not learn feature {slot.name!r}")
            feature: Feature
            if not engine.frozen:
                feature = new_feature(slot.rule)
                feature.seen = entry["seen"]
                feature.load(entry["learned"], bank)
            elif "mapping" in entry:
                feature = FixedFeature(slot.rule, load_mapping(entry["mapping"]), entry["seen"])
            else:
                continue
            bank.put(engine.slots.admit(slot), feature)


def merge_engines(target: Engine, source: Engine) -> None:
    """Add the source's current sketches to a target that does not forget."""
    known = target.slots.indexes
    target.slots.check_room(sum([name not in known for name in source.slots.names]))
    earlier_records: cython.longlong = target.overall.records
    merge_bank(target, target.overall, source, source.overall)
    bank: Bank
    for key, bank in source.groups.items():  # As if the source's records came afterwards.
        merge_bank(target, target.touch(key, earlier_records + bank.stamp), source, bank)
    target.evict()


@cython.cfunc
def merge_bank(target: Engine, into: Bank, source: Engine, bank: Bank) -> cython.void:
    into.records += bank.records
    feature: Feature
    for name, feature in features_of(source, bank):
        slot: Slot = target.slots.top(name)
        merged: Feature = into.ensure(target.slots.admit(slot), slot.rule)
        merged.sketch.absorb(feature.current(bank))
        merged.seen += feature.seen
        merged.settle()


def describe_bank(engine: Engine, bank: Bank) -> dict[Hashable, dict[str, Any]]:
    pairs = features_of(engine, bank)
    return {name: cython.cast(Feature, feature).describe(bank) for name, feature in pairs}


def sketch_of(engine: Engine, name: Hashable) -> tuple[Sketch, int]:
    """Return a feature's current sketch, to be read only, and how many values it ever learned."""
    feature: Feature = engine.overall.get(engine.slots.indexes[name])
    return feature.current(engine.overall), feature.seen
