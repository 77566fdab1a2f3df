"""The engine: one bank of features for all records, and one for each group."""

from __future__ import annotations

from collections import OrderedDict
from typing import Any

import cython
from cython.cimports.libc.math import isfinite

from stream_scale.errors import DataError, UnknownFeatureError
from stream_scale.scalers.layout import Layout

if not cython.compiled:
    from stream_scale.mappings.affine import Affine
    from stream_scale.mappings.mapping import Mapping
    from stream_scale.scalers.core.admission import Admission
    from stream_scale.scalers.core.bank import Bank
    from stream_scale.scalers.core.features import Feature
    from stream_scale.scalers.core.rules import Rule
    from stream_scale.scalers.core.slots import Slot, Slots
    from stream_scale.scalers.core.values import read_number


class Engine:
    """All that a scaler knows, and which mapping a value gets. Groups are held oldest first."""

    dropped: list[tuple[Any, Bank]] | None  # In a transaction: the evicted, if they came before it.
    dropped_before: cython.longlong

    def __init__(self, selection: Any, *, frozen: cython.bint = False) -> None:
        timed = [rule.window for rule in selection.rules.values() if rule.by_time and not frozen]
        self.windows = tuple(sorted(set(timed)))
        self.slots, self.overall = Slots(selection), Bank(self.windows)
        self.admission, self.evictions, self.refusals = Admission(), 0, 0
        self.groups: OrderedDict[Any, Bank] = OrderedDict()
        self.evicted: set[Any] | None = None  # A set while checkpoints need to hear of them.
        self.by: tuple[Any, ...] = selection.by
        self.min_count: cython.longlong = selection.min_count
        self.max_groups: cython.longlong = selection.max_groups
        self.needs_time: cython.bint = selection.needs_time
        self.frozen, self.pass_unknown = frozen, selection.passes_unknown
        self.layout = Layout(list(selection.patterns))
        self.keep_raw: cython.bint = selection.keep_raw
        self.checks_signs = any(rule.positive_only for rule in selection.rules.values())
        self.has_digests = any(rule.has_digest for rule in selection.rules.values())
        self.fills = selection.fills
        self.row_rules: list[Rule] = [rule for rule in selection.rules.values() if rule.norm]

    def group(self, key: Any) -> Bank:
        """Return the bank of a known group, or None."""
        return cython.cast(Bank, cython.cast(dict, self.groups).get(key))

    def learning_group(self, key: Any) -> Bank:
        """Return the bank for a record that the overall bank has just counted, counting it.

        Return None if there is no room for the key.
        """
        overall: Bank = self.overall
        if len(self.groups) >= self.max_groups and self.group(key) is None:
            oldest = next(iter(self.groups))
            stamp: cython.longlong = self.group(oldest).stamp
            if not self.admission.admits(key, overall.records, oldest, stamp, self.max_groups):
                self.refusals += 1
                return cython.cast(Bank, None)
        bank: Bank = self.touch(key, overall.records)
        bank.tick(overall.time)
        if self.needs_time:  # A record is judged by the time of its own group.
            overall.late += bank.was_late - overall.was_late
            overall.future += bank.set_aside - overall.set_aside
        self.evict()
        return bank

    def touch(self, key: Any, stamp: cython.longlong) -> Bank:
        """Return a group's bank, new if need be, as the one that learned most recently."""
        bank: Bank = self.group(key)
        if bank is None:
            bank = self.groups[key] = Bank(self.windows)
        elif bank.stamp != stamp - 1:
            self.groups.move_to_end(key)
        bank.stamp = stamp
        return bank

    def has_room_for(self, grouping: Any) -> bool:
        keys = () if grouping is None else grouping.values
        newcomers = sum([key is not None and key not in self.groups for key in keys])
        return len(self.groups) + newcomers <= self.max_groups

    def evict(self) -> cython.void:
        while len(self.groups) > self.max_groups:
            key = next(iter(self.groups))
            if self.dropped is not None and self.group(key).stamp <= self.dropped_before:
                self.dropped.append((key, self.group(key)))
            del self.groups[key]
            self.evictions += 1
            if self.evicted is not None:
                self.evicted.add(key)

    def serving(self, group: Bank, index: cython.Py_ssize_t) -> Feature | None:
        """Return a group's feature, if it has learned enough to scale by."""
        feature: Feature = group.get(index)
        if feature is None or feature.seen < self.min_count:
            return None
        return None if feature.rule.window and feature.is_empty(group) else feature

    def fill_for(self, slot: Slot, group: Bank | None) -> float:
        """Return the raw value that fills a gap in the field, or NaN if there is none."""
        index: cython.Py_ssize_t = self.slots.index_of(slot)
        bank: Bank = self._bank_for(group, index)
        feature: Feature = bank.get(index)
        return slot.rule.fill if feature is None else feature.fill(bank, False)

    def mapping_for(self, slot: Slot, group: Bank | None) -> Mapping:
        """Return the field's mapping, or None if a frozen scaler never learned it.

        Use it before asking for another, which may overwrite it.
        """
        index: cython.Py_ssize_t = self.slots.index_of(slot)
        bank: Bank = self._bank_for(group, index)
        feature: Feature = bank.get(index)
        if feature is not None:
            return feature.working(bank)
        if self.frozen and slot.rule.needs_values:
            return cython.cast(Mapping, None)
        return slot.rule.fit(slot.rule.empty)

    def lasting_mappings(self, slots: list[Slot]) -> list[Mapping]:
        """Return the overall mappings, as objects that nothing will overwrite."""
        mappings = []
        for slot in slots:
            mapping: Mapping = self.mapping_for(slot, None)
            is_brief: cython.bint = not self.frozen and type(mapping) is Affine
            mappings.append(cython.cast(Affine, mapping).copy() if is_brief else mapping)
        return mappings

    def _bank_for(self, group: Bank | None, index: cython.Py_ssize_t) -> Bank:
        if group is not None and self.serving(group, index) is not None:
            return group
        return self.overall

    def holds_numbers(self, slot: Slot) -> cython.bint:
        """Whether a selected field is known to be a feature, and not perhaps one of text."""
        feature: Feature = self.overall.get(self.slots.index_of(slot))
        return slot.named or (feature is not None and feature.seen > 0)

    def has_values(self, name: Any) -> cython.bint:
        """Whether the feature of exactly this name has held a number."""
        feature: Feature = self.overall.get(self.slots.indexes.get(name, -1))
        return feature is not None and feature.seen > 0

    def check_position(self, slot: Slot) -> cython.Py_ssize_t:
        """Refuse a list in a feature that has held single numbers."""
        if slot.whole is not None and self.has_values(slot.whole):
            self.refuse_text(self.slots.top(slot.whole), "a list")
        return 0

    def check_sign(self, slot: Slot, number: float) -> cython.Py_ssize_t:
        if slot.rule.positive_only and number <= 0 and isfinite(number):
            self.refuse_sign(slot)
        return 0

    def refuse_text(self, slot: Slot, kind: str) -> cython.Py_ssize_t:
        """Raise if a field that should be a number is not. The value itself may be private."""
        if self.holds_numbers(slot):
            raise DataError(f"feature {slot.name!r} must be a number, but holds {kind}")
        return 0

    def refuse_column(self, slot: Slot, values: list[Any]) -> None:
        """Like `refuse_text`, for a column that is not all numbers; these are its objects."""
        number: float = 0
        for value in values:
            if read_number(value, cython.address(number)) and isfinite(number):
                raise DataError(f"feature {slot.name!r} holds both numbers and other values")
        self.refuse_text(slot, "text or other values")

    def refuse_unknown(self, slot: Slot) -> cython.Py_ssize_t:
        if not self.pass_unknown:
            raise UnknownFeatureError(
                f"feature {slot.name!r} should be scaled, but was never learned; "
                'fit again with it, or freeze with on_unknown="pass"'
            )
        return 0

    def refuse_sign(self, slot: Slot) -> cython.Py_ssize_t:
        raise DataError(
            f"feature {slot.name!r} has a value of 0 or less, which Box-Cox cannot take; "
            "use Yeo-Johnson"
        )
