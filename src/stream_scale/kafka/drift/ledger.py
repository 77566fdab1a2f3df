"""Where a monitor notes how far its closed windows reach.

Offsets are stored only at the edge of a window, so after a crash or a handover, a monitor reads
the open window again. Its only other state is how much of a silence it has reported.
"""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence

from stream_scale.drift import DriftMonitor
from stream_scale.kafka.bookmarks import ToldSilence
from stream_scale.kafka.clients.protocol import BATCH_BYTES, Outgoing
from stream_scale.kafka.drift.events import Window, events
from stream_scale.kafka.group import CHECK_SECONDS, Group
from stream_scale.kafka.intake import SourceTopic
from stream_scale.kafka.observer import Observer
from stream_scale.kafka.reader import POLL_SECONDS
from stream_scale.kafka.topics import Blueprint, ensure
from stream_scale.kafka.turns import take_turns

log = logging.getLogger(__name__)


class Ledger:
    """In memory, for a monitor that only looks."""

    lasting = False

    def __init__(self, origin: SourceTopic) -> None:
        self._origin = origin
        self._offsets: dict[int, int] = {}
        self._silence: ToldSilence | None = None

    def run(self, turn: Callable[[], None], observer: Observer, stop: threading.Event) -> None:
        take_turns(turn, observer, stop)

    def await_lead(self) -> Mapping[int, int | None]:
        """Wait until this monitor is the one to read, and return each partition's next offset."""
        return {partition: self._offsets.get(partition) for partition in self._origin.to_read()}

    def keep_lead(self) -> None:
        """Call before each poll. Raises `Interrupted`."""

    def last_silence(self) -> ToldSilence | None:
        return self._silence

    def note(
        self, windows: Sequence[Window], offsets: Mapping[int, int], silence: ToldSilence | None
    ) -> None:
        self._offsets |= offsets
        self._silence = silence or self._silence


class GroupLedger(Ledger):
    """In a consumer group, in one transaction with the windows' events.

    The member that is assigned partition 0 leads, and reads all partitions with a reader of its
    own. The broker checks a commit's generation, not its partitions, so it fences a stale leader.
    """

    lasting = True

    def __init__(
        self, group: Group, events_topic: str, monitor: DriftMonitor, *, has_since: bool
    ) -> None:
        self._group, self._origin = group, group.origin
        self._events_topic, self._monitor = events_topic, monitor
        self._has_since = has_since
        ensure(group.origin.client, events_topic, Blueprint(like=group.origin.topic))

    def run(self, turn: Callable[[], None], observer: Observer, stop: threading.Event) -> None:
        self._group.run(turn)

    def await_lead(self) -> Mapping[int, int | None]:
        if 0 not in self._group.join():
            self._stand_by()
        self._group.open(["drift"], [self._events_topic], BATCH_BYTES)
        with self._group.offsets(self._origin.to_read()) as committed:
            if not self._has_since:
                self._group.check_new(committed, self._events_topic)
            return committed

    def keep_lead(self) -> None:
        self._group.keep_alive()

    def last_silence(self) -> ToldSilence | None:
        return self._group.bookmarks.read_silence(self._group.keep_alive)

    def note(
        self, windows: Sequence[Window], offsets: Mapping[int, int], silence: ToldSilence | None
    ) -> None:
        topic = self._origin.topic
        outgoing = [Outgoing(self._events_topic, 0, events(windows, topic, self._monitor))]
        if silence:
            outgoing.append(self._group.bookmarks.outgoing_silence(silence))
        self._group.commit(outgoing, offsets)()

    def _stand_by(self) -> None:
        log.info("group %s: standing by while another monitor leads", self._group.name)
        while True:
            self._origin.check()
            self._group.observer.idle()
            next_check = time.monotonic() + CHECK_SECONDS
            while time.monotonic() < next_check:
                self._group.keep_alive(POLL_SECONDS)
