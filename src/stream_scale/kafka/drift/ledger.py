"""Where a monitor notes how far its closed windows reach.

Offsets are stored only at the edge of a window, so a monitor needs no other state: after a crash
or a handover, it reads the open window again.
"""

import logging
import threading
import time
from collections.abc import Collection, Mapping, Sequence

from stream_scale.drift import DriftMonitor
from stream_scale.kafka.clients.protocol import Client, Outgoing
from stream_scale.kafka.commit import Committer
from stream_scale.kafka.drift.events import Window, events
from stream_scale.kafka.observer import Observer
from stream_scale.kafka.reader import POLL_SECONDS
from stream_scale.kafka.topics import ensure, require

log = logging.getLogger(__name__)

_CHECK_SECONDS = 5.0


class Reassigned(Exception):
    """The group has changed, so another monitor may lead now."""


class Ledger:
    """In memory, for a monitor that only looks."""

    lasting = False

    def __init__(self) -> None:
        self._offsets: dict[int, int] = {}

    def await_lead(self, stop: threading.Event, observer: Observer) -> None:
        """Return when this monitor is the one to read, or is stopped."""

    def keep_lead(self) -> None:
        """Call before each poll. Raises `Reassigned`."""

    def offsets(self, partitions: Collection[int]) -> Mapping[int, int | None]:
        return {partition: self._offsets.get(partition) for partition in partitions}

    def note(self, windows: Sequence[Window], offsets: Mapping[int, int]) -> None:
        self._offsets |= offsets

    def close(self) -> None:
        pass


class GroupLedger(Ledger):
    """In a consumer group, in one transaction with the windows' events.

    The member that is assigned partition 0 leads, and reads all partitions with a reader of its
    own. The broker checks a commit's generation, not its partitions, so it fences a stale leader.
    """

    lasting = True

    def __init__(
        self, client: Client, topic: str, group: str, events_topic: str, monitor: DriftMonitor
    ) -> None:
        self._client, self._topic, self._group = client, topic, group
        self._events_topic, self._monitor = events_topic, monitor
        ensure(client, events_topic, 1)
        self._member = client.member(topic, group)
        self._committer = Committer(client, f"{group}.{topic}.drift")

    def await_lead(self, stop: threading.Event, observer: Observer) -> None:
        self._committer.close()
        standing_by, next_check = False, time.monotonic() + _CHECK_SECONDS
        while not stop.is_set():
            self._member.poll(1, POLL_SECONDS)
            assignment = self._member.assignment()
            if assignment.settled and 0 in assignment.partitions:
                self._serial = assignment.serial
                self._committer.open()
                return
            if assignment.settled and not standing_by:
                log.info("group %s: standing by while another monitor leads", self._group)
                standing_by, next_check = True, 0.0
            if time.monotonic() >= next_check:
                require(self._client, self._topic)
                next_check = time.monotonic() + _CHECK_SECONDS
                if assignment.settled:
                    observer.idle()

    def keep_lead(self) -> None:
        self._member.poll(1, 0)
        if self._member.assignment().serial != self._serial:
            raise Reassigned
        self._membership = self._member.membership()

    def offsets(self, partitions: Collection[int]) -> Mapping[int, int | None]:
        return self._member.committed(partitions)

    def note(self, windows: Sequence[Window], offsets: Mapping[int, int]) -> None:
        outgoing = Outgoing(self._events_topic, 0, events(windows, self._topic, self._monitor))
        self._committer.commit([outgoing], self._topic, offsets, self._membership)

    def close(self) -> None:
        self._committer.close()
        self._member.close()
