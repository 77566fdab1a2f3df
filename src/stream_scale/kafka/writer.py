"""Writing records to a topic outside any transaction."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Self

from stream_scale.kafka.address import Address
from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.clients.protocol import Headers, Outgoing, Records
from stream_scale.kafka.topics import ensure, size_limit

SNAPSHOT_HEADER = "stream-scale-snapshot"


def values_only(values: Sequence[bytes | None], headers: Headers | None = None) -> Records:
    """Records with no key, the present time, and the same headers on each."""
    count = len(values)
    return Records([None] * count, values, [0] * count, [headers] * count)


class TopicWriter:
    """A context manager. When it is left without an error, every record has been delivered.

    A missing topic is created with one partition. Records with a key go by it, and the others to
    partition 0, which keeps their order.
    """

    def __init__(self, address: Address, connection: Connection) -> None:
        self._address = address
        self._connection = connection

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            client = stack.enter_context(self._connection.open(self._address.servers))
            ensure(client, self._address.topic, 1)
            limit = size_limit(client.config(self._address.topic))
            self._producer = stack.enter_context(closing(client.producer(None, limit)))
            self._resources = stack.pop_all()
        return self

    def write(self, records: Records) -> None:
        self._producer.send(Outgoing(self._address.topic, 0, records, by_key=True))
        self._producer.flush()

    def __exit__(self, *_: object) -> None:
        self._resources.close()
