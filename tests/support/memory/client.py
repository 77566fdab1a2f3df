"""The client protocol on a `MemoryCluster`. It passes tests/kafka/contract, as the adapters do."""

import time
from itertools import groupby

from kafka.partitioner.default import murmur2

from stream_scale.kafka.clients.properties import ClientProperties
from stream_scale.kafka.clients.protocol import (
    POLL_BYTES,
    TRANSACTION_TIMEOUT_MS,
    Assignment,
    Peer,
    Topic,
)
from stream_scale.kafka.errors import OutOfRangeError, TransientError
from stream_scale.records.batch import Messages
from stream_scale.records.headers import unpack_headers
from tests.support.memory.cluster import OpenWork


class MemoryClient:
    def __init__(self, cluster, properties):
        self._cluster, self._properties = cluster, ClientProperties(properties)
        self.servers = cluster.servers

    def cluster_id(self):
        with self._cluster as cluster:
            return cluster.servers

    def describe(self, topic):
        with self._cluster as cluster:
            found = cluster.topics.get(topic)
            return found and Topic(
                len(found.logs), found.id * cluster.has_ids, found.replicas, cluster.in_sync
            )

    def create(self, topic, partitions, config, replicas=None):
        with self._cluster as cluster:
            cluster.create(topic, partitions, config, replicas)

    def grow(self, topic, partitions):
        with self._cluster as cluster:
            cluster.grow(topic, partitions)

    def delete(self, topic):
        with self._cluster as cluster:
            cluster.delete(topic)

    def config(self, topic, *, own=False):
        with self._cluster as cluster:
            return dict(cluster.topic(topic).own if own else cluster.topic(topic).settings)

    def offsets(self, topic, partitions, at):
        with self._cluster as cluster:
            logs = {partition: cluster.topic(topic).logs[partition] for partition in partitions}
            if isinstance(at, str):
                mark = {"earliest": "start", "stable": "stable", "latest": "end"}[at]
                return {partition: getattr(log, mark) for partition, log in logs.items()}
            found = {
                partition: next((r.offset for r in log.records if r.timestamp >= at), log.end)
                for partition, log in logs.items()
            }
            return {p: offset for p, offset in found.items() if offset < logs[p].stable}

    def members(self, group):
        with self._cluster as cluster:
            found = cluster.groups[group]
            return [
                Peer(str(id(member)), "127.0.0.1", tuple(found.shares.get(member, ())))
                for member in found.members
            ]

    def committed(self, group, topic):
        with self._cluster as cluster:
            offsets = cluster.groups[group].offsets
            return {p: offset for (name, p), offset in offsets.items() if name == topic}

    def set_offsets(self, group, topic, offsets):
        with self._cluster:
            self._empty(group).offsets |= {(topic, p): offset for p, offset in offsets.items()}

    def delete_group(self, group):
        with self._cluster:
            self._empty(group).offsets.clear()

    def reader(self, topic):
        return MemoryReader(self._cluster, topic)

    def member(self, topic, group):
        patience = self._properties.for_role("consumer").get("max.poll.interval.ms", 300_000)
        return MemoryMember(self._cluster, topic, group, int(patience) / 1000)

    def producer(self, transactional_id, *_, **__):
        own = self._properties.for_role("producer")
        timeout = int(own.get("transaction.timeout.ms", TRANSACTION_TIMEOUT_MS)) / 1000
        return MemoryProducer(self._cluster, transactional_id, timeout)

    def close(self):
        pass

    def _empty(self, group):
        if self._cluster.groups[group].members:
            raise TransientError(f"group {group} has members")
        return self._cluster.groups[group]


