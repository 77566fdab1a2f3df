"""Record batches as a broker stores them, written by kafka-python's own codec."""

import struct

from crc32c import crc32c
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder

from stream_scale.kafka.clients.batches.fetch import Fetch
from stream_scale.kafka.clients.batches.walker import RecordWalker
from stream_scale.kafka.clients.protocol import CODECS, POLL_BYTES
from stream_scale.records.headers import unpack_headers

APPEND_TIME, TRANSACTIONAL, CONTROL = 8, 16, 32
HEADER = struct.Struct(">qiibIhiqqqhii")
FIELDS = "base length epoch magic crc attributes last first_time latest_time producer _ __ count"


def stored(rows, codec="none", producer=-1, flags=0):
    """A batch of (offset, timestamp, key, value, headers) rows."""
    in_transaction = producer >= 0
    builder = DefaultRecordBatchBuilder(
        2, CODECS.index(codec), in_transaction, producer, 0, 0, 1 << 31
    )
    for offset, timestamp, key, value, headers in rows:
        builder.append(offset - rows[0][0], timestamp, key, value, headers or [])
    batch = bytes(builder.build())
    return edited(batch, base=rows[0][0], attributes=batch[22] | flags)


def edited(batch, body=None, **changes):
    """A batch with other header fields or another body, and the length and checksum to match."""
    body = batch[HEADER.size :] if body is None else bytes(body)
    fields = dict(zip(FIELDS.split(), HEADER.unpack_from(batch), strict=True))
    fields |= {"length": HEADER.size + len(body) - 12, **changes}
    fields["crc"] = crc32c(HEADER.pack(*fields.values())[21:] + body)
    return HEADER.pack(*fields.values()) + body


def marker(offset, producer, commits):
    row = (offset, 1, struct.pack(">hh", 0, commits), bytes(6), None)
    return stored([row], producer=producer, flags=CONTROL)


def plain(*offsets):
    return [(offset, 1000 + offset, None, b"value %d" % offset, None) for offset in offsets]


def rows_of(messages):
    columns = messages.keys, messages.values, unpack_headers(messages.headers)
    return list(zip(messages.offsets.tolist(), messages.timestamps.tolist(), *columns, strict=True))


def walker_of(data, offset=0, aborted=(), check_crcs=True):
    return RecordWalker(Fetch("readings", 3, offset, data, aborted, check_crcs))


def walked(data, offset=0, aborted=(), limit=1000, size=POLL_BYTES, check_crcs=True):
    """The rows that we read, and the offset that we would fetch next."""
    walker, rows = walker_of(data, offset, aborted, check_crcs), []
    while walker:
        piece = walker.take(limit, size)
        assert len(piece) <= limit
        rows += rows_of(piece)
        assert not rows or walker.position > rows[-1][0]
    return rows, walker.position


def read_by_library(data):
    rows = []
    for batch in MemoryRecords(bytes(data)):
        assert batch.validate_crc()
        rows += [(r.offset, r.timestamp, r.key, r.value, r.headers or None) for r in batch]
    return rows
