import random
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka.partitioner.default import murmur2
from kafka.record.default_records import DefaultRecordBatch

from stream_scale.kafka.clients.batches.packer import pack
from stream_scale.kafka.clients.batches.partitioner import by_key
from stream_scale.kafka.clients.protocol import CODECS
from stream_scale.records.batch import Messages
from tests.support.batches import read_by_library, stored

strings = st.none() | st.binary(max_size=12) | st.integers(0, 300).map(lambda size: b"ab" * size)
headers = st.lists(st.tuples(st.text(max_size=5), strings), max_size=3).map(lambda own: own or None)
parts = st.lists(
    st.lists(st.tuples(st.integers(1, 2**63 - 1), strings, strings, headers), max_size=8)
)


def messages_of(rows):
    timestamps, keys, values, headers = ([row[index] for row in rows] for index in range(4))
    return Messages.of(values, keys=keys, headers=headers, timestamps=timestamps)


@pytest.mark.slow
@settings(max_examples=150, derandomize=True, deadline=None)
@given(parts, st.integers(1, 4000), st.sampled_from(CODECS))
def test_the_library_reads_back_what_was_packed_within_the_limit(parts, limit, codec):
    read = []
    for batch in pack([messages_of(rows) for rows in parts], limit, codec):
        rows = read_by_library(batch.seal())
        assert [row[0] for row in rows] == list(range(batch.count))
        assert len(batch.data) <= limit or batch.count == 1
        assert DefaultRecordBatch(batch.data).max_timestamp == max(row[1] for row in rows)
        read += [row[1:] for row in rows]
    assert read == [row for rows in parts for row in rows]


def test_a_batch_has_the_very_bytes_that_the_library_writes():
    rows = [(900 + n * n % 500, b"k%d" % n, b"v" * n, [("h", b"%d" % n)]) for n in range(200)]
    (batch,) = pack([messages_of(rows[:70]), messages_of(rows[70:])], 1 << 20, "none")
    theirs = stored([(offset, *row) for offset, row in enumerate(rows)], producer=5)
    assert batch.seal(5, 0, 0, True)[16:] == theirs[16:]


def test_batches_are_filled():
    batches = list(pack([Messages.of([bytes(100)] * 7)] * 100, 10_000, "none"))
    assert [len(batch.data) > 9880 for batch in batches] == [True] * 7 + [False]


@pytest.mark.parametrize("codec", CODECS[1:])
def test_a_batch_is_compressed_only_if_it_shrinks(codec):
    for value, used in (bytes(5000), codec), (random.Random(1).randbytes(5000), "none"):
        (batch,) = pack([Messages.of([value])], 1 << 20, codec)
        assert CODECS[DefaultRecordBatch(batch.seal()).compression_type] == used


def test_a_record_without_a_time_gets_the_present():
    before = time.time_ns() // 1_000_000
    (batch,) = pack([Messages.of([b"a"] * 3, timestamps=[0, 5, -1])], 1000, "none")
    first, second, third = (row[1] for row in read_by_library(batch.seal()))
    assert before <= first == third < before + 60_000
    assert second == 5


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.none() | st.binary(max_size=20)), st.integers(1, 50))
def test_keys_go_where_the_library_sends_them(keys, partitions):
    expected = {}
    for number, key in enumerate(keys, 1):
        partition = 0 if key is None else (murmur2(key) & 0x7FFFFFFF) % partitions
        expected.setdefault(partition, []).append(number)
    routed = by_key(Messages.of([b"v"] * len(keys), keys=keys), partitions, 0)
    assert {partition: part.offsets.tolist() for partition, part in routed} == expected
