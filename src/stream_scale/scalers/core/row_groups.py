"""A batch's rows by group, so that each group's values are handled in one go."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from stream_scale.mappings.mapping import Mapping
    from stream_scale.scalers.core.banks import Bank, Engine
    from stream_scale.scalers.core.columns import Columns
    from stream_scale.scalers.core.features import Feature
    from stream_scale.scalers.core.slots import Slot
    from stream_scale.sketches.memory import doubles, keep_finite


class Grouping:
    """Row `i` has the key `keys[codes[i]]`, which is None for no group. Every key has a row."""

    def __init__(self, codes: Any, keys: list[Any]) -> None:
        self.storage = np.ascontiguousarray(codes, np.int64)
        self.codes = cython.cast(cython.p_longlong, doubles(self.storage))
        self.keys: list[Any] = keys

    def learn(self, engine: Engine, slots: list[Slot], source: Columns) -> None:
        """Teach the groups rows that the overall bank has learned. None may need evicting."""
        order, runs = self._runs()
        rows: cython.p_longlong = cython.cast(cython.p_longlong, doubles(order))
        tile = cython.declare(cython.double[256])
        start: cython.Py_ssize_t
        stop: cython.Py_ssize_t
        column: cython.Py_ssize_t
        first: cython.Py_ssize_t
        banks: list[Any] = []
        for last_row, key, start, stop in sorted(runs):
            if key is not None:
                bank: Bank = engine.touch(key, engine.overall.records - source.rows + last_row + 1)
                bank.records += stop - start
                banks.append((bank, start, stop))
        for column in range(source.count):  # One column at a time stays in the cache.
            slot: Slot = slots[column]
            for bank, start, stop in banks:
                for first in range(start, stop, 256):
                    length: cython.Py_ssize_t = min(256, stop - first)
                    source.read_rows(column, rows + first, length, tile)
                    length = keep_finite(tile, length, tile)
                    if length:
                        feature: Feature = bank.ensure(slot.index, slot.rule)
                        feature.sketch.add_many(tile, length)
                        feature.seen += length

    def transform(
        self,
        engine: Engine,
        slots: list[Slot],
        source: Columns,
        target: Columns,
        inverse: cython.bint,
    ) -> None:
        order, runs = self._runs()
        rows: cython.p_longlong = cython.cast(cython.p_longlong, doubles(order))
        tile = cython.declare(cython.double[256])
        start: cython.Py_ssize_t
        stop: cython.Py_ssize_t
        column: cython.Py_ssize_t
        first: cython.Py_ssize_t
        banks: list[Any] = [(engine.group(key), start, stop) for _, key, start, stop in runs]
        for column in range(source.count):
            slot: Slot = slots[column]
            for bank, start, stop in banks:
                mapping: Mapping = engine.mapping_for(slot, bank, False)
                for first in range(start, stop, 256):
                    length: cython.Py_ssize_t = min(256, stop - first)
                    source.read_rows(column, rows + first, length, tile)
                    if inverse:
                        mapping.invert_many(tile, length, tile)
                    else:
                        mapping.apply_many(tile, length, tile)
                    target.write_rows(column, rows + first, length, tile)

    def _runs(self) -> tuple[Any, Any]:
        """Return the rows sorted by group, and each group's last row, key and place among them."""
        codes = self.storage.astype(np.min_scalar_type(len(self.keys)))  # Short ones sort fastest.
        order = np.argsort(codes, kind="stable").astype(np.int64, copy=False)
        sizes = np.bincount(self.storage)
        stops = np.cumsum(sizes)
        columns = order[stops - 1].tolist(), self.keys, (stops - sizes).tolist(), stops.tolist()
        return order, list(zip(*columns, strict=True))
