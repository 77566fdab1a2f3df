"""Where one window ends and the next begins. No values are kept here."""

import math
from dataclasses import dataclass

import numpy as np

from stream_scale.errors import DataError
from stream_scale.panes.levels import Floats

_LOOK_AHEAD = 16_384
_MANY = 20  # So many records bear out a time that lies more than one window from the last.
_SETTLED = 1000  # After so many since a jump, it takes as many again to go back.
_EDGE = 0.1  # The share of a time window that may go unseen before it counts as partial.

Stretch = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Span:
    """What a window covered. Times are seconds since the epoch, or None if there were none.

    `seen` is the part of a time window in which the stream is known to have run, if that is not
    all of it. `gap` is a stretch without records that came before.
    """

    records: int
    start: float | None
    end: float | None
    late: int
    partial: bool
    seen: Stretch | None = None
    gap: Stretch | None = None


def check_order(late: int, records: int) -> None:
    """Refuse a stream that windows of time cannot make sense of."""
    if late > records / 2:
        raise DataError(
            f"{late:,} of {records:,} records came after their window had closed: sort them by "
            "time, oldest first, or use windows by count"
        )


class CountWindows:
    """Windows of a fixed number of records."""

    records: int
    _first: float
    _last: float

    def __init__(self, size: int) -> None:
        self._size = size
        self.reset(at_edge=False)

    def excludes(self, t: float | None) -> bool:
        """Whether the open window must close before a record of this time."""
        return False

    def has_ended(self, t: float) -> bool:
        """Whether the open window must close now that the clock shows this time."""
        return False

    def is_full(self) -> bool:
        """Whether the open window must close now."""
        return self.records == self._size

    def add_one(self, t: float | None) -> bool:
        """Return whether the window is now full."""
        self.records += 1
        if t is not None:
            self._first, self._last = min(self._first, t), max(self._last, t)
        return self.records == self._size

    def add_many(self, available: int, times: Floats | None) -> int:
        """Take as many of the next records as belong to the open window, and say how many."""
        taken = min(available, self._size - self.records)
        self.records += taken
        if times is not None:
            self._first = float(times[:taken].min(initial=self._first))
            self._last = float(times[:taken].max(initial=self._last))
        return taken

    def close(self, *, cut_short: bool, before: float | None = None) -> Span:
        timed = self._first <= self._last
        start, end = (self._first, self._last) if timed else (None, None)
        span = Span(self.records, start, end, late=0, partial=cut_short)
        self.reset(at_edge=True)
        return span

    def reset(self, *, at_edge: bool) -> None:
        self.records = 0
        self._first, self._last = math.inf, -math.inf


class TimeWindows:
    """Windows of a fixed length, counted from the epoch. A late record joins the open window.

    A record that jumps over a whole window is followed at once. If the records after it lie well
    before it, its clock was wrong, and the windows go back. They are then `wary`: until a window
    passes without such a record, those that jump join the open window, unless most records do.
    """

    records: int
    _slot: float  # The open window's start, over its length.
    _first: float
    _last: float
    _late: int
    _strays: int  # Records of the open window that lie beyond it.
    _behind: int  # By how many, of late, records from well before it outnumber the others,
    _ahead: int  # and likewise the strays.
    _since_jump: int
    _gap: Stretch | None
    _at_edge: bool  # Whether we know that no record of the open window went unseen.

    def __init__(self, seconds: float) -> None:
        self._length = seconds
        self.reset(at_edge=False)

    def excludes(self, t: float) -> bool:
        """Whether the open window must close before a record of this time."""
        slot = t // self._length
        return self.records > 0 and slot > self._slot and not self._is_stray(slot)

    def has_ended(self, t: float) -> bool:
        """Whether the open window must close now that the clock shows this time."""
        return self.records > 0 and t // self._length > self._slot

    def is_full(self) -> bool:
        return False

    def add_one(self, t: float) -> None:
        slot = t // self._length
        if not self.records:
            self._begin(t, slot)
        self.records += 1
        if slot == self._slot and t >= self._last and not (self._behind or self._ahead):
            self._since_jump += 1  # The usual case, which the rest would also get right.
            self._first, self._last = t if t < self._first else self._first, t
            return
        self._behind = self._behind + 1 if slot < self._slot - 1 else max(self._behind - 1, 0)
        self._ahead = self._ahead + 1 if slot > self._slot else max(self._ahead - 1, 0)
        self._strays += slot > self._slot
        self._late += slot < self._slot
        if slot == self._slot:
            self._since_jump += 1
            self._first, self._last = min(self._first, t), max(self._last, t)
        elif self._behind >= (_MANY if self._since_jump < _SETTLED else _SETTLED):
            self._slot, self._first, self._last = slot, t, t
            self._behind = self._since_jump = 0
            self._gap, self._wary, self._strays, self._after_gap = None, True, 1, True

    def add_many(self, available: int, times: Floats) -> int:
        """Take some of the next records, of which the first belongs here, and say how many."""
        slot = times[0] // self._length
        if not self.records or self._behind or self._ahead or abs(slot + 0.5 - self._slot) > 1:
            self.add_one(float(times[0]))
            return 1
        size = min(max(4 * self.records, 256), _LOOK_AHEAD)
        slots = times[:size] // self._length
        taken = int(np.argmax((slots > self._slot) | (slots < self._slot - 1))) or len(slots)
        own = times[:taken][slots[:taken] == self._slot]
        self.records += taken
        self._late += taken - len(own)
        self._since_jump += len(own)
        self._first = float(own.min(initial=self._first))
        self._last = float(own.max(initial=self._last))
        return taken

    def close(self, *, cut_short: bool, before: float | None = None) -> Span:
        """`before` is the time of the record that closes the window, if one does."""
        start, end = self._slot * self._length, (self._slot + 1) * self._length
        margin = _EDGE * self._length
        jumps = before is not None and before >= end + self._length
        ended_early = self._last < end - margin and (cut_short or jumps)
        began_late = self._first > start + margin and self._after_gap
        seen = None
        if (began_late or ended_early) and self._first <= self._last:
            seen = self._first if began_late else start, self._last if ended_early else end
        partial = self._began_late or (ended_early and cut_short)
        gap = None
        if self._since_jump >= _MANY:
            gap, self._gap = self._gap, None
        span = Span(self.records, start, end, self._late, partial, seen, gap)
        self._at_edge = not cut_short
        self._wary &= self._strays > 0 and not jumps
        self._open(self._slot + self._at_edge)
        return span

    def reset(self, *, at_edge: bool) -> None:
        self._at_edge, self._wary = at_edge, False
        self._behind = self._since_jump = 0
        self._gap = None
        self._open(-math.inf)

    def _is_stray(self, slot: float) -> bool:
        return self._wary and slot > self._slot + 1 and self._ahead < _MANY

    def _begin(self, t: float, slot: float) -> None:
        """Take note of a window's first record."""
        if not self._at_edge:
            self._began_late, self._at_edge = t / self._length - slot > _EDGE, True
            self._after_gap = True
        elif slot > self._slot > -math.inf:
            gap = self._slot * self._length, slot * self._length
            # Of several gaps with only a few records between them, the longest speaks for all.
            self._gap = max(gap, self._gap or gap, key=lambda each: each[1] - each[0])
            self._after_gap, self._since_jump = True, 0
        self._slot = max(self._slot, slot)

    def _open(self, slot: float) -> None:
        self._slot = slot
        self.records = self._late = self._ahead = self._strays = 0
        self._first, self._last = math.inf, -math.inf
        self._began_late = self._after_gap = False
