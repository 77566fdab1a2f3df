# cython: boundscheck=False
"""Rewrites binary messages by a list of edits. Every other byte is copied.

An edit is a row of five numbers: its kind, the first byte and the end of what it replaces, and two
arguments. A message's edits are in order and do not overlap.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import isfinite
from cython.cimports.libc.string import memcpy, memmove

from stream_scale.records.spans import Spans

if not cython.compiled:
    from stream_scale.records.c_types import (
        Bits,
        ByteView,
        FloatView,
        IndexView,
        Output,
        ReadOnlyView,
        Text,
    )

CUT = 0  # Nothing.
VARINT = 1  # The first argument as a varint.
COPY = 2  # The message's bytes from the first argument up to the second.
NULLABLE = 3  # A cell as Avro's ["null", "double"].
DOUBLE = 4  # A cell as eight bytes.
FIELD = 5  # A cell after a Protobuf tag, the second argument, unless it has no value.
OPEN = 6  # A tag, the first argument, and the length of all up to the matching CLOSE.
CLOSE = 7  # With a first argument of 1, take back the OPEN if nothing came since.

_LONGEST_EDIT = 24


def apply_edits(batch: Any, edits: Any, edit_starts: IndexView) -> Spans:
    """The live messages of a `CellBatch`. Message `i` has the edits from `edit_starts[i]` on."""
    given = batch.messages.values
    data: ReadOnlyView = given.data
    firsts: IndexView = given.starts
    sizes: IndexView = given.sizes
    live: ByteView = batch.live.view(np.uint8)
    numbers: FloatView = batch.scaled
    if not batch.changed.all():
        numbers = np.where(batch.changed, batch.scaled, batch.numbers)
    table: IndexView = edits.reshape(-1)
    # A message's bytes are copied at most once more, for `keep_raw`.
    result = np.empty(2 * given.size + _LONGEST_EDIT * len(edits) + 1, np.uint8)
    written = np.empty((2, len(batch)), np.intp)
    new_firsts: IndexView = written[0]
    new_sizes: IndexView = written[1]
    opened: IndexView = np.empty(len(edits) * 2 + 2, np.intp)
    buffer: ByteView = result
    out = cython.cast(Output, cython.address(buffer[0]))
    at: cython.Py_ssize_t = 0
    depth: cython.Py_ssize_t = 0
    row: cython.Py_ssize_t
    edit: cython.Py_ssize_t
    with cython.nogil:
        for row in range(live.shape[0]):
            new_firsts[row], new_sizes[row] = at, -1
            if not live[row]:
                continue
            message: Text = cython.cast(Text, cython.address(data[firsts[row]]))
            copied: cython.Py_ssize_t = 0
            for edit in range(5 * edit_starts[row], 5 * edit_starts[row + 1], 5):
                kind: cython.Py_ssize_t = table[edit]
                first: cython.Py_ssize_t = table[edit + 3]
                second: cython.Py_ssize_t = table[edit + 4]
                if table[edit + 1] > copied:
                    at = _put(out, at, message + copied, table[edit + 1] - copied)
                copied = table[edit + 2]
                if kind in (NULLABLE, FIELD, DOUBLE):
                    if kind == DOUBLE or isfinite(numbers[first]):
                        if kind != DOUBLE:
                            at = _put_varint(out, at, second if kind == FIELD else 2)
                        at = _put(out, at, cython.cast(Text, cython.address(numbers[first])), 8)
                    elif kind == NULLABLE:
                        at = _put_varint(out, at, 0)
                elif kind == VARINT:
                    at = _put_varint(out, at, first)
                elif kind == COPY:
                    at = _put(out, at, message + first, second - first)
                elif kind == OPEN:
                    opened[depth] = at
                    at = opened[depth + 1] = _put_varint(out, at, first) + 1
                    depth += 2
                elif kind == CLOSE:
                    depth -= 2
                    is_dropped: cython.bint = first == 1 and at == opened[depth + 1]
                    at = opened[depth] if is_dropped else _put_length(out, opened[depth + 1], at)
            at = _put(out, at, message + copied, sizes[row] - copied)
            new_sizes[row] = at - new_firsts[row]
    return Spans(result[:at], written[0], written[1])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put(
    out: Output, at: cython.Py_ssize_t, text: Text, size: cython.Py_ssize_t
) -> cython.Py_ssize_t:
    memcpy(out + at, text, size)
    return at + size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put_varint(out: Output, at: cython.Py_ssize_t, bits: Bits) -> cython.Py_ssize_t:
    while bits > 0x7F:
        out[at] = cython.cast(cython.char, bits & 0x7F | 0x80)
        at, bits = at + 1, bits >> 7
    out[at] = cython.cast(cython.char, bits)
    return at + 1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _put_length(out: Output, start: cython.Py_ssize_t, end: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """One byte was left before `start`. A longer length moves what follows it."""
    extra: cython.Py_ssize_t = 0
    while (end - start) >> (7 * (extra + 1)):
        extra += 1
    if extra:
        memmove(out + start + extra, out + start, end - start)
    _put_varint(out, start - 1, end - start)
    return end + extra
