"""A window by time: a window of panes for each track of its timeline."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.libc.math import isfinite

from stream_scale.sketches.stored import whole

if not cython.compiled:
    from stream_scale.mappings.mapping import Mapping
    from stream_scale.scalers.core.clock import Clock
    from stream_scale.scalers.core.features import Feature
    from stream_scale.scalers.core.pane_window import PaneWindow
    from stream_scale.scalers.core.rules import Rule
    from stream_scale.scalers.core.timeline import Timeline, Track
    from stream_scale.sketches.journal import Journal
    from stream_scale.sketches.sketch import Sketch


class TimeWindow(Feature):
    """A late record joins its own pane. If that pane is gone, it is counted and not learned."""

    active: PaneWindow  # That of the current track, after `_follow`.

    def __init__(self, rule: Rule, timeline: Timeline) -> None:
        self.rule, self.timeline = rule, timeline
        self.windows: tuple[PaneWindow, ...] = ()
        self.seen, self.late, self.version = 0, 0, -1

    def learn(self, value: float, clock: Clock) -> cython.Py_ssize_t:
        self._follow()
        self.seen += 1
        self.late += self.timeline.is_late
        if self.timeline.fits:
            self.active.expire(0)
            self.active.put(self.timeline.pane, value)
        if self.timeline.aside is not None:
            window: PaneWindow = self._window_on(self.timeline.aside)
            window.expire(0)
            window.put(self.timeline.pane, value)
        return 0

    def learn_run(
        self,
        values: cython.p_double,
        length: cython.Py_ssize_t,
        before: cython.longlong,
        into: cython.p_double,
    ) -> cython.Py_ssize_t:
        """The clock must have been steady since the first of these records."""
        with cython.gil:
            self._follow().expire(0)
            if self.timeline.fits and self.timeline.aside is None:
                self.seen -= self.active.seen
                self.active.put_run(self.timeline.pane, values, length, into)
                self.seen += self.active.seen
                return 0
            if isfinite(values[0]):  # Such a record is a run of its own.
                self.learn(values[0], cython.cast(Clock, None))
            if into != cython.NULL:
                into[0] = self.active.scale(values[0])
        return 0

    def settle(self) -> cython.void:
        window: PaneWindow
        for window in self.windows:
            window.settle()

    def current(self, clock: Clock) -> Sketch:
        return self._proven().current(clock)

    def is_empty(self, clock: Clock) -> cython.bint:
        return self._serving().is_empty(clock)

    def working(self, clock: Clock) -> Mapping:
        return self._serving().working(clock)

    def apply(self, x: float, clock: Clock) -> float:
        return self._serving().apply(x, clock)

    def describe(self, clock: Clock) -> dict[str, Any]:
        facts = Feature.describe(self, clock) | {"late": self.late}
        if self._proven() is not self.active:
            facts["ahead"] = min(self.timeline.tenure, self.active.seen)
        return facts

    def state(self, clock: Clock) -> dict[str, Any]:
        state = self._follow().state(clock) | {"taken": self.active.seen, "late": self.late}
        aside = []
        for track in self.timeline.others:
            window: PaneWindow = self._window_on(track)
            aside.append(window.state(clock) | {"taken": window.seen})
        return state | {"aside": aside} if aside else state

    def load(self, state: Any, clock: Clock) -> cython.void:
        self.late = whole(state["late"])
        tracks = self.timeline.current, *self.timeline.others
        for track, stored in zip(tracks, [state, *state.get("aside", [])], strict=True):
            window: PaneWindow = self._window_on(track)
            window.load(stored, clock)
            window.seen = whole(stored.get("taken", self.seen))
            if "taken" not in stored:
                self.timeline.infer(cython.cast(cython.longlong, window.held), self.late)

    def retrace(self, journal: Journal) -> cython.Py_ssize_t:
        self.seen, self.late = journal.count(self.seen), journal.count(self.late)
        self.windows = journal.thing(self.windows)
        window: PaneWindow
        for window in self.windows:
            window.retrace(journal)
        return 0

    def _follow(self) -> PaneWindow:
        """Return the window of the current track."""
        if self.version != self.timeline.version:
            self._switch()
        return self.active

    def _serving(self) -> PaneWindow:
        return self._proven() if self.timeline.waits else self._follow()

    def _proven(self) -> PaneWindow:
        """Return the window from before an unproven jump, if that has more values to offer."""
        best: PaneWindow = self._follow()
        most: float = min(self.timeline.tenure, best.seen)
        for track in self.timeline.others:
            if self.timeline.outweighs_jump(track):
                window: PaneWindow = self._window_on(track)
                window.expire(0)
                if window.held > most:
                    best, most = window, window.held
        return best

    def _switch(self) -> cython.Py_ssize_t:
        tracks = self.timeline.current, *self.timeline.others
        kept = [each for each in self.windows if cython.cast(PaneWindow, each).track in tracks]
        self.windows = tuple(kept)
        self.active, self.version = self._window_on(self.timeline.current), self.timeline.version
        return 0

    def _window_on(self, track: Track) -> PaneWindow:
        window: PaneWindow
        for window in self.windows:
            if window.track is track:
                return window
        window = PaneWindow(self.rule, track)
        self.windows = (*self.windows, window)
        return window
