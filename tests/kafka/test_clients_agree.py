"""The two clients share no code for records, and must still write the same bytes."""

import json
import random

import pytest
from confluent_kafka import Producer

import stream_scale as ss
from tests.support.pipeline import standard


@pytest.mark.parametrize("sink_partitions", [2, 3], ids=["by partition", "by key"])
def test_both_clients_write_the_same_records(topics, sink_partitions):
    rng, source = random.Random(1), topics.create(2, {"retention.ms": "-1"})
    for codec in ("none", "zstd"):
        producer = Producer({**topics.settings, "compression.type": codec, "batch.num.messages": 9})
        for number in range(200):
            good = json.dumps({"a": rng.gauss(0, 1e3), "note": "é" * number}).encode()
            value = rng.choices([good, b'{ "a" : null }', None, b"bad"], [20, 1, 1, 1])[0]
            key = rng.choice([None, b"", rng.randbytes(number % 9)])
            headers = [("stream-scale-snapshot", b"old"), ("h", None), ("h", b"")][: number % 4]
            when = rng.randrange(1, 1 << 40)
            producer.produce(source, value, key, number % 2, timestamp=when, headers=headers)
        producer.flush()

    def written(client):
        sink = topics.create(sink_partitions, {"retention.ms": "-1"})
        frozen = standard(0, 3).freeze()
        ss.transform(topics.url(source), topics.url(sink), frozen, client=client, until_end=True)
        scaled = [
            repr((m.partition(), m.key(), m.value(), m.timestamp(), m.headers()))
            for m in topics.read(sink)
        ]
        letters = [repr((m.key(), m.value(), m.headers())) for m in topics.read(f"{sink}.dlq")]
        assert len(scaled) + len(letters) == 400
        # Records of two source partitions meet in no fixed order.
        return scaled if sink_partitions == 2 else sorted(scaled), sorted(letters)

    assert written("kafka-python") == written("confluent-kafka")
