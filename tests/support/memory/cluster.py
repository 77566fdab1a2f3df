"""A Kafka cluster in memory: logs, transactions and consumer groups, under one lock."""

import math
import threading
import time
import uuid
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from stream_scale.kafka.errors import KafkaError, TooLargeError, TransientError

WEEK = str(7 * 86_400_000)
DEFAULTS = {
    "cleanup.policy": "delete",
    "max.message.bytes": "1048588",
    "message.timestamp.after.max.ms": "3600000",
    "message.timestamp.before.max.ms": str(2**63 - 1),
    "message.timestamp.type": "CreateTime",
    "retention.bytes": "-1",
    "retention.ms": WEEK,
    "segment.ms": WEEK,
}


@dataclass(eq=False)
class OpenWork:
    """A transaction, with the first offset that it wrote to each log."""

    deadline: float
    state: str = "open"
    logs: dict = field(default_factory=dict)


class Stored(NamedTuple):
    offset: int
    key: bytes | None
    value: bytes | None
    timestamp: int
    headers: list | None
    transaction: OpenWork | None


class Log:
    def __init__(self):
        self.records, self.start, self.end, self.open = [], 0, 0, set()

    @property
    def stable(self):
        return min((work.logs[self] for work in self.open), default=self.end)

    def read(self, offset, limit=math.inf):
        """Committed records from an offset on, and the position after them."""
        found, stable = [], self.stable
        first = bisect_left(self.records, offset, key=attrgetter("offset"))
        for record in map(self.records.__getitem__, range(first, len(self.records))):
            if record.offset >= stable:
                break
            if len(found) == limit:
                return found, record.offset
            if record.transaction is None or record.transaction.state == "committed":
                found.append(record)
        return found, max(stable, offset)

    def compact(self):
        newest = {record.key: record for record in self.read(0)[0]}
        unsettled = [record for record in self.records if record.offset >= self.stable]
        self.records = sorted(newest.values()) + unsettled


@dataclass
class StoredTopic:
    logs: list
    own: dict
    replicas: int
    id: str = field(default_factory=lambda: str(uuid.uuid4()))

    @property
    def settings(self):
        return DEFAULTS | self.own


class Coordinator:
    """One group on the classic protocol: a generation ends when every member has joined again."""

    def __init__(self):
        self.offsets, self.members, self.shares = {}, [], {}
        self.generation, self.partitions, self.rejoined = 0, 0, None

    def evict_the_silent(self):
        for member in list(self.members):
            if time.monotonic() > member.poll_deadline:
                self.leave(member)

    def leave(self, member):
        if member in self.members:
            self.members.remove(member)
            self.rejoined = self.rejoined or set()

    def attend(self, member, partitions):
        """The member's partitions in the present generation, or None during a rebalance."""
        self.evict_the_silent()
        if member not in self.members or partitions != self.partitions:
            self.members += [member] * (member not in self.members)
            self.rejoined, self.partitions = self.rejoined or set(), partitions
        if self.rejoined is not None:
            self.rejoined.add(member)
            if not self.rejoined >= set(self.members):
                return None
            self.generation, self.rejoined, count = self.generation + 1, None, len(self.members)
            self.shares = {m: range(i, partitions, count) for i, m in enumerate(self.members)}
        return self.shares[member]

    def check(self, member, generation):
        self.evict_the_silent()
        if member not in self.members or generation != self.generation:
            raise TransientError("the group has a newer generation")


class MemoryCluster:
    """A test may set `is_down`, `has_ids` and `policy`, which hears of each topic to be created.

    Readers and members made before the last `move()` never hear from it again.
    """

    def __init__(self, brokers=1):
        self.servers = f"{uuid.uuid4().hex[:8]}.invalid:9092"
        self.changed = threading.Condition()
        self.topics, self.groups = {}, defaultdict(Coordinator)
        self.holders, self.transactions = {}, {}
        self.brokers, self.in_sync, self.addresses = brokers, frozenset(range(brokers)), 0
        self.is_down, self.has_ids, self.policy = False, True, lambda config: None

    def __enter__(self):
        if self.is_down:
            raise TransientError(f"cannot reach Kafka at {self.servers}: connection refused")
        self.changed.acquire()
        for name, work in list(self.transactions.items()):
            if time.monotonic() > work.deadline:
                self.claim(name, None)
        return self

    def __exit__(self, *_):
        self.changed.release()

    def move(self):
        self.addresses += 1

    def topic(self, name):
        if name not in self.topics:
            raise TransientError(f"unknown topic {name}")
        return self.topics[name]

    def create(self, name, partitions, config, replicas=None):
        config = {key: str(value) for key, value in config.items()}
        if not {*config.get("cleanup.policy", "delete").split(",")} <= {"compact", "delete"}:
            raise KafkaError("invalid value for cleanup.policy")
        if (replicas or 1) > self.brokers:
            raise KafkaError("the replication factor is larger than the number of brokers")
        self.policy(config)
        logs = [Log() for _ in range(partitions)]
        self.topics.setdefault(name, StoredTopic(logs, config, replicas or 1))

    def grow(self, name, partitions):
        logs = self.topic(name).logs
        logs += [Log() for _ in range(partitions - len(logs))]

    def delete(self, name):
        self.topics.pop(name, None)
        for group in self.groups.values():
            group.offsets = {at: o for at, o in group.offsets.items() if at[0] != name}

    def append(self, name, partition, rows, work=None):
        """Each row is a key, a value, a timestamp and headers."""
        topic, now = self.topic(name), int(time.time() * 1000)
        log, settings = topic.logs[partition], topic.settings
        for key, value, timestamp, headers in rows:
            timestamp = timestamp if timestamp > 0 else now
            parts = [key, value, *(part for header in headers or () for part in header)]
            if sum(map(len, filter(None, parts))) + 70 > int(settings["max.message.bytes"]):
                raise TooLargeError(f"the message is too large for topic {name}")
            if key is None and "compact" in settings["cleanup.policy"]:
                raise KafkaError(f"compacted topic {name} takes no record without a key")
            side = "after" if timestamp > now else "before"
            if settings["message.timestamp.type"] == "LogAppendTime":
                timestamp = now
            elif abs(timestamp - now) > int(settings[f"message.timestamp.{side}.max.ms"]):
                raise KafkaError(f"topic {name} refuses the timestamp")
            if work:
                work.logs.setdefault(log, log.end)
                log.open.add(work)
            log.records.append(Stored(log.end, key, value, timestamp, headers, work))
            log.end += 1
        if settings.get("min.cleanable.dirty.ratio") == "0":
            log.compact()
        self.changed.notify_all()

    def claim(self, transactional_id, holder):
        """Abort what the id has open, and fence its earlier holder."""
        self.finish(transactional_id, "aborted")
        self.holders[transactional_id] = holder

    def finish(self, transactional_id, state):
        if work := self.transactions.pop(transactional_id, None):
            work.state = state
            for log in work.logs:
                log.open.remove(work)
                log.end += 1  # The marker.
            self.changed.notify_all()
