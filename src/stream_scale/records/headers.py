# cython: boundscheck=False
"""Messages' headers, packed as Kafka packs them.

A message's headers are their count, and then each one's name and value with its length in front.
All are zigzag varints, and a length of -1 is a null. A message with no headers may have a null.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.string import memcmp, memcpy

from stream_scale.records.spans import NULL as NO_STRING
from stream_scale.records.spans import Spans

if not cython.compiled:
    from stream_scale.records.c_types import Bytes, IndexView, Output, ReadOnlyView, Text
    from stream_scale.records.varints import (
        read_string,
        read_varint,
        varint_size,
        write_string,
        write_varint,
    )

Headers = Sequence[tuple[str, bytes | None]]


def pack_headers(headers: Sequence[Headers | None]) -> Spans:
    return Spans.of([_packed(own) if own else None for own in headers])


def unpack_headers(packed: Spans) -> list[Headers | None]:
    """Neighbours with the same headers share one list."""
    cursor: _Cursor = _Cursor(packed)
    unpacked: list[Any] = []
    own: list[Any] | None = None
    row: cython.Py_ssize_t
    for row in range(len(packed)):
        if not cursor.repeats(row):
            own = [cursor.pair() for _ in range(cursor.open(row))] or None
        unpacked.append(own)
    return unpacked


def relabel(packed: Spans, stale: frozenset[str], added: Headers) -> Spans:
    """Leave off the headers with a `stale` name, and put `added` after the others."""
    label = _packed(added)
    if not (packed.sizes > 1).any():
        return Spans.repeat(label if added else None, len(packed))
    names: list[bytes] = [_encoded(name) for name in stale]
    added_count: cython.Py_ssize_t = len(added)
    tail: bytes = label[varint_size(added_count) :]
    result = bytearray(packed.size + len(packed) * len(label))
    starts, sizes = np.empty((2, len(packed)), np.intp)
    first: IndexView = starts
    length: IndexView = sizes
    begin: Output = result
    out: Output = begin
    cursor: _Cursor = _Cursor(packed)
    row: cython.Py_ssize_t
    for row in range(length.shape[0]):
        count: cython.Py_ssize_t = cursor.open(row)
        kept: cython.Py_ssize_t = added_count
        out += varint_size(count + added_count)  # The count is written last, and can only shrink.
        first[row] = out - begin
        for _ in range(count):
            start: cython.Py_ssize_t = cursor.at
            cursor.advance()
            if not cursor.is_among(names):
                memcpy(out, cursor.data + start, cursor.at - start)
                out += cursor.at - start
                kept += 1
        memcpy(out, cython.cast(Text, tail), len(tail))
        out += len(tail)
        first[row] -= varint_size(kept)
        write_varint(begin + first[row], kept)
        length[row] = out - begin - first[row] if kept else -1
    return Spans(result, starts, sizes)


def header_values(packed: Spans, name: str) -> Spans:
    """Each message's last header of this name, or a null."""
    starts, sizes = np.zeros(len(packed), np.intp), np.full(len(packed), NO_STRING, np.intp)
    first: IndexView = starts
    length: IndexView = sizes
    names: list[bytes] = [_encoded(name)]
    cursor: _Cursor = _Cursor(packed)
    row: cython.Py_ssize_t
    for row in range(length.shape[0]):
        for _ in range(cursor.open(row)):
            cursor.advance()
            if cursor.is_among(names):
                first[row], length[row] = cursor.at - max(cursor.value_size, 0), cursor.value_size
    return Spans(packed.data, starts, sizes)


def are_headers(data: Bytes, at: cython.Py_ssize_t, end: cython.Py_ssize_t) -> cython.bint:
    """Whether these bytes are one message's headers, and nothing more."""
    count: cython.longlong = 0
    size: cython.longlong = 0
    at = read_varint(data, at, end, cython.address(count))
    while count > 0 and at >= 0:
        at = read_string(data, at, end, cython.address(size))
        at = -1 if size < 0 else read_string(data, at, end, cython.address(size))
        count -= 1
    return count == 0 and at == end


@cython.final
@cython.cclass
class _Cursor:
    """Steps through one message's headers at a time."""

    data: Bytes
    at: cython.Py_ssize_t
    value_size: cython.longlong
    _end: cython.Py_ssize_t
    _name_end: cython.Py_ssize_t
    _name_size: cython.longlong
    _buffer: ReadOnlyView
    _starts: IndexView
    _sizes: IndexView

    def __init__(self, packed: Spans) -> None:
        self._buffer, self._starts, self._sizes = packed.data, packed.starts, packed.sizes
        self.data = cython.address(self._buffer[0])

    @cython.cfunc
    def repeats(self, row: cython.Py_ssize_t) -> cython.bint:
        """Whether a message has the same headers as the one before it."""
        if row == 0 or self._sizes[row] != self._sizes[row - 1]:
            return False
        here: Bytes = self.data + self._starts[row]
        return not memcmp(here, self.data + self._starts[row - 1], max(self._sizes[row], 0))

    @cython.cfunc
    def open(self, row: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """Go to a message, and return how many headers it has."""
        if self._sizes[row] <= 0:
            return 0
        self._end = self._starts[row] + self._sizes[row]
        if not are_headers(self.data, self._starts[row], self._end):
            raise ValueError("these bytes are not packed headers")
        count: cython.longlong = 0
        self.at = read_varint(self.data, self._starts[row], self._end, cython.address(count))
        return count

    @cython.cfunc
    @cython.exceptval(check=False)
    def advance(self) -> cython.void:
        self._name_end = read_string(self.data, self.at, self._end, cython.address(self._name_size))
        self.at = read_string(self.data, self._name_end, self._end, cython.address(self.value_size))

    @cython.cfunc
    def is_among(self, names: list[bytes]) -> cython.bint:
        own: Bytes = self.data + self._name_end - self._name_size
        for name in names:
            if len(name) == self._name_size and not memcmp(own, cython.cast(Text, name), len(name)):
                return True
        return False

    @cython.cfunc
    def pair(self) -> tuple[Any, ...]:
        self.advance()
        text = cython.cast(Text, self.data)
        name = text[self._name_end - self._name_size : self._name_end]
        value = None if self.value_size < 0 else text[self.at - self.value_size : self.at]
        return name.decode("utf-8", "surrogateescape"), value


@cython.cfunc
def _encoded(name: str) -> bytes:
    return name.encode("utf-8", "surrogateescape")


@cython.cfunc
def _packed(headers: Any) -> bytes:
    parts: list[Any] = []
    size: cython.Py_ssize_t = varint_size(len(headers))
    for name, value in headers:
        parts.append(_encoded(name))
        parts.append(value)
    part: bytes | None
    for part in parts:
        size += 1 if part is None else varint_size(len(part)) + len(part)
    packed = bytearray(size)
    out: Output = write_varint(packed, len(headers))
    for part in parts:
        out = write_varint(out, -1) if part is None else write_string(out, part, len(part))
    return bytes(packed)
