"""Finds out how a topic's records are compressed, which librdkafka tells only in its debug log."""

import re
import time
from concurrent.futures import Future, wait
from contextlib import closing
from typing import Any

import confluent_kafka

from stream_scale.kafka.background import in_background
from stream_scale.kafka.clients.confluent.library import Library
from stream_scale.kafka.clients.protocol import CODECS, TIMEOUT
from stream_scale.records.batch import Messages

_ENQUEUED = re.compile(r"Enqueue [1-9].* (\w+)\)")


class CompressionProbe:
    """Reads a few records a second time, with that log on. It would slow a consumer that stays.

    Producers leave small batches uncompressed. So while it finds no codec, it looks again each
    time that the count of records has grown tenfold, without holding up the caller.
    """

    def __init__(self, library: Library, settings: dict[str, Any]) -> None:
        self._library = library
        self._settings = {**settings, "debug": "fetch", "log_level": 7}
        self._codec = "none"
        self._looking: Future[None] | None = None
        self._seen = self._next_look = 0

    def codec(self, batch: Messages) -> str:
        self._seen += len(batch)
        if self._codec == "none" and self._seen > self._next_look:
            is_first, self._next_look = not self._next_look, 10 * self._seen
            place = confluent_kafka.TopicPartition(
                batch.source, batch.partition, int(batch.offsets[0])
            )
            self._looking = in_background(lambda: self._look(place))
            if is_first:
                self.finish()
        return self._codec

    def finish(self) -> None:
        """Wait for a look that is under way. One that fails finds no codec."""
        if self._looking:
            wait([self._looking], TIMEOUT)

    def _look(self, place: confluent_kafka.TopicPartition) -> None:
        lines: list[str] = []
        consumer = self._library.build(
            confluent_kafka.Consumer, "consumer", self._settings, lines.append
        )
        with closing(consumer):
            consumer.assign([place])
            deadline = time.monotonic() + TIMEOUT
            while time.monotonic() < deadline:
                consumer.poll(0.005)
                if found := [match[1] for match in map(_ENQUEUED.search, lines) if match]:
                    self._codec = next((name for name in found if name in CODECS), "none")
                    return
