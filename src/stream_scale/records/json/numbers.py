# cython: boundscheck=False
"""Has Arrow parse all the numbers of a batch in one call, and orjson print them in another.

Half of Arrow's time would go on branches that the processor cannot foresee. So it is given numbers
that look alike: none has a sign, and long ones are padded with zeros to one length.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import cython
import numpy as np
import orjson
from cython.cimports.libc.string import memcpy, memset
from numpy.typing import NDArray

from stream_scale.records import batch
from stream_scale.records.batch import Floats
from stream_scale.records.spans import Spans

if not cython.compiled:
    from stream_scale.records.c_types import (
        Bits,
        Byte,
        Bytes,
        ByteView,
        FloatView,
        IndexView,
        Output,
        ReadOnlyView,
        Text,
    )

_other = cython.declare(Byte, batch.OTHER)
_padded = cython.declare(cython.Py_ssize_t, 19)


def parsed(texts: Spans, kinds: NDArray[np.uint8]) -> Floats:
    """The values of valid cells, quoted or not. True and false are 1 and 0, and the rest NaN."""
    sizes: IndexView = texts.sizes
    codes: ByteView = kinds
    if not sizes.shape[0]:
        return np.empty(0)
    room: cython.Py_ssize_t = 32
    cell: cython.Py_ssize_t
    for cell in range(sizes.shape[0]):
        room += 3 + (0 if codes[cell] == _other else sizes[cell])
    text, offsets = np.empty(room, np.uint8), np.empty(sizes.shape[0] + 1, np.int64)
    data: ReadOnlyView = texts.data
    starts: IndexView = texts.starts
    out: ByteView = text
    ends: IndexView = offsets
    result = np.empty(sizes.shape[0])
    signs: FloatView = result
    with cython.nogil:
        _gather(
            data,
            starts,
            sizes,
            codes,
            cython.cast(Output, cython.address(out[0])),
            cython.cast(cython.p_longlong, cython.address(ends[0])),
            cython.address(signs[0]),
        )
    result *= _arrow_cast()(text, offsets)
    return result


def as_array(numbers: Floats) -> bytes:
    """A JSON array of each number's shortest text, which is `null` if it is not finite."""
    return orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)


def printed(numbers: Floats) -> Spans:
    array = np.frombuffer(as_array(numbers), np.uint8)
    edges = np.concatenate([[0], np.flatnonzero(array == ord(",")), [len(array) - 1]])
    return Spans(array, edges[: len(numbers)] + 1, np.diff(edges)[: len(numbers)] - 1)


def _gather(
    data: ReadOnlyView,
    starts: IndexView,
    sizes: IndexView,
    kinds: ByteView,
    out: Output,
    offsets: cython.p_longlong,
    signs: cython.p_double,
) -> cython.Py_ssize_t:
    used: cython.Py_ssize_t = 0
    offsets[0] = 0
    cell: cython.Py_ssize_t
    for cell in range(sizes.shape[0]):
        text: Bytes = cython.address(data[starts[cell]])
        size: cython.Py_ssize_t = sizes[cell]
        if text[0] == ord('"'):
            text, size = text + 1, size - 2
        is_negative: cython.bint = text[0] == ord("-")
        text, size, signs[cell] = text + is_negative, size - is_negative, 1 - 2 * is_negative
        if kinds[cell] == _other or text[size - 1] > ord("9"):  # A number ends in a digit.
            is_flag: cython.bint = kinds[cell] != _other and text[size - 1] == ord("e")
            word: Text = b"nan"
            memcpy(out + used, word, 3)
            if is_flag:
                out[used] = ord("0") + (text[0] == ord("t"))
            size = 1 if is_flag else 3
        elif size <= 32 and data.shape[0] - starts[cell] >= 34:
            memcpy(out + used, text, 32)  # A fixed size takes two instructions, and no call.
            if 16 <= size <= _padded and _ends_in_decimals(text, size):
                memset(out + used + size, ord("0"), 4)
                size = _padded
        else:
            memcpy(out + used, text, size)
        used += size
        offsets[cell + 1] = used
    return used


def _ends_in_decimals(number: Bytes, size: cython.Py_ssize_t) -> cython.bint:
    """For 16 to 24 bytes. A point lacks a bit that all digits have, and a letter has another."""
    first: Bits = 0
    second: Bits = 0
    last: Bits = 0
    memcpy(cython.address(first), number, 8)
    memcpy(cython.address(second), number + 8, 8)
    memcpy(cython.address(last), number + size - 8, 8)
    each: Bits = ~cython.cast(Bits, 0) // 255
    return ~(first & second) & 0x10 * each != 0 and (first | second | last) & 0x40 * each == 0


@cache
def _arrow_cast() -> Callable[[Any, Any], Floats]:
    import pyarrow as pa
    import pyarrow.compute as pc

    cast, options = pc.get_function("cast").call, pc.CastOptions(pa.float64())
    kind, pool = pa.large_string(), pa.system_memory_pool()

    def parse(text: Any, offsets: Any) -> Floats:
        count = len(offsets) - 1
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
        column = cast([pa.Array.from_buffers(kind, count, buffers)], options, pool)
        return np.frombuffer(column.buffers()[1], np.float64, count)

    return parse
