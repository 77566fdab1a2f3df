"""Arrays of doubles: how compiled loops reach them, and how snapshots spell them."""

from __future__ import annotations

import base64

import cython
import numpy as np
from cython.cimports.cpython.buffer import (
    PyBUF_C_CONTIGUOUS,
    PyBuffer_Release,
    PyObject_GetBuffer,
)
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.cpython.mem import PyMem_Malloc
from cython.cimports.libc.math import INFINITY, fabs, isfinite
from numpy.typing import ArrayLike, NDArray

from stream_scale.errors import DataError

if not cython.compiled:
    from cython.cimports.cpython.buffer import Py_buffer


def allocate(size: cython.Py_ssize_t) -> cython.p_void:
    """Return `size` bytes that the caller gives back with PyMem_Free."""
    block: cython.p_void = PyMem_Malloc(size)
    if block == cython.NULL:
        raise MemoryError
    return block


def doubles(array: object) -> cython.p_double:
    """Return the data of a contiguous float64 array, which the caller keeps alive."""
    view = cython.declare(Py_buffer)
    PyObject_GetBuffer(array, cython.address(view), PyBUF_C_CONTIGUOUS)
    data: cython.p_double = cython.cast(cython.p_double, view.buf)
    PyBuffer_Release(cython.address(view))
    return data


def aligned(array: object) -> cython.p_double:
    """Skip up to 7 doubles, to the start of a cache line. Vectors that straddle two are slow."""
    data: cython.p_double = doubles(array)
    return data + (-cython.cast(cython.Py_ssize_t, data) & 63) // 8


def all_finite(values: cython.p_double, length: cython.Py_ssize_t) -> cython.bint:
    index: cython.Py_ssize_t
    gaps: cython.longlong = 0
    for index in range(length):
        gaps += values[index] - values[index] != 0
    return gaps == 0


def is_sorted(values: cython.p_double, length: cython.Py_ssize_t, ties: cython.bint) -> cython.bint:
    """Whether the values are finite and rise, or with `ties` never fall."""
    start: cython.Py_ssize_t
    index: cython.Py_ssize_t
    for start in range(1, length, 64):
        rises: cython.longlong = 0
        for index in range(start, min(start + 64, length)):
            before, after = values[index - 1], values[index]
            rises += before <= after if ties else before < after
        if rises < min(64, length - start):
            return False
    return length == 0 or (isfinite(values[0]) and isfinite(values[length - 1]))


def count_below(rising: cython.p_double, size: cython.Py_ssize_t, x: float) -> cython.Py_ssize_t:
    count: cython.Py_ssize_t = 0
    while size > 1:  # Without branches.
        count += (size >> 1) * (rising[count + (size >> 1) - 1] < x)
        size -= size >> 1
    return count + (size == 1 and rising[count] < x)


def keep_finite(
    values: cython.p_double, length: cython.Py_ssize_t, into: cython.p_double
) -> cython.Py_ssize_t:
    """Copy the finite values, and return how many there are. `into` may be `values`."""
    index: cython.Py_ssize_t
    kept: cython.Py_ssize_t = 0
    for index in range(length):
        value: float = values[index]
        into[kept] = value
        kept += fabs(value) < INFINITY  # No branch: gaps fall where the processor cannot guess.
    return kept


def as_floats(values: ArrayLike) -> NDArray[np.float64]:
    """Return `values` as a contiguous float64 array, with NaN for None and masked entries."""
    array = np.asarray(values)
    kind = array.dtype.kind
    if kind not in "biufO" or (kind == "O" and any(isinstance(v, str) for v in array.flat)):
        raise DataError(f"expected numbers, got values of type {array.dtype}")
    floats = np.asarray(array, dtype=np.float64, order="C")
    if type(values) is not np.ndarray and isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, floats)
    return floats


def pack(values: cython.p_double, length: cython.Py_ssize_t) -> str:
    """Spell doubles as base64 of their little-endian bytes."""
    data = PyBytes_FromStringAndSize(cython.cast(cython.p_char, values), length * 8)
    return base64.b64encode(np.frombuffer(data).astype("<f8", copy=False).data).decode()


def unpack(text: str) -> NDArray[np.float64]:
    """Undo `pack`."""
    return np.frombuffer(base64.b64decode(text, validate=True), "<f8").astype(np.float64)
