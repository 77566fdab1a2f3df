"""Reading through kafka-python, alone or in a group."""

import threading
from collections.abc import Collection, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

import numpy as np
from kafka import ConsumerRebalanceListener, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaTimeoutError
from kafka.structs import MemberState

from stream_scale.kafka.background import in_background
from stream_scale.kafka.clients.batches.buffer import FetchBuffer
from stream_scale.kafka.clients.kafka_python import private
from stream_scale.kafka.clients.kafka_python.cluster import Cluster
from stream_scale.kafka.clients.kafka_python.settings import TIMEOUT_MS
from stream_scale.kafka.clients.protocol import POLL_BYTES, Assignment
from stream_scale.kafka.errors import TransientError
from stream_scale.records.batch import Messages

_LEAVE_MS = 2000
_TOP_UP_SECONDS = 0.003
_BACKLOG_SECONDS = 0.03
_BACKLOG_BYTES = 1 << 19
_ROOM_WORTH_FILLING = 1 / 3


class PartitionReader:
    """A `Reader` on kafka-python.

    It takes each fetch from the library whole, so the next one is under way while this is read.
    """

    poll_bytes = POLL_BYTES

    def __init__(self, cluster: Cluster, topic: str, group: str | None = None) -> None:
        self._cluster = cluster
        self._topic = topic
        self._consumer = cluster.connect("consumer", **self._identity(group))
        self._fetches = private.WholeFetches(self._consumer)
        self._buffer = FetchBuffer()
        self._has_backlog = False
        # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise each
        # fetch and batch would take fresh pages from the system, for a third of our time.
        np.empty(31 << 20, np.uint8)

    def start(self, offsets: Mapping[int, int]) -> None:
        with self._cluster.translating():
            self._include(self._places(offsets))
            for place, offset in zip(self._places(offsets), offsets.values(), strict=True):
                self._buffer.start(place.partition, offset)
                self._consumer.seek(place, offset)
                self._consumer.resume(place)
            self._fetches.share_among_brokers()

    def pause(self, partitions: Collection[int]) -> None:
        self._buffer.drop(partitions)
        self._consumer.pause(*self._consumer.assignment() & {*self._places(partitions)})

    def poll(self, limit: int, timeout: float) -> list[Messages]:
        self._cluster.check_welcome()
        with self._cluster.translating():
            # What was fetched before this poll may be old, while newer records wait.
            may_be_old = bool(self._buffer) or self._fetches.have_arrived()
            if self._buffer:
                self._fetches.stay_in_group()
            else:
                self._receive(max(timeout, _BACKLOG_SECONDS) if self._has_backlog else timeout)
            pieces = self._buffer.take(limit, self.poll_bytes)
            while may_be_old or self._has_backlog:
                room = limit - sum(map(len, pieces))
                size = self.poll_bytes - sum(len(piece.values.data) for piece in pieces)
                if min(room / limit, size / self.poll_bytes) < _ROOM_WORTH_FILLING:
                    break
                self._receive(_BACKLOG_SECONDS if self._has_backlog else _TOP_UP_SECONDS)
                pieces += (more := self._buffer.take(room, size))
                if not (more and self._has_backlog):
                    break
        by_partition: dict[int, list[Messages]] = {}
        for piece in pieces:
            by_partition.setdefault(piece.partition, []).append(piece)
        return [Messages.concatenate(parts) for parts in by_partition.values()]

    def position(self, partition: int) -> int:
        return self._buffer.positions[partition]

    def close(self) -> None:
        with suppress(Exception):
            self._consumer.close(autocommit=False, timeout_ms=_LEAVE_MS)

    def _receive(self, seconds: float) -> None:
        fetches = self._fetches.receive(seconds)
        for fetch in fetches:
            self._buffer.add(fetch)
        # An open transaction also ends a fetch early, but seldom a large one.
        is_large = sum(len(fetch.data) for fetch in fetches) >= _BACKLOG_BYTES
        self._has_backlog = is_large and any(map(self._fetches.ends_early, fetches))
        if self._has_backlog:
            self._fetches.ask_ahead()

    def _identity(self, group: str | None) -> dict[str, object]:
        return {"group_id": group} if group else {"group_instance_id": None}

    def _include(self, places: list[TopicPartition]) -> None:
        if places:
            self._consumer.assign([*self._consumer.assignment().union(places)])

    def _places(self, partitions: Collection[int]) -> list[TopicPartition]:
        return [TopicPartition(self._topic, partition) for partition in partitions]


