"""Reading every partition of a topic as one stream in time order."""

import logging
import math
import time
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from stream_scale.kafka.drift.interleave import FUTURE_SECONDS, Interleaver, Readings
from stream_scale.kafka.intake import Intake, SourceTopic
from stream_scale.kafka.reader import POLL_LIMIT, POLL_SECONDS
from stream_scale.records.batch import Messages

log = logging.getLogger(__name__)

_HELD_VALUES = 2_000_000
_LEAST_HELD = 64
_MOST_LEAD = 10_000  # Records from the future outvote the others after this many.
_LOOK_SECONDS = 1.0


class WholeTopic:
    """Waits for the slowest partition, in bounded memory, unless that one is idle.

    A partition is idle once it has been read to its end and then silent for `idle_seconds`.
    `width` is the number of features.
    """

    def __init__(
        self,
        origin: SourceTopic,
        intake: Intake,
        decode: Callable[[Messages], Readings],
        width: int,
        idle_seconds: float,
    ) -> None:
        self._origin, self.intake, self._decode = origin, intake, decode
        self._room = _HELD_VALUES // (width + 3)
        self._idle_seconds, self._bounded = idle_seconds, origin.ends is not None
        self._interleaver = Interleaver()
        self._heard = dict.fromkeys(intake.starts, time.monotonic())
        self._idle: set[int] = set()
        self._latest = self._looked = -math.inf
        self._present_lead = 0

    def poll(self) -> Readings | None:
        """The next records, if any are due."""
        if time.monotonic() - self._looked >= _LOOK_SECONDS:
            self._look()
        intake, limit = self.intake, max(min(POLL_LIMIT, self._room // 4), 1)
        for batch in intake.poll(limit, POLL_SECONDS):
            partition = batch.partition
            self._heard[partition] = time.monotonic()
            self._idle.discard(partition)
            self._interleaver.add(partition, self._decode(batch))

        unread = intake.unread()
        finished = {p for p, count in unread.items() if self._bounded and not count}
        awaited = {p: unread[p] for p in unread.keys() - finished - self._idle}
        share = max(self._room // len(unread), _LEAST_HELD)
        held = self._interleaver.held
        due = self._interleaver.release(awaited, {p for p in awaited if held(p) >= share // 2})
        intake.pause(finished | {p for p in unread if held(p) >= share})
        if relieved := {p for p in intake.paused - finished if held(p) < share // 2}:
            intake.start({p: at for p, at in intake.positions().items() if p in relieved})
        if due is not None:
            self._note_time(due.times)
        return due

    def to_the_end(self) -> Iterator[Readings]:
        while not self.intake.is_done():
            if (readings := self.poll()) is not None:
                yield readings

    def is_silent(self) -> bool:
        return self._idle == self._heard.keys()

    def silent_time(self, reached: float) -> float:
        """The event time that a silence has brought us to. An earlier run had `reached` a time."""
        if self._latest == -math.inf:
            return time.time()
        lasted = self._looked - max(self._heard.values()) - self._idle_seconds
        return max(self._latest, reached) + lasted

    def _note_time(self, times: NDArray[np.float64]) -> None:
        """Silence counts from the last record, unless that is from the future and most are not."""
        present = times[times <= time.time() + FUTURE_SECONDS]
        self._present_lead = min(self._present_lead + 2 * len(present) - len(times), _MOST_LEAD)
        if self._present_lead < 0:
            self._latest, self._present_lead = float(times[-1]), 0
        elif len(present):
            self._latest = float(present[-1])

    def _look(self) -> None:
        asked, origin = time.monotonic(), self._origin
        if added := sorted(origin.to_read() - self._heard.keys()):
            log.info("topic %s has new partitions: %s", origin.topic, added)
            self.intake.start(origin.starts(dict.fromkeys(added)))
            self._heard |= dict.fromkeys(added, asked)
        self.intake.look()
        if not self._bounded:
            quiet = {p for p, heard in self._heard.items() if asked - heard >= self._idle_seconds}
            self._idle = {
                p for p, count in self.intake.unread().items() if p in quiet and not count
            }
        self._looked = asked
