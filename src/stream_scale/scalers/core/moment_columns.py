"""Learning moments value by value, four columns at a time: the hot loop of `fit`."""

from __future__ import annotations

from functools import partial
from typing import Any

import cython
import numpy as np

from stream_scale.scalers.core.threads import share_columns

if not cython.compiled:
    from stream_scale.scalers.core.columns import Columns
    from stream_scale.sketches.memory import doubles
    from stream_scale.sketches.moments import Moments, add_to_four
    from stream_scale.sketches.summary import Summary

HEIGHT = cython.declare(cython.Py_ssize_t, 1024)


def feed_moments(source: Columns, sketches: list[Any]) -> None:
    """Like `add_each` on every column. The sketches are all Moments, or all Summaries."""
    share_columns(partial(feed_share, source, sketches), source, 8, width=4)


def feed_share(source: Columns, sketches: list[Any], columns: range) -> None:
    scratch = np.empty(4 * HEIGHT)
    tiles: cython.p_double = doubles(scratch)
    wholes = cython.declare(cython.p_void[4])
    moments = cython.declare(cython.p_void[4])
    values = cython.declare(cython.p_double[4])  # type: ignore[type-arg, valid-type]
    summaries: cython.bint = type(sketches[0]) is Summary
    first: cython.Py_ssize_t
    lane: cython.Py_ssize_t
    row: cython.Py_ssize_t
    for first in range(columns.start, columns.stop, 4):
        width: cython.Py_ssize_t = min(4, columns.stop - first)
        for lane in range(width):
            sketch = sketches[first + lane]
            part: Moments = sketch.moments if summaries else sketch
            wholes[lane], moments[lane] = (
                cython.cast(cython.p_void, sketch),
                cython.cast(cython.p_void, part),
            )
        with cython.nogil:
            row = 0
            while row < source.rows:
                length: cython.Py_ssize_t = min(HEIGHT, source.rows - row)
                for lane in range(width):
                    values[lane] = source.place(first + lane, row, tiles + lane * HEIGHT)
                    source.read(first + lane, row, length, values[lane])
                    if summaries:
                        cython.cast(Summary, wholes[lane]).add_beside_moments(values[lane], length)
                    if width < 4:
                        cython.cast(Moments, moments[lane]).add_each(values[lane], length)
                if width == 4:
                    add_to_four(moments, values, length)
                row += length
