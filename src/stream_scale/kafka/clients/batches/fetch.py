# cython: boundscheck=False
"""Finds the batches of committed records in one partition's part of a fetch response."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

import cython
import numpy as np
from crc32c import crc32c

from stream_scale.kafka.errors import KafkaError

if not cython.compiled:
    from stream_scale.records.c_types import Bits, Bytes, ReadOnlyView
    from stream_scale.records.varints import read_string, read_varint

    Table: TypeAlias = Any
    START, END, CODEC, COUNT, BASE_OFFSET, NEXT_OFFSET, BASE_TIME, IS_APPEND_TIME = range(8)
    COLUMNS = 8

# Where the header keeps each field. The length counts from the epoch, and the checksum covers
# everything from the attributes on.
_LENGTH = cython.declare(cython.Py_ssize_t, 8)
_EPOCH = cython.declare(cython.Py_ssize_t, 12)
_MAGIC = cython.declare(cython.Py_ssize_t, 16)
_CHECKSUM = cython.declare(cython.Py_ssize_t, 17)
_ATTRIBUTES = cython.declare(cython.Py_ssize_t, 21)
_LAST_DELTA = cython.declare(cython.Py_ssize_t, 23)
_FIRST_TIME = cython.declare(cython.Py_ssize_t, 27)
_LATEST_TIME = cython.declare(cython.Py_ssize_t, 35)
_PRODUCER = cython.declare(cython.Py_ssize_t, 43)
_COUNT = cython.declare(cython.Py_ssize_t, 57)
_RECORDS = cython.declare(cython.Py_ssize_t, 61)

_CODEC_BITS = cython.declare(cython.longlong, 7)
_APPEND_TIME = cython.declare(cython.longlong, 8)
_TRANSACTIONAL = cython.declare(cython.longlong, 16)
_CONTROL = cython.declare(cython.longlong, 32)

_CHEAP_COPY = cython.declare(cython.Py_ssize_t, 2048)  # Fewer bytes cost less than a view.


class Fetch:
    """The answer to a fetch from `offset`, of which a last batch may be cut off.

    `aborted` has the first offset and the producer id of each aborted transaction in it. `batches`
    has a row for each batch to read, with the columns that fetch.pxd names. The next fetch starts
    at `next_offset`, which also passes markers, aborted records and compaction's gaps.

    A damaged batch is an error only if it comes first, so the records before it are delivered.
    """

    def __init__(
        self,
        topic: str,
        partition: int,
        offset: int,
        data: bytes,
        aborted: Iterable[tuple[int, int]] = (),
        check_crcs: bool = True,
    ) -> None:
        self.topic, self.partition, self.offset = topic, partition, offset
        self.data: Any = memoryview(data)
        self.next_offset, self.leader_epoch = offset, -1
        self.batches = self._scan(sorted(aborted, reverse=True), check_crcs)

    def refusal(self, offset: int, cause: str) -> KafkaError:
        return KafkaError(
            f"cannot read topic {self.topic}, partition {self.partition}: "
            f"the batch at offset {offset} {cause}"
        )

    def _scan(self, aborted: list[Any], check_crcs: cython.bint) -> Any:
        view = self.data
        data: ReadOnlyView = view
        batches = np.empty((_count_batches(data), COLUMNS), np.int64)
        table: Table = batches
        aborting: set[int] = set()
        at: cython.Py_ssize_t = 0
        row: cython.Py_ssize_t = 0
        next_offset: cython.longlong = self.offset
        epoch: cython.longlong = -1
        for _ in range(table.shape[0]):
            batch: Bytes = cython.address(data[at])
            size: cython.Py_ssize_t = _size(batch)
            base: cython.longlong = _number(batch, 8)
            fault = _fault(batch, size)
            if fault is None and check_crcs and not _has_checksum(batch, view, at, size):
                fault = "is damaged: its checksum is wrong"
            if fault is not None:
                if next_offset == self.offset:
                    raise self.refusal(base, fault)
                break
            attributes: cython.longlong = _number(batch + _ATTRIBUTES, 2)
            after: cython.longlong = base + _number(batch + _LAST_DELTA, 4) + 1
            wanted: cython.bint = after > next_offset and not attributes & _CONTROL
            while aborted and aborted[len(aborted) - 1][0] < after:
                aborting.add(aborted.pop()[1])
            if aborting and attributes & _TRANSACTIONAL:
                producer = _number(batch + _PRODUCER, 8)
                if attributes & _CONTROL and _is_abort_marker(batch, size):
                    aborting.discard(producer)
                wanted = wanted and producer not in aborting
            if wanted:
                appended: cython.bint = attributes & _APPEND_TIME != 0
                table[row, START], table[row, END] = at + _RECORDS, at + size
                table[row, CODEC] = attributes & _CODEC_BITS
                table[row, COUNT] = _number(batch + _COUNT, 4)
                table[row, BASE_OFFSET], table[row, NEXT_OFFSET] = base, after
                table[row, BASE_TIME] = _number(
                    batch + (_LATEST_TIME if appended else _FIRST_TIME), 8
                )
                table[row, IS_APPEND_TIME] = appended
                row += table[row, COUNT] > 0
            next_offset, epoch = max(next_offset, after), _number(batch + _EPOCH, 4)
            at += size
        self.next_offset, self.leader_epoch = next_offset, epoch
        return batches[:row]


@cython.cfunc
def _count_batches(data: ReadOnlyView) -> cython.Py_ssize_t:
    """Those that are whole. One whose length cannot be right is counted, as the last."""
    at: cython.Py_ssize_t = 0
    count: cython.Py_ssize_t = 0
    while data.shape[0] - at > _MAGIC:
        size: cython.Py_ssize_t = _size(cython.address(data[at]))
        if size > data.shape[0] - at:
            break
        count += 1
        if size < _RECORDS:
            break
        at += size
    return count


@cython.cfunc
def _fault(batch: Bytes, size: cython.Py_ssize_t) -> str | None:
    if batch[_MAGIC] < 2:
        return (
            f"has message format {batch[_MAGIC]}, from before Kafka 0.11: "
            "read it with --client confluent-kafka"
        )
    if batch[_MAGIC] > 2:
        return f"has message format {batch[_MAGIC]}, which is unknown"
    if size < _RECORDS:
        return "is damaged: it is shorter than its header"
    if _number(batch + _ATTRIBUTES, 2) & _CODEC_BITS > 4:
        return "is compressed with an unknown codec"
    if not 0 <= _number(batch + _COUNT, 4) <= _number(batch + _LAST_DELTA, 4) + 1:
        return "is damaged: it has more records than offsets"
    if _number(batch, 8) >> 62:
        return "is damaged: its offset is out of range"
    return None


@cython.cfunc
def _has_checksum(
    batch: Bytes, view: Any, at: cython.Py_ssize_t, size: cython.Py_ssize_t
) -> cython.bint:
    checked = batch[_ATTRIBUTES:size] if size < _CHEAP_COPY else view[at + _ATTRIBUTES : at + size]
    computed: cython.longlong = crc32c(checked)
    return cython.cast(cython.uint, _number(batch + _CHECKSUM, 4)) == computed


@cython.cfunc
def _is_abort_marker(batch: Bytes, size: cython.Py_ssize_t) -> cython.bint:
    """A marker's key is a version and a kind. Compaction can leave its batch with no record."""
    number: cython.longlong = 0
    at: cython.Py_ssize_t = _RECORDS
    for _ in range(4):  # The length, the spare byte, the time and the offset.
        at = read_varint(batch, at, size, cython.address(number))
    at = read_string(batch, at, size, cython.address(number))
    return at >= 0 and number >= 4 and _number(batch + at - number + 2, 2) == 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _size(batch: Bytes) -> cython.Py_ssize_t:
    return _EPOCH + _number(batch + _LENGTH, 4)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _number(data: Bytes, size: cython.Py_ssize_t) -> cython.longlong:
    """A signed big-endian integer."""
    bits: Bits = 0
    index: cython.Py_ssize_t
    for index in range(size):
        bits |= cython.cast(Bits, data[index]) << (56 - 8 * index)
    return cython.cast(cython.longlong, bits) >> (64 - 8 * size)
