import gzip
import random
import tracemalloc

import cramjam
import lz4.frame
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka.codec import snappy_encode
from kafka.record.legacy_records import LegacyRecordBatchBuilder

from stream_scale.kafka.clients.batches import walker
from stream_scale.kafka.clients.protocol import CODECS, LARGEST_MESSAGE
from stream_scale.kafka.errors import KafkaError
from tests.support.batches import (
    APPEND_TIME,
    HEADER,
    edited,
    marker,
    plain,
    read_by_library,
    stored,
    walked,
    walker_of,
)

strings = st.none() | st.binary(max_size=12) | st.integers(0, 3000).map(lambda size: b"ab" * size)
headers = st.lists(st.tuples(st.text(max_size=5), strings), max_size=3).map(lambda own: own or None)
records = st.tuples(st.integers(1, 200), st.integers(0, 2**62), strings, strings, headers)
logs = st.lists(
    st.tuples(st.sampled_from(CODECS), st.lists(records, min_size=1, max_size=6)), max_size=5
)


def in_codec(batch, codec, body):
    return edited(batch, body, attributes=CODECS.index(codec))


@pytest.mark.slow
@settings(max_examples=150, derandomize=True, deadline=None)
@given(logs, st.integers(0, 600), st.integers(1, 8), st.sampled_from([1, 50, 5000, 1 << 20]))
def test_any_log_is_read_as_the_library_reads_it(log, start, limit, size):
    data, offset = b"", -1
    for codec, gapped in log:
        data += stored([(offset := offset + gap, *rest) for gap, *rest in gapped], codec)
    expected = [row for row in read_by_library(data) if row[0] >= start]
    assert walked(data, start, limit=limit, size=size) == (expected, max(offset + 1, start))


def _streamed_zstd(body):
    packer = zstandard.ZstdCompressor(write_checksum=True).compressobj()
    return packer.compress(body) + packer.flush()


@pytest.mark.parametrize(
    ("codec", "compress"),
    [
        ("gzip", lambda body: gzip.compress(body[:1001]) + gzip.compress(body[1001:])),
        ("snappy", cramjam.snappy.compress_raw),
        ("snappy", lambda body: snappy_encode(body, xerial_blocksize=7)),
        ("lz4", lambda body: lz4.frame.compress(body, content_checksum=True, block_checksum=True)),
        ("lz4", lambda body: lz4.frame.compress(body[:1001]) + lz4.frame.compress(body[1001:])),
        ("zstd", _streamed_zstd),
        ("zstd", lambda body: zstandard.compress(body[:1001]) + zstandard.compress(body[1001:])),
    ],
)
def test_each_way_to_frame_a_codec_is_read(codec, compress):
    rows = [*plain(*range(2000)), (2000, 1, b"large", bytes(300_000), None)]
    batch = stored(rows)
    batch = in_codec(batch, codec, compress(batch[HEADER.size :]))
    again = [(offset + 2001, *rest) for offset, *rest in rows]
    assert walked(batch + edited(batch, base=2001)) == (rows + again, 4002)


def test_a_batch_that_the_fetch_cut_off_is_left_for_the_next():
    first, second = stored(plain(0, 1)), stored(plain(2, 3), "lz4")
    for size in range(len(second)):
        assert walked(first + second[:size]) == (plain(0, 1), 2)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from("wwwnca")), max_size=30), st.data())
def test_only_committed_records_are_read(steps, data):
    """Three producers write in a transaction or not, commit and abort. All commit at the end."""
    log, kept, aborted, open_offsets = [], [], [], {}
    for offset, (producer, step) in enumerate([*steps, (0, "c"), (1, "c"), (2, "c")]):
        if step in "wn":
            log.append(stored(plain(offset), producer=producer if step == "w" else -1))
            (open_offsets.setdefault(producer, []) if step == "w" else kept).append(offset)
            continue
        log.append(marker(offset, producer, commits=step == "c"))
        written = open_offsets.pop(producer, [])
        if step == "c":
            kept += written
        elif written:
            aborted.append((written[0], producer, offset))
    start = data.draw(st.integers(0, len(log) - 1))
    told = [(first, producer) for first, producer, last in aborted if last >= start]
    expected = plain(*sorted(offset for offset in kept if offset >= start))
    assert walked(b"".join(log[start:]), start, told) == (expected, len(log))


def test_the_position_passes_what_compaction_left():
    emptied = edited(stored(plain(2)), b"", count=0, last=5)
    emptied_marker = edited(marker(8, 7, commits=False), b"", count=0)
    shortened = edited(stored(plain(9, 11)), last=20)
    data = stored(plain(0)) + emptied + emptied_marker + shortened
    assert walked(data, aborted=[(3, 7)]) == (plain(0, 9, 11), 30)
    assert walked(shortened, 12) == ([], 30)
    assert walked(emptied, 2) == ([], 8)


