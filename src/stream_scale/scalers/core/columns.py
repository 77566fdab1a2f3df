"""Columns of numbers in any memory layout, as the batch loops read and write them."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython.cimports.cpython.buffer import PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.libc.math import isfinite
from cython.cimports.libc.string import memcpy
from numpy.typing import NDArray

if not cython.compiled:
    from cython.cimports.cpython.buffer import Py_buffer

    from stream_scale.sketches.memory import allocate

KINDS = {np.dtype(name): kind for kind, name in enumerate(["float64", "float32", "int64", "int32"])}


def readable(array: NDArray[Any]) -> NDArray[Any]:
    """Return the array itself if the loops can read it, or else a float64 copy."""
    return array if array.dtype in KINDS and array.flags.aligned else array.astype(np.float64)


class Columns:
    """Views of readable arrays, given as pairs: a matrix and the wanted columns, or a vector."""

    starts: cython.pp_char
    strides: cython.p_Py_ssize_t
    kinds: cython.p_Py_ssize_t

    def __init__(self, rows: cython.Py_ssize_t, sources: list[tuple[Any, Any]]) -> None:
        self.rows, self.arrays, self.count = rows, sources, 0
        self.adjacent = True  # Whether each column's values lie side by side.
        self.is_covered = False  # Whether learning has shown that every row has a value.
        total: cython.Py_ssize_t = sum([len(places) for _, places in sources])
        self.starts = cython.cast(cython.pp_char, allocate(24 * total + 1))
        self.strides = cython.cast(cython.p_Py_ssize_t, self.starts + total)
        self.kinds = self.strides + total
        view = cython.declare(Py_buffer)
        place: cython.Py_ssize_t
        for array, places in sources:
            if len(array) != rows:
                raise ValueError("the columns differ in length")
            kind: cython.Py_ssize_t = KINDS[array.dtype]
            PyObject_GetBuffer(array, cython.address(view), PyBUF_STRIDES)
            self.adjacent &= view.strides[0] == view.itemsize
            across: cython.Py_ssize_t = view.strides[1] if view.ndim == 2 else 0
            for place in places:
                self.starts[self.count] = cython.cast(cython.p_char, view.buf) + place * across
                self.strides[self.count], self.kinds[self.count] = view.strides[0], kind
                self.count += 1
            PyBuffer_Release(cython.address(view))

    def as_one_column(self) -> Columns | None:
        """Return the values row after row, if they are all of a matrix that is stored that way."""
        matrix = self.arrays[0][0] if len(self.arrays) == 1 else None
        if matrix is None or matrix.size != self.rows * self.count or not matrix.flags.c_contiguous:
            return None
        return Columns(matrix.size, [(matrix.reshape(-1), (0,))])

    def has_bare_row(self, start: cython.Py_ssize_t, stop: cython.Py_ssize_t) -> cython.bint:
        """Whether one of these rows has no finite value."""
        column: cython.Py_ssize_t = 0
        while start < stop and column < self.count:
            cell: cython.p_char = self.starts[column] + start * self.strides[column]
            if isfinite(load(cell, self.kinds[column])):
                start, column = start + 1, 0
            else:
                column += 1
        return start < stop

    def __dealloc__(self) -> None:
        PyMem_Free(self.starts)

    def place(
        self, column: cython.Py_ssize_t, row: cython.Py_ssize_t, tile: cython.p_double
    ) -> cython.p_double:
        """Return where to work on a column: in it, if it is plain doubles, or else in `tile`.

        `read` and `write` do nothing for a column's own place.
        """
        if self.kinds[column] == 0 and self.strides[column] == 8:
            return cython.cast(cython.p_double, self.starts[column]) + row
        return tile

    def read(
        self,
        column: cython.Py_ssize_t,
        row: cython.Py_ssize_t,
        length: cython.Py_ssize_t,
        into: cython.p_double,
    ) -> cython.void:
        stride: cython.Py_ssize_t = self.strides[column]
        start: cython.p_char = self.starts[column] + row * stride
        if self.kinds[column] == 0 and stride == 8:
            if into != cython.cast(cython.p_double, start):
                memcpy(into, start, length * 8)
            return
        kind: cython.Py_ssize_t = self.kinds[column]
        index: cython.Py_ssize_t
        if kind == 1 and stride == 4:  # The same loop, with constants that let it be vectorised.
            for index in range(length):
                into[index] = load(start + index * 4, 1)
        else:
            for index in range(length):
                into[index] = load(start + index * stride, kind)

    def write(
        self,
        column: cython.Py_ssize_t,
        row: cython.Py_ssize_t,
        length: cython.Py_ssize_t,
        values: cython.p_double,
    ) -> cython.void:
        stride: cython.Py_ssize_t = self.strides[column]
        start: cython.p_char = self.starts[column] + row * stride
        if self.kinds[column] == 0 and stride == 8:
            if values != cython.cast(cython.p_double, start):
                memcpy(start, values, length * 8)
            return
        kind: cython.Py_ssize_t = self.kinds[column]
        index: cython.Py_ssize_t
        if kind == 1 and stride == 4:
            for index in range(length):
                store(start + index * 4, 1, values[index])
        else:
            for index in range(length):
                store(start + index * stride, kind, values[index])

    def scatter(
        self, column: cython.Py_ssize_t, places: cython.p_longlong, into: cython.p_double
    ) -> cython.void:
        """Read a whole column, with row `i` going to `into[places[i]]`."""
        tile = cython.declare(cython.double[256])
        row: cython.Py_ssize_t
        index: cython.Py_ssize_t
        for row in range(0, self.rows, 256):
            length: cython.Py_ssize_t = min(256, self.rows - row)
            values: cython.p_double = self.place(column, row, tile)
            self.read(column, row, length, values)
            for index in range(length):
                into[places[row + index]] = values[index]

    def gather(
        self, column: cython.Py_ssize_t, places: cython.p_longlong, values: cython.p_double
    ) -> cython.void:
        """Write a whole column, with row `i` coming from `values[places[i]]`."""
        tile = cython.declare(cython.double[256])
        row: cython.Py_ssize_t
        index: cython.Py_ssize_t
        for row in range(0, self.rows, 256):
            length: cython.Py_ssize_t = min(256, self.rows - row)
            into: cython.p_double = self.place(column, row, tile)
            for index in range(length):
                into[index] = values[places[row + index]]
            self.write(column, row, length, into)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def load(cell: cython.p_char, kind: cython.Py_ssize_t) -> float:
    if kind < 2:
        if kind == 0:
            return cython.cast(cython.p_double, cell)[0]
        return cython.cast(cython.p_float, cell)[0]
    if kind == 2:
        return cython.cast(cython.p_longlong, cell)[0]
    return cython.cast(cython.p_int, cell)[0]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def store(cell: cython.p_char, kind: cython.Py_ssize_t, value: float) -> cython.void:
    """Outputs are float64 or float32."""
    if kind == 0:
        cython.cast(cython.p_double, cell)[0] = value
    else:
        cython.cast(cython.p_float, cell)[0] = value
