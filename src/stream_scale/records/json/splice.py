"""Reads numbers out of JSON messages, and writes others in their place.

Every other byte is copied, so no other field can change. The numbers of a whole batch are parsed
in one call, and printed in another. `spans` has each cell's first byte and its end.
"""

from __future__ import annotations

import json
from typing import Any

import cython
import numpy as np
import orjson
from cython.cimports.libc.string import memchr, memcpy

from stream_scale.records.batch import Floats
from stream_scale.records.cells import CellBatch

if not cython.compiled:
    from stream_scale.records.c_types import ByteView, FloatView, IndexView, Output, SpanView, Text

_LONGEST_DOUBLE = len("-1.7976931348623157e+308")


def read_numbers(rows: CellBatch, messages: list[Any], spans: SpanView) -> Floats:
    """The cells' values. True and false are 1 and 0, and null is NaN."""
    starts: IndexView = rows.starts
    count: cython.Py_ssize_t = spans.shape[0]
    result = np.empty(count)
    if count == 0:
        return result
    size: cython.Py_ssize_t = 1
    cell: cython.Py_ssize_t
    for cell in range(count):
        size += spans[cell, 1] - spans[cell, 0] + 5
    array = np.empty(size, np.uint8)
    text: ByteView = array
    null: Text = b"null"
    at: cython.Py_ssize_t = 0
    row: cython.Py_ssize_t
    for row in range(len(messages)):
        if starts[row] < starts[row + 1]:
            message: Text = cython.cast(bytes, messages[row])
            for cell in range(starts[row], starts[row + 1]):
                size = spans[cell, 1] - spans[cell, 0] if spans[cell, 2] == 1 else 4
                text[at] = ord(",")
                memcpy(
                    cython.address(text[at + 1]),
                    message + spans[cell, 0] if spans[cell, 2] == 1 else null,
                    size,
                )
                at += size + 1
    text[0] = ord("[")
    text[at] = ord("]")
    values: list[Any]
    array = array[: at + 1]
    try:
        values = orjson.loads(array.data)
    except orjson.JSONDecodeError:
        values = json.loads(array.tobytes(), parse_int=float)  # This reads 1e999 as infinity.
    numbers: FloatView = result
    missing: float = np.nan
    for cell in range(count):
        numbers[cell] = missing if values[cell] is None else values[cell]
    return result


def write_numbers(
    rows: CellBatch,
    messages: list[Any],
    spans: SpanView,
) -> list[bytes | None]:
    """The messages with `scaled` in their cells. What is not finite is written as null."""
    starts: IndexView = rows.starts
    changed: ByteView = rows.changed.view(np.uint8)
    keep_raw: cython.bint = rows.selection.keep_raw
    array: bytes = orjson.dumps(rows.scaled, option=orjson.OPT_SERIALIZE_NUMPY)
    printed: bytes = array[1 : len(array) - 1] + b","
    number: Text = printed
    last: Text = number + len(printed)
    longest: cython.Py_ssize_t = _LONGEST_DOUBLE
    scratch: bytearray = bytearray()
    results: list[bytes | None] = list(messages)
    row: cython.Py_ssize_t
    cell: cython.Py_ssize_t
    for row in range(len(messages)):
        if starts[row] == starts[row + 1]:
            continue
        whole: bytes = messages[row]
        message: Text = whole
        # At most, keep_raw repeats the whole message and adds `,_raw` for each cell.
        room: cython.Py_ssize_t = 2 * len(whole) + (longest + 5) * (starts[row + 1] - starts[row])
        if room > len(scratch):
            scratch = bytearray(2 * room)
        first: Output = scratch
        out: Output = first
        copied: cython.Py_ssize_t = 0
        for cell in range(starts[row], starts[row + 1]):
            comma = cython.cast(Text, memchr(number, ord(","), last - number))
            if not changed[cell]:
                number = comma + 1
                continue
            begin: cython.Py_ssize_t = spans[cell, 0]
            out = _put(out, message + copied, begin - copied)
            out = _put(out, number, comma - number)
            copied = spans[cell, 1]
            if keep_raw:
                out = _put_raw(out, message, begin, copied)
            number = comma + 1
        out = _put(out, message + copied, len(whole) - copied)
        results[row] = first[: out - first]
    return results


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _put(out: Output, text: Text, size: cython.Py_ssize_t) -> Output:
    memcpy(out, text, size)
    return out + size


@cython.cfunc
@cython.exceptval(check=False)
def _put_raw(
    out: Output,
    message: Text,
    begin: cython.Py_ssize_t,
    end: cython.Py_ssize_t,
) -> Output:
    """Repeat the field whose value lies from `begin` to `end`, with `_raw` added to its key."""
    closing: cython.Py_ssize_t = begin - 1
    while message[closing] != ord('"'):
        closing -= 1
    opening: cython.Py_ssize_t = closing - 1
    while message[opening] != ord('"') or message[opening - 1] == ord("\\"):
        opening -= 1
    out = _put(out, b",", 1)
    out = _put(out, message + opening, closing - opening)
    out = _put(out, b"_raw", 4)
    return _put(out, message + closing, end - closing)
