"""Learning and transforming columns that have been matched to their slots."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, isfinite

from stream_scale.scalers.core.loops import apply_mappings, feed_sketches
from stream_scale.scalers.core.threads import run_all, split, thread_count

if not cython.compiled:
    from stream_scale.mappings.affine import Affine, AffineCycle
    from stream_scale.mappings.mapping import Mapping
    from stream_scale.scalers.core.banks import Bank, Engine
    from stream_scale.scalers.core.columns import Columns
    from stream_scale.scalers.core.features import Feature
    from stream_scale.scalers.core.row_groups import Grouping
    from stream_scale.scalers.core.slots import Slot
    from stream_scale.sketches.memory import doubles
    from stream_scale.sketches.sketch import Sketch

# A long batch is learned in parts of about this many values. Their edges depend on its shape
# alone, so the bits are the same at any thread count.
PART_VALUES = 1 << 20
# Rows taken at a time: few where they must be gathered, more where each column is read straight
# through, and most for digests, which sort long runs best.
GATHERED_ROWS, ADJACENT_ROWS, DIGEST_ROWS = 256, 16384, 32768


def mappings_of(engine: Engine, slots: list[Slot]) -> list[Mapping]:
    """Return the overall mappings, with None where a frozen scaler never learned the feature."""
    return [engine.mapping_for(slot, None, True) for slot in slots]


def check_signs(engine: Engine, slots: list[Slot], source: Columns) -> None:
    tile = cython.declare(cython.double[256])
    slot: Slot
    column: cython.Py_ssize_t
    row: cython.Py_ssize_t
    index: cython.Py_ssize_t
    for row in range(0, source.rows if engine.checks_signs else 0, 256):
        for column, slot in enumerate(slots):
            if slot.rule.positive_only:
                length: cython.Py_ssize_t = min(256, source.rows - row)
                source.read(column, row, length, tile)
                for index in range(length):
                    if tile[index] <= 0:
                        engine.check_sign(slot, tile[index])


@cython.cfunc
def admit_all(engine: Engine, slots: list[Slot]) -> list[Feature]:
    engine.slots.check_room(sum([engine.slots.index_of(slot) < 0 for slot in slots]))
    return [engine.overall.ensure(engine.slots.admit(slot), slot.rule) for slot in slots]


def learn_sketches(
    engine: Engine, slots: list[Slot], rows: cython.longlong, feed: Callable[[list[Sketch]], None]
) -> None:
    """Let `feed` add a batch to the sketches of features that neither forget nor have groups."""
    features: list[Feature] = admit_all(engine, slots)
    feature: Feature
    before = [feature.sketch.total for feature in features]
    feed([feature.sketch for feature in features])
    engine.overall.records += rows
    total: float
    for feature, total in zip(features, before, strict=True):
        feature.seen += cython.cast(cython.longlong, feature.sketch.total - total)
        feature.settle()


def feed_columns(source: Columns, in_order: cython.bint, sketches: list[Sketch]) -> None:
    """Digests take their rows `in_order`, so only their columns can be shared among threads."""
    values: cython.Py_ssize_t = source.rows * source.count
    rows, columns = range(source.rows), range(source.count)
    height = DIGEST_ROWS if in_order else ADJACENT_ROWS if source.adjacent else GATHERED_ROWS
    parts: cython.Py_ssize_t = 1 if in_order else min(values // PART_VALUES, source.rows // 8192)
    parts -= parts % 8 if parts > 8 else 0  # So that 2, 4 or 8 threads finish together.
    if parts <= 1:
        shares = split(source.count, thread_count(values * (8 if in_order else 1)))
        run_all([partial(feed_sketches, source, sketches, height, rows, share) for share in shares])
        return
    sketch: Sketch
    copies = [[sketch.blank() for sketch in sketches] for _ in range(parts)]
    pairs = zip(copies, split(source.rows, parts), strict=True)
    run_all([partial(feed_sketches, source, copy, height, share, columns) for copy, share in pairs])
    for copy in copies:
        for sketch, part in zip(sketches, copy, strict=True):
            sketch.absorb(part)


def map_columns(
    source: Columns, target: Columns, mappings: list[Mapping], inverse: cython.bint
) -> None:
    shares = split(source.rows, thread_count(source.rows * source.count))
    height = ADJACENT_ROWS if source.adjacent and target.adjacent else GATHERED_ROWS
    if (
        not (inverse or source.adjacent)
        and source.rows >= 16
        and set(map(type, mappings)) == {Affine}
    ):
        flat_source, flat_target = source.as_one_column(), target.as_one_column()
        if flat_source is not None and flat_target is not None:
            cycle: AffineCycle = AffineCycle(cython.cast(list, mappings))
            shares = [range(rows.start * source.count, rows.stop * source.count) for rows in shares]
            source, target, mappings = flat_source, flat_target, [cycle]
            height = cycle.period * (1 + 2048 // cycle.period)
    apply = partial(apply_mappings, source, target, mappings, inverse, height)
    run_all([partial(apply, rows) for rows in shares])


def learn_in_order(
    engine: Engine,
    slots: list[Slot],
    source: Columns,
    target: Columns | None,
    grouping: Grouping | None,
    times: Any,
) -> None:
    """Learn each row exactly as if it were a record, and scale it into `target` if there is one."""
    features: list[Any] = admit_all(engine, slots)
    width: cython.Py_ssize_t = source.count
    height: cython.Py_ssize_t = max(8, 4096 // max(width, 1)) | 1  # Odd, to spread over the cache.
    scratch = np.empty(height * width + 1)
    tile: cython.p_double = doubles(scratch)
    clock: cython.p_double = cython.NULL if times is None else doubles(times)
    overall: Bank = engine.overall
    first: cython.Py_ssize_t = 0
    row: cython.Py_ssize_t
    column: cython.Py_ssize_t
    while first < source.rows:
        length: cython.Py_ssize_t = min(height, source.rows - first)
        for column in range(width):
            source.read(column, first, length, tile + column * height)
        for row in range(length):
            overall.tick(-INFINITY if times is None else clock[first + row])
            key = None if grouping is None else grouping.keys[grouping.codes[first + row]]
            group: Bank | None = None if key is None else engine.learning_group(key)
            for column in range(width):
                value: float = tile[column * height + row]
                if isfinite(value):
                    cython.cast(Feature, features[column]).learn(value, overall)
                    if group is not None:
                        slot: Slot = slots[column]
                        group.ensure(slot.index, slot.rule).learn(value, group)
            for column in range(0 if target is None else width):
                value = tile[column * height + row]
                if group is None:
                    value = cython.cast(Feature, features[column]).apply(value, overall)
                else:
                    value = engine.mapping_for(slots[column], group, False).apply(value)
                tile[column * height + row] = value
        if target is not None:
            for column in range(width):
                target.write(column, first, length, tile + column * height)
        first += length


def settle_banks(engine: Engine, grouping: Grouping | None) -> None:
    """Bring the mappings of the overall bank, and of these groups, up to date."""
    keys = [] if grouping is None else grouping.keys
    bank: Bank
    for bank in [engine.overall, *[engine.group(key) for key in keys]]:
        if bank is not None:
            for feature in bank.features:
                if feature is not None:
                    cython.cast(Feature, feature).settle()
