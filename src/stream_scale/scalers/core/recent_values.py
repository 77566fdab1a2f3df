"""The values of a feature's last records, in memory that follows the values and not the records."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import isfinite
from cython.cimports.libc.string import memcpy, memmove

from stream_scale.sketches.memory import unpack

if not cython.compiled:
    from stream_scale.sketches.journal import Journal
    from stream_scale.sketches.memory import doubles, pack

GAP = cython.declare(cython.ulonglong, 0x7FF8000000000000)  # A quiet NaN, with 51 bits to spare.


class RecentValues:
    """A queue of entries, from `head` to `tail`: a value, or a NaN that counts records without one.

    The first entry starts at record `oldest`, and the last one ends before record `written`.
    """

    entries: cython.p_double

    def __init__(self) -> None:
        self.array: Any = None
        self.capacity = self.head = self.tail = self.oldest = self.written = 0
        self.moved = 0  # The place of the array's first entry.
        self.noted = False  # Whether a journal may still need the array as it is.

    def at(self, place: cython.longlong) -> cython.p_double:
        return self.entries + (place - self.moved)

    def append(self, record: cython.longlong, value: float) -> cython.Py_ssize_t:
        if self.tail - self.moved + 2 > self.capacity:
            self._make_room()
        if self.head == self.tail:
            self.oldest = record
        elif record > self.written:
            bits: cython.ulonglong = GAP | (record - self.written)
            memcpy(self.at(self.tail), cython.address(bits), 8)
            self.tail += 1
        self.at(self.tail)[0] = value
        self.tail += 1
        self.written = record + 1
        return 0

    def drop_before(self, record: cython.longlong) -> cython.void:
        """Afterwards the queue is empty, or starts with a value."""
        while self.head < self.tail:
            entry: cython.p_double = self.at(self.head)
            if entry[0] == entry[0] and self.oldest >= record:
                return
            self.oldest += records_in(entry)
            self.head += 1

    def slide(
        self,
        values: cython.p_double,
        length: cython.Py_ssize_t,
        before: cython.longlong,
        window: cython.longlong,
        last_head: cython.longlong,
        heads: cython.p_longlong,
    ) -> cython.Py_ssize_t:
        """Move on by up to `length` records, writing the head after each. Return how many.

        Stop before a record that would move the head past `last_head`.
        """
        index: cython.Py_ssize_t
        for index in range(length):
            self.drop_before(before + index + 1 - window)
            if self.head > last_head:
                return index
            heads[index] = self.head
            if isfinite(values[index]):
                self.append(before + index, values[index])
        return length

    def state(self) -> dict[str, Any]:
        """The values, and for each unbroken run of them its first record and its length."""
        entries = (
            np.empty(0)
            if self.array is None
            else self.array[self.head - self.moved : self.tail - self.moved]
        )
        gaps = np.flatnonzero(entries != entries)
        bounds = np.concatenate([[-1], gaps, [len(entries)]])
        counts = np.diff(bounds) - 1
        steps = counts[: len(gaps)] + (entries[gaps].view(np.uint64) ^ np.uint64(GAP)).astype(
            np.int64
        )
        starts = self.oldest + np.concatenate([[0], steps.cumsum()])
        runs = np.column_stack([starts, counts])[counts > 0].astype(np.float64)
        values = entries[entries == entries]
        return {
            "values": pack(doubles(values), len(values)),
            "runs": pack(doubles(runs), runs.size),
        }

    def retrace(self, journal: Journal) -> cython.Py_ssize_t:
        self.array, self.noted = journal.thing(self.array), True
        self.capacity, self.moved = journal.count(self.capacity), journal.count(self.moved)
        self.head, self.tail = journal.count(self.head), journal.count(self.tail)
        self.oldest, self.written = journal.count(self.oldest), journal.count(self.written)
        if journal.rewinding and self.capacity:
            self.entries = doubles(self.array)
        return 0

    def _make_room(self) -> cython.Py_ssize_t:
        """Move the entries to the front of an array that is about an eighth longer than they."""
        size: cython.Py_ssize_t = self.tail - self.head
        wanted: cython.Py_ssize_t = size + size // 8 + min(size, 32) + 4
        if self.noted or not size + (wanted - size) // 2 <= self.capacity <= 2 * wanted:
            with cython.gil:
                self._reallocate(wanted)
        else:
            memmove(self.entries, self.at(self.head), 8 * size)
        self.moved = self.head
        return 0

    def _reallocate(self, capacity: cython.Py_ssize_t) -> cython.Py_ssize_t:
        array = np.empty(capacity)
        if self.tail > self.head:
            memcpy(doubles(array), self.at(self.head), 8 * (self.tail - self.head))
        self.array, self.entries, self.capacity, self.noted = array, doubles(array), capacity, False
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def records_in(entry: cython.p_double) -> cython.longlong:
    bits: cython.ulonglong = 0
    memcpy(cython.address(bits), entry, 8)
    return 1 if entry[0] == entry[0] else bits ^ GAP


def read_values(state: Any, records: cython.longlong, window: cython.longlong) -> tuple[Any, Any]:
    """Return the stored values of a window that ends after `records`, and the record of each."""
    start: cython.longlong = max(records - window, 0)
    if "ring" in state:  # Format 1 has a place for every record.
        ring = unpack(state["ring"])
        if len(ring) != records - start:
            raise ValueError("a window has the wrong length")
        ring = np.roll(ring, -(start % window))
        return ring[ring == ring], start + np.flatnonzero(ring == ring)
    values = unpack(state["values"])
    starts, counts = unpack(state["runs"]).reshape(-1, 2).T
    edges = np.concatenate([[start], np.column_stack([starts, starts + counts]).ravel(), [records]])
    if not (
        (edges == edges.round()).all()
        and (np.diff(edges) >= 0).all()
        and counts.sum() == len(values)
    ):
        raise ValueError("a window's runs do not match its values")
    offsets = np.repeat(starts - (counts.cumsum() - counts), counts.astype(np.int64))
    return values, offsets.astype(np.int64) + np.arange(len(values))
