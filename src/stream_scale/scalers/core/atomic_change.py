"""All or nothing: a batch or a merge that is interrupted, or runs out of memory, is undone."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.cpython.exc import PyErr_CheckSignals

if not cython.compiled:
    from stream_scale.scalers.core.bank import Bank
    from stream_scale.scalers.core.banks import Engine
    from stream_scale.scalers.core.features import Feature
    from stream_scale.scalers.core.slots import Slot
    from stream_scale.sketches.journal import Journal


class AtomicChange:
    """Say what will change, with `admit` and `cover`, and then `begin`.

    Use it from compiled code. Ctrl-C strikes only where the interpreter runs, so nothing can then
    interrupt the undoing.
    """

    def __init__(self, engine: Engine) -> None:
        self.engine, self.journal, self.known = engine, Journal(), len(engine.slots.names)
        self.banks: list[tuple[Any, Bank, list[int]]] = []
        self.admitted: list[Slot] = []
        self.keys: list[Any] = []
        self.begun = False

    def __enter__(self) -> AtomicChange:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        try:
            if error is None:
                PyErr_CheckSignals()  # So that a call which Ctrl-C ends has changed nothing.
            else:
                self._undo()
        except BaseException:
            if error is None:
                self._undo()
            raise
        finally:
            self.engine.dropped = None

    def admit(self, slots: list[Any]) -> list[Any]:
        """Return the features' places, which the new ones get now."""
        newcomers = [slot for slot in slots if self.engine.slots.index_of(slot) < 0]
        self.engine.slots.check_room(len(newcomers))
        self.admitted += newcomers
        return [self.engine.slots.admit(slot) for slot in slots]

    def cover(self, key: Any, places: list[Any]) -> cython.void:
        """These places will change: in a group, perhaps a new one, or for None in all records."""
        bank: Bank = self.engine.overall if key is None else self.engine.group(key)
        if key is not None:
            self.keys.append(key)
        if bank is not None:
            self.banks.append((key, bank, places))

    def begin(self) -> cython.void:
        self._retrace()
        if self.keys:
            self.engine.dropped, self.engine.dropped_before = [], self.engine.overall.records
        self.begun = True

    def _retrace(self) -> cython.void:
        engine, journal = self.engine, self.journal
        if self.keys:
            engine.evictions = journal.count(engine.evictions)
            engine.refusals = journal.count(engine.refusals)
            engine.admission.retrace(journal)
        bank: Bank
        places: list[int]
        place: cython.Py_ssize_t
        for _, bank, places in self.banks:
            bank.retrace(journal)
            bank.stamp = journal.count(bank.stamp)
            for place in places:
                feature: Feature = journal.thing(bank.get(place))
                if feature is not None:
                    feature.retrace(journal)
                elif journal.rewinding and bank.get(place) is not None:
                    bank.put(place, None)

    def _undo(self) -> cython.void:
        engine: Engine = self.engine
        slot: Slot
        for slot in self.admitted:
            slot.index, slot.feature = -1, cython.cast(Feature, None)
            engine.slots.indexes.pop(slot.name, None)
        del engine.slots.names[self.known :]
        if not self.begun:
            return
        self.journal.rewind()
        self._retrace()
        if self.keys:
            for key in self.keys:
                engine.groups.pop(key, None)
            earlier = [(key, bank) for key, bank, _ in self.banks if key is not None]
            engine.groups.update(earlier + (engine.dropped or []))
            for _, key in sorted([(bank.stamp, key) for key, bank in engine.groups.items()]):
                engine.groups.move_to_end(key)
            if engine.evicted is not None:
                engine.evicted.difference_update(engine.groups)
