"""The batch loops. They release the GIL, and work in tiles that stay in the processor's cache."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from stream_scale.mappings.mapping import Mapping
    from stream_scale.mappings.norms import normalize_tile
    from stream_scale.scalers.core.columns import Columns
    from stream_scale.scalers.core.features import Feature
    from stream_scale.sketches.memory import aligned, doubles
    from stream_scale.sketches.sketch import Sketch

# What a sweep has each column's worker do: a sketch, a feature, and twice a mapping.
FEED, LEARN, APPLY, INVERT = range(4)


def sweep(
    job: cython.Py_ssize_t,
    workers: list[Any],
    source: Columns,
    target: Columns | None,
    height: cython.Py_ssize_t,
    before: cython.longlong,
    rows: range,
    columns: range,
) -> None:
    """Do a job on part of a batch, in tiles of `height` rows. `before` records came before it."""
    scratch = np.empty(min(height, len(rows)) + 8)
    tile: cython.p_double = aligned(scratch)
    chosen = cython.declare(cython.p_void[16])
    feeds: cython.bint = job == FEED
    learns: cython.bint = job == LEARN
    inverts: cython.bint = job == INVERT
    may_be_bare: cython.bint = False
    first_row: cython.Py_ssize_t = rows.start
    end_row: cython.Py_ssize_t = rows.stop
    end_column: cython.Py_ssize_t = columns.stop
    first: cython.Py_ssize_t
    place: cython.Py_ssize_t
    for first in range(columns.start, end_column, 16):
        width: cython.Py_ssize_t = min(16, end_column - first)
        for place in range(width):
            chosen[place] = cython.cast(cython.p_void, workers[first + place])
        row: cython.Py_ssize_t = first_row
        with cython.nogil:
            while row < end_row:
                length: cython.Py_ssize_t = min(height, end_row - row)
                for place in range(width):
                    values: cython.p_double = source.place(first + place, row, tile)
                    into: cython.p_double = cython.NULL
                    if target is not None:
                        into = target.place(first + place, row, tile)
                    source.read(first + place, row, length, values)
                    if feeds:
                        full: float = cython.cast(Sketch, chosen[place]).total + length
                        cython.cast(Sketch, chosen[place]).add_many(values, length)
                        # While the rows are in the cache: a pass of its own would add a sixth.
                        if first + place == 0 and cython.cast(Sketch, chosen[place]).total < full:
                            may_be_bare |= source.has_bare_row(row, row + length)
                    elif learns:
                        cython.cast(Feature, chosen[place]).learn_run(
                            values, length, before + row, into
                        )
                    elif inverts:
                        cython.cast(Mapping, chosen[place]).invert_many(values, length, into)
                    else:
                        cython.cast(Mapping, chosen[place]).apply_many(values, length, into)
                    if target is not None:
                        target.write(first + place, row, length, into)
                row += length
    if may_be_bare:
        source.is_covered = False


def normalize_rows(source: Columns, target: Columns, order: float, rows: range) -> None:
    width: cython.Py_ssize_t = source.count
    height: cython.Py_ssize_t = 64 if width <= 256 else 8
    scratch = np.empty(height * width + 1)
    tile: cython.p_double = doubles(scratch)
    row: cython.Py_ssize_t = rows.start
    end_row: cython.Py_ssize_t = rows.stop
    column: cython.Py_ssize_t
    with cython.nogil:
        while row < end_row:
            length: cython.Py_ssize_t = min(height, end_row - row)
            for column in range(width):
                source.read(column, row, length, tile + column * length)
            normalize_tile(tile, width, length, order)
            for column in range(width):
                target.write(column, row, length, tile + column * length)
            row += length
