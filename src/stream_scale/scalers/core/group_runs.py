"""A batch's rows sorted by group, so that each group's values are handled in one go."""

from __future__ import annotations

from functools import partial
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import isfinite

from stream_scale.scalers.core.threads import share_columns

if not cython.compiled:
    from stream_scale.mappings.mapping import Mapping
    from stream_scale.scalers.core.bank import Bank
    from stream_scale.scalers.core.banks import Engine
    from stream_scale.scalers.core.columns import Columns
    from stream_scale.scalers.core.features import Feature
    from stream_scale.scalers.core.slots import Slot
    from stream_scale.sketches.memory import doubles


class GroupRuns:
    """Sorted by group, row `i` stands at `places[i]`, and group `g` ends before `stops[g]`.

    Threads share the columns. Sorting a column is most of the work, and needs no GIL.
    """

    places: cython.p_longlong
    stops: cython.p_longlong
    last_rows: cython.p_longlong

    def __init__(self, engine: Engine, slots: list[Slot], source: Columns, grouping: Any) -> None:
        self.engine, self.slots, self.source, self.keys = engine, slots, source, grouping.values
        self.banks: list[Any] = [engine.group(key) for key in self.keys]
        self.storage = np.zeros(source.rows + 2 * len(self.keys) + 2, np.int64)
        self.places = cython.cast(cython.p_longlong, doubles(self.storage))
        self.stops = self.places + source.rows + 1
        self.last_rows = self.stops + len(self.keys) + 1
        codes = cython.cast(cython.p_longlong, doubles(grouping.codes))
        places, stops, last_rows = self.places, self.stops, self.last_rows
        index: cython.Py_ssize_t
        for index in range(source.rows):
            stops[codes[index] + 1] += 1
        for index in range(len(self.keys)):
            stops[index + 1] += stops[index]
        for index in range(source.rows):  # This moves each group's start to its stop.
            places[index], last_rows[codes[index]] = stops[codes[index]], index
            stops[codes[index]] += 1

    def learn(self, in_order: cython.bint) -> cython.void:
        """Teach the groups rows that the overall bank has learned. None may need evicting."""
        before: cython.longlong = self.engine.overall.records - self.source.rows
        code: cython.Py_ssize_t
        for last_row, code in sorted(
            [(self.last_rows[code], code) for code in range(len(self.keys))]
        ):
            if self.keys[code] is not None:
                bank: Bank = self.engine.touch(self.keys[code], before + last_row + 1)
                bank.records += self.stops[code] - self.stops[code - 1]
                self.banks[code] = bank
        share_columns(partial(self._learn_columns, in_order), self.source, 4)

    def transform(self, target: Columns, inverse: cython.bint) -> cython.void:
        share_columns(partial(self._map_columns, target, inverse), self.source, 4)

    def _learn_columns(self, in_order: cython.bint, columns: range) -> None:
        scratch = np.empty(self.source.rows + 1)
        values: cython.p_double = doubles(scratch)
        column: cython.Py_ssize_t
        code: cython.Py_ssize_t
        for column in columns:
            slot: Slot = self.slots[column]
            with cython.nogil:
                self.source.scatter(column, self.places, values)
            for code in range(len(self.banks)):
                start: cython.Py_ssize_t = self.stops[code - 1]
                stop: cython.Py_ssize_t = self.stops[code]
                while start < stop and not isfinite(values[start]):
                    start += 1
                bank: Bank = cython.cast(Bank, self.banks[code])
                if bank is not None and start < stop:
                    feature: Feature = bank.ensure(slot.index, slot.rule)
                    if in_order:
                        before: cython.longlong = bank.records - (stop - start)
                        feature.learn_run(values + start, stop - start, before, cython.NULL)
                    else:
                        feature.learn_batch(values + start, stop - start)

    def _map_columns(self, target: Columns, inverse: cython.bint, columns: range) -> None:
        scratch = np.empty(self.source.rows + 1)
        values: cython.p_double = doubles(scratch)
        column: cython.Py_ssize_t
        code: cython.Py_ssize_t
        for column in columns:
            slot: Slot = self.slots[column]
            with cython.nogil:
                self.source.scatter(column, self.places, values)
            for code in range(len(self.banks)):
                mapping: Mapping = self.engine.mapping_for(slot, self.banks[code])
                run: cython.p_double = values + self.stops[code - 1]
                if inverse:
                    mapping.invert_many(run, self.stops[code] - self.stops[code - 1], run)
                else:
                    mapping.apply_many(run, self.stops[code] - self.stops[code - 1], run)
            with cython.nogil:
                target.gather(column, self.places, values)
