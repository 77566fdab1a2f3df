# cython: boundscheck=False
"""Takes the quotes off CSV cells."""

from __future__ import annotations

from typing import TypeAlias

import cython
import numpy as np
import pyarrow as pa
from cython.cimports.libc.string import memchr, memcpy
from numpy.typing import NDArray

from stream_scale.records.spans import Spans

if not cython.compiled:
    from stream_scale.records.c_types import Byte, Bytes, ByteView, IndexView, Output, ReadOnlyView

    IntView: TypeAlias = NDArray[np.int32]

_QUOTE = cython.declare(Byte, 34)


def unquoted(cells: Spans) -> pa.Array:
    """Return the cells' text, with null for an empty cell."""
    data, offsets = np.empty(cells.size + 32, np.uint8), np.empty(len(cells) + 1, np.int32)
    text: ReadOnlyView = cells.data
    starts: IndexView = cells.starts
    sizes: IndexView = cells.sizes
    view: ByteView = data
    ends: IntView = offsets
    out: Output = cython.cast(Output, cython.address(view[0]))
    used: cython.Py_ssize_t = 0
    gaps: cython.Py_ssize_t = 0
    cell: cython.Py_ssize_t
    ends[0] = 0
    with cython.nogil:
        for cell in range(sizes.shape[0]):
            start: Bytes = cython.address(text[starts[cell]])
            size: cython.Py_ssize_t = sizes[cell]
            if size > 0 and start[0] == _QUOTE:
                size = _unquote(start, size, out + used)
            elif size <= 32 <= text.shape[0] - starts[cell]:
                memcpy(out + used, start, 32)  # A fixed size is a few instructions, not a call.
            else:
                memcpy(out + used, start, size)
            used, gaps = used + size, gaps + (size == 0)
            ends[cell + 1] = used
    valid = np.packbits(np.diff(offsets) > 0, bitorder="little") if gaps else None
    buffers = [part if part is None else pa.py_buffer(part) for part in (valid, offsets, data)]
    return pa.Array.from_buffers(pa.string(), len(cells), buffers, gaps)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _unquote(text: Bytes, size: cython.Py_ssize_t, out: Output) -> cython.Py_ssize_t:
    """Return the length that was written. Whatever follows the closing quote stays as it is."""
    at: cython.Py_ssize_t = 0
    length: cython.Py_ssize_t = 0
    while at < size and text[at] == _QUOTE:
        out[length] = _QUOTE
        length += at > 0
        quote: Bytes = cython.cast(Bytes, memchr(text + at + 1, _QUOTE, size - at - 1))
        run: cython.Py_ssize_t = (quote - text if quote else size) - at - 1
        memcpy(out + length, text + at + 1, run)
        length, at = length + run, min(at + run + 2, size)
    memcpy(out + length, text + at, size - at)
    return length + size - at
