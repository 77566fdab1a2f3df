"""Writing through kafka-python, with the checks that its own commit leaves out."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from kafka import errors
from kafka.serializer import Serializer

from stream_scale.kafka.background import in_background
from stream_scale.kafka.clients.kafka_python.cluster import Cluster
from stream_scale.kafka.clients.kafka_python.consumer import to_commit
from stream_scale.kafka.clients.protocol import Outgoing
from stream_scale.kafka.errors import TransientError
from stream_scale.records.headers import Headers, unpack_headers

_QUEUE_BYTES = 32 << 20  # The library's queue has no bound of its own.


class CheckedProducer:
    """A `Producer` on kafka-python."""

    def __init__(self, cluster: Cluster, transactional_id: str | None, batch_bytes: int) -> None:
        self._cluster = cluster
        self._transactional_id = transactional_id
        self._batch_bytes = batch_bytes
        self._producer: Any = None
        self._deliveries: list[Any] = []
        self._queued_bytes = 0
        self._failed = False
        self._closed = False

    def begin(self) -> None:
        with self._using() as producer:
            producer.begin_transaction()

    def send(self, outgoing: Outgoing) -> None:
        topic, records = outgoing.topic, outgoing.records
        rows = zip(
            records.keys,
            records.values,
            records.timestamps.tolist(),
            unpack_headers(records.headers),
            strict=True,
        )
        deliveries, limit = self._deliveries, self._cluster.queue_limit
        with self._using() as producer:
            send = producer.send
            for key, value, timestamp, headers in rows:
                partition = None if outgoing.by_key and key is not None else outgoing.partition
                time = timestamp if timestamp > 0 else None
                listed = [*headers] if headers else None
                try:
                    sent = send(topic, value or _Nulls(value), key, listed, partition, time)
                except TypeError:
                    sent = send(topic, _Nulls(value, headers), key, _Unsized(), partition, time)
                deliveries.append(sent)
                if len(deliveries) >= limit:
                    self._deliver(producer)
            self._queued_bytes += records.values.size
            if self._queued_bytes > _QUEUE_BYTES:
                self._deliver(producer)

    def flush(self) -> None:
        with self._using() as producer:
            self._deliver(producer)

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
                producer.abort_transaction()

    def close(self) -> None:
        self._closed = True
        producer, self._producer = self._producer, None
        if producer is not None:
            with suppress(Exception):
                # The public close flushes first, and gives up on closing if that fails.
                producer._sender.force_close()
            in_background(lambda: _release(producer))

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
        producer = self._producer = self._cluster.connect(
            "producer",
            transactional_id=self._transactional_id,
            batch_size=self._batch_bytes,
            value_serializer=_NullsSerializer(),
        )
        if self._closed:  # Meanwhile, by another thread. Going on would fence our successor.
            self.close()
            raise TransientError("the producer was closed")
        if self._transactional_id is not None:
            producer.init_transactions()
        return producer

    def _deliver(self, producer: Any) -> None:
        """The library's own commit succeeds even after a send has failed for good."""
        producer.flush()
        for delivery in self._deliveries:
            if delivery.value is None:
                delivery.get()
        self._deliveries.clear()
        self._queued_bytes = 0


def _release(producer: Any) -> None:
    producer._sender.join()
    # Nothing else wakes a thread that still waits in a transactional call.
    producer._transaction_manager.authentication_failed(errors.Cancelled("the producer was closed"))
    producer.close(timeout=0)


class _Nulls:
    """Carries past `send` the nulls that only it refuses: as value and key, or in a header."""

    def __init__(self, value: bytes | None, headers: Headers | None = None) -> None:
        self.value = value
        self.headers = headers or ()


class _NullsSerializer(Serializer):  # type: ignore[misc]
    """Runs after those checks, and before the record is encoded."""

    def serialize(self, topic: str, headers: list[Any], data: bytes | _Nulls) -> bytes | None:
        if isinstance(data, _Nulls):
            headers.extend(data.headers)
            return data.value
        return data


class _Unsized(list[Any]):
    """Headers that seem empty to the library's statistics, which would take `len(None)`."""

    def __bool__(self) -> bool:
        return False
