"""Writing records to a topic outside any transaction."""

from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Self

import numpy as np

from stream_scale.kafka.address import Address
from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.clients.protocol import Outgoing
from stream_scale.kafka.topics import ensure, size_limit
from stream_scale.records.batch import Decoded, Messages
from stream_scale.records.headers import relabel
from stream_scale.records.spans import Spans

SNAPSHOT_HEADER = "stream-scale-snapshot"


def scaled_messages(batch: Decoded, given: Messages, stale: frozenset[str], limit: int) -> Messages:
    """The `given` messages, scaled, without the bad ones. One over the topic's `limit` is bad."""
    label = []
    if batch.served is not None:
        stale |= {SNAPSHOT_HEADER}
        label = [] if batch.is_inverted else [(SNAPSHOT_HEADER, batch.served.id.encode())]
    scaled = replace(given, values=batch.encode(), headers=relabel(given.headers, stale, label))
    sizes = sum(part.sizes.clip(0) for part in (scaled.keys, scaled.values, scaled.headers))
    for row in np.flatnonzero(np.greater(sizes, limit)).tolist():
        batch.refuse(row, f"scaled, it is larger than the {limit} bytes that the sink takes")
    return scaled.take(np.delete(np.arange(len(batch)), list(batch.bad))) if batch.bad else scaled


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
            self.limit = size_limit(client.config(self._address.topic))
            self._producer = stack.enter_context(closing(client.producer(None, self.limit)))
            self._resources = stack.pop_all()
        return self

    def encode(self, batch: Decoded) -> Messages:
        blank = Messages.of(Spans.repeat(None, len(batch)))
        return scaled_messages(batch, blank, frozenset(), self.limit)

    def write(self, records: Messages) -> None:
        self._producer.send(Outgoing(self._address.topic, 0, records, by_key=True))
        self._producer.flush()

    def __exit__(self, *_: object) -> None:
        self._resources.close()