class GroupMember(PartitionReader):
    """A `Member` on kafka-python."""

    poll_bytes = 11 << 20  # The library spends milliseconds on each transaction's requests.

    def __init__(self, cluster: Cluster, topic: str, group: str) -> None:
        super().__init__(cluster, topic, group)
        self._listener = _Listener(self._consumer)
        self._assignment = Assignment()
        self._joining: Future[None] | None = None
        self._closing = threading.Event()
        self._unanswered: set[TopicPartition] = set()
        self._consumer.subscribe([topic], listener=self._listener)

    def poll(self, limit: int, timeout: float) -> list[Messages]:
        if self._joining is None and self._assignment.settled:
            held = self._assignment
            try:
                batches = super().poll(limit, timeout)
            finally:
                self._assignment = self._listener.assignment
                if self._assignment is not held:
                    self._buffer.drop(held.partitions)
            if self._assignment.settled:
                return batches
            timeout = 0
        self._cluster.check_welcome()
        joining = self._joining = self._joining or in_background(self._join)
        if wait([joining], timeout).done:
            self._joining = None
            self._assignment = self._listener.assignment
            joining.result()
        return []

    def assignment(self) -> Assignment:
        return self._assignment

    def membership(self) -> object:
        metadata = self._consumer.group_metadata()
        if not self._assignment.settled or metadata.state != MemberState.STABLE:
            # It then has no generation, which the broker would not fence, or already the next one.
            raise TransientError("this worker is no longer a settled member of its group")
        return metadata

    def committed(self, partitions: Collection[int]) -> dict[int, int | None]:
        with self._cluster.translating():
            return {place.partition: self._committed(place) for place in self._places(partitions)}

    def commit(self, offsets: Mapping[int, int]) -> None:
        with self._cluster.translating():
            self._consumer.commit(to_commit(self._topic, offsets), TIMEOUT_MS)

    def close(self) -> None:
        self._closing.set()
        if self._joining is not None:
            wait([self._joining], _LEAVE_MS / 1000)
        super().close()

    def _include(self, places: list[TopicPartition]) -> None:
        """The group decides what a member holds."""

    def _join(self) -> None:
        """Poll without a break: the library throws away a join that ends between two polls."""
        with self._cluster.translating():
            while not (self._listener.assignment.settled or self._closing.is_set()):
                if self._listener.assignment.serial or self._knows_topic():
                    self._consumer.poll(100)

    def _knows_topic(self) -> bool:
        """A leader that joins before its metadata has come assigns no partitions."""
        try:
            self._consumer.beginning_offsets(self._places([0]), 500)
        except KafkaTimeoutError:
            return False
        return True

    def _committed(self, place: TopicPartition) -> int | None:
        if place in self._unanswered:
            # The library keeps a request that timed out, and gives its old answer to the next call.
            self._consumer.committed(place, timeout_ms=TIMEOUT_MS)
        self._unanswered.add(place)
        offset: int | None = self._consumer.committed(place, timeout_ms=TIMEOUT_MS)
        self._unanswered.remove(place)
        return offset


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the library's I/O thread, where no call may wait for the broker."""

    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self.assignment = Assignment()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        for place in assigned:
            self._consumer.pause(place)
            self._consumer.seek(place, 0)  # Without a position, the next poll would raise.
        partitions = frozenset(place.partition for place in assigned)
        self.assignment = Assignment(self.assignment.serial + 1, partitions, settled=True)

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self.assignment = Assignment(self.assignment.serial + 1)
        # A join that added partitions set off is otherwise forgotten if it outlasts one poll.
        private.request_rejoin(self._consumer)

    on_partitions_lost = on_partitions_revoked


def to_commit(topic: str, offsets: Mapping[int, int]) -> dict[TopicPartition, OffsetAndMetadata]:
    """Next offsets in the library's form."""
    return {
        TopicPartition(topic, partition): OffsetAndMetadata(offset, "", -1)
        for partition, offset in offsets.items()
    }
