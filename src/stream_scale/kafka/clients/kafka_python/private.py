"""Every use of a name that kafka-python does not promise to keep. They are checked at import.

We replace its record codec, so that records move as whole batches, and mend a few faults. Groups,
transactions, sequence numbers, retries and logins stay the library's.
"""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

import kafka
from kafka import errors

from stream_scale.errors import ConfigError
from stream_scale.kafka.clients.batches.fetch import Fetch
from stream_scale.kafka.clients.batches.packer import PackedBatch
from stream_scale.kafka.clients.kafka_python.sockets import Frame, FrameReader, Selector, send_now

TESTED = (3, 0, 13), (3, 1)
_NEEDED = {
    "consumer.fetcher.Fetcher": (
        "PartitionRecords _completed_fetches _manager _paused_completed_fetches "
        "_send_fetches_async config send_fetches"
    ),
    "consumer.group.KafkaConsumer": "_coordinator _fetcher",
    "coordinator.consumer.ConsumerCoordinator": "poll request_rejoin",
    "net.compat.KafkaNetClient": "await_ready close",
    "net.connection.KafkaConnection": "init_future parser",
    "net.manager.KafkaConnectionManager": "_build_transport call_soon get_connection",
    "net.selector.NetworkSelector": "poll",
    "net.transport.KafkaTCPTransport": "_closed _sock _sock_recv _writing get_protocol write",
    "producer.kafka.KafkaProducer": "_accumulator _sender _transaction_manager",
    "producer.producer_batch.ProducerBatch": "complete produce_future",
    "producer.record_accumulator.RecordAccumulator": (
        "_batches _closed _incomplete _tp_lock split_and_reenqueue"
    ),
    "producer.sender.Sender": "force_close wakeup",
    "producer.transaction_manager.TransactionManager": (
        "authentication_failed is_transactional maybe_add_partition_to_transaction "
        "next_request_handler set_sequence_number"
    ),
    "producer.transaction_manager.TxnRequestHandler": "_is_retry",
    "protocol.parser.KafkaProtocol": "_process_response receive_bytes",
    "record.memory_records.MemoryRecords": "_buffer",
}
_FIRST_WAITS = (0.001, 0.001, 0.002, 0.004, 0.008)


def check_library() -> dict[str, Any]:
    """The library's classes that we need, by name. Refuses a version that we have not tested."""
    first, last = (".".join(map(str, version)) for version in TESTED)
    remedy = f"pip install 'kafka-python>={first},<{last}', or use --client confluent-kafka"
    version = tuple(int(part) for part in kafka.__version__.split(".") if part.isdecimal())
    if not TESTED[0] <= version < TESTED[1]:
        raise ConfigError(f"kafka-python {kafka.__version__} is not supported: {remedy}")
    classes = {}
    for path, names in _NEEDED.items():
        module, _, class_name = path.rpartition(".")
        try:
            owner = classes[class_name] = getattr(import_module(f"kafka.{module}"), class_name)
            for name in names.split():
                if name not in owner.__init__.__code__.co_names:  # Not set on each instance.
                    getattr(owner, name)
        except (ImportError, AttributeError) as error:
            raise ConfigError(f"kafka-python has changed inside ({error}): {remedy}") from None
    return classes


_CLASSES = check_library()


def network(on_connection: Callable[[Any], None], check: Callable[[], None], **config: Any) -> Any:
    """A `kafka_client`. `on_connection` hears why each one failed, or None: the library only logs.

    `check` may raise to end a bootstrap that the library would try again and again.
    """
    base, plain = _CLASSES["KafkaConnectionManager"], _CLASSES["KafkaNetClient"]

    class Manager(base):  # type: ignore[misc,valid-type]
        def get_connection(self, *args: Any, **kwargs: Any) -> Any:
            if not self.bootstrapped:
                check()
            connection = super().get_connection(*args, **kwargs)
            if not connection.init_future.is_done:
                connection.init_future.add_callback(lambda _: on_connection(None))
                connection.init_future.add_errback(on_connection)
            return connection

        async def _build_transport(self, *args: Any, **kwargs: Any) -> Any:
            transport = await super()._build_transport(*args, **kwargs)
            return _without_copies(transport, config["receive_message_max_bytes"])

    class Network(plain):  # type: ignore[misc,valid-type]
        def await_ready(self, *args: Any, **kwargs: Any) -> Any:
            """On an error, a producer forgets the request for its coordinator, and then hangs."""
            try:
                return super().await_ready(*args, **kwargs)
            except (errors.KafkaConnectionError, errors.UnknownBrokerIdError):
                time.sleep(config["retry_backoff_ms"] / 1000)
                return False

    selector = _CLASSES["NetworkSelector"](**config | {"selector": Selector})
    manager = Manager(selector, **config)
    # The library forgets to hand these on, and so would create any topic that it looks for.
    manager.cluster.config.update(
        allow_auto_create_topics=False, retry_backoff_ms=config["retry_backoff_ms"]
    )
    return Network(selector, manager)


