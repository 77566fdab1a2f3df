"""The topic that a long-running job reads: which one it is, where to start, and what is left."""

import logging
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from stream_scale.errors import counted
from stream_scale.kafka.background import in_background
from stream_scale.kafka.clients.protocol import Client, Reader
from stream_scale.kafka.errors import ANEW, StalledError, StateError
from stream_scale.kafka.reader import before, held_spans, milliseconds, stable_ends
from stream_scale.kafka.topics import ids_differ, require
from stream_scale.kafka.worker.options import Since
from stream_scale.records.batch import Messages

log = logging.getLogger(__name__)

_QUICKEST_RECREATION = 0.05  # Seconds to delete, create, refill and fetch a topic, at the least.
_THIN_POLL_BYTES = 256 << 10
STALL_SECONDS = 6.0


class SourceTopic:
    """With `until_end`, `ends` has the offsets at which the job stops."""

    def __init__(
        self, client: Client, topic: str, *, until_end: bool = False, allow_gaps: bool = False
    ) -> None:
        self.client, self.topic, self._allow_gaps = client, topic, allow_gaps
        self._found, self._checked = require(client, topic), -math.inf
        self.id = self._found.id
        self.ends = stable_ends(client, topic) if until_end else None

    def check(self, *, fresh: bool = False) -> range:
        """Its partitions. Stops if it was recreated: a client would read on, at the old offset."""
        now = time.monotonic()
        if fresh or now - self._checked >= _QUICKEST_RECREATION:
            found = self.client.describe(self.topic)
            if found is None or ids_differ(found.id, self.id):
                fate = "it is gone" if found is None else f"its id is now {found.id}"
                raise StateError(
                    f"topic {self.topic} (id {self.id}) was deleted or recreated while it was "
                    f"read: {fate}. To read a new topic from its start, run with a new --group"
                )
            self._found, self._checked, self.id = found, now, found.id or self.id
        return range(self._found.partitions)

    @contextmanager
    def checking(self) -> Iterator[None]:
        """`check` while the block runs. Its error comes first, since it may explain the block's."""
        is_due = time.monotonic() - self._checked >= _QUICKEST_RECREATION
        checked = in_background(self.check) if is_due else None
        try:
            yield
        finally:
            if checked:
                checked.result()

    def in_sync(self) -> frozenset[int]:
        """The brokers that hold an in-sync replica of it."""
        self.check()
        return self._found.in_sync

    def to_read(self) -> range:
        """Its partitions, but for any that were added after its `ends` were taken."""
        return self.check()[: len(self.ends) if self.ends else None]

    def offsets_since(self, since: Since) -> dict[int, int]:
        """Each partition's first record from that time on, or else its end."""
        partitions = self.check()
        ends = self.client.offsets(self.topic, partitions, "stable")
        if since == "latest":
            return ends
        return ends | self.client.offsets(self.topic, partitions, milliseconds(since))

    def starts(self, offsets: Mapping[int, int | None]) -> dict[int, int]:
        """Where to read on from these offsets. A partition without one starts at its earliest."""
        held = held_spans(self.client, self.topic, offsets)
        for partition, offset in offsets.items():
            start, end = held[partition].start, held[partition].stop
            if offset is None or start <= offset <= end:
                continue
            where = f"the group is at offset {offset} of {self.topic}:{partition}"
            if offset > end:
                raise StateError(
                    f"{where}, which ends at {end}: the topic was recreated or "
                    "truncated. Stop the group and run stream-scale reset, which says what it "
                    f"would read again, or run with a new --group. {ANEW}"
                )
            lost = f"{counted(start - offset, 'offset')} {'is' if start - offset == 1 else 'are'}"
            gap = f"{where}, which now starts at {start}: {lost} gone"
            if not self._allow_gaps:
                raise StateError(
                    f"{gap}, deleted before they were read. Pass --allow-gaps to go on without "
                    "them, and raise the topic's retention or add workers"
                )
            log.warning("%s, since retention deleted them; going on without them", gap)
        return {p: max(offset or 0, held[p].start) for p, offset in offsets.items()}


class Intake:
    """One turn's reading, which never passes the origin's `ends`."""

    def __init__(self, origin: SourceTopic, reader: Reader, starts: Mapping[int, int]) -> None:
        self._origin, self._reader = origin, reader
        self.starts: dict[int, int] = {}
        self.paused: set[int] = set()
        self.ends = dict(origin.ends or {})
        self._waited = 0.0
        self._standing: dict[int, tuple[int, float]] = {}
        self.start(starts)

    def start(self, offsets: Mapping[int, int]) -> None:
        """Take on more partitions, or go on with paused ones."""
        if offsets:
            self._reader.start(offsets)
            self.starts = {**offsets, **self.starts}
            self.paused -= offsets.keys()

    def pause(self, partitions: set[int]) -> None:
        if running := partitions - self.paused:
            self._reader.pause(running)
            self.paused |= running

    def poll(self, limit: int, timeout: float) -> list[Messages]:
        began = time.monotonic()
        batches, ends = self._reader.poll(limit, timeout), self._origin.ends
        if sum(batch.values.size for batch in batches) < _THIN_POLL_BYTES:
            self._waited += time.monotonic() - began
        if ends is None:
            return batches
        kept = {b.partition: before(b, ends.get(b.partition, 0)) for b in batches}
        self.pause({p for p, b in zip(kept, batches, strict=True) if kept[p] is not b})
        return list(filter(None, kept.values()))

    def positions(self) -> dict[int, int]:
        """The next offset to read in each partition."""
        positions, ends = {p: self._reader.position(p) for p in self.starts}, self._origin.ends
        return (
            positions if ends is None else {p: min(positions[p], ends.get(p, 0)) for p in positions}
        )

    def unread(self) -> dict[int, int]:
        """The offsets that each partition still held, as of the last `look`."""
        return {p: max(self.ends.get(p, 0) - at, 0) for p, at in self.positions().items()}

    def is_done(self) -> bool:
        return self._origin.ends is not None and not any(self.unread().values())

    def look(self) -> dict[int, int]:
        """Ask the brokers where the partitions end, so that an outage is not taken for quiet."""
        self._origin.check()
        ends = self._origin.client.offsets(self._origin.topic, self.starts, "stable")
        if self._origin.ends is None:
            self.ends = ends
        self._check_movement()
        return ends

    def _check_movement(self) -> None:
        """Only time spent in thin polls counts: under a backlog, a partition may wait its turn."""
        standing, self._standing = self._standing, {}
        for partition, position in self.positions().items():
            if position < self.ends.get(partition, 0) and partition not in self.paused:
                then, since = standing.get(partition, (None, 0.0))
                since = since if then == position else self._waited
                self._standing[partition] = position, since
                if self._waited - since >= STALL_SECONDS:
                    raise StalledError(
                        f"{self._origin.topic}:{partition} has records, and none has come for "
                        f"{STALL_SECONDS:g} s"
                    )
