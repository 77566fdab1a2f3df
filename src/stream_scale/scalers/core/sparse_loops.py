"""The loops over a sparse matrix's stored values."""

from __future__ import annotations

from functools import partial
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY

from stream_scale.errors import DataError
from stream_scale.scalers.core.columns import readable
from stream_scale.scalers.core.threads import run_all, split, thread_count

if not cython.compiled:
    from stream_scale.mappings.affine import Affine
    from stream_scale.mappings.mapping import Mapping
    from stream_scale.mappings.norms import normalize
    from stream_scale.scalers.core.columns import Columns
    from stream_scale.sketches.memory import doubles
    from stream_scale.sketches.sketch import Sketch


def feed_runs(
    values: Any, edges: list[int], columns: Any, rows: cython.Py_ssize_t, sketches: list[Sketch]
) -> None:
    """Learn sparse columns: each sketch gets the values between its column's edges, and zeros."""
    data: cython.p_double = doubles(values)
    sketch: Sketch
    column: cython.Py_ssize_t
    for sketch, column in zip(sketches, columns, strict=True):
        start: cython.Py_ssize_t = edges[column]
        stop: cython.Py_ssize_t = edges[column + 1]
        sketch.add_many(data + start, stop - start)
        if stop - start < rows:
            sketch.add_copies(0, rows - (stop - start))


def map_entries(values: Any, columns: Any, mappings: list[Any], inverse: cython.bint) -> None:
    """Replace each stored value of a sparse matrix, by the mapping of its column if it has one."""
    indices: Columns = Columns(len(values), [(readable(columns), (0,))])
    shares = split(len(values), thread_count(4 * len(values)))
    if len(columns) and not 0 <= columns.min() <= columns.max() < len(mappings):
        raise DataError("the sparse matrix has an entry outside its shape")
    spreads = None if inverse else spreads_of(mappings)
    if spreads is None:
        work = partial(map_share, values, indices, mappings, inverse)
    else:
        work = partial(divide_share, values, indices, mappings[0], spreads)
    run_all([partial(work, share) for share in shares])


def spreads_of(mappings: list[Any]) -> Any:
    """Return each column's spread, if the mappings differ in nothing else and have no centre."""
    if set(map(type, mappings)) != {Affine}:
        return None
    first: Affine = mappings[0]
    spreads = np.empty(len(mappings))
    into: cython.p_double = doubles(spreads)
    index: cython.Py_ssize_t
    each: Affine
    for index, each in enumerate(mappings):
        into[index] = 0.0 if each.divisor == INFINITY else each.divisor
        is_alike: cython.bint = each.width == first.width and each.offset == first.offset
        is_alike &= each.floor == first.floor and each.ceiling == first.ceiling
        if not (is_alike and each.center == 0 and each.shrink == 1 and 0 <= into[index] < 1e290):
            return None
    return spreads


def divide_share(values: Any, indices: Columns, like: Affine, spreads: Any, entries: range) -> None:
    """Gathering the spreads first lets the division be vectorised."""
    data: cython.p_double = doubles(values)
    spread_of: cython.p_double = doubles(spreads)
    tile = cython.declare(cython.double[256])
    storage = np.zeros(256)
    zeros: cython.p_double = doubles(storage)
    index: cython.Py_ssize_t
    first: cython.Py_ssize_t = entries.start
    end: cython.Py_ssize_t = entries.stop
    with cython.nogil:
        while first < end:
            length: cython.Py_ssize_t = min(256, end - first)
            indices.read(0, first, length, tile)
            for index in range(length):
                tile[index] = spread_of[cython.cast(cython.Py_ssize_t, tile[index])]
            like.apply_each(zeros, zeros, tile, data + first, length, data + first)
            first += length


def map_share(
    values: Any, indices: Columns, mappings: list[Any], inverse: cython.bint, entries: range
) -> None:
    data: cython.p_double = doubles(values)
    tile = cython.declare(cython.double[256])
    width: cython.Py_ssize_t = len(mappings)
    scratch = np.empty(width + 1)
    chosen: cython.pp_void = cython.cast(cython.pp_void, doubles(scratch))
    index: cython.Py_ssize_t
    for index in range(width):
        mapping: Mapping = mappings[index]
        chosen[index] = cython.NULL if mapping is None else cython.cast(cython.p_void, mapping)
    first: cython.Py_ssize_t = entries.start
    end: cython.Py_ssize_t = entries.stop
    with cython.nogil:
        while first < end:
            length: cython.Py_ssize_t = min(256, end - first)
            indices.read(0, first, length, tile)
            for index in range(length):
                found: cython.p_void = chosen[cython.cast(cython.Py_ssize_t, tile[index])]
                if found != cython.NULL and inverse:
                    data[first + index] = cython.cast(Mapping, found).invert(data[first + index])
                elif found != cython.NULL:
                    data[first + index] = cython.cast(Mapping, found).apply(data[first + index])
            first += length


def normalize_runs(values: Any, bounds: list[int], order: float) -> None:
    """Normalize the rows of a sparse matrix, which lie between consecutive `bounds`."""
    data: cython.p_double = doubles(values)
    start: cython.Py_ssize_t = 0
    stop: cython.Py_ssize_t
    for stop in bounds:
        normalize(data + start, stop - start, order)
        start = stop
