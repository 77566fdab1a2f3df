# cython: boundscheck=False
"""Writes scaled numbers into Avro messages. Every other byte is copied."""

from __future__ import annotations

import cython
import numpy as np
from cython.cimports.libc.math import isfinite
from cython.cimports.libc.string import memcpy

from stream_scale.records.cells import CellBatch
from stream_scale.records.spans import Indices, Spans

if not cython.compiled:
    from stream_scale.records.c_types import (
        ByteView,
        FloatView,
        IndexView,
        Output,
        ReadOnlyView,
        SpanView,
        Text,
    )


def splice(batch: CellBatch, places: Indices) -> Spans:
    """`places` has each cell's first byte and its end, or -1 for a cell that is no number."""
    given = batch.messages.values
    data: ReadOnlyView = given.data
    firsts: IndexView = given.starts
    sizes: IndexView = given.sizes
    starts: IndexView = batch.starts
    spans: SpanView = places
    live: ByteView = batch.live.view(np.uint8)
    numbers: FloatView = np.where(batch.changed, batch.scaled, batch.numbers)
    keep_raw: cython.bint = batch.selection.keep_raw
    result = np.empty(given.size + 9 * len(places) + 1, np.uint8)
    written = np.empty((2, len(batch)), np.intp)
    new_firsts: IndexView = written[0]
    new_sizes: IndexView = written[1]
    buffer: ByteView = result
    out = cython.cast(Output, cython.address(buffer[0]))
    at: cython.Py_ssize_t = 0
    row: cython.Py_ssize_t
    cell: cython.Py_ssize_t
    with cython.nogil:
        for row in range(live.shape[0]):
            new_firsts[row], new_sizes[row] = at, -1
            if not live[row]:
                continue
            message: Text = cython.cast(Text, cython.address(data[firsts[row]]))
            copied: cython.Py_ssize_t = 0
            for cell in range(starts[row], starts[row + 1]):
                if spans[cell, 0] < 0:
                    continue
                memcpy(out + at, message + copied, spans[cell, 0] - copied)
                at += spans[cell, 0] - copied
                # The branch of ["null", "double"], in zigzag form, and then the double.
                if isfinite(numbers[cell]):
                    out[at] = 2
                    memcpy(out + at + 1, cython.address(numbers[cell]), 8)
                    at += 9
                else:
                    out[at] = 0
                    at += 1
                copied = spans[cell, 0] if keep_raw else spans[cell, 1]
            memcpy(out + at, message + copied, sizes[row] - copied)
            at += sizes[row] - copied
            new_sizes[row] = at - new_firsts[row]
    return Spans(result, written[0], written[1])
