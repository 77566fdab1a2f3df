# cython: boundscheck=False
"""Walks the records of a fetch into `Messages`, a bounded piece at a time."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.string import memcpy

from stream_scale.kafka.clients.batches.codecs import CODEC_ERRORS, Inflater
from stream_scale.kafka.clients.batches.fetch import Fetch
from stream_scale.kafka.clients.protocol import CODECS, LARGEST_MESSAGE
from stream_scale.records.batch import Messages
from stream_scale.records.spans import Spans

if not cython.compiled:
    from stream_scale.kafka.clients.batches.fetch import (
        BASE_OFFSET,
        BASE_TIME,
        CODEC,
        COUNT,
        END,
        IS_APPEND_TIME,
        NEXT_OFFSET,
        START,
        Table,
    )
    from stream_scale.records.c_types import Bytes, ByteView, ReadOnlyView
    from stream_scale.records.headers import are_headers
    from stream_scale.records.varints import read_string, read_varint

    _KEY, _KEY_SIZE, _VALUE, _VALUE_SIZE, _HEADERS, _HEADERS_SIZE = range(6)
    _TIME, _OFFSET, _COLUMNS = range(6, 9)

LARGEST_BATCH = 1 << 30  # Inflated. This bounds time only, since no batch is held whole.
_LONGEST_VARINT = cython.declare(cython.Py_ssize_t, 10)


@cython.final
@cython.cclass
class RecordWalker:
    """Gives the records of one fetch in order, from the offset that it asked for.

    They stay where they are in the fetch, unless some are compressed. Then they are copied out, so
    that a piece does not hold on to all that the fetch inflates to.
    """

    _fetch: Any
    _data: ReadOnlyView
    _batches: Table
    _batch: cython.Py_ssize_t
    _in_batch: cython.longlong  # Records not yet walked.
    _in_fetch: cython.longlong
    _last_delta: cython.longlong
    _position: cython.longlong
    _codec: cython.Py_ssize_t
    _is_plain: cython.bint

    # The batch's bytes at hand, and where more of them come from.
    _text: Bytes
    _at: cython.Py_ssize_t
    _end: cython.Py_ssize_t
    _inflater: Any
    _pieces: Any
    _inflated: bytes
    _inflated_size: cython.longlong

    def __init__(self, fetch: Fetch) -> None:
        self._fetch, self._data, self._batches = fetch, fetch.data, fetch.batches
        self._batch, self._position = -1, fetch.offset
        self._in_fetch = fetch.batches[:, COUNT].sum()
        self._is_plain = not fetch.batches[:, CODEC].any()
        self._inflater = Inflater()

    def __len__(self) -> int:
        """The records that are left to walk."""
        return self._in_fetch

    @property
    def position(self) -> int:
        """The offset to go on from, after what `take` has returned."""
        return self._position if self._in_fetch else self._fetch.next_offset

    def take(self, limit: cython.Py_ssize_t, size: cython.Py_ssize_t) -> Messages:
        """At most `limit` records. It stops after the one that brings their bytes to `size`."""
        found = np.empty((_COLUMNS, min(limit, self._in_fetch, size)), np.int64)
        columns: Table = found
        copies = np.empty(0, np.uint8)
        out: ByteView = copies
        first: cython.Py_ssize_t = 0
        used: cython.Py_ssize_t = 0
        row: cython.Py_ssize_t = 0
        while self._in_fetch and row < columns.shape[1] and used < size:
            if not self._in_batch:
                self._open_batch()
            end: cython.Py_ssize_t = self._record_end()
            start: cython.Py_ssize_t = self._at
            first = first if row else start
            place: cython.Py_ssize_t = start - first if self._is_plain else used
            self._read_record(end, columns, row, place - start)
            if columns[_OFFSET, row] >= self._position:
                if not self._is_plain:
                    if used + end - start > out.shape[0]:
                        left = min((end - start) * (columns.shape[1] - row), size - used) * 17 // 16
                        out = copies = _grown(copies[:used], max(left, end - start, used // 4))
                    memcpy(cython.address(out[used]), self._text + start, end - start)
                used = place + end - start
                self._position = columns[_OFFSET, row] + 1
                row += 1
            self._at = end
            self._in_batch -= 1
            self._in_fetch -= 1
            if not self._in_batch and (self._at < self._end or self._inflate(1)):
                raise self._refusal("is damaged: it goes on after its last record")
        data = self._fetch.data[first : first + used] if self._is_plain else copies[:used]
        return self._messages(data, found[:, :row])

    @cython.cfunc
    def _open_batch(self) -> cython.void:
        self._batch += 1
        batch: cython.p_longlong = cython.address(self._batches[self._batch, 0])
        self._in_batch, self._last_delta, self._pieces = batch[COUNT], -1, None
        self._text, self._at, self._end = cython.address(self._data[0]), batch[START], batch[END]
        if batch[CODEC]:
            self._codec, self._inflated_size = batch[CODEC], 0
            self._pieces = self._inflater.pieces(
                self._codec, self._fetch.data[self._at : self._end]
            )
            self._at = self._end

    @cython.cfunc
    def _record_end(self) -> cython.Py_ssize_t:
        """Bring the next record to hand, and step past its length."""
        size: cython.longlong = 0
        at: cython.Py_ssize_t = read_varint(self._text, self._at, self._end, cython.address(size))
        if at < 0 and self._inflate(_LONGEST_VARINT):
            at = read_varint(self._text, self._at, self._end, cython.address(size))
        if at < 0 or size <= 0:
            raise self._refusal("is damaged: a record has no length")
        self._at = at
        if size > self._end - at and self._pieces is not None:
            if size > LARGEST_MESSAGE:
                raise self._refusal(
                    f"has a record that inflates to over {LARGEST_MESSAGE >> 20} MiB"
                )
            self._inflate(size)
        if size > self._end - self._at:
            raise self._refusal("is damaged: a record is cut short")
        return self._at + size

    @cython.cfunc
    def _read_record(
        self,
        end: cython.Py_ssize_t,
        columns: Table,
        row: cython.Py_ssize_t,
        shift: cython.Py_ssize_t,
    ) -> cython.void:
        """Fill in a row for the record, which lies `shift` bytes further on in its piece."""
        text: Bytes = self._text
        batch: cython.p_longlong = cython.address(self._batches[self._batch, 0])
        time: cython.longlong = 0
        delta: cython.longlong = 0
        key_size: cython.longlong = 0
        value_size: cython.longlong = 0
        start: cython.Py_ssize_t = read_varint(text, self._at + 1, end, cython.address(time))
        start = read_varint(text, start, end, cython.address(delta))
        key_end: cython.Py_ssize_t = read_string(text, start, end, cython.address(key_size))
        value_end: cython.Py_ssize_t = read_string(text, key_end, end, cython.address(value_size))
        if not are_headers(text, value_end, end):
            raise self._refusal("is damaged: a record's parts do not add up to its length")
        if not self._last_delta < delta < batch[NEXT_OFFSET] - batch[BASE_OFFSET]:
            raise self._refusal("is damaged: a record's offset is out of order")
        self._last_delta = delta
        columns[_KEY, row], columns[_KEY_SIZE, row] = key_end - max(key_size, 0) + shift, key_size
        columns[_VALUE, row] = value_end - max(value_size, 0) + shift
        columns[_VALUE_SIZE, row] = value_size
        columns[_HEADERS, row] = value_end + shift
        columns[_HEADERS_SIZE, row] = end - value_end if end - value_end > 1 else -1
        columns[_TIME, row] = batch[BASE_TIME] + (0 if batch[IS_APPEND_TIME] else time)
        columns[_OFFSET, row] = batch[BASE_OFFSET] + delta

    @cython.cfunc
    def _inflate(self, wanted: cython.Py_ssize_t) -> cython.bint:
        """Inflate until `wanted` bytes are at hand, or the batch ends. True if any were added."""
        if self._pieces is None:
            return False
        parts: list[bytes] = [self._text[self._at : self._end]] if self._at < self._end else []
        held: cython.Py_ssize_t = self._end - self._at
        size: cython.Py_ssize_t = held
        try:
            for piece in self._pieces:
                parts.append(piece)
                size += len(piece)
                if size >= wanted:
                    break
        except CODEC_ERRORS:
            raise self._refusal(f"is damaged: it is not valid {CODECS[self._codec]}") from None
        self._inflated_size += size - held
        if self._inflated_size > LARGEST_BATCH:
            raise self._refusal(f"inflates to over {LARGEST_BATCH >> 20} MiB")
        self._inflated = b"".join(parts)
        self._text, self._at, self._end = self._inflated, 0, size
        return size > held

    def _refusal(self, cause: str) -> Any:
        return self._fetch.refusal(self._batches[self._batch, BASE_OFFSET], cause)

    def _messages(self, data: Any, columns: Any) -> Messages:
        return Messages(
            values=Spans(data, columns[_VALUE], columns[_VALUE_SIZE]),
            keys=Spans(data, columns[_KEY], columns[_KEY_SIZE]),
            headers=Spans(data, columns[_HEADERS], columns[_HEADERS_SIZE]),
            timestamps=columns[_TIME],
            offsets=columns[_OFFSET],
            source=self._fetch.topic,
            partition=self._fetch.partition,
            compression=CODECS[self._codec],
        )


def _grown(data: Any, more: int) -> Any:
    grown = np.empty(len(data) + more, np.uint8)
    grown[: len(data)] = data
    return grown
