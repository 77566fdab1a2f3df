"""Readers and group members on confluent-kafka."""

from collections.abc import Collection, Mapping
from concurrent.futures import wait
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import Any

import confluent_kafka
import numpy as np
from confluent_kafka import Message, TopicPartition

from stream_scale.kafka.background import in_background
from stream_scale.kafka.clients.confluent.compression import CompressionProbe
from stream_scale.kafka.clients.confluent.library import Library
from stream_scale.kafka.clients.protocol import (
    HEARTBEAT_MS,
    POLL_BYTES,
    SESSION_TIMEOUT_MS,
    TIMEOUT,
    Assignment,
)
from stream_scale.kafka.errors import KafkaError, TransientError
from stream_scale.records.batch import Messages

_FETCH_BYTES = 1 << 19
_FIRST_STEP = 16
_SETTINGS = {
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "enable.partition.eof": True,
    "session.timeout.ms": SESSION_TIMEOUT_MS,
    "heartbeat.interval.ms": HEARTBEAT_MS,
    "topic.metadata.refresh.interval.ms": 5000,
    "metadata.max.age.ms": 900_000,
    "fetch.wait.max.ms": 50,
    "fetch.error.backoff.ms": 100,
    "fetch.queue.backoff.ms": 10,  # The default of a second halves a fast consumer's rate.
    # The library inflates a whole fetch at once, and it may be a hundred times its size.
    "fetch.max.bytes": _FETCH_BYTES,
    "message.max.bytes": _FETCH_BYTES,  # It must not be the larger. It limits only requests.
    "queued.max.messages.kbytes": 16 << 10,
}


