"""Zigzag varints, and byte strings with one as their length, for compiled loops.

A reader returns the position after what it read, or -1 if that does not lie whole before `end`.
It also returns -1 when it is given -1, so one check serves a chain of reads.
"""

from __future__ import annotations

import cython
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from stream_scale.records.c_types import Bits, Bytes, Output


def read_varint(
    data: Bytes, at: cython.Py_ssize_t, end: cython.Py_ssize_t, number: cython.p_longlong
) -> cython.Py_ssize_t:
    bits: Bits = 0
    shift: cython.Py_ssize_t = 0
    while 0 <= at < end and shift < 64:
        bits |= cython.cast(Bits, data[at] & 127) << shift
        if data[at] < 128:
            number[0] = cython.cast(cython.longlong, (bits >> 1) ^ (0 - (bits & 1)))
            return at + 1
        at += 1
        shift += 7
    number[0] = 0
    return -1


def read_string(
    data: Bytes, at: cython.Py_ssize_t, end: cython.Py_ssize_t, size: cython.p_longlong
) -> cython.Py_ssize_t:
    """Pass over a string. Its bytes end at the result, and a `size` of -1 is a null."""
    at = read_varint(data, at, end, size)
    if at < 0 or not -1 <= size[0] <= end - at:
        return -1
    return at + max(size[0], 0)


def varint_size(number: cython.longlong) -> cython.Py_ssize_t:
    bits: Bits = _zigzag(number)
    size: cython.Py_ssize_t = 1
    while bits > 127:
        bits >>= 7
        size += 1
    return size


def write_varint(out: Output, number: cython.longlong) -> Output:
    bits: Bits = _zigzag(number)
    while bits > 127:
        out[0] = bits & 127 | 128
        out += 1
        bits >>= 7
    out[0] = bits
    return out + 1


def write_string(out: Output, string: Bytes, size: cython.Py_ssize_t) -> Output:
    out = write_varint(out, size)
    if size <= 0:
        return out
    memcpy(out, string, size)
    return out + size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _zigzag(number: cython.longlong) -> Bits:
    return (cython.cast(Bits, number) << 1) ^ cython.cast(Bits, number >> 63)