class MemoryReader:
    poll_bytes = POLL_BYTES

    def __init__(self, cluster, topic):
        self._cluster, self._topic, self._addresses = cluster, topic, cluster.addresses
        self._positions, self._started = {}, set()

    def start(self, offsets):
        self._positions |= offsets
        self._started |= offsets.keys()

    def pause(self, partitions):
        self._started -= set(partitions)

    def poll(self, limit, timeout):
        cluster, deadline = self._cluster, time.monotonic() + timeout
        while True:
            with cluster.changed:
                if not cluster.is_down and cluster.addresses == self._addresses:
                    with cluster:
                        if batches := self._fetch(limit):
                            return batches
                if time.monotonic() >= deadline:
                    return []
                cluster.changed.wait(min(deadline - time.monotonic(), 0.02))

    def position(self, partition):
        return self._positions[partition]

    def close(self):
        pass

    def _fetch(self, limit):
        batches, topic = [], self._cluster.topics.get(self._topic)
        for partition in sorted(self._started, key=self._positions.get) if topic else ():
            log, position = topic.logs[partition], self._positions[partition]
            if not log.start <= position <= log.end:
                raise OutOfRangeError(f"offset {position} is out of range")
            records, self._positions[partition] = log.read(position, limit)
            if records:
                offsets, keys, values, timestamps, headers, _ = zip(*records, strict=True)
                columns = {"keys": keys, "headers": headers, "timestamps": timestamps}
                where = {"offsets": offsets, "source": self._topic, "partition": partition}
                batches.append(Messages.of(values, **columns, **where))
                limit -= len(records)
        return batches


class MemoryMember(MemoryReader):
    def __init__(self, cluster, topic, group, patience):
        super().__init__(cluster, topic)
        self.group, self._patience = cluster.groups[group], patience
        self._assignment, self._generation = Assignment(), None

    def assignment(self):
        return self._assignment

    def membership(self):
        if not self._assignment.settled:
            raise TransientError("this member has no assignment")
        return self, self._generation

    def committed(self, partitions):
        with self._cluster:
            return {p: self.group.offsets.get((self._topic, p)) for p in partitions}

    def commit(self, offsets):
        with self._cluster:
            self.group.check(*self.membership())
            self.group.offsets |= {(self._topic, p): offset for p, offset in offsets.items()}

    def close(self):
        with self._cluster.changed:
            self.group.leave(self)

    def _fetch(self, limit):
        self.poll_deadline = time.monotonic() + self._patience
        if topic := self._cluster.topics.get(self._topic):
            share = self.group.attend(self, len(topic.logs))
            generation = None if share is None else self.group.generation
            if generation != self._generation:
                self._generation, self._started = generation, set()
                serial = self._assignment.serial + 1
                self._assignment = Assignment(serial, frozenset(share or ()), share is not None)
        return super()._fetch(limit)


class MemoryProducer:
    """Like a real one, it sends nothing before a flush."""

    def __init__(self, cluster, transactional_id, timeout):
        self._cluster, self._id, self._timeout = cluster, transactional_id, timeout
        self._queue, self._has_claimed = [], False

    def begin(self):
        with self._cluster as cluster:
            if not self._has_claimed:
                cluster.claim(self._id, self)
                self._has_claimed = True
            self._check_fence()
            cluster.transactions[self._id] = OpenWork(time.monotonic() + self._timeout)

    def send(self, outgoing):
        self._queue.append(outgoing)

    def flush(self):
        with self._cluster as cluster:
            self._check_fence()
            while self._queue:
                outgoing = self._queue.pop(0)
                sent, count = outgoing.records, len(cluster.topic(outgoing.topic).logs)
                times, headers = sent.timestamps.tolist(), unpack_headers(sent.headers)

                def target(row, outgoing=outgoing, count=count):
                    if outgoing.by_key and row[0] is not None:
                        return (murmur2(row[0]) & 0x7FFFFFFF) % count
                    return outgoing.partition

                rows = zip(sent.keys, sent.values, times, headers, strict=True)
                for partition, run in groupby(rows, target):
                    work = cluster.transactions.get(self._id)
                    cluster.append(outgoing.topic, partition, run, work)

    def commit(self, topic, offsets, membership):
        self.flush()
        with self._cluster as cluster:
            self._check_fence()
            if offsets:
                group = membership[0].group
                group.check(*membership)
                group.offsets |= {(topic, p): offset for p, offset in offsets.items()}
            cluster.finish(self._id, "committed")

    def abort(self):
        with self._cluster as cluster:
            self._queue.clear()
            self._check_fence()
            cluster.finish(self._id, "aborted")

    def close(self):
        self._queue = []

    def _check_fence(self):
        if self._id is not None and self._cluster.holders.get(self._id) is not self:
            raise TransientError("the producer was fenced")
