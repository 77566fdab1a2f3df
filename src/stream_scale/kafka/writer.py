"""Writing records to a topic outside any consumer group."""

import hashlib
import logging
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import Self

import numpy as np

from stream_scale.kafka.address import Address
from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.clients.protocol import Outgoing, Producer
from stream_scale.kafka.commit import TRANSACTION_TIMEOUT, Committer, Work, transaction_seconds
from stream_scale.kafka.errors import KafkaError
from stream_scale.kafka.topic_rules import DEFAULT_LIMIT, TopicRules
from stream_scale.kafka.topics import Blueprint, ensure, ensure_lasting
from stream_scale.records.bad_records import LETTER_ROOM
from stream_scale.records.batch import Decoded, Messages
from stream_scale.records.headers import relabel
from stream_scale.records.spans import Spans

log = logging.getLogger(__name__)

SNAPSHOT_HEADER = "stream-scale-snapshot"
_LONGEST_TRANSACTION_MS = 900_000  # What a broker allows by default.
_WRITE_SECONDS = 60.0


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
    return scaled if batch.live.all() else scaled.take(batch.outgoing())


class TopicWriter:
    """A context manager. When it is left without an error, every record has been delivered.

    With `whole`, which names the input, all goes in one transaction: after a failure a
    read_committed reader sees none of it. A missing topic is created with one partition. Records
    with a key go by it, and the others to partition 0, which keeps their order.
    """

    def __init__(
        self,
        address: Address,
        connection: Connection,
        whole: str | None = None,
        *,
        for_letters: bool = False,
    ) -> None:
        self._address, self._for_letters = address, for_letters
        self._seconds = transaction_seconds(connection, _LONGEST_TRANSACTION_MS)
        patient = {**connection.properties, TRANSACTION_TIMEOUT: round(self._seconds * 1000)}
        self._connection = replace(connection, properties=patient) if whole else connection
        # A later run on the same input takes over the id, and so ends what a killed one left open.
        digest = hashlib.sha256((whole or "").encode(errors="replace")).hexdigest()[:16]
        self._id = f"stream-scale.file.to.{address.topic}.{digest}" if whole else None
        self._began: float | None = None

    def __enter__(self) -> Self:
        topic = self._address.topic
        with ExitStack() as stack:
            client = stack.enter_context(self._connection.open(self._address.servers))
            if self._for_letters:
                ensure_lasting(client, topic, DEFAULT_LIMIT + LETTER_ROOM)
            else:
                ensure(client, topic, Blueprint())
            self.limit = TopicRules(client.config(topic)).limit
            committer = Committer(client, self._id, self.limit, _WRITE_SECONDS)
            self._committer = stack.enter_context(closing(committer))
            self._resources = stack.pop_all()
        return self

    def encode(self, batch: Decoded) -> Messages:
        blank = Messages.of(Spans.repeat(None, len(batch)))
        return scaled_messages(batch, blank, frozenset(), self.limit)

    def write(self, records: Messages) -> None:
        if self._began is not None and time.monotonic() - self._began > 0.8 * self._seconds:
            self._end(lambda producer: producer.commit(self._address.topic, {}, None))
            log.warning(
                "a transaction may last only %g s, so what was written to %s so far is committed: "
                "if this run fails now, another would repeat that part",
                *(self._seconds, self._address.topic),
            )
        if self._id and self._began is None:
            self._committer.submit(lambda producer: producer.begin())()
            self._began = time.monotonic()

        def deliver(producer: Producer) -> None:
            producer.send(Outgoing(self._address.topic, 0, records, by_key=True))
            producer.flush()

        began, self._began = self._began, None  # After a failure there is nothing left to end.
        self._committer.submit(deliver)()
        self._began = began

    def __exit__(self, failure: object, *_: object) -> None:
        with self._resources:
            if failure is None:
                self._end(lambda producer: producer.commit(self._address.topic, {}, None))
            else:
                with suppress(KafkaError):
                    self._end(lambda producer: producer.abort())

    def _end(self, ending: Work) -> None:
        if self._began is not None:
            self._began = None
            self._committer.submit(ending)()
