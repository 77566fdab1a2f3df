"""Batches as the other library's producer writes them, and as a broker stores ours."""

import random
from contextlib import closing
from dataclasses import replace

import pytest
from confluent_kafka import Producer
from kafka.record import MemoryRecords

from stream_scale.kafka.clients.protocol import CODECS, POLL_BYTES, Outgoing
from stream_scale.kafka.errors import KafkaError
from stream_scale.records.batch import Messages
from tests.support.batches import rows_of
from tests.support.clients import Session, numbered, outgoing, read_to, values_of


def produce(topics, topic, rows, **settings):
    producer = Producer({**topics.settings, "linger.ms": 1000, **settings})
    producer.list_topics(topic)
    for timestamp, key, value, headers in rows:
        producer.produce(topic, value, key, 0, timestamp=timestamp, headers=headers)
    assert producer.flush(60) == 0


def stored_codecs(broker, topic):
    log = (broker.folder / "data" / f"{topic}-0" / f"{0:020}.log").read_bytes()
    return {
        CODECS[each.compression_type] for each in MemoryRecords(log) if not each.is_control_batch
    }


def test_what_librdkafka_writes_is_read_in_each_codec_and_from_any_offset(session, topics):
    rng, topic, rows = random.Random(1), topics.create(1, {"retention.ms": "-1"}), []

    def string():
        return rng.choice([None, b"", rng.randbytes(5), b"again " * rng.randrange(500)])

    for codec in CODECS:
        for batch in (1, 7, 1000):
            headers = [[("h", string()) for _ in range(n % 3)] or None for n in range(40)]
            some = [(rng.randrange(1, 1 << 40), string(), string(), own) for own in headers]
            produce(topics, topic, some, **{"compression.type": codec, "batch.num.messages": batch})
            rows += [(len(rows) + n, *row) for n, row in enumerate(some)]
    for start in (0, 333, 599):
        batches = read_to(session.reader(topic, {0: start}), {0: len(rows)}, limit=170)
        assert [row for batch in batches for row in rows_of(batch)] == rows[start:]


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_what_a_broker_has_compressed_and_stamped_is_read(session, topics, codec):
    topic = topics.create(1, {"compression.type": codec, "message.timestamp.type": "LogAppendTime"})
    produce(topics, topic, [(5, None, value * 100, None) for value in numbered(0, 500)])
    batches = read_to(session.reader(topic, {0: 0}), {0: 500})
    expected = [(m.offset(), m.timestamp()[1], None, m.value(), None) for m in topics.read(topic)]
    assert [row for batch in batches for row in rows_of(batch)] == expected


@pytest.mark.parametrize(
    ("given", "chosen", "expected"),
    [*((codec, None, codec) for codec in CODECS), ("zstd", "none", "none"), ("gzip", "lz4", "lz4")],
)
def test_output_is_compressed_as_its_input_was_unless_a_codec_is_set(
    client_name, broker, topics, given, chosen, expected
):
    source, sink, values = topics.create(), topics.create(), [b"compressible " * 50] * 20
    produce(
        topics, source, [(0, None, value, None) for value in values], **{"compression.type": given}
    )
    with Session(client_name, broker.servers, chosen and {"compression.type": chosen}) as session:
        member = session.joined(source, topics.name())
        member.start({0: 0})
        producer = session.transaction(topics.name(), outgoing(sink, []))
        for batch in read_to(member, {0: 20}):
            producer.send(Outgoing(sink, 0, batch))
        producer.commit(source, {0: 20}, member.membership())
    assert [message.value() for message in topics.read(sink)] == values
    assert stored_codecs(broker, sink) == {expected}


def test_a_change_of_codec_loses_nothing_of_a_transaction(session, broker, topics):
    topic, values = topics.create(), [b"%d" % number * 200 for number in range(3)]
    compressed = [replace(Messages.of([value]), compression="zstd") for value in values]
    producer = session.transaction(topics.name(), outgoing(topic, values[:1]))
    producer.send(Outgoing(topic, 0, compressed[1]))
    producer.commit(topic, {}, None)
    producer.begin()
    producer.send(Outgoing(topic, 0, compressed[2]))
    producer.commit(topic, {}, None)
    assert [message.value() for message in topics.read(topic)] == values
    assert stored_codecs(broker, topic) == {"none", "zstd"}


def test_a_poll_stays_small_on_a_topic_that_compresses_well(session, topics):
    topic, value = topics.create(), bytes(50_000)
    settings = {"compression.type": "zstd", "batch.size": 1 << 25, "message.max.bytes": 1 << 25}
    produce(topics, topic, [(0, None, value, None)] * 500, **settings)
    batches = read_to(session.reader(topic, {0: 0}), {0: 500}, limit=10_000)
    assert values_of(batches) == [value] * 500
    assert max(batch.values.size for batch in batches) <= POLL_BYTES + 2 * len(value)


def test_a_batch_that_the_broker_finds_too_large_is_split(broker, topics):
    """librdkafka cannot do this. It matters only when a topic's limit is lowered under a job."""
    topic, values = (
        topics.create(1, {"max.message.bytes": "10000"}),
        numbered(10**50, 10**50 + 3000),
    )
    with (
        Session("kafka-python", broker.servers) as session,
        closing(session.client.producer(topics.name(), 60_000)) as producer,
    ):
        producer.begin()
        producer.send(outgoing(topic, values))
        producer.commit(topic, {}, None)
    assert [message.value() for message in topics.read(topic)] == values


def test_a_header_whose_name_is_not_utf8_is_kept_or_refused_by_name(broker, topics):
    topic, headers = topics.create(), [("\udcff", b"x")]
    with Session("kafka-python", broker.servers) as session:
        producer = session.producer()
        producer.send(outgoing(topic, [b"a"], headers=[headers]))
        producer.flush()
        (batch,) = read_to(session.reader(topic, {0: 0}), {0: 1})
    assert rows_of(batch)[0][-1] == headers
    with (
        Session("confluent-kafka", broker.servers) as session,
        pytest.raises(KafkaError, match=r"not UTF-8\. Use --client kafka-python"),
    ):
        read_to(session.reader(topic, {0: 0}), {0: 1})