def _without_copies(transport: Any, largest_response: int) -> Any:
    reader, write = FrameReader(transport._sock, largest_response), transport.write

    def receive() -> tuple[list[Frame], Exception | None]:
        parser = transport.get_protocol().parser
        parser.receive_bytes = partial(map, parser._process_response)
        return reader.receive()

    def send(request: bytes) -> None:
        rest = memoryview(request)  # Under TLS, the library would copy it after each 16 KB.
        if not (transport._writing or transport._closed):
            rest = send_now(transport._sock, rest)
        if rest:
            write(rest)

    transport._sock_recv, transport.write = receive, send
    return transport


class WholeFetches:
    """Makes a consumer give each partition's part of a fetch response as one `Fetch`."""

    def __init__(self, consumer: Any) -> None:
        fetcher = self._fetcher = consumer._fetcher
        self._consumer, self._fetch_bytes = consumer, fetcher.config["fetch_max_bytes"]
        taken = self._taken = list[Fetch]()
        send = fetcher.send_fetches
        fetcher.PartitionRecords = partial(_OneFetch, taken)
        # A fetch with nothing to bring waits at the broker, and holds up the next that has.
        fetcher.send_fetches = lambda: taken or send()

    def share_among_brokers(self) -> None:
        """The library asks each broker for `fetch_max_bytes`, so memory would grow with them."""
        leader = self._fetcher._manager.cluster.leader_for_partition
        brokers = len(set(map(leader, self._consumer.assignment())))
        self._fetcher.config["fetch_max_bytes"] = self._fetch_bytes // max(brokers, 1)

    def have_arrived(self) -> bool:
        return bool(self._fetcher._completed_fetches)

    def receive(self, seconds: float) -> list[Fetch]:
        self._taken.clear()
        self._consumer.poll(max(seconds, 0) * 1000, sys.maxsize)
        self._fetcher._paused_completed_fetches.clear()  # Or it keeps one for each partition.
        return [*self._taken]

    def ends_early(self, fetch: Fetch) -> bool:
        """Whether the partition has more than this fetch brought."""
        place = kafka.TopicPartition(fetch.topic, fetch.partition)
        return bool(fetch.next_offset < (self._consumer.highwater(place) or 0))

    def ask_ahead(self) -> None:
        """Send the next fetch now, and not at the next `receive`."""
        self._fetcher._manager.call_soon(self._fetcher._send_fetches_async)

    def stay_in_group(self) -> None:
        """Do all that a poll does for the group, and take no more records."""
        self._consumer._coordinator.poll(timeout_ms=0)


class _OneFetch:
    """Stands in for `Fetcher.PartitionRecords`."""

    def __init__(
        self, taken: list[Fetch], offset: int, place: Any, records: Any, **given: Any
    ) -> None:
        transactions, data = given["aborted_transactions"] or (), records._buffer
        aborted = [(each.first_offset, each.producer_id) for each in transactions]
        fetch = partial(Fetch, place.topic, place.partition, offset)
        self._left = [fetch(data, aborted, given["check_crcs"])] if data else []
        self._taken, self._on_drain = taken, given["on_drain"]
        self.topic_partition, self.bytes_read = place, len(data)
        self.next_fetch_offset, self.leader_epoch = offset, -1

    def __bool__(self) -> bool:
        return bool(self._left)

    def take(self, _limit: int) -> list[Fetch]:
        (fetch,) = self._left
        self.next_fetch_offset, self.leader_epoch = fetch.next_offset, fetch.leader_epoch
        self._taken.append(fetch)
        self.drain()
        return [fetch]

    def drain(self) -> None:
        self._left = []
        self._on_drain(self)


