"""Single records, gathered into a piece, since a history costs far less by the batch."""

from __future__ import annotations

from collections import abc
from typing import Any

import cython
import numpy as np
from cython.cimports.cpython.list import PyList_GET_ITEM
from cython.cimports.libc.math import NAN

from stream_scale.errors import DataError
from stream_scale.panes.history import MOST_FEATURES
from stream_scale.panes.pieces import Piece
from stream_scale.scalers.inputs.pieces import NO_KEY, coded

if not cython.compiled:
    from stream_scale.scalers.core.fields import NESTED, NUMBER, Fields, as_dict
    from stream_scale.scalers.core.record_engine import RecordEngine
    from stream_scale.scalers.core.respellings import key_in
    from stream_scale.scalers.core.slots import Slot
    from stream_scale.scalers.core.values import seconds_or_nan
    from stream_scale.sketches.memory import doubles

WIDEST = cython.declare(cython.Py_ssize_t, 2 * MOST_FEATURES)  # Some may never hold a value.
_MOST_ROWS, _MOST_VALUES = 4040, 1 << 19  # Columns a power of two apart would share cache lines.


def learn_one(self: Any, x: abc.Mapping[Any, Any], t: Any = None) -> None:
    """Learn a record. `t` is a datetime, or seconds since 1970."""
    time: float = NAN if t is None else seconds_or_nan(t)
    engine: RecordEngine = self._engine
    rows: RecordRows = self._rows
    engine.turn.take()
    try:
        engine._learn(x, None)
        if rows.add(engine, x, time):
            self._catch_up()
    finally:
        engine.turn.leave()


class RecordRows:
    """`storage` has the times, and then the values of each of the engine's features."""

    storage: Any
    numbers: cython.p_double
    fields: Fields | None

    def __init__(self) -> None:
        self.count = self.room = self.width = self.shape = 0
        self.labels: list[tuple[Any, list[Any]]] = []
        self.names: set[Any] = set()

    def add(self, engine: RecordEngine, x: Any, time: float) -> cython.Py_ssize_t:
        """Add the record that the engine has just learned. Return whether to `take` them now."""
        assert engine.idle is not None
        fields: Fields = engine.idle.fields
        place: cython.Py_ssize_t
        if not self.count:
            self.labels = [(name, []) for name in engine.slots.selection.watched]
        if not self.count or self.width < min(len(engine.slots.names), WIDEST):
            self._allocate(min(len(engine.slots.names) + self.width * (self.count > 0), WIDEST))
        if fields is not self.fields or fields.shape != self.shape or not fields.flat:
            self.fields, self.shape = fields, fields.shape
            for place in range(fields.count):
                if fields.kinds[place] < NESTED:
                    self.names.add(cython.cast(Slot, fields.slots[place]).name)
        row: cython.p_double = self.numbers + self.count
        row[0] = time
        for place in range(fields.count):
            if fields.kinds[place] == NUMBER:
                held = PyList_GET_ITEM(fields.slots, place)
                index: cython.Py_ssize_t = cython.cast(Slot, held).index
                if 0 <= index < self.width:
                    row[(1 + index) * self.room] = fields.numbers[place]
        keys: list[Any]
        for name, keys in self.labels:
            try:
                keys.append(key_in(engine, engine.keys, as_dict(x), fields, name))
            except DataError:
                keys.append(NO_KEY)
        self.count += 1
        return self.count == self.room

    def take(self, engine: RecordEngine) -> Piece:
        """Return the records, and start afresh."""
        count, names = self.count, self.names
        times, *columns = self.storage[:, :count]
        numbers = dict(zip(engine.slots.names, columns, strict=False))
        labels = {name: coded(keys) for name, keys in self.labels}
        self.count, self.names, self.fields, self.storage, self.labels = 0, set(), None, None, []
        return Piece(count, numbers, labels, times, names)

    def _allocate(self, width: cython.Py_ssize_t) -> cython.void:
        self.room = max(min(_MOST_ROWS, _MOST_VALUES // (1 + width)), self.count + 1)
        storage = np.full((1 + width, self.room), np.nan)
        if self.count:
            storage[: 1 + self.width, : self.count] = self.storage[:, : self.count]
        self.storage, self.numbers, self.width = storage, doubles(storage), width

    def __reduce__(self) -> tuple[Any, ...]:
        return RecordRows, ()  # A profile hands its records on before it is copied.
