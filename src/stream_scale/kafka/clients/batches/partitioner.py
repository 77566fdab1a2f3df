# cython: boundscheck=False
"""Sends each key to the partition that Java's clients choose for it."""

from __future__ import annotations

from collections.abc import Iterator

import cython
import numpy as np

from stream_scale.records.batch import Messages

if not cython.compiled:
    from stream_scale.records.c_types import Bytes, IndexView, ReadOnlyView

_SEED = cython.declare(cython.uint, 0x9747B28C)
_FACTOR = cython.declare(cython.uint, 0x5BD1E995)


def by_key(
    messages: Messages, partitions: cython.Py_ssize_t, unkeyed: cython.Py_ssize_t
) -> Iterator[tuple[int, Messages]]:
    """Each partition's messages, in their order. Those with no key go to `unkeyed`."""
    chosen = np.empty(len(messages.keys), np.intp)
    target: IndexView = chosen
    data: ReadOnlyView = messages.keys.data
    starts: IndexView = messages.keys.starts
    sizes: IndexView = messages.keys.sizes
    row: cython.Py_ssize_t
    for row in range(sizes.shape[0]):
        key: Bytes = cython.address(data[starts[row]])
        target[row] = unkeyed if sizes[row] < 0 else _murmur2(key, sizes[row]) % partitions
    order = np.argsort(chosen, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(chosen[order])) + 1):
        if len(rows):
            yield int(chosen[rows[0]]), messages.take(rows)


@cython.cfunc
@cython.exceptval(check=False)
def _murmur2(key: Bytes, size: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """MurmurHash2 with Kafka's seed, without its sign bit."""
    state: cython.uint = _SEED ^ cython.cast(cython.uint, size)
    at: cython.Py_ssize_t
    for at in range(0, size - 3, 4):
        word: cython.uint = _little_endian(key + at, 4) * _FACTOR
        state = (state * _FACTOR) ^ ((word ^ (word >> 24)) * _FACTOR)
    if size % 4:
        state = (state ^ _little_endian(key + size - size % 4, size % 4)) * _FACTOR
    state = (state ^ (state >> 13)) * _FACTOR
    return (state ^ (state >> 15)) & 0x7FFFFFFF


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _little_endian(data: Bytes, size: cython.Py_ssize_t) -> cython.uint:
    word: cython.uint = 0
    index: cython.Py_ssize_t
    for index in range(size):
        word |= cython.cast(cython.uint, data[index]) << (8 * index)
    return word