class ConfluentReader:
    """See `stream_scale.kafka.clients.protocol.Reader`.

    Positions come from the messages and end-of-partition events that we were handed, in order.
    The library's own position is reset on another thread, so it can be stale after a rewind.
    """

    # The library looks for the coordinator of a group that a reader never joins.
    _HARMLESS: tuple[str, ...] = ("GROUP_AUTHORIZATION_FAILED",)
    poll_bytes = POLL_BYTES

    def __init__(self, library: Library, topic: str, group: str = "stream-scale") -> None:
        self._library = library
        self._topic = topic
        self._positions: dict[int, int] = {}
        self._started: set[int] = set()
        settings = {**_SETTINGS, "group.id": group}  # It is required, though a reader never joins.
        self._consumer = library.build(confluent_kafka.Consumer, "consumer", settings)

    def start(self, offsets: Mapping[int, int]) -> None:
        self._positions.update(offsets)
        self._switch(off=self._started & offsets.keys(), on=set(offsets))

    def pause(self, partitions: Collection[int]) -> None:
        if running := self._started.intersection(partitions):
            self._switch(off=running, on=set())

    def poll(self, limit: int, timeout: float) -> list[Messages]:
        with self._library.trying(f"read topic {self._topic}"):
            # With a timeout, consume() would wait for a full batch.
            messages = self._queued(limit)
            if not messages and (first := self._consumer.poll(timeout)) is not None:
                messages = [first, *self._queued(limit - 1)]
        ends: dict[int, int] = {}
        if any(map(Message.error, messages)):
            messages = self._without_events(messages, ends)
        by_partition: dict[Any, list[Message]] = {}
        for partition, run in groupby(messages, Message.partition):
            by_partition.setdefault(partition, []).extend(run)
        batches = [_columns(p, run) for p, run in by_partition.items() if p in self._started]
        for batch in batches:
            self._positions[batch.partition] = int(batch.offsets[-1]) + 1
        for partition in ends.keys() & self._started:
            self._positions[partition] = max(self._positions[partition], ends[partition])
        return batches

    def position(self, partition: int) -> int:
        return self._positions[partition]

    def close(self) -> None:
        wait([in_background(self._consumer.close)], TIMEOUT)  # A stuck member may never leave.

    def _queued(self, limit: int) -> list[Any]:
        """Take messages in growing steps, since the library cannot be asked for so many bytes."""
        messages: list[Any] = []
        size, step = 0, _FIRST_STEP
        while (step := min(step, limit - len(messages))) > 0:
            taken = self._consumer.consume(step, 0)
            messages += taken
            size += sum(map(len, taken))
            if len(taken) < step:
                break
            step = min(8 * step, (self.poll_bytes - size) * len(messages) // max(size, 1))
        return messages

    def _without_events(self, entries: list[Any], ends: dict[int, int]) -> list[Message]:
        messages = []
        for entry in entries:
            event = entry.error()
            if event is None:
                messages.append(entry)
            elif event.name() == "_PARTITION_EOF":
                ends[entry.partition()] = entry.offset()
            elif event.name() not in self._HARMLESS:
                error = self._library.error(f"read topic {self._topic}", event)
                if event.name() == "_FATAL" or not isinstance(error, TransientError):
                    raise error
        return messages

    def _switch(self, off: set[int], on: set[int]) -> None:
        self._started = self._started - off | on
        with self._library.trying(f"read topic {self._topic}"):
            self._assign(off, on)

    def _assign(self, off: set[int], on: set[int]) -> None:
        self._consumer.incremental_unassign(self._places(off))
        self._consumer.incremental_assign(self._places(on))

    def _places(self, partitions: Collection[int]) -> list[TopicPartition]:
        return [TopicPartition(self._topic, p, self._positions[p]) for p in partitions]


class ConfluentMember(ConfluentReader):
    """See `protocol.Member`. The library is only told of started partitions."""

    _HARMLESS = ()

    def __init__(self, library: Library, topic: str, group: str) -> None:
        super().__init__(library, topic, group)
        self._group = group
        self._assignment = Assignment()
        self._consumer.subscribe([topic], on_assign=self._on_assign, on_revoke=self._on_revoke)
        self._compression = CompressionProbe(library, {**_SETTINGS, "group.id": group})

    def poll(self, limit: int, timeout: float) -> list[Messages]:
        batches = super().poll(limit, timeout)
        if self._library.sets_compression:
            return batches
        return [replace(batch, compression=self._compression.codec(batch)) for batch in batches]

    def close(self) -> None:
        self._compression.finish()
        super().close()

    def assignment(self) -> Assignment:
        return self._assignment

    def membership(self) -> object:
        if not self._assignment.settled or not self._consumer.memberid():
            raise TransientError(f"this worker is no longer a member of group {self._group}")
        return self._consumer.consumer_group_metadata()

    def committed(self, partitions: Collection[int]) -> dict[int, int | None]:
        if not partitions:
            return {}
        doing = f"get the offsets of group {self._group}"
        with self._library.trying(doing):
            asked = [TopicPartition(self._topic, partition) for partition in partitions]
            places = self._checked(doing, self._consumer.committed(asked, timeout=TIMEOUT))
        return {place.partition: place.offset if place.offset >= 0 else None for place in places}

    def commit(self, offsets: Mapping[int, int]) -> None:
        doing = f"commit the offsets of group {self._group}"
        with self._library.trying(doing):
            places = [TopicPartition(self._topic, *place) for place in offsets.items()]
            self._checked(doing, self._consumer.commit(offsets=places, asynchronous=False))

    def _checked(self, doing: str, places: list[TopicPartition]) -> list[TopicPartition]:
        for place in places:
            if place.error:
                raise self._library.error(doing, place.error)
        return places

    def _assign(self, off: set[int], on: set[int]) -> None:
        self._consumer.assign(self._places(self._started))

    def _on_assign(self, consumer: Any, places: list[TopicPartition]) -> None:
        consumer.assign([])
        self._started = set()
        partitions = frozenset(place.partition for place in places)
        self._assignment = Assignment(self._assignment.serial + 1, partitions, settled=True)

    def _on_revoke(self, _consumer: Any, _places: list[TopicPartition]) -> None:
        self._started = set()
        self._assignment = Assignment(self._assignment.serial + 1)


def _columns(partition: int, messages: list[Any]) -> Messages:
    columns: Any = Message
    first, last, count = messages[0].offset(), messages[-1].offset(), len(messages)
    has_gaps = last - first >= count
    return Messages.of(
        list(map(columns.value, messages)),
        keys=list(map(columns.key, messages)),
        headers=_headers(messages),
        timestamps=np.fromiter(
            map(itemgetter(1), map(columns.timestamp, messages)), np.int64, count
        ),
        offsets=list(map(columns.offset, messages)) if has_gaps else np.arange(first, last + 1),
        source=messages[0].topic(),
        partition=partition,
    )


def _headers(messages: list[Any]) -> list[Any]:
    try:
        return list(map(Message.headers, messages))
    except (SystemError, UnicodeDecodeError):
        first = messages[0]
        raise KafkaError(
            f"confluent-kafka cannot read topic {first.topic()}, partition {first.partition()}, "
            f"from offset {first.offset()} on: a header's name is not UTF-8. "
            "Use --client kafka-python"
        ) from None
