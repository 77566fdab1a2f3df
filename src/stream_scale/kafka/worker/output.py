"""Where a batch's records go: the sink, or the dead-letter topic."""

import logging
import math
import time

import numpy as np

from stream_scale.kafka.clients.protocol import Client, Outgoing
from stream_scale.kafka.errors import KafkaError
from stream_scale.kafka.topic_rules import TopicRules
from stream_scale.kafka.topics import ensure_lasting, ensure_like, require
from stream_scale.kafka.worker.options import WorkerOptions
from stream_scale.kafka.writer import scaled_messages
from stream_scale.records.bad_records import LETTER_ROOM, letters_as_messages
from stream_scale.records.batch import Decoded, Messages

log = logging.getLogger(__name__)

_FEW_STRAGGLERS = 100


class Sink:
    """The topic for scaled records. If it is missing, it is made like the source."""

    def __init__(self, client: Client, source: str, topic: str, options: WorkerOptions) -> None:
        self._client, self._source, self.topic = client, source, topic
        self._allow_expired = options.allow_gaps
        ensure_like(client, topic, source)

    def refresh(self) -> None:
        """Look again at partition counts and settings, which operators can change."""
        self._partitions = require(self._client, self.topic).partitions
        self._by_key = self._partitions != require(self._client, self._source).partitions
        self._rules = TopicRules(self._client.config(self.topic))
        self.limit = self._rules.limit
        source = TopicRules(self._client.config(self._source))
        # Records that the source itself is about to delete are no loss to a sink that is like it.
        self._expiring = (
            source.oldest_held if self._rules.retention >= source.retention else math.inf
        )

    def route(self, given: Messages, batch: Decoded, stale: frozenset[str]) -> Outgoing:
        """The batch's good records, scaled. One that the sink would not take is made bad."""
        partition = given.partition % self._partitions
        self._check_age(given, partition)
        for row, cause in self._rules.refusals(given).items():
            batch.refuse(row, f"topic {self.topic} {cause}")
        records = scaled_messages(batch, given, stale, self.limit)
        return Outgoing(self.topic, partition, records, self._by_key)

    def _check_age(self, batch: Messages, partition: int) -> None:
        """Kafka judges age by the timestamps that we keep, so a backfill could vanish at once.

        A few old records among new ones are safe, since they share their segment.
        """
        now, oldest = time.time() * 1000, self._rules.oldest_kept
        if self._allow_expired or batch.timestamps.min() >= now - oldest:
            return
        ages = now - batch.timestamps[batch.timestamps > 0]
        doomed = np.count_nonzero((oldest < ages) & (ages <= self._expiring))
        if doomed < _FEW_STRAGGLERS and (
            2 * doomed <= len(batch)
            or self._client.offsets(self.topic, [partition], int(now - oldest))
        ):
            return
        raise KafkaError(
            f"topic {self.topic} would delete the output at once: records keep their timestamps, "
            f"and these are older than its retention.ms={self._rules.retention:.0f}. "
            "Raise that, or set its message.timestamp.type=LogAppendTime, or pass --allow-gaps"
        )


class DeadLetters:
    """The topic for bad records. Each keeps its key, bytes and headers, and says where and why."""

    def __init__(self, client: Client, source: str, topic: str) -> None:
        self._client, self._source, self.topic = client, source, topic
        self._has_warned = False

    def refresh(self) -> None:
        """Create the topic, also if an operator has deleted it to clear it."""
        client, source, topic = self._client, self._source, self.topic
        room = TopicRules(client.config(source)).limit + LETTER_ROOM
        self._partitions = ensure_lasting(client, topic, room, source).partitions
        self._rules = TopicRules(client.config(topic))
        self.limit = self._rules.limit

    def route(self, batch: Decoded) -> Outgoing:
        if self._rules.is_bounded and not self._has_warned:
            self._has_warned = True
            log.warning(
                "topic %s will delete its dead letters in time: to keep them until they are dealt "
                "with, set its retention.ms and retention.bytes to -1",
                self.topic,
            )
        partition = batch.partition % self._partitions
        return Outgoing(self.topic, partition, letters_as_messages(batch, self.limit))
