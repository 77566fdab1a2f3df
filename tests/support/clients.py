"""Driving an adapter the way the worker does."""

from contextlib import ExitStack, closing

from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.clients.protocol import Outgoing
from stream_scale.kafka.errors import TransientError
from stream_scale.records.batch import Messages
from tests.support.topics import wait_for


class Session(ExitStack):
    """An open client, which closes everything that was made through it."""

    def __init__(self, client_name, servers, properties=None):
        super().__init__()
        self.client = self.enter_context(Connection(client_name, properties or {}).open(servers))

    def reader(self, topic, offsets):
        reader = self.enter_context(closing(self.client.reader(topic)))
        reader.start(offsets)
        return reader

    def member(self, topic, group):
        return self.enter_context(closing(self.client.member(topic, group)))

    def joined(self, topic, group):
        member = self.member(topic, group)
        settle(member)
        return member

    def producer(self, transactional_id=None):
        return self.enter_context(closing(self.client.producer(transactional_id)))

    def transaction(self, transactional_id, outgoing):
        """A producer with `outgoing` delivered in an open transaction."""

        def attempt():
            producer = self.producer(transactional_id)
            producer.begin()
            return producer

        producer = patiently(attempt)
        producer.send(outgoing)
        producer.flush()
        return producer


def patiently(call):
    """A new broker takes a moment to elect its coordinators."""

    def attempt():
        try:
            return [call()]
        except TransientError:
            return None

    return wait_for(attempt)[0]


def outgoing(topic, values, partition=0, *, keys=None, timestamps=None, headers=None, by_key=False):
    records = Messages.of(values, keys=keys, timestamps=timestamps, headers=headers)
    return Outgoing(topic, partition, records, by_key)


def numbered(start, stop):
    return [b"%d" % number for number in range(start, stop)]


def settle(*members, total=None):
    """Poll the members in turn until each has a share, and `total` partitions are held."""

    def is_settled():
        for member in members:
            assert member.poll(100, 0.01) == []
        shares = [member.assignment() for member in members]
        held = sum(len(share.partitions) for share in shares)
        return all(share.settled and share.partitions for share in shares) and total in (None, held)

    wait_for(is_settled)


def read_to(reader, ends, limit=1000):
    """The batches up to these offsets."""
    batches = []

    def has_arrived():
        batches.extend(reader.poll(limit, 0.05))
        return all(reader.position(partition) >= end for partition, end in ends.items())

    wait_for(has_arrived)
    return batches


def values_of(batches):
    return [value for batch in batches for value in batch.values]
