"""Where a stream stands: its count of records, and its time."""

from __future__ import annotations

from typing import Any

import cython

if not cython.compiled:
    from stream_scale.scalers.core.timeline import Timeline
    from stream_scale.sketches.journal import Journal


class Clock:
    """Has a timeline for each length of window by time, shortest first.

    `late` and `future` count the records that were not learned for their time. They are no part of
    the state. `was_late` and `set_aside` are what the last record added to them.
    """

    def __init__(self, windows: tuple[float, ...]) -> None:
        self.records = self.late = self.future = self.set_aside = 0
        self.time, self.was_late = 0.0, False
        self.timelines = tuple([Timeline(window) for window in windows]) if windows else ()

    def tick(self, time: float) -> cython.Py_ssize_t:
        """Count a record, before its values are learned."""
        self.records += 1
        if not self.timelines:
            return 0
        self.time, self.was_late, self.set_aside = time, False, 0
        timeline: Timeline
        for timeline in self.timelines:
            timeline.tick(time)
            self.was_late |= timeline.is_late
            self.set_aside = max(self.set_aside, timeline.set_aside)
        self.late += self.was_late
        self.future += self.set_aside
        return 0

    def is_steady(self, time: float) -> cython.bint:
        timeline: Timeline
        for timeline in self.timelines:  # noqa: SIM110
            if not timeline.is_steady(time):
                return False
        return True

    def timeline(self, window: float) -> Timeline:
        timeline: Timeline
        for timeline in self.timelines:
            if timeline.window == window:
                return timeline
        raise LookupError("the clock has no window of this length")

    def time_state(self) -> dict[str, Any]:
        if not (self.timelines and self.records):
            return {}
        states = [cython.cast(Timeline, timeline).state() for timeline in self.timelines]
        return {"latest": states[0]["tracks"][0][0], "timelines": states}

    def load_time(self, state: Any) -> cython.void:
        timeline: Timeline
        if "timelines" in state:
            for timeline, stored in zip(self.timelines, state["timelines"], strict=True):
                timeline.load(stored)
        elif self.records:
            for timeline in self.timelines:
                timeline.load({"tracks": [[state["latest"], 1, 0]], "tenure": 1, "votes": 0})

    def retrace(self, journal: Journal) -> cython.Py_ssize_t:
        self.records = journal.count(self.records)
        timeline: Timeline
        for timeline in self.timelines:
            timeline.retrace(journal)
        if self.timelines:
            self.late, self.future = journal.count(self.late), journal.count(self.future)
        return 0
