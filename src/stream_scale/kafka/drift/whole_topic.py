"""Reading every partition of a topic as one stream in time order."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping

from stream_scale.kafka.clients.protocol import Client, Reader
from stream_scale.kafka.drift.interleave import Interleaver, Readings
from stream_scale.kafka.errors import StateError
from stream_scale.kafka.reader import POLL_SECONDS, before
from stream_scale.kafka.topics import require
from stream_scale.records.batch import Messages

log = logging.getLogger(__name__)

_HELD_VALUES = 2_000_000
_LEAST_HELD = 64
_POLL_LIMIT = 10_000
_LOOK_SECONDS = 1.0


class WholeTopic:
    """Waits for the slowest partition, in bounded memory, unless that one is idle.

    A partition is idle once it has been read to its end and then silent for `idle_seconds`.
    `width` is the number of features. With `ends`, reading stops at those offsets.
    """

    def __init__(
        self,
        client: Client,
        reader: Reader,
        topic: str,
        decode: Callable[[Messages], Readings],
        *,
        width: int,
        idle_seconds: float,
        ends: Mapping[int, int] | None,
    ) -> None:
        self._client, self._reader, self._topic, self._decode = client, reader, topic, decode
        self._topic_id = require(client, topic).id
        self._room = _HELD_VALUES // (width + 3)
        self._idle_seconds = idle_seconds
        self._bounded, self._ends = ends is not None, dict(ends or {})
        self._interleaver = Interleaver()
        self._heard: dict[int, float] = {}
        self._paused: set[int] = set()
        self._idle: set[int] = set()
        self._latest = -math.inf
        self._looked = -math.inf
        self._done = False
        self.starts: dict[int, int] = {}

    def start(self, offsets: Mapping[int, int]) -> None:
        self._reader.start(offsets)
        self.starts |= offsets
        self._heard |= dict.fromkeys(offsets, time.monotonic())

    def poll(self) -> Readings | None:
        """The next records, if any are due."""
        if time.monotonic() - self._looked >= _LOOK_SECONDS:
            self._look()
        limit = max(min(_POLL_LIMIT, self._room // 4), 1)
        for batch in self._reader.poll(limit, POLL_SECONDS):
            partition = batch.partition
            self._heard[partition] = time.monotonic()
            self._idle.discard(partition)
            if kept := before(batch, self._ends[partition]) if self._bounded else batch:
                self._interleaver.add(partition, self._decode(kept))

        unread = self.lag()
        finished = {p for p, count in unread.items() if self._bounded and not count}
        awaited = {p: unread[p] for p in unread.keys() - finished - self._idle}
        share = max(self._room // len(unread), _LEAST_HELD)
        held = self._interleaver.held
        due = self._interleaver.release(awaited, {p for p in awaited if held(p) >= share // 2})
        self._pause(finished | {p for p in unread if held(p) >= share})
        self._resume({p for p in self._paused - finished if held(p) < share // 2})
        self._done = finished == unread.keys()
        if due is not None:
            self._latest = float(due.times[-1])
        return due

    def to_the_end(self) -> Iterator[Readings]:
        while not self.is_done():
            if (readings := self.poll()) is not None:
                yield readings

    def lag(self) -> dict[int, int]:
        """The offsets that are still to be read in each partition."""
        return {p: max(self._ends.get(p, 0) - self._reader.position(p), 0) for p in self.starts}

    def is_done(self) -> bool:
        return self._done

    def silent_time(self) -> float | None:
        """While every partition is idle: the event time that the silence has brought us to."""
        if self._idle != self.starts.keys() or self._latest == -math.inf:
            return None
        return self._latest + self._looked - max(self._heard.values()) - self._idle_seconds

    def _look(self) -> None:
        """Ask the broker, so that an outage or a slow fetch is never taken for idleness."""
        asked = time.monotonic()
        found = self._client.describe(self._topic)
        if found is None or found.id != self._topic_id:
            raise StateError(f"topic {self._topic} was deleted or recreated while it was watched")
        if not self._bounded:
            if added := set(range(found.partitions)) - self.starts.keys():
                log.info("topic %s has new partitions: %s", self._topic, sorted(added))
                self.start(self._client.offsets(self._topic, added, "earliest"))
            self._ends = self._client.offsets(self._topic, self.starts, "stable")
            quiet = {p for p, heard in self._heard.items() if asked - heard >= self._idle_seconds}
            self._idle = {p for p, count in self.lag().items() if p in quiet and not count}
        self._looked = asked

    def _pause(self, partitions: set[int]) -> None:
        if running := partitions - self._paused:
            self._reader.pause(running)
            self._paused |= running

    def _resume(self, partitions: set[int]) -> None:
        if partitions:
            self._reader.start({p: self._reader.position(p) for p in partitions})
            self._paused -= partitions
