"""An engine's whole state: as stored banks, and in a merge."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from stream_scale.scalers.core import bank_state
from stream_scale.scalers.core.record_engine import RecordEngine
from stream_scale.scalers.selection import Selection
from stream_scale.scalers.snapshots import version_1
from stream_scale.sketches.stored import truth

Bank = dict[str, Any]
# What reading a faulty bank may raise.
DAMAGE = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError)


def features_of(engine: RecordEngine) -> list[Any]:
    return [name for name, _ in bank_state.features_of(engine, engine.overall)]


def order_of(engine: RecordEngine) -> list[Any]:
    features = set(features_of(engine))
    order: list[Any] = engine.layout.arranged(engine.slots.selection, engine.slots.names, features)
    return order


def save_bank(engine: RecordEngine, key: Any, *, mappings: bool) -> Bank:
    """Return a group's bank as JSON values, or for the key None that of all records."""
    bank = bank_state.save_bank(engine, key, mappings=mappings)
    if key is None:
        layout, selection = engine.layout, engine.slots.selection
        bank["fields"] = {
            "bare": layout.has_bare_records,
            "apart": sorted(selection.apart),
            "from_version_1": layout.from_version_1,
        }
        names = names_in(bank)
        order = layout.arranged(selection, engine.slots.names, set(names))
        if order != names:
            bank["order"] = order
        if met := not engine.frozen and layout.with_awaited(selection, engine.slots.names, names):
            bank["met"] = met
    return bank


def names_in(bank: Bank) -> list[Any]:
    return [entry["name"] for entry in bank["features"]]


def load_banks(engine: RecordEngine, banks: Iterable[Bank]) -> None:
    """Take on the bank of all records, and then those of the groups, oldest first.

    A frozen engine takes their mappings. A faulty bank raises one of `DAMAGE`.
    """
    banks = iter(banks)
    bank_state.load_overall(engine, take_fields(engine, next(banks, {})))
    for bank in banks:
        bank_state.load_group(engine, bank)
    if engine.layout.from_version_1:
        engine.keys.adopt(engine.groups)


def try_banks(
    selection: Selection, banks: Iterator[Bank], *, restorable: bool, keeps: bool
) -> RecordEngine | None:
    """Load each bank as serving and learning would. If it `keeps` them, return those to serve."""
    engines = [RecordEngine(selection, frozen=True), RecordEngine(selection)][: 1 + restorable]
    overall = next(banks, {})
    for engine in engines:
        load_banks(engine, [overall])
    for bank in banks:
        for engine in engines:
            key = bank_state.load_group(engine, bank)
            if not (keeps and engine.frozen):  # Its key stays, so that a second one is refused.
                engine.groups[key] = engine.overall
    return engines[0] if keeps and not engines[0].layout.from_version_1 else None


def take_fields(engine: RecordEngine, overall: Bank) -> Bank:
    """Set the engine's plan and layout, which it needs before it loads the bank."""
    selection, layout = engine.slots.selection, engine.layout
    fields = overall["fields"] if "fields" in overall else version_1.fields_of(overall, selection)
    layout.has_bare_records = truth(fields["bare"])
    layout.from_version_1 = truth(fields["from_version_1"])
    layout.order = overall.get("order") or names_in(overall)
    if len(set(layout.order)) < len(layout.order):
        raise ValueError("it has a feature twice")
    if type(fields["apart"]) is not list or not {str}.issuperset(map(type, fields["apart"])):
        raise ValueError("the names that it keeps apart must be a list of texts")
    if any(rule.norm for rule in selection.rules.values()):
        for name in layout.order:
            rule = selection.rule_for(name)
            if rule is not None and rule.norm and name not in selection.rules:
                layout.note_row(name)
    if "met" in overall and not engine.frozen:
        layout.order = list(dict.fromkeys(overall["met"]))
    selection = replace(selection, apart=frozenset(fields["apart"]))
    if engine.frozen:
        learned = frozenset(entry["name"] for entry in overall["features"] if "mapping" in entry)
        selection = replace(
            selection, learned=learned, is_frozen=True, narrow=layout.from_version_1
        )
    engine.slots.follow(selection)
    return overall


def merge(target: RecordEngine, source: RecordEngine) -> None:
    """Add what the source holds now to a target that does not forget."""
    mine, other = target.layout, source.layout
    earlier = mine.sequence(target.slots.names) if target.overall.records else []
    target.slots.keep_apart(source.slots.selection.apart)
    bank_state.merge_engines(target, source)
    if source.overall.records:
        mine.order = [*earlier, *other.sequence(source.slots.names)]
    for name in other.row_names:
        mine.note_row(name)
    mine.has_bare_records |= other.has_bare_records
    mine.from_version_1 |= other.from_version_1
    if mine.from_version_1:
        target.keys.adopt(target.groups)
