"""Learning and transforming columns that have been matched to their slots."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import cython

from stream_scale.scalers.core.loops import APPLY, FEED, INVERT, LEARN, sweep
from stream_scale.scalers.core.moment_columns import feed_moments
from stream_scale.scalers.core.presort import feed_presorted
from stream_scale.scalers.core.threads import run_all, share_columns, split, thread_count

if not cython.compiled:
    from stream_scale.mappings.affine import Affine, AffineCycle
    from stream_scale.mappings.mapping import Mapping
    from stream_scale.scalers.core.atomic_change import AtomicChange
    from stream_scale.scalers.core.bank import Bank
    from stream_scale.scalers.core.banks import Engine
    from stream_scale.scalers.core.columns import Columns
    from stream_scale.scalers.core.features import Feature
    from stream_scale.scalers.core.filled import FilledFeature
    from stream_scale.scalers.core.group_runs import GroupRuns
    from stream_scale.scalers.core.pane_window import PaneWindow
    from stream_scale.scalers.core.row_loops import learn_by_row
    from stream_scale.scalers.core.slots import Slot
    from stream_scale.sketches.extremes import Extremes
    from stream_scale.sketches.moments import Moments
    from stream_scale.sketches.sketch import Sketch
    from stream_scale.sketches.summary import Summary
    from stream_scale.sketches.tdigest import TDigest

# A long batch is learned in parts of about this many values. Their edges depend on its shape
# alone, so the bits are the same at any thread count.
PART_VALUES = 1 << 20
# Rows taken at a time: few where they must be gathered, more where each column is read straight
# through, and most for digests, which sort long runs best.
GATHERED_ROWS, ADJACENT_ROWS, DIGEST_ROWS = 256, 16384, 32768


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


def learn_batch(
    engine: Engine,
    slots: list[Slot],
    source: Columns,
    target: Columns | None,
    grouping: Any,
    times: Any,
    finish: Callable[[], None],
    as_records: cython.bint,
) -> None:
    """Learn the rows in the fastest order that they allow, and bring the mappings up to date.

    Or learn them exactly `as_records`, and then scale each into `target` if there is one. If
    `finish` fails or is interrupted, the rows are not learned. `grouping` is the table's.
    """
    change: AtomicChange
    with AtomicChange(engine) as change:
        features: list[Feature] = begin(change, slots, grouping)
        if as_records or engine.slots.selection.forgets or not engine.has_room_for(grouping):
            learn_as_records(engine, slots, features, source, target, grouping, times)
        else:
            feed = partial(feed_columns, source, engine.has_digests)
            feed_features(engine, features, source.rows, feed)
            if grouping is not None:
                GroupRuns(engine, slots, source, grouping).learn(False)
        finish()
    if as_records:
        return
    engine.overall.end_batch(source.rows)
    for key in () if grouping is None else grouping.values:
        bank: Bank = engine.group(key)
        if bank is not None:
            bank.end_batch(source.rows)


def learn_sketches(
    engine: Engine, slots: list[Slot], rows: cython.longlong, feed: Callable[[list[Sketch]], None]
) -> None:
    """Let `feed` add a batch to the sketches of features that neither forget nor have groups."""
    change: AtomicChange
    with AtomicChange(engine) as change:
        feed_features(engine, begin(change, slots, None), rows, feed)


@cython.cfunc
def begin(change: AtomicChange, slots: list[Slot], grouping: Any) -> list[Feature]:
    """Return the features of the overall bank."""
    places: list[int] = change.admit(slots)
    change.cover(None, places)
    for key in () if grouping is None else grouping.values:
        if key is not None:
            change.cover(key, places)
    change.begin()
    features = []
    slot: Slot
    for slot in slots:
        features.append(change.engine.overall.ensure(slot.index, slot.rule))
    return features


@cython.cfunc
def learn_as_records(
    engine: Engine,
    slots: list[Slot],
    features: list[Feature],
    source: Columns,
    target: Columns | None,
    grouping: Any,
    times: Any,
) -> cython.void:
    """Features do not bear on each other, so if the rows allow it each column goes on its own."""
    if (
        engine.needs_time
        or not engine.has_room_for(grouping)
        or (target is not None and (grouping is not None or engine.fills))
    ):
        learn_by_row(engine, slots, source, target, grouping, times)
        return
    if target is None and only_moments(features):
        feed_features(engine, features, source.rows, partial(feed_moments, source))
    else:
        adjacent: cython.bint = source.adjacent and (target is None or target.adjacent)
        height = ADJACENT_ROWS if adjacent else GATHERED_ROWS
        rows, before = range(source.rows), engine.overall.records
        needs_gil: cython.bint = PaneWindow in map(type, features)
        work = partial(sweep, LEARN, features, source, target, height, before, rows)
        share_columns(work, source, 0 if needs_gil else 8)
        engine.overall.records += source.rows
    if grouping is not None:
        GroupRuns(engine, slots, source, grouping).learn(True)


@cython.cfunc
def only_moments(features: list[Any]) -> cython.bint:
    kinds = {(type(feature), type(cython.cast(Feature, feature).sketch)) for feature in features}
    return kinds in ({(Feature, Moments)}, {(Feature, Summary)})


@cython.cfunc
def feed_features(
    engine: Engine, features: list[Feature], rows: cython.longlong, feed: Any
) -> cython.void:
    feature: Feature
    before = [feature.sketch.total for feature in features]
    feed([feature.sketch for feature in features])
    if FilledFeature in map(type, features):
        feed(
            [
                cython.cast(FilledFeature, feature).middle.sketch
                if type(feature) is FilledFeature
                else Extremes()
                for feature in features
            ]
        )
    engine.overall.records += rows
    index: cython.Py_ssize_t
    for index, feature in enumerate(features):
        total: float = before[index]
        feature.count_batch(cython.cast(cython.longlong, feature.sketch.total - total))


def feed_columns(source: Columns, in_order: cython.bint, sketches: list[Sketch]) -> None:
    """Digests take their rows `in_order`, so only their columns can be shared among threads."""
    values: cython.Py_ssize_t = source.rows * source.count
    rows, columns = range(source.rows), range(source.count)
    height = DIGEST_ROWS if in_order else ADJACENT_ROWS if source.adjacent else GATHERED_ROWS
    parts: cython.Py_ssize_t = 1 if in_order else min(values // PART_VALUES, source.rows // 8192)
    parts -= parts % 8 if parts > 8 else 0  # So that 2, 4 or 8 threads finish together.
    one_digest: cython.bint = in_order and source.count == 1 and type(sketches[0]) is TDigest
    if one_digest and thread_count(2 * values) > 1:
        feed_presorted(source, sketches[0])
        return
    source.is_covered = source.count > 0  # Until a sweep finds otherwise.
    if parts <= 1:
        share_columns(
            partial(sweep, FEED, sketches, source, None, height, 0, rows),
            source,
            8 if in_order else 1,
        )
        return
    sketch: Sketch
    copies = [[sketch.blank() for sketch in sketches] for _ in range(parts)]
    pairs = zip(copies, split(source.rows, parts), strict=True)
    run_all(
        [
            partial(sweep, FEED, copy, source, None, height, 0, share, columns)
            for copy, share in pairs
        ]
    )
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
    work = partial(sweep, INVERT if inverse else APPLY, mappings, source, target, height, 0)
    run_all([partial(work, rows, range(source.count)) for rows in shares])
