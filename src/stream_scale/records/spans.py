# cython: boundscheck=False
"""Many byte strings in one buffer, so that none of them costs a Python object."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.string import memcpy
from numpy.typing import NDArray

if not cython.compiled:
    from stream_scale.records.c_types import IndexView, Output, ReadOnlyView, Text

Indices = NDArray[np.intp]
NULL = -1


class Spans:
    """String `i` is the `sizes[i]` bytes of `data` from `starts[i]`. A size of -1 is a null.

    The strings may lie in any order, apart or on top of each other. Compiled loops trust that they
    lie within `data`, which is checked here.

    >>> Spans.of([b"one", None, b"three"]).take([2, 1]).tolist()
    [b'three', None]
    """

    __slots__ = ("data", "sizes", "starts")

    def __init__(self, data: Any, starts: Any, sizes: Any) -> None:
        self.data: NDArray[np.uint8] = np.frombuffer(data, np.uint8)
        self.starts: Indices = np.ascontiguousarray(starts, np.intp)
        self.sizes: Indices = np.ascontiguousarray(sizes, np.intp)
        if not _lie_within(self.starts, self.sizes, len(self.data)):
            raise ValueError("a span lies outside its buffer")

    @staticmethod
    def of(strings: Sequence[bytes | None]) -> Spans:
        starts, sizes = np.empty((2, len(strings)), np.intp)
        first: IndexView = starts
        length: IndexView = sizes
        at: cython.Py_ssize_t = 0
        index: cython.Py_ssize_t
        for index, string in enumerate(strings):
            first[index], length[index] = at, -1 if string is None else len(string)
            at += max(length[index], 0)
        return Spans(b"".join(filter(None, strings)), starts, sizes)

    @staticmethod
    def repeat(string: bytes | None, count: int) -> Spans:
        size = NULL if string is None else len(string)
        return Spans(string or b"", np.zeros(count, np.intp), np.full(count, size, np.intp))

    @staticmethod
    def concatenate(parts: Sequence[Spans]) -> Spans:
        if len(parts) == 1:
            return parts[0]
        # Parts may share a buffer, as a message's key and value do. It is copied once.
        places = [(part.data.ctypes.data, len(part.data)) for part in parts]
        buffers = {place: part.data for place, part in zip(places, parts, strict=True)}
        shifts = dict(zip(buffers, np.cumsum([0, *map(len, buffers.values())]), strict=False))
        return Spans(
            np.concatenate([*buffers.values()]),
            np.concatenate([part.starts + shifts[places[at]] for at, part in enumerate(parts)]),
            np.concatenate([part.sizes for part in parts]),
        )

    @property
    def size(self) -> int:
        """The bytes of all the strings."""
        sizes: IndexView = self.sizes
        total: cython.Py_ssize_t = 0
        row: cython.Py_ssize_t
        for row in range(sizes.shape[0]):
            total += max(sizes[row], 0)
        return total

    def take(self, rows: Any) -> Spans:
        """The strings at a slice, a mask or some indices, in the same buffer."""
        return Spans(self.data, self.starts[rows], self.sizes[rows])

    def tolist(self) -> list[bytes | None]:
        data: ReadOnlyView = self.data
        starts: IndexView = self.starts
        sizes: IndexView = self.sizes
        text = cython.cast(Text, cython.address(data[0]))
        strings: list[bytes | None] = []
        row: cython.Py_ssize_t
        for row in range(sizes.shape[0]):
            strings.append(None if sizes[row] < 0 else text[starts[row] : starts[row] + sizes[row]])
        return strings

    def joined(self, ending: bytes = b"", null: bytes = b"") -> bytearray:
        """The strings end to end, each followed by `ending`, with `null` for a null."""
        data: ReadOnlyView = self.data
        starts: IndexView = self.starts
        sizes: IndexView = self.sizes
        nulls = int(np.count_nonzero(self.sizes < 0))
        result = bytearray(self.size + len(self) * len(ending) + nulls * len(null))
        out: Output = result
        after: Text = ending
        instead: Text = null
        after_size: cython.Py_ssize_t = len(ending)
        instead_size: cython.Py_ssize_t = len(null)
        row: cython.Py_ssize_t
        with cython.nogil:
            for row in range(sizes.shape[0]):
                if sizes[row] < 0:
                    memcpy(out, instead, instead_size)
                    out += instead_size
                else:
                    memcpy(out, cython.address(data[starts[row]]), sizes[row])
                    out += sizes[row]
                memcpy(out, after, after_size)
                out += after_size
        return result

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, row: int) -> bytes | None:
        start, size = self.starts[row], self.sizes[row]
        return None if size < 0 else self.data[start : start + size].tobytes()

    def __iter__(self) -> Iterator[bytes | None]:
        return iter(self.tolist())


@cython.cfunc
def _lie_within(starts: IndexView, sizes: IndexView, size: cython.Py_ssize_t) -> cython.bint:
    if starts.shape[0] != sizes.shape[0]:
        return False
    first: cython.p_Py_ssize_t = cython.address(starts[0])
    length: cython.p_Py_ssize_t = cython.address(sizes[0])
    signs: cython.Py_ssize_t = 0  # A loop with no branch is vectorised.
    row: cython.Py_ssize_t
    for row in range(sizes.shape[0]):
        left: cython.Py_ssize_t = size - first[row]
        signs |= first[row] | left | length[row] + 1 | left - length[row]
    return signs >= 0
