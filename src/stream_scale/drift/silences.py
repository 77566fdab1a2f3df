"""Stretches of time without records: a gap between two, and a stream that has stopped."""

import math

from stream_scale.drift.judge import Judge
from stream_scale.drift.report import DriftReport
from stream_scale.drift.windows import Span
from stream_scale.panes.levels import DAY

_SHORTEST = 60  # Seconds, under windows by count.


class Silences:
    """Reports each part of an unusual silence once."""

    def __init__(self, judge: Judge, *, by_time: bool) -> None:
        self._judge, self._by_time = judge, by_time
        self.reset()

    def reset(self) -> None:
        self._latest: float | None = math.nan
        self._since = self._told_until = -math.inf

    def before(self, span: Span) -> list[DriftReport]:
        """The gap before a window, unless the reference itself leaves out days like that."""
        if span.gap is None or (precedent := self._judge.precedent) is None:
            return []
        start, end = span.gap
        if (
            start < self._told_until <= end
            or DAY / 2 < end - start <= precedent.calendar.longest_break
        ):
            return []
        return self._judge.silence(span.gap, start)

    def until(self, now: float, latest: float | None) -> list[DriftReport]:
        """The whole windows that have passed since the `latest` record, if there was one."""
        precedent = self._judge.precedent
        if precedent is None or not precedent.calendar.seconds:
            return []
        if latest != self._latest:
            self._latest, self._told_until = latest, -math.inf
            self._since = now if latest is None else min(latest, now)
        step = precedent.seconds if self._by_time else max(precedent.seconds, _SHORTEST)
        start = (self._since // step + 1) * step if self._by_time else self._since
        end, untold = start + (now - start) // step * step, max(start, self._told_until)
        reports = self._judge.silence((start, end), untold) if end > untold else []
        self._told_until = end if reports else self._told_until
        return reports
