# cython: boundscheck=False
"""Packs `Messages` into batches of a bounded size."""

from __future__ import annotations

import struct
import time
from collections.abc import Iterator, Sequence
from typing import Any

import cython
import numpy as np
from crc32c import crc32c
from cython.cimports.cpython.bytearray import PyByteArray_FromStringAndSize
from cython.cimports.libc.string import memcpy

from stream_scale.kafka.clients.batches.codecs import compress
from stream_scale.kafka.clients.protocol import CODECS
from stream_scale.records.batch import Messages
from stream_scale.records.spans import Spans

if not cython.compiled:
    from stream_scale.records.c_types import Bytes, IndexView, Output, ReadOnlyView
    from stream_scale.records.varints import varint_size, write_string, write_varint

_OPENING = struct.Struct(">qiibI")  # Offset, length, leader epoch, format and checksum.
_CHECKED = struct.Struct(">hiqqqhii")
HEADER_SIZE = _OPENING.size + _CHECKED.size
_BEFORE_LENGTH = 12
_TRANSACTIONAL = 16
_RECORD_FRAMING = 32  # At most: four varints of 5 bytes, one of 10, and two single bytes.


class PackedBatch:
    """A batch that lacks only its header, which takes the producer's id and sequence number."""

    def __init__(self, data: bytearray, count: int, times: tuple[int, int], codec: int) -> None:
        if codec:
            squeezed = compress(codec, memoryview(data)[HEADER_SIZE:])
            if HEADER_SIZE + len(squeezed) < len(data):
                data = bytearray(HEADER_SIZE) + squeezed
            else:
                codec = 0
        self.data, self.count = data, count
        self._times, self._codec = times, codec

    def seal(
        self, producer: int = -1, epoch: int = -1, sequence: int = -1, transactional: bool = False
    ) -> bytearray:
        """Write the header, and return the whole batch."""
        data, attributes = self.data, self._codec | _TRANSACTIONAL * transactional
        fields = attributes, self.count - 1, *self._times, producer, epoch, sequence, self.count
        _CHECKED.pack_into(data, _OPENING.size, *fields)
        checksum = crc32c(memoryview(data)[_OPENING.size :])
        _OPENING.pack_into(data, 0, 0, len(data) - _BEFORE_LENGTH, -1, 2, checksum)
        return data


def packed_size(messages: Messages) -> int:
    """At least the bytes that these take in a batch."""
    return messages.size + _RECORD_FRAMING * len(messages)


def pack(parts: Sequence[Messages], limit: int, compression: str) -> Iterator[PackedBatch]:
    """Batches of at most `limit` bytes, in order. A larger record gets a batch to itself."""
    left = sum(map(packed_size, parts))
    codec, now = CODECS.index(compression), time.time_ns() // 1_000_000
    batch: _OpenBatch | None = None
    for messages in parts:
        times = np.where(messages.timestamps > 0, messages.timestamps, now)
        row = 0
        while row < len(messages):
            batch = batch or _OpenBatch(min(limit, HEADER_SIZE + left), times[row])
            row = batch.fill(messages, times, row)
            if row < len(messages):
                left -= batch.size - HEADER_SIZE
                yield batch.finish(codec)
                batch = None
    if batch:
        yield batch.finish(codec)


@cython.final
@cython.cclass
class _OpenBatch:
    size: cython.Py_ssize_t
    _data: bytearray
    _count: cython.Py_ssize_t
    _first_time: cython.longlong
    _latest_time: cython.longlong

    def __init__(self, capacity: int, first_time: int) -> None:
        # Unlike `bytearray`, this does not first write zeros to it all.
        self._data = PyByteArray_FromStringAndSize(cython.NULL, max(capacity, HEADER_SIZE))
        self.size = HEADER_SIZE
        self._first_time = self._latest_time = first_time

    def fill(self, messages: Messages, timestamps: Any, row: cython.Py_ssize_t) -> int:
        """Add the records from `row` on that fit, and return the first that does not."""
        if not len(messages.keys) == len(messages.headers) == len(timestamps) == len(messages):
            raise ValueError("the messages' columns differ in length")
        keys: _Column = _Column(messages.keys)
        values: _Column = _Column(messages.values)
        headers: _Column = _Column(messages.headers)
        times: IndexView = timestamps
        capacity: cython.Py_ssize_t = len(self._data)
        begin: Output = self._data
        with cython.nogil:
            while row < times.shape[0]:
                delay: cython.longlong = times[row] - self._first_time
                size: cython.Py_ssize_t = 1 + varint_size(delay) + varint_size(self._count)
                size += keys.framed_size(row) + values.framed_size(row) + max(headers.sizes[row], 1)
                end: cython.Py_ssize_t = self.size + varint_size(size) + size
                if end > capacity:
                    if self._count:
                        break
                    with cython.gil:
                        self._data = bytearray(end)
                        begin = self._data
                out: Output = write_varint(write_varint(begin + self.size, size), 0)
                out = write_varint(write_varint(out, delay), self._count)
                out = write_string(out, keys.string(row), keys.sizes[row])
                out = write_string(out, values.string(row), values.sizes[row])
                out[0] = 0
                memcpy(out, headers.string(row), max(headers.sizes[row], 0))
                self._latest_time = max(self._latest_time, times[row])
                self.size = end
                self._count += 1
                row += 1
        return row

    def finish(self, codec: int) -> PackedBatch:
        del self._data[self.size :]
        return PackedBatch(self._data, self._count, (self._first_time, self._latest_time), codec)


@cython.final
@cython.cclass
class _Column:
    sizes: IndexView
    _starts: IndexView
    _data: ReadOnlyView

    def __init__(self, spans: Spans) -> None:
        self._data, self._starts, self.sizes = spans.data, spans.starts, spans.sizes

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def string(self, row: cython.Py_ssize_t) -> Bytes:
        return cython.address(self._data[self._starts[row]])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def framed_size(self, row: cython.Py_ssize_t) -> cython.Py_ssize_t:
        return varint_size(self.sizes[row]) + max(self.sizes[row], 0)
