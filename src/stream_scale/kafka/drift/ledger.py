"""Where a monitor notes how far its closed windows reach.

Offsets are stored only at the edge of a window, so a monitor needs no other state: after a crash
or a handover, it reads the open window again.
"""

import logging
import time
from collections.abc import Mapping, Sequence

from stream_scale.drift import DriftMonitor
from stream_scale.kafka.clients.protocol import Outgoing
from stream_scale.kafka.commit import Committer
from stream_scale.kafka.drift.events import Window, events
from stream_scale.kafka.group import CHECK_SECONDS, Group
from stream_scale.kafka.intake import Origin
from stream_scale.kafka.observer import Observer
from stream_scale.kafka.reader import POLL_SECONDS
from stream_scale.kafka.topics import ensure

log = logging.getLogger(__name__)


class Ledger:
    """In memory, for a monitor that only looks."""

    lasting = False

    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._offsets: dict[int, int] = {}

    def await_lead(self, observer: Observer) -> Mapping[int, int | None]:
        """Wait until this monitor is the one to read, and return each partition's next offset."""
        return {partition: self._offsets.get(partition) for partition in self._origin.check()}

    def keep_lead(self) -> None:
        """Call before each poll. Raises `Interrupted`."""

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

    def __init__(self, group: Group, events_topic: str, monitor: DriftMonitor) -> None:
        self._group, self._origin = group, group.origin
        self._events_topic, self._monitor = events_topic, monitor
        ensure(group.origin.client, events_topic, 1)
        self._committer = Committer(group.origin.client, f"{group.name}.{group.origin.topic}.drift")

    def await_lead(self, observer: Observer) -> Mapping[int, int | None]:
        self._committer.close()
        if 0 not in self._group.join():
            self._stand_by(observer)
        self._committer.open()
        return self._group.member.committed(self._origin.check())

    def keep_lead(self) -> None:
        self._group.keep_alive()

    def note(self, windows: Sequence[Window], offsets: Mapping[int, int]) -> None:
        topic = self._origin.topic
        outgoing = Outgoing(self._events_topic, 0, events(windows, topic, self._monitor))
        self._committer.commit([outgoing], topic, offsets, self._group.membership)

    def close(self) -> None:
        self._committer.close()
        self._group.close()

    def _stand_by(self, observer: Observer) -> None:
        log.info("group %s: standing by while another monitor leads", self._group.name)
        while True:
            self._origin.check()
            observer.idle()
            next_check = time.monotonic() + CHECK_SECONDS
            while time.monotonic() < next_check:
                self._group.keep_alive(POLL_SECONDS)