def request_rejoin(consumer: Any) -> None:
    consumer._coordinator.request_rejoin()


class BatchQueue:
    """Hands finished batches to a producer. `split` divides one that the broker finds too large."""

    def __init__(self, producer: Any, split: Callable[[PackedBatch], list[PackedBatch]]) -> None:
        self._producer = producer
        self._accumulator = producer._accumulator
        self._transactions = producer._transaction_manager
        self._split = split
        self._unconfirmed: deque[Any] = deque()
        self._accumulator.split_and_reenqueue = self._send_in_parts
        self._waits: Iterator[float] = iter(())
        next_request = self._transactions.next_request_handler
        self._transactions.next_request_handler = lambda *args: self._hasten(next_request(*args))

    def announce(self, places: list[Any]) -> None:
        """Add partitions to the open transaction, all in one request."""
        self._waits = iter(_FIRST_WAITS)
        if self._transactions.is_transactional():
            for place in places:
                self._transactions.maybe_add_partition_to_transaction(place)
            self._producer._sender.wakeup()

    def deliver(self, packs: dict[Any, list[PackedBatch]]) -> None:
        """Send them together, so that each request has a batch for every partition.

        Then wait for every one: the library's own commit succeeds even if one has failed.
        """
        for place, packed in packs.items():
            self._enqueue(place, packed, deque.extend)
        self._producer._sender.wakeup()
        while self._unconfirmed:
            batch = self._unconfirmed.popleft()
            result = batch.produce_future
            while not result.wait(1):
                if self._accumulator._closed:
                    raise errors.Cancelled("the producer was closed")
            if (failure_of := result.value[2]) is not None:
                # The records beside an invalid one get an error of no particular kind.
                failures = map(failure_of, range(batch.records.packed.count))
                raise max(failures, key=lambda failure: type(failure) is not errors.KafkaError)

    def _hasten(self, request: Any) -> Any:
        """A broker turns a transaction away until the last has its markers, in about 1 ms.

        The library would wait out its whole backoff, which is longer than most transactions.
        """
        if request is not None and request._is_retry and (wait := next(self._waits, 0)):
            request._is_retry = False
            time.sleep(wait)
        return request

    def _enqueue(self, place: Any, packs: list[PackedBatch], extend: Any) -> None:
        batches = [_CLASSES["ProducerBatch"](place, _Finished(packed)) for packed in packs]
        self._unconfirmed.extend(batches)
        with self._accumulator._tp_lock(place):
            for batch in batches:
                self._accumulator._incomplete.add(batch)
            extend(self._accumulator._batches[place], batches)

    def _send_in_parts(self, batch: Any) -> None:
        """A partition has one batch in flight, so the parts can take its sequence numbers."""
        place, records = batch.topic_partition, batch.records
        self._transactions.set_sequence_number(place, records.base_sequence)
        self._enqueue(place, self._split(records.packed)[::-1], deque.extendleft)
        batch.complete(-1, -1)


class _Finished:
    """Stands in for a `MemoryRecordsBuilder` that is full."""

    producer_id = producer_epoch = base_sequence = -1

    def __init__(self, packed: PackedBatch) -> None:
        self.packed = packed

    def set_producer_state(self, producer: int, epoch: int, sequence: int, in_txn: bool) -> None:
        self.producer_id, self.producer_epoch, self.base_sequence = producer, epoch, sequence
        self.packed.seal(producer, epoch, sequence, in_txn)

    def buffer(self) -> bytearray:
        return self.packed.data

    def size_in_bytes(self) -> int:
        return len(self.packed.data)

    def next_offset(self) -> int:
        return self.packed.count

    def is_full(self) -> bool:
        return True

    def close(self) -> None:
        """It is sealed already, unless it is being given up."""


def drop_queue(producer: Any) -> None:
    """The public close flushes first, and gives up on closing if that fails."""
    producer._sender.force_close()


def release(producer: Any) -> None:
    """Free a producer whose queue was dropped. This waits for its thread."""
    producer._sender.join()
    # Nothing else wakes a thread that still waits in a transactional call.
    producer._transaction_manager.authentication_failed(errors.Cancelled("the producer was closed"))
    producer.close(timeout=0)
