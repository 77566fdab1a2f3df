"""Learning a batch row after row, where one row bears on how the next is treated."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.math import isfinite

if not cython.compiled:
    from stream_scale.scalers.core.bank import Bank
    from stream_scale.scalers.core.banks import Engine
    from stream_scale.scalers.core.columns import Columns
    from stream_scale.scalers.core.features import Feature
    from stream_scale.scalers.core.slots import Slot
    from stream_scale.sketches.memory import doubles


def learn_by_row(
    engine: Engine,
    slots: list[Any],
    source: Columns,
    target: Columns | None,
    grouping: Any,
    times: Any,
) -> cython.void:
    """Learn each row as if it were a record, and scale it into `target` if there is one."""
    overall: Bank = engine.overall
    features: list[Any] = [overall.get(cython.cast(Slot, slot).index) for slot in slots]
    fills: cython.bint = target is not None and engine.fills
    width: cython.Py_ssize_t = source.count
    # Odd, to spread over the cache.
    height: cython.Py_ssize_t = max(8 if grouping is not None else 64, 4096 // max(width, 1)) | 1
    scratch = np.empty(min(height, source.rows) * width + 1)
    height = min(height, source.rows)
    tile: cython.p_double = doubles(scratch)
    clock: cython.p_double = cython.NULL if times is None else doubles(times)
    keys: list[Any] = [] if grouping is None else grouping.values
    codes = cython.cast(cython.p_longlong, doubles(grouping.codes) if keys else cython.NULL)
    first: cython.Py_ssize_t = 0
    column: cython.Py_ssize_t
    while first < source.rows:
        length: cython.Py_ssize_t = min(height, source.rows - first)
        for column in range(width):
            source.read(column, first, length, tile + column * height)
        row: cython.Py_ssize_t = 0
        while row < length:
            overall.tick(0 if times is None else clock[first + row])
            span: cython.Py_ssize_t = 1
            if grouping is None and not fills:  # The rows of one pane go a column at a time.
                while row + span < length and overall.is_steady(clock[first + row + span]):
                    overall.tick(clock[first + row + span])
                    span += 1
                for column in range(width):
                    run: cython.p_double = tile + column * height + row
                    into: cython.p_double = cython.NULL if target is None else run
                    cython.cast(Feature, features[column]).learn_run(
                        run, span, overall.records - span, into
                    )
            else:
                key = keys[codes[first + row]] if keys else None
                group: Bank | None = None if key is None else engine.learning_group(key)
                learn_row(overall, group, slots, features, tile + row, height)
                if target is not None:
                    scale_row(engine, group, slots, features, tile + row, height, fills)
            row += span
        if target is not None:
            for column in range(width):
                target.write(column, first, length, tile + column * height)
        first += length
        PyErr_CheckSignals()


@cython.cfunc
def learn_row(
    overall: Bank,
    group: Bank | None,
    slots: list[Any],
    features: list[Any],
    cells: cython.p_double,
    step: cython.Py_ssize_t,
) -> cython.void:
    column: cython.Py_ssize_t
    for column in range(len(slots)):
        value: float = cells[column * step]
        if isfinite(value):
            cython.cast(Feature, features[column]).learn(value, overall)
            if group is not None:
                slot: Slot = cython.cast(Slot, slots[column])
                group.ensure(slot.index, slot.rule).learn(value, group)


@cython.cfunc
def scale_row(
    engine: Engine,
    group: Bank | None,
    slots: list[Any],
    features: list[Any],
    cells: cython.p_double,
    step: cython.Py_ssize_t,
    fills: cython.bint,
) -> cython.void:
    column: cython.Py_ssize_t
    for column in range(len(slots)):
        value: float = cells[column * step]
        slot: Slot = cython.cast(Slot, slots[column])
        if fills and not isfinite(value):
            value = engine.fill_for(slot, group)
        own: Feature | None = None if group is None else engine.serving(group, slot.index)
        if own is not None:
            cells[column * step] = own.apply(value, cython.cast(Bank, group))
        else:
            cells[column * step] = cython.cast(Feature, features[column]).apply(
                value, engine.overall
            )
