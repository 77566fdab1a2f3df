"""A member's place in its source: where it starts, how far it is, and when it is done."""

import logging
import math
import time
from collections.abc import Iterator

from stream_scale.kafka.clients.protocol import Client, Member
from stream_scale.kafka.errors import StateError, TransientError
from stream_scale.kafka.reader import before, stable_ends
from stream_scale.kafka.topics import require
from stream_scale.kafka.worker.options import WorkerOptions
from stream_scale.records.batch import Messages

log = logging.getLogger(__name__)

_QUICKEST_RECREATION = 0.05  # Seconds to delete, create, refill and fetch a topic, at the least.


def reset_command(group: str, topic: str, partition: int, target: str) -> str:
    return (
        f"kafka-consumer-groups.sh --bootstrap-server HOST:PORT --group {group} "
        f"--topic {topic}:{partition} --reset-offsets {target} --execute"
    )


class Progress:
    """Tracks each partition that the member is reading. After a failed commit, `resume` again."""

    def __init__(self, client: Client, topic: str, group: str, options: WorkerOptions) -> None:
        self._client = client
        self._topic = topic
        self._group = group
        self._allow_gaps = options.allow_gaps
        self._topic_id = require(client, topic).id
        self._ends = stable_ends(client, topic) if options.until_end else None
        self._checked = -math.inf
        self._done: dict[int, int] = {}
        self._elsewhere = set(self._ends or ())

    def check_topic(self) -> None:
        """Stop if the source was recreated: a client reads on in the new one, at the old offset."""
        now = time.monotonic()
        if now - self._checked < _QUICKEST_RECREATION:
            return
        found = self._client.describe(self._topic)
        if found is None or found.id != self._topic_id:
            fate = "it is gone" if found is None else f"its id is now {found.id}"
            raise StateError(
                f"topic {self._topic} (id {self._topic_id}) was deleted or recreated while the "
                f"worker ran: {fate}. To read a new topic from its start, run with a new --group"
            )
        self._checked = now

    def resume(self, member: Member, committed: dict[int, int | None]) -> None:
        """Start these partitions at the group's offsets, or a new one at its earliest."""
        self._member = member
        earliest = self._client.offsets(self._topic, committed, "earliest")
        latest = self._client.offsets(self._topic, committed, "latest")
        starts = {p: self._start(p, committed[p], earliest[p], latest[p]) for p in committed}
        self._done = {p: starts[p] if at is None else at for p, at in committed.items()}
        self._member.start(starts)

    def within_end(self, batches: list[Messages]) -> Iterator[Messages]:
        """The batches, without what came after the end that we are reading up to."""
        for batch in batches:
            kept = batch if self._ends is None else before(batch, self._end(batch.partition))
            if kept is not batch:
                self._member.pause([batch.partition])
            if kept:
                yield kept

    def advance(self) -> dict[int, int]:
        """The next offsets of the partitions that have moved since the last call, to commit."""
        positions = {p: self._member.position(p) for p in self._done}
        if self._ends is not None:
            positions = {p: min(position, self._end(p)) for p, position in positions.items()}
        moved = {p: at for p, at in positions.items() if at > self._done[p]}
        self._done |= moved
        return moved

    def read_to_end(self) -> bool:
        return self._ends is not None and all(
            self._member.position(p) >= self._end(p) for p in self._done
        )

    def group_is_done(self) -> bool:
        """Whether the other members have reached the end too. A dead one's share comes to us."""
        others = self._elsewhere - self._done.keys()
        earliest = self._client.offsets(self._topic, others, "earliest")
        for partition, offset in self._member.committed(others).items():
            if (earliest[partition] if offset is None else offset) >= self._end(partition):
                self._elsewhere.remove(partition)
        return self._elsewhere <= self._done.keys()

    def lag(self) -> dict[int, int]:
        ends = self._client.offsets(self._topic, self._done, "stable")
        return {p: max(ends[p] - offset, 0) for p, offset in self._done.items()}

    def _end(self, partition: int) -> int:
        return (self._ends or {}).get(partition, 0)

    def _start(self, partition: int, committed: int | None, earliest: int, latest: int) -> int:
        if committed is None:
            return earliest
        if earliest <= committed <= latest:
            return committed
        if self._member.committed([partition])[partition] != committed:
            raise TransientError(f"partition {partition} has moved to another worker")
        where = f"group {self._group} is at offset {committed} of {self._topic}:{partition}"
        if committed > latest:
            raise StateError(
                f"{where}, which ends at {latest}: the topic was recreated or truncated. Run with "
                f"a new --group, or stop all workers and run: "
                f"{reset_command(self._group, self._topic, partition, '--to-earliest')}"
            )
        gap = f"{where}, which now starts at {earliest}: {earliest - committed} offsets are gone"
        if not self._allow_gaps:
            raise StateError(
                f"{gap}, deleted before they were read. Pass --allow-gaps to go on without them, "
                "and raise the topic's retention or add workers"
            )
        log.warning("%s; going on without them", gap)
        return earliest
