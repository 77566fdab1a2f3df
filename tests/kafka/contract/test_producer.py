import random
import time
from contextlib import closing

import pytest
from confluent_kafka import Producer

from stream_scale.kafka.clients.protocol import LARGEST_MESSAGE
from stream_scale.kafka.errors import KafkaError, TooLargeError, TransientError
from stream_scale.records.headers import unpack_headers
from tests.support.clients import Session, numbered, outgoing, read_to, values_of

pytestmark = pytest.mark.everywhere


def deliver(session, *sends):
    producer = session.producer()
    for send in sends:
        producer.send(send)
    producer.flush()


def test_every_part_of_a_record_survives_both_ways(session, topics):
    topic = topics.create(1, {"retention.ms": "-1"})
    rows = [
        (b"k", b"v", 1000, [("a", b"1"), ("a", b"2"), ("é", b"\xff")]),
        (b"", b"", 3000, [("empty", b"")]),
        (b"tombstone", None, 2000, None),
        (None, None, 4000, None),
        (None, b"v", 5000, [("null", None), ("b", b"3")]),
        (None, None, 6000, [("null", None)]),
    ]
    keys, values, timestamps, headers = zip(*rows, strict=True)
    deliver(session, outgoing(topic, values, keys=keys, timestamps=timestamps, headers=headers))
    assert [(m.key(), m.value(), m.timestamp()[1], m.headers()) for m in topics.read(topic)] == rows
    read = [
        row
        for batch in read_to(session.reader(topic, {0: 0}), {0: len(rows)})
        for row in zip(
            batch.keys, batch.values, batch.timestamps, unpack_headers(batch.headers), strict=True
        )
    ]
    assert read == rows


def test_a_record_without_a_time_gets_the_present(session, topics):
    topic, before = topics.create(), int(time.time() * 1000)
    deliver(session, outgoing(topic, [b"a", b"b"], timestamps=[0, -1]))
    assert [message.timestamp()[1] >= before for message in topics.read(topic)] == [True, True]


@pytest.mark.on_kafka
def test_keys_go_where_java_would_send_them(session, topics):
    ours, reference = topics.create(5), topics.create(5)
    keys = [b"", *numbered(0, 40)]
    java_like = Producer({**topics.settings, "partitioner": "murmur2_random"})
    for key in keys:
        java_like.produce(reference, b"x", key)
    java_like.flush()
    deliver(session, outgoing(ours, [b"x"] * 42, 3, keys=[*keys, None], by_key=True))
    expected = {message.key(): message.partition() for message in topics.read(reference)}
    assert {m.key(): m.partition() for m in topics.read(ours)} == expected | {None: 3}


def test_more_records_than_the_queue_holds_arrive_in_order(client_name, topics):
    topic = topics.create()
    with Session(client_name, topics.servers, {"queue.buffering.max.messages": 5}) as session:
        deliver(session, outgoing(topic, numbered(0, 200)))
    assert [message.value() for message in topics.read(topic)] == numbered(0, 200)


@pytest.mark.parametrize("codec", ["gzip", "lz4", "snappy", "zstd"])
def test_each_codec_is_written_and_read(client_name, topics, codec):
    topic, values = topics.create(), [b"compressible " * 50] * 20
    with Session(client_name, topics.servers, {"compression.type": codec}) as session:
        deliver(session, outgoing(topic, values))
        assert values_of(read_to(session.reader(topic, {0: 0}), {0: 20})) == values
    assert [message.value() for message in topics.read(topic)] == values


def test_a_message_at_the_topics_limit_passes(session, topics):
    topic, value = topics.create(), random.Random(1).randbytes(1_040_000)
    deliver(session, outgoing(topic, [b"small", value, value]))
    assert values_of(read_to(session.reader(topic, {0: 0}), {0: 3})) == [b"small", value, value]


def test_batches_are_kept_to_the_size_that_a_topic_takes(client, topics):
    topic, values = topics.create(1, {"max.message.bytes": "10000"}), numbered(10**50, 10**50 + 900)
    with closing(client.producer(None, 10_000)) as producer:
        producer.send(outgoing(topic, values))
        producer.flush()
    assert [message.value() for message in topics.read(topic)] == values


@pytest.mark.parametrize(
    "size", [20_000, LARGEST_MESSAGE + 1], ids=["for the topic", "for the client"]
)
def test_a_transaction_that_lost_a_record_is_never_committed(session, topics, size):
    topic = topics.create(1, {"max.message.bytes": "10000"})
    producer = session.transaction(topics.name(), outgoing(topic, [b"first"]))

    def send_and_commit():
        producer.send(outgoing(topic, [bytes(size)]))
        producer.commit(topic, {}, None)

    with pytest.raises(TooLargeError):
        send_and_commit()
    assert topics.read(topic) == []


def test_a_record_that_the_broker_refuses_fails_the_commit_for_good(session, topics):
    topic = topics.create(1, {"cleanup.policy": "compact"})
    producer = session.transaction(topics.name(), outgoing(topic, [b"first"], keys=[b"k"]))
    producer.send(outgoing(topic, [b"no key"]))
    with pytest.raises(KafkaError) as refusal:
        producer.commit(topic, {}, None)
    assert not isinstance(refusal.value, TransientError)
    assert topics.read(topic) == []


@pytest.mark.parametrize("hours", [-2, 2])
def test_a_timestamp_that_the_topic_refuses_fails_the_commit_for_good(session, topics, hours):
    topic = topics.create(1, {"message.timestamp.before.max.ms": "3600000"})
    producer = session.transaction(topics.name(), outgoing(topic, [b"first"]))
    producer.send(outgoing(topic, [b"odd"], timestamps=[int(time.time() + 3600 * hours) * 1000]))
    with pytest.raises(KafkaError) as refusal:
        producer.commit(topic, {}, None)
    assert not isinstance(refusal.value, TransientError)


def test_a_producer_goes_on_after_aborting_an_empty_transaction(session, topics):
    topic = topics.create()
    producer = session.transaction(topics.name(), outgoing(topic, []))
    producer.abort()
    producer.begin()
    producer.send(outgoing(topic, [b"a"]))
    producer.commit(topic, {}, None)
    assert values_of(read_to(session.reader(topic, {0: 0}), {0: 2})) == [b"a"]


def test_a_successor_fences_its_predecessor(session, topics):
    topic, name = topics.create(), topics.name()
    old = session.transaction(name, outgoing(topic, [b"old"]))
    new = session.transaction(name, outgoing(topic, [b"new"]))
    with pytest.raises(TransientError):
        old.commit(topic, {}, None)
    new.commit(topic, {}, None)
    assert values_of(read_to(session.reader(topic, {0: 0}), {0: 4})) == [b"new"]
