# cython: boundscheck=False
"""Gives byte strings codes, without making a Python object of any."""

from __future__ import annotations

import secrets
from typing import Any, TypeAlias

import cython
import numpy as np
from cython.cimports.libc.string import memcmp, memcpy

from stream_scale.records.spans import Indices, Spans

if not cython.compiled:
    from stream_scale.records.c_types import Bits, Bytes, IndexView, Output, ReadOnlyView

    Entry: TypeAlias = Any
    EntryAt: TypeAlias = Any

# No result depends on the seed. It keeps chosen keys from all falling in one place.
_seed = cython.declare(Bits, secrets.randbits(64))
_odd = cython.declare(Bits, 0x9E3779B97F4A7C15)


class Dictionary:
    """A hash table from a scope and a string to a code. Its caller keeps the strings alive."""

    _entries: Any

    def __init__(self) -> None:
        self._count = self._places = 0
        self._resize(16)

    def find(
        self, scope: cython.Py_ssize_t, text: Bytes, size: cython.Py_ssize_t
    ) -> cython.Py_ssize_t:
        """The string's code, or -1."""
        entry: EntryAt = self._entry(scope, text, size)
        return entry.code if entry.text else -1

    def add(
        self,
        scope: cython.Py_ssize_t,
        text: Bytes,
        size: cython.Py_ssize_t,
        code: cython.Py_ssize_t,
    ) -> int:
        self._count += 1
        if 2 * self._count > self._places:
            self._resize(2 * self._places)
        entry: EntryAt = self._entry(scope, text, size)
        entry.text, entry.size, entry.scope, entry.code = text, size, scope, code
        return 0

    def _entry(self, scope: cython.Py_ssize_t, text: Bytes, size: cython.Py_ssize_t) -> EntryAt:
        """The string's entry, or the empty one where it belongs."""
        state: Bits = _mixed(_seed, scope)
        word: Bits = 0
        at: cython.Py_ssize_t = 0
        while at + 8 <= size:
            memcpy(cython.address(word), text + at, 8)
            state = _mixed(state, word)
            at += 8
        word = 0
        while at < size:
            word = word << 8 | text[at]
            at += 1
        place: Bits = _mixed(_mixed(state, word), size)
        while True:
            entry: EntryAt = self._entries + (place & self._places - 1)
            if not entry.text or (
                entry.size == size
                and entry.scope == scope
                and (size <= 0 or memcmp(entry.text, text, size) == 0)
            ):
                return entry
            place += 1

    def _resize(self, places: cython.Py_ssize_t) -> int:
        storage = bytearray(places * cython.sizeof(Entry))
        old: EntryAt = self._entries
        old_places: cython.Py_ssize_t = self._places
        self._entries = cython.cast(EntryAt, cython.cast(Output, storage))
        self._places = places
        at: cython.Py_ssize_t
        for at in range(old_places):
            if old[at].text:
                self._entry(old[at].scope, old[at].text, old[at].size)[0] = old[at]
        self._storage = storage
        return 0


def distinct(strings: Spans) -> tuple[Indices, Spans]:
    """Each string's code, and the different strings by code. A null counts as one.

    >>> codes, different = distinct(Spans.of([b"b", b"a", b"b"]))
    >>> codes.tolist(), different.tolist()
    ([0, 1, 0], [b'b', b'a'])
    """
    data: ReadOnlyView = strings.data
    starts: IndexView = strings.starts
    sizes: IndexView = strings.sizes
    result = np.empty(len(strings), np.intp)
    codes: IndexView = result
    first: Bytes = cython.address(data[0])
    firsts: list[int] = []
    known: Dictionary = Dictionary()
    row: cython.Py_ssize_t
    for row in range(codes.shape[0]):
        text: Bytes = first + starts[row]
        codes[row] = known.find(0, text, sizes[row])
        if codes[row] < 0:
            codes[row] = len(firsts)
            known.add(0, text, sizes[row], codes[row])
            firsts.append(row)
    return result, strings.take(np.array(firsts, np.intp))


def _mixed(state: Bits, word: Bits) -> Bits:
    state = (state ^ word) * _odd
    return state ^ state >> 32
