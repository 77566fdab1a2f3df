"""The life of a job in a consumer group, for workers and drift monitors alike.

A job runs in turns. A turn joins the group, fences earlier writers, reads the group's offsets and
goes on from them. Any rebalance or failure ends it, and the next one starts from the last commit.
"""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from stream_scale.kafka.clients.protocol import Member
from stream_scale.kafka.errors import OutOfRangeError, StateError, TransientError
from stream_scale.kafka.intake import Origin
from stream_scale.kafka.observer import Observer
from stream_scale.kafka.reader import POLL_SECONDS
from stream_scale.records.codec import TryAgain

log = logging.getLogger(__name__)

JOIN_SECONDS = 20.0
CHECK_SECONDS = 5.0
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.1, 2.0
_SOUND_TURN_SECONDS = 15.0


class Interrupted(Exception):
    """The assignment has changed, or we were asked to stop."""


def take_turns(turn: Callable[[], None], observer: Observer, stop: threading.Event) -> None:
    """Call `turn` until it returns or `stop` is set, with exponential backoff after failures."""
    backoff = _FIRST_BACKOFF
    while not stop.is_set():
        began = time.monotonic()
        try:
            turn()
            return
        except Interrupted:
            continue
        except (TransientError, OutOfRangeError, TryAgain) as error:
            log.warning("%s; starting over from the last commit", error)
            observer.recovering(str(error))
        if time.monotonic() - began > _SOUND_TURN_SECONDS:
            backoff = _FIRST_BACKOFF
        stop.wait(backoff)
        backoff = min(2 * backoff, _LONGEST_BACKOFF)


class Group:
    """One member of the group `name`. `membership` lets the broker fence the turn's commits."""

    def __init__(self, origin: Origin, name: str, stop: threading.Event) -> None:
        self.origin, self.name, self.stop = origin, name, stop
        self._member: Member | None = None

    @property
    def member(self) -> Member:
        self._member = self._member or self.origin.client.member(self.origin.topic, self.name)
        return self._member

    def join(self) -> list[int]:
        """Wait for an assignment, and return it with every partition paused."""
        member, deadline = self.member, time.monotonic() + JOIN_SECONDS
        member.poll(1, 0)
        member.pause(member.assignment().partitions)
        while not (assignment := member.assignment()).settled:
            if self.stop.is_set():
                raise Interrupted
            if time.monotonic() >= deadline:
                # After a broker restart, librdkafka's member can stay out of its group for good.
                self.close()
                raise TransientError(f"group {self.name} assigned nothing in {JOIN_SECONDS:g} s")
            member.poll(1, POLL_SECONDS)
        self._serial, self.membership = assignment.serial, member.membership()
        return sorted(assignment.partitions)

    @contextmanager
    def offsets(self, partitions: Collection[int]) -> Iterator[dict[int, int | None]]:
        """The group's next offsets. A misfit found in the block counts if they stood still."""
        committed = self.member.committed(partitions)
        try:
            yield committed
        except StateError:
            if self.member.committed(partitions) != committed:
                raise TransientError("a partition has moved to another member") from None
            raise

    def check_assignment(self) -> None:
        """Call after each poll of the member, before using what it brought."""
        if self.member.assignment().serial != self._serial:
            raise Interrupted

    def keep_alive(self, timeout: float = 0) -> None:
        """Stay in the group while every partition is paused."""
        self.member.poll(1, timeout)
        self.check_assignment()
        if self.stop.is_set():
            raise Interrupted

    def close(self) -> None:
        member, self._member = self._member, None
        if member is not None:
            member.close()
