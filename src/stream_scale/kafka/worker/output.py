"""Where a batch's records go: the sink, or the dead-letter topic."""

import math
import time
from collections.abc import Mapping

from stream_scale.kafka.clients.protocol import Client, Outgoing
from stream_scale.kafka.errors import KafkaError
from stream_scale.kafka.topics import ensure, require, size_limit
from stream_scale.kafka.worker.options import WorkerOptions
from stream_scale.kafka.writer import scaled_messages
from stream_scale.records.bad_records import LETTER_ROOM, letters_as_messages
from stream_scale.records.batch import Decoded, Messages

_INHERITED = ("cleanup.policy", "max.message.bytes", "retention.ms")


class Sink:
    """The topic for scaled records. If it is missing, it is made like the source."""

    def __init__(self, client: Client, source: str, topic: str, options: WorkerOptions) -> None:
        self._client = client
        self._source = source
        self._topic = topic
        self._allow_expired = options.allow_gaps
        settings = client.config(source)
        inherited = {name: settings[name] for name in _INHERITED if name in settings}
        ensure(client, topic, require(client, source).partitions, inherited)
        self.refresh()

    def refresh(self) -> None:
        """Look again at partition counts and settings, which operators can change."""
        self._partitions = require(self._client, self._topic).partitions
        self._by_key = self._partitions != require(self._client, self._source).partitions
        settings = self._client.config(self._topic)
        self.limit = size_limit(settings)
        self._needs_keys = "compact" in settings.get("cleanup.policy", "")
        self._retention = _retention(settings)
        if (
            self._allow_expired
            or settings.get("message.timestamp.type") == "LogAppendTime"
            or self._retention >= _retention(self._client.config(self._source))
        ):
            self._retention = math.inf

    def route(self, given: Messages, batch: Decoded, stale: frozenset[str]) -> Outgoing:
        """The batch's good records, scaled. One that the sink would not take is made bad."""
        self._check_age(given)
        records = scaled_messages(batch, given, stale, self.limit)
        if self._needs_keys and (records.keys.sizes < 0).any():
            raise KafkaError(
                f"topic {self._topic} is compacted, so it takes no record without a key: "
                "use a sink with cleanup.policy=delete"
            )
        partition = given.partition % self._partitions
        return Outgoing(self._topic, partition, records, self._by_key)

    def _check_age(self, batch: Messages) -> None:
        """Kafka judges age by the timestamps that we keep, so a backfill could vanish at once."""
        if self._retention < math.inf and 0 < batch.timestamps.min() < (
            time.time() * 1000 - self._retention
        ):
            raise KafkaError(
                f"topic {self._topic} would delete the output at once: records keep their "
                f"timestamps, and these are older than its retention.ms={self._retention:.0f}. "
                "Raise that, or set its message.timestamp.type=LogAppendTime, or pass --allow-gaps"
            )


class DeadLetters:
    """The topic for bad records. Each keeps its key, bytes and headers, and says where and why."""

    def __init__(self, client: Client, source: str, topic: str) -> None:
        self._client = client
        self._source = source
        self.topic = topic
        self.refresh()

    def refresh(self) -> None:
        """Create the topic, also if an operator has deleted it to clear it."""
        client, source, topic = self._client, self._source, self.topic
        room = size_limit(client.config(source)) + LETTER_ROOM
        settings = {"cleanup.policy": "delete", "max.message.bytes": str(room)}
        self._partitions = ensure(client, topic, 1, settings).partitions
        self.limit = size_limit(client.config(topic))

    def route(self, batch: Decoded) -> Outgoing:
        partition = batch.partition % self._partitions
        return Outgoing(self.topic, partition, letters_as_messages(batch, self.limit))


def _retention(settings: Mapping[str, str]) -> float:
    milliseconds = int(settings.get("retention.ms", -1))
    deletes = "delete" in settings.get("cleanup.policy", "")
    return milliseconds if deletes and milliseconds >= 0 else math.inf
