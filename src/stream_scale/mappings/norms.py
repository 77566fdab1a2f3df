"""Scaling rows to unit length."""

from __future__ import annotations

import cython
from cython.cimports.libc.math import INFINITY, fabs, sqrt
from cython.cimports.libc.string import memcpy


def normalize(values: cython.p_double, length: cython.Py_ssize_t, order: float) -> cython.void:
    """Divide by the norm of `order` 1, 2 or infinity. NaN and infinity stay out, and give NaN."""
    normalize_tile(values, length, 1, order)  # Compiled for one row, it is a fifth faster.


def normalize_tile(
    tile: cython.p_double, width: cython.Py_ssize_t, rows: cython.Py_ssize_t, order: float
) -> cython.void:
    """Normalize up to 64 rows side by side, stored column after column."""
    norms = cython.declare(cython.double[64])
    units = cython.declare(cython.double[64])
    fine_sums = cython.declare(cython.double[64])
    column: cython.Py_ssize_t
    row: cython.Py_ssize_t
    for row in range(rows):
        norms[row], units[row] = 0, 1
    for column in range(width):
        for row in range(rows):
            value: float = tile[column * rows + row]
            tile[column * rows + row] = value = value + (value - value)
            norms[row] = fabs(value) if fabs(value) > norms[row] else norms[row]
    if order != INFINITY:
        for row in range(rows):
            if 0 < norms[row] < 2.0**-1022:  # No one factor lifts a subnormal to 1.
                norms[row] *= 2.0**100
                for column in range(width):
                    tile[column * rows + row] *= 2.0**100
            units[row] = unit_for(norms[row])
            norms[row] = fine_sums[row] = 0
        for column in range(width):
            for row in range(rows):
                term: float = fabs(tile[column * rows + row]) * units[row]
                term = (term if order == 1 else term * term) if term > 0 else 0.0
                # Each part is rounded to a grid on which sums are exact. So a norm has the same
                # bits in any order of the features, and with or without their zeros.
                coarse: float = (term + 1.5 * 2.0**23) - 1.5 * 2.0**23
                norms[row] += coarse
                fine_sums[row] += (term - coarse + 1.5 * 2.0**-8) - 1.5 * 2.0**-8
        for row in range(rows):
            total: float = norms[row] + fine_sums[row]
            norms[row] = total if order == 1 else sqrt(total)
    for row in range(rows):
        norms[row] = norms[row] if norms[row] > 0 else 1.0
    for column in range(width):
        for row in range(rows):
            tile[column * rows + row] = tile[column * rows + row] * units[row] / norms[row]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def unit_for(largest: float) -> float:
    """A power of two that brings `largest` near 1: from the exponent's bits, mirrored."""
    bounded: float = min(max(largest, 2.0**-1022), 2.0**1022)
    bits: cython.ulonglong = 0
    memcpy(cython.address(bits), cython.address(bounded), 8)
    bits = (2046 - (bits >> 52)) << 52
    memcpy(cython.address(bounded), cython.address(bits), 8)
    return bounded
