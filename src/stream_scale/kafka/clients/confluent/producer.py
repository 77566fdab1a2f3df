"""A producer on confluent-kafka."""

import math
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaException, TopicPartition

from stream_scale.kafka.clients.batches.partitioner import by_key
from stream_scale.kafka.clients.confluent.library import Library
from stream_scale.kafka.clients.protocol import (
    BATCH_BYTES,
    LARGEST_MESSAGE,
    TIMEOUT,
    TRANSACTION_TIMEOUT_MS,
    Outgoing,
)
from stream_scale.kafka.errors import TransientError
from stream_scale.records.batch import Messages
from stream_scale.records.headers import unpack_headers

_SETTINGS = {
    "enable.idempotence": True,
    "message.max.bytes": LARGEST_MESSAGE,
    "queue.buffering.max.kbytes": LARGEST_MESSAGE >> 10,
    "delivery.report.only.error": True,
    "retry.backoff.ms": 10,
}
_KNOWN_SECONDS = 600  # By default, a broker remembers a producer for a day.
_COUNTED_SECONDS = 5


class ConfluentProducer:
    """See `stream_scale.kafka.clients.protocol.Producer`.

    A broker takes any sequence number from a producer that is new to a partition. If it turns the
    first batch away and takes the second, the library reports both as delivered. So the first
    record for a partition goes alone, and the others wait for its answer.
    """

    def __init__(self, library: Library, transactional_id: str | None, batch_bytes: int) -> None:
        self._library = library
        self._initialised = False
        self._closed = False
        failures: list[tuple[str, confluent_kafka.KafkaError]] = []
        self._failures = failures
        self._note = lambda error, sent: failures.append((sent.topic(), error))
        settings: dict[str, object] = {
            **_SETTINGS,
            "batch.size": min(batch_bytes, BATCH_BYTES),
        }
        if transactional_id is None:
            # A transaction needs no callback: the library refuses to commit after any failed
            # delivery. One would take the GIL for each message, from the thread that computes.
            settings["on_delivery"] = self._note
            settings["delivery.timeout.ms"] = 30_000
        else:
            settings["transactional.id"] = transactional_id
            settings["transaction.timeout.ms"] = TRANSACTION_TIMEOUT_MS
        self._settings = settings
        self._producer: Any = library.build(confluent_kafka.Producer, "producer", settings)
        self._codec = "none"  # That of the first compressed records that were sent.
        self._holds_records = False
        self._known_until: dict[tuple[str, int], float] = {}
        self._waiting: dict[tuple[str, int], Messages] = {}
        self._counts: dict[str, tuple[int, float]] = {}

    def begin(self) -> None:
        with self._library.trying("begin a transaction"):
            if not self._initialised:
                self._producer.init_transactions(TIMEOUT)
                self._initialised = True
            self._producer.begin_transaction()

    def send(self, outgoing: Outgoing) -> None:
        topic, now = outgoing.topic, time.monotonic()
        self._follow(outgoing.records.compression)
        for partition, records in self._routed(outgoing):
            self._holds_records, place = True, (topic, partition)
            if place in self._waiting:
                self._release()
            if now < self._known_until.get(place, -math.inf):
                self._produce(topic, partition, records)
            else:
                self._produce(topic, partition, records.take(slice(1)), self._note)
                self._waiting[place] = records.take(slice(1, None))
            self._known_until[place] = now + _KNOWN_SECONDS

    def flush(self) -> None:
        if self._waiting:
            self._release()
        self._drain()
        self._holds_records &= "transactional.id" in self._settings

    def commit(self, topic: str, offsets: Mapping[int, int], membership: object) -> None:
        self.flush()
        with self._library.trying("commit a transaction"):
            if offsets:
                places = [TopicPartition(topic, *place) for place in offsets.items()]
                self._producer.send_offsets_to_transaction(places, membership, 2 * TIMEOUT)
            self._producer.commit_transaction(2 * TIMEOUT)
        self._holds_records = False

    def abort(self) -> None:
        self._known_until, self._waiting = {}, {}
        with self._library.trying("abort a transaction"):
            self._producer.abort_transaction(TIMEOUT)

    def close(self) -> None:
        # The library's own close() flushes, and would free the handle under a call that hangs.
        # This way the handle goes with its last reference.
        self._closed = True
        with suppress(KafkaException):
            self._producer.purge(blocking=False)

    def _routed(self, outgoing: Outgoing) -> Iterable[tuple[int, Messages]]:
        topic, records = outgoing.topic, outgoing.records
        if not (outgoing.by_key and (records.keys.sizes >= 0).any()):
            return [(outgoing.partition, records)] if records else []
        count, until = self._counts.get(topic, (0, -math.inf))
        if time.monotonic() >= until:
            with self._library.trying(f"write to topic {topic}"):
                found = self._producer.list_topics(topic, TIMEOUT).topics[topic]
                if found.error:
                    raise KafkaException(found.error)
            count = len(found.partitions)
            self._counts[topic] = count, time.monotonic() + _COUNTED_SECONDS
        return by_key(records, count, outgoing.partition)

    def _produce(self, topic: str, partition: int, records: Messages, note: Any = None) -> None:
        produce, timestamps = self._producer.produce, records.timestamps.clip(0).tolist()
        columns = records.keys, records.values, timestamps, unpack_headers(records.headers)
        with self._library.trying(f"write to topic {topic}"):
            for key, value, timestamp, headers in zip(*columns, strict=True):
                while True:
                    try:
                        produce(topic, value, key, partition, note, None, timestamp, headers)
                        break
                    except BufferError:
                        self._producer.poll(0.01)
                        self._check_deliveries()

    def _release(self) -> None:
        self._drain()
        waiting, self._waiting = self._waiting, {}
        for place, records in waiting.items():
            self._produce(*place, records)

    def _drain(self) -> None:
        with self._library.trying("deliver records"):
            while self._producer.flush(1):
                self._check_deliveries()
        self._check_deliveries()

    def _follow(self, codec: str) -> None:
        """A handle has one codec. It is replaced, once, when nothing depends on the old one."""
        if self._codec == "none" and not self._library.sets_compression:
            self._codec = codec
        if self._holds_records or self._codec == self._settings.get("compression.type", "none"):
            return
        self._check_deliveries()  # A producer that was closed must not fence its successor.
        self._settings["compression.type"], self._known_until = self._codec, {}
        self._producer = self._library.build(confluent_kafka.Producer, "producer", self._settings)
        if self._initialised:
            self._initialised = False
            self.begin()

    def _check_deliveries(self) -> None:
        if self._failures:
            topic, cause = self._failures[0]
            raise self._library.error(f"write to topic {topic}", cause)
        if self._closed:
            raise TransientError("the producer was closed")
