# cython: boundscheck=False
"""Has Arrow parse many numbers in one call.

Half of Arrow's time would go on branches that the processor cannot foresee. So it is given numbers
that look alike: none has a sign, and long ones are padded with zeros to one length.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.string import memcpy, memset
from numpy.typing import NDArray

from stream_scale.records.spans import Indices, Spans

if not cython.compiled:
    from stream_scale.records.c_types import (
        Bits,
        Bytes,
        ByteView,
        FloatView,
        IndexView,
        Output,
        ReadOnlyView,
        Text,
    )


def decimals(texts: Spans, has_commas: bool = False) -> tuple[NDArray[np.float64], Indices]:
    """Parse texts, in quotes or not, and raise ValueError if one that ends in a digit is no number.

    An empty text is NaN. So is a word, which ends in no digit: also return the words' indices. If
    the texts `has_commas` as decimal marks, one with a point is no number.
    """
    count = len(texts)
    text = np.empty(texts.size + 4 * count + 32, np.uint8)
    offsets, result, indices = (
        np.empty(count + 1, np.intp),
        np.empty(count),
        np.empty(count, np.intp),
    )
    data: ReadOnlyView = texts.data
    starts: IndexView = texts.starts
    sizes: IndexView = texts.sizes
    into: ByteView = text
    ends: IndexView = offsets
    signs: FloatView = result
    words: IndexView = indices
    with cython.nogil:
        found: cython.Py_ssize_t = _gather(data, starts, sizes, into, ends, signs, words)
    if has_commas:  # A comma and a point differ in one bit, and change places.
        text = text[: offsets[count]]
        text ^= (text | 2 == ord(".")).view(np.uint8) * 2
    result *= _arrow_cast()(text, offsets)
    return result, indices[:found]


def _gather(
    data: ReadOnlyView,
    starts: IndexView,
    sizes: IndexView,
    into: ByteView,
    ends: IndexView,
    signs: FloatView,
    words: IndexView,
) -> cython.Py_ssize_t:
    out: Output = cython.cast(Output, cython.address(into[0]))
    nan: Text = b"nan"
    used: cython.Py_ssize_t = 0
    found: cython.Py_ssize_t = 0
    cell: cython.Py_ssize_t
    ends[0] = 0
    for cell in range(sizes.shape[0]):
        text: Bytes = cython.address(data[starts[cell]])
        size: cython.Py_ssize_t = sizes[cell]
        is_negative: cython.bint = False
        if size > 1 and text[0] == ord('"') and text[size - 1] == ord('"'):
            text, size = text + 1, size - 2
        if size <= 0 or not ord("0") <= text[size - 1] <= ord("9"):
            words[found] = cell
            memcpy(out + used, nan, 3)
            found, size = found + (size > 0), 3
        elif size > 32 or data.shape[0] - starts[cell] < 34:
            memcpy(out + used, text, size)
        else:
            is_negative = (text[0] == ord("-")) & (text[1] >= ord("0"))  # No second sign.
            text, size = text + is_negative, size - is_negative
            memcpy(out + used, text, 32)  # A fixed size takes two instructions, and no call.
            if 16 <= size <= 19 and text[0] >= ord("0") and _ends_in_decimals(text, size):
                memset(out + used + size, ord("0"), 4)
                size = 19
        used += size
        ends[cell + 1], signs[cell] = used, 1 - 2 * is_negative
    return found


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
def _arrow_cast() -> Callable[[Any, Any], Any]:
    import pyarrow as pa
    import pyarrow.compute as pc

    cast, options = pc.get_function("cast").call, pc.CastOptions(pa.float64())
    kind, pool = pa.large_string(), pa.system_memory_pool()

    def parse(text: Any, offsets: Any) -> Any:
        count = len(offsets) - 1
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
        column = cast([pa.Array.from_buffers(kind, count, buffers)], options, pool)
        return np.frombuffer(column.buffers()[1] or b"", np.float64, count)

    return parse
