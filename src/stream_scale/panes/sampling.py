# cython: boundscheck=False
"""Which blocks of panes are kept. It follows from their numbers, so partitions keep the same ones.

Each halving tosses a coin between two neighbours. So after h of them, one block is left of each
2**h, and no hour of the day is favoured.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from stream_scale.sketches.memory import doubles

MOST_HALVINGS = 50
MIXER = cython.declare(cython.ulonglong, 0x9E3779B97F4A7C15)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def coin(pair: cython.longlong, halving: cython.Py_ssize_t) -> cython.longlong:
    mixed: cython.ulonglong = (cython.cast(cython.ulonglong, pair) * 64 + halving + 1) * MIXER
    return ((mixed ^ (mixed >> 29)) * MIXER) >> 63


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def wins(block: cython.longlong, halving: cython.Py_ssize_t) -> cython.bint:
    side: cython.longlong = (block >> halving) & 1
    return not side ^ coin(block >> (halving + 1), halving)


def floor(x: float) -> cython.longlong:
    """C's is a call, or a long way round, on the oldest processors that we build for."""
    whole: cython.longlong = cython.cast(cython.longlong, x)
    return whole - (whole > x)


def kept_beside(block: cython.longlong, halvings: cython.Py_ssize_t) -> cython.longlong:
    """The block that is left of those that this one was up against."""
    kept: cython.longlong = block >> halvings
    halving: cython.Py_ssize_t
    for halving in range(halvings - 1, -1, -1):
        kept = 2 * kept + coin(kept, halving)
    return kept


def survive(blocks: Any, first: cython.Py_ssize_t, last: cython.Py_ssize_t) -> Any:
    """Which blocks come through the halvings from `first` up to `last`."""
    given, alive = np.ascontiguousarray(blocks, np.int64), np.ones(len(blocks), np.bool_)
    numbers = cython.cast(cython.p_longlong, doubles(given))
    flags = cython.cast(cython.p_char, doubles(alive))
    index: cython.Py_ssize_t
    halving: cython.Py_ssize_t
    for index in range(len(given)):
        for halving in range(first, last):
            flags[index] &= wins(numbers[index], halving)
    return alive


def halved(
    places: dict[int, int], room: Any, block: float, halving: cython.Py_ssize_t
) -> tuple[dict[int, int], Any]:
    """Return the places of the panes that come through a halving, and as much room with them."""
    left: dict[int, int] = {}
    new_room = np.empty_like(room)
    panes, into = doubles(room), doubles(new_room)
    size: cython.Py_ssize_t = room.shape[1] * room.shape[2]
    place: cython.Py_ssize_t
    for number, place in places.items():
        if wins(floor(cython.cast(cython.double, number) / block), halving):
            memcpy(into + len(left) * size, panes + place * size, 8 * size)
            left[number] = len(left)
    return left, new_room
