"""Writing through kafka-python, with the checks that its own commit leaves out."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from kafka import TopicPartition

from stream_scale.kafka.background import in_background
from stream_scale.kafka.clients.batches.fetch import Fetch
from stream_scale.kafka.clients.batches.packer import PackedBatch, pack, packed_size
from stream_scale.kafka.clients.batches.partitioner import by_key
from stream_scale.kafka.clients.batches.walker import RecordWalker
from stream_scale.kafka.clients.kafka_python import private
from stream_scale.kafka.clients.kafka_python.cluster import Cluster
from stream_scale.kafka.clients.kafka_python.consumer import to_commit
from stream_scale.kafka.clients.protocol import Outgoing
from stream_scale.kafka.errors import TooLargeError, TransientError
from stream_scale.records.batch import Messages

_QUEUE_BYTES = 32 << 20  # The library's queue has no bound of its own.


class CheckedProducer:
    """A `Producer` on kafka-python. Records wait for the flush, so that their batches are full."""

    def __init__(self, cluster: Cluster, transactional_id: str | None, batch_bytes: int) -> None:
        self._cluster = cluster
        self._transactional_id = transactional_id
        self._packing = cluster.packing
        self._batch_bytes = min(batch_bytes, self._packing.batch_bytes)
        self._producer: Any = None
        self._queued: dict[TopicPartition, list[Messages]] = {}
        self._queued_bytes = self._queued_records = 0
        self._failed = False
        self._closed = False

    def begin(self) -> None:
        with self._using() as producer:
            producer.begin_transaction()

    def send(self, outgoing: Outgoing) -> None:
        topic, records = outgoing.topic, outgoing.records
        if not records:
            return
        with self._using() as producer:
            count = len(producer.partitions_for(topic))
            routed = [(outgoing.partition, records)]
            if outgoing.by_key:
                routed = [*by_key(records, count, outgoing.partition)]
            for partition, part in routed:
                if not 0 <= partition < count:
                    raise TransientError(f"topic {topic} has no partition {partition} yet")
                self._queued.setdefault(TopicPartition(topic, partition), []).append(part)
            self._queued_bytes += packed_size(records)
            self._queued_records += len(records)
            if (
                self._queued_bytes > _QUEUE_BYTES
                or self._queued_records > self._packing.queue_limit
            ):
                self._deliver()

    def flush(self) -> None:
        with self._using():
            self._deliver()

    def commit(self, topic: str, offsets: Mapping[int, int], membership: Any) -> None:
        self.flush()
        with self._using() as producer:
            if offsets:
                if membership.generation_id < 0 or not membership.member_id:
                    raise TransientError("this worker has lost its place in the group")
                producer.send_offsets_to_transaction(to_commit(topic, offsets), membership)
            producer.commit_transaction()

    def abort(self) -> None:
        if (producer := self._producer) is not None:
            with self._cluster.translating():
                self._queued = {}
                producer.abort_transaction()

    def close(self) -> None:
        self._closed = True
        producer, self._producer = self._producer, None
        if producer is not None:
            with suppress(Exception):
                private.drop_queue(producer)
            in_background(lambda: private.release(producer))

    @contextmanager
    def _using(self) -> Iterator[Any]:
        """One failure ends it: the library would resend rejected offsets in its next commit."""
        if self._failed or self._closed:
            raise TransientError("the producer has failed or was closed")
        self._failed = True
        with self._cluster.translating():
            yield self._producer or self._connect()
        self._failed = False

    def _connect(self) -> Any:
        producer = self._cluster.connect("producer", transactional_id=self._transactional_id)
        self._producer, self._batches = producer, private.BatchQueue(producer, _halves)
        if self._closed:  # Meanwhile, by another thread. Going on would fence our successor.
            self.close()
            raise TransientError("the producer was closed")
        if self._transactional_id is not None:
            producer.init_transactions()
        return producer

    def _deliver(self) -> None:
        queued, self._queued = self._queued, {}
        self._queued_bytes = self._queued_records = 0
        self._batches.announce([*queued])
        self._batches.deliver({place: self._pack(place, queued.pop(place)) for place in [*queued]})

    def _pack(self, place: TopicPartition, parts: list[Messages]) -> list[PackedBatch]:
        # A producer leaves a batch uncompressed if it would not shrink.
        inherited = max((part.compression for part in parts), key="none".__ne__)
        batches = [*pack(parts, self._batch_bytes, self._packing.compression or inherited)]
        if (size := max(len(batch.data) for batch in batches)) > self._packing.largest_message:
            raise TooLargeError(
                f"a message for topic {place.topic} has {size} bytes, and "
                f"message.max.bytes is {self._packing.largest_message}"
            )
        return batches


def _halves(batch: PackedBatch) -> list[PackedBatch]:
    records = RecordWalker(Fetch("", 0, 0, bytes(batch.data))).take(batch.count, 1 << 31)
    middle = len(records) // 2
    parts = records.take(slice(middle)), records.take(slice(middle, None))
    return [half for part in parts for half in pack([part], 1 << 31, records.compression)]
