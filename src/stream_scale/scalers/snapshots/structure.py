"""The shape that a stored bank must have. Each sketch and mapping checks its own insides."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from stream_scale.errors import counted
from stream_scale.scalers.core import bank_state
from stream_scale.scalers.core.record_engine import RecordEngine
from stream_scale.scalers.selection import Selection
from stream_scale.scalers.snapshots.document import check_names
from stream_scale.scalers.storage import Bank, names_in, take_fields

# What reading a faulty part may raise.
DAMAGE = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError)
Count = Annotated[int, Meta(ge=0, le=2**62)]


class StoredFeature(Struct):
    name: Any
    seen: Count
    learned: dict[str, Any] | UnsetType = UNSET
    mapping: dict[str, Any] | UnsetType = UNSET


class StoredFields(Struct, forbid_unknown_fields=True):
    bare: bool
    apart: list[str]
    from_version_1: bool


class StoredBank(Struct, kw_only=True):
    records: Count
    features: list[StoredFeature]
    latest: float | UnsetType = UNSET


class OverallBank(StoredBank, kw_only=True):
    fields: StoredFields | UnsetType = UNSET
    order: list[Any] | UnsetType = UNSET


class GroupBank(StoredBank, kw_only=True):
    key: Annotated[tuple[str, ...], Meta(min_length=1)]
    stamp: Count


def checked_banks(banks: Iterable[dict[str, Any]], key_parts: int) -> Iterator[dict[str, Any]]:
    """Yield the bank of all records and then each group's. Raise ValueError at a faulty one."""
    banks = iter(banks)
    first = next(banks, None)
    overall = checked(first, OverallBank)
    if first is None or "key" in first:
        raise ValueError("its first bank must be that of all records")
    if overall.order is not UNSET and len(set(overall.order)) < len(overall.order):
        raise ValueError("its order has a name twice")
    yield first
    keys = set()
    for bank in banks:
        group = checked(bank, GroupBank)
        if len(group.key) != key_parts:
            raise ValueError(
                f"a group's key has {counted(len(group.key), 'part')}, and not {key_parts}"
            )
        if group.key in keys:
            raise ValueError("two groups have one key")
        keys.add(group.key)
        yield bank


def try_banks(selection: Selection, banks: Iterable[Bank], *, restorable: bool) -> None:
    """Load each bank as serving and learning would, without holding them all."""
    engines = [RecordEngine(selection, frozen=frozen) for frozen in {True, not restorable}]
    for bank in checked_banks(banks, len(selection.by)):
        check_names(names_in(bank))
        for engine in engines:
            bank_state.load_banks(engine, [bank if "key" in bank else take_fields(engine, bank)])
            engine.groups.clear()


def checked(bank: object, kind: type[StoredBank]) -> Any:
    try:
        typed = msgspec.convert(bank, kind)
    except msgspec.ValidationError as error:
        raise ValueError(f"in a bank: {error}") from None
    if len({feature.name for feature in typed.features}) < len(typed.features):
        raise ValueError("a bank has a feature twice")
    return typed