def test_the_brokers_time_replaces_the_producers():
    rows, _ = walked(edited(stored(plain(0, 1), flags=APPEND_TIME), latest_time=77))
    assert [row[1] for row in rows] == [77, 77]


@pytest.mark.parametrize("magic", [0, 1])
def test_an_old_message_format_is_refused_by_name(magic):
    builder = LegacyRecordBatchBuilder(magic, 0, 1000)
    builder.append(0, 1, None, b"v")
    with pytest.raises(KafkaError, match=f"message format {magic}.*--client confluent-kafka"):
        walked(bytes(builder.build()))


def test_a_wrong_checksum_stops_the_reading_at_its_batch():
    good, batch = stored(plain(0)), stored(plain(1, 2))
    for at in range(17, len(batch)):
        damaged = batch[:at] + bytes([batch[at] ^ 4]) + batch[at + 1 :]
        assert walked(good + damaged + stored(plain(3))) == (plain(0), 1)
        with pytest.raises(KafkaError, match="topic readings, partition 3: the batch at offset 1"):
            walked(damaged, 1)


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize(
    "change", [{"count": 9}, {"count": 11, "last": 10}, {"count": -1}, {"count": 1, "last": 0}]
)
def test_a_wrong_count_is_refused(codec, change):
    with pytest.raises(KafkaError, match="is damaged"):
        walked(edited(stored(plain(*range(10)), codec), **change))


@pytest.mark.parametrize("codec", CODECS)
def test_fuzzed_batches_are_refused_or_read_as_the_library_reads_them(codec):
    rng, refused = random.Random(codec), 0
    rows = [(n, 1000 + n, b"key", b"value " * n, [("a", None), ("b", b"c" * n)]) for n in range(9)]
    batch = stored(rows, codec)
    for _ in range(1500):
        body = bytearray(batch[HEADER.size :])
        at = rng.randrange(len(body))
        noise = rng.choice([b"", b"\x01", b"\xff" * 10, rng.randbytes(1), rng.randbytes(3)])
        body[at : at + rng.choice([0, 1, len(noise), 1000])] = noise
        damaged = edited(batch, body)
        try:
            ours, _ = walked(damaged)
        except KafkaError:
            refused += 1
            continue
        try:
            theirs = read_by_library(damaged)
        except Exception:  # It also minds a header's name that is not UTF-8, and the spare byte.
            continue
        assert ours == theirs
    assert 300 < refused < 1500


def test_fuzzed_batch_headers_never_lead_outside_the_fetch():
    rng, read = random.Random(1), 0
    log = (
        stored(plain(0, 1), producer=4) + marker(2, 4, False) + stored(plain(*range(3, 9)), "zstd")
    )
    for _ in range(5000):
        data = bytearray(log[: rng.choice([len(log), rng.randrange(1, len(log))])])
        for _ in range(rng.randrange(1, 4)):
            data[rng.randrange(len(data))] = rng.choice([0, 127, 128, 255, rng.randrange(256)])
        try:
            rows, position = walked(bytes(data), aborted=[(0, 4)], check_crcs=False)
        except KafkaError:
            continue
        offsets = [row[0] for row in rows]
        assert offsets == sorted(set(offsets))
        assert all(offset < position for offset in offsets)
        read += 1
    assert read > 1000


@pytest.mark.parametrize("codec", CODECS[1:])
def test_a_batch_is_never_inflated_whole(codec):
    batch = stored([(offset, 1, None, bytes(10_000), None) for offset in range(3000)], codec)
    tracemalloc.start()
    records, count = walker_of(batch), 0
    while records:
        count += len(records.take(10_000, 1 << 20))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 3000
    assert peak < 5 << 20


def test_what_inflates_past_a_limit_is_refused(monkeypatch):
    with pytest.raises(KafkaError, match="a record that inflates to over 64 MiB"):
        walked(stored([(0, 1, None, bytes(LARGEST_MESSAGE), None)], "zstd"))
    with pytest.raises(KafkaError, match="not valid snappy"):
        walked(in_codec(stored(plain(0)), "snappy", b"\xff\xff\xff\xff\x07claims 2 GB"))
    monkeypatch.setattr(walker, "LARGEST_BATCH", 1 << 20)
    with pytest.raises(KafkaError, match="inflates to over 1 MiB"):
        walked(stored([(offset, 1, None, bytes(1000), None) for offset in range(2000)], "lz4"))
