"""A window as a merge of panes, each an eighth of its length."""

from __future__ import annotations

import math
from typing import Any

import cython
from cython.cimports.libc.math import INFINITY, NAN, floor, isfinite

from stream_scale.sketches.stored import finite

if not cython.compiled:
    from stream_scale.mappings.mapping import Mapping
    from stream_scale.scalers.core.clock import Clock
    from stream_scale.scalers.core.features import Feature, follow
    from stream_scale.scalers.core.rules import Rule
    from stream_scale.scalers.core.scheduled import ScheduledFeature, leeway_for
    from stream_scale.scalers.core.timeline import Track
    from stream_scale.sketches.journal import Journal
    from stream_scale.sketches.sketch import FlatSketch, Sketch
    from stream_scale.sketches.tdigest import TDigest

MOST_PANES = 17


class PaneWindow(ScheduledFeature):
    """Every pane that overlaps the window counts whole.

    With a `track` the window is by time, and a `TimeWindow` chooses each value's pane. Without one
    it is by count. Only panes that are digests follow the schedule.
    """

    open: Sketch  # The pane that was written last.
    closed: Sketch | None  # A cache: the merge of the other panes, while the open one is newest.

    def __init__(self, rule: Rule, track: Track | None = None) -> None:
        Feature.__init__(self, rule)
        self.panes: list[tuple[float, Sketch]] = []  # Oldest first. Replaced, and never changed.
        self.track, self.width = track, max(floor(rule.window / 8), 1.0)
        self.first, self.open_id, self.held = -INFINITY, NAN, 0.0

    def learn(self, value: float, clock: Clock) -> cython.Py_ssize_t:
        self.expire(clock.records)
        return self.put(floor((clock.records - 1) / self.width), value)

    def learn_run(
        self,
        values: cython.p_double,
        length: cython.Py_ssize_t,
        before: cython.longlong,
        into: cython.p_double,
    ) -> cython.Py_ssize_t:
        done: cython.Py_ssize_t = 0
        while done < length:  # In spans that neither open nor expire a pane.
            with cython.gil:
                self.expire(before + done + 1)
                pane_id: float = floor((before + done) / self.width)
                expiry: float = (self.first + 1) * self.width + self.rule.window - 1
                end: float = min((pane_id + 1) * self.width, expiry)
                stop: cython.Py_ssize_t = min(length, cython.cast(cython.Py_ssize_t, end) - before)
                stop = max(stop, done + 1)
                out: cython.p_double = cython.NULL if into == cython.NULL else into + done
                self.put_run(pane_id, values + done, stop - done, out)
            done = stop
        return 0

    def put(self, pane_id: float, value: float) -> cython.Py_ssize_t:
        if pane_id != self.open_id:
            self._open(pane_id)
        if self.rule.costly:
            self.take(cython.cast(TDigest, self.open), value)
        else:
            self.open.add(value)
            self.seen += 1
        self.held += 1
        return 0

    def put_run(
        self,
        pane_id: float,
        values: cython.p_double,
        length: cython.Py_ssize_t,
        into: cython.p_double,
    ) -> cython.Py_ssize_t:
        """Like `put` for each finite value. Unless `into` is NULL, scale each just after."""
        scales: cython.bint = into != cython.NULL
        done: cython.Py_ssize_t = 0
        # One at a time until the pane is open, and until the others' merge is cached if it can be.
        while done < length and (
            pane_id != self.open_id or (scales and not self.rule.costly and self.closed is None)
        ):
            value: float = values[done]
            if isfinite(value):
                self.put(pane_id, value)
            if scales:
                into[done] = self.scale(value)
            done += 1
        if done == length:
            return 0
        total: float = self.open.total
        values, length, into = values + done, length - done, into + done if scales else into
        if self.rule.costly:
            self.take_run(cython.cast(TDigest, self.open), values, length, into)
        else:
            if scales:
                base = cython.declare(cython.double[5])
                bases = cython.declare(cython.p_double[256])  # type: ignore[type-arg, valid-type]
                cython.cast(FlatSketch, self.closed).store(base)
                for done in range(min(length, 256)):
                    bases[done] = base
                follow(
                    self.rule, cython.cast(FlatSketch, self.open), values, length, 1, bases, into
                )
            else:
                self.open.add_each(values, length)
            self.seen += cython.cast(cython.longlong, self.open.total - total)
        self.held += self.open.total - total
        return 0

    def settle(self) -> cython.void:
        self.mapping = None
        if self.rule.costly:
            for _, pane in self.panes:
                cython.cast(TDigest, pane).settled = cython.cast(TDigest, pane).buffered
            self.find_leeway()

    def find_leeway(self) -> cython.void:
        held: float = 0
        unsettled: cython.longlong = 0
        for _, sketch in self.panes if self.rule.costly else ():
            pane: TDigest = cython.cast(TDigest, sketch)
            held, unsettled = held + pane.total, unsettled + pane.buffered - pane.settled
        self.leeway = leeway_for(held, unsettled)

    def refit(self) -> cython.void:
        merged: TDigest = TDigest()
        for _, pane in self.panes:
            merged.absorb_settled(cython.cast(TDigest, pane))
        self.mapping = self.rule.fit(merged)

    def current(self, clock: Clock) -> Sketch:
        self.expire(clock.records)
        return self._merged()

    def is_empty(self, clock: Clock) -> cython.bint:
        self.expire(clock.records)
        return self.held == 0

    def working(self, clock: Clock) -> Mapping:
        self.expire(clock.records)
        if self.rule.costly:
            return ScheduledFeature.working(self, clock)
        return self.rule.fit_briefly(self._merged())

    def apply(self, x: float, clock: Clock) -> float:
        self.expire(clock.records)
        return self.scale(x)

    def scale(self, x: float) -> float:
        if not self.rule.costly:
            return self.rule.apply(self._merged(), x)
        if self.mapping is None:
            self.refit()
        return cython.cast(Mapping, self.mapping).apply(x)

    def state(self, clock: Clock) -> dict[str, Any]:
        self.expire(clock.records)
        return {"panes": [[pane_id, pane.state()] for pane_id, pane in self.panes]}

    def load(self, state: Any, clock: Clock) -> cython.void:
        if len(state["panes"]) > MOST_PANES:
            raise ValueError("a window has too many panes")
        least: float = -INFINITY
        for pane_id, pane_state in state["panes"]:
            pane: Sketch = self.rule.empty.blank()
            pane.load(pane_state)
            self.panes.append((finite(pane_id, least), pane))
            self.held += pane.total
            least = math.nextafter(pane_id, math.inf)
        self.find_leeway()

    def retrace(self, journal: Journal) -> cython.Py_ssize_t:
        self.panes, self.mapping = journal.thing(self.panes), journal.thing(self.mapping)
        self.first, self.held = journal.number(self.first), journal.number(self.held)
        self.seen, self.leeway = journal.count(self.seen), journal.count(self.leeway)
        if journal.rewinding:
            self.open_id, self.closed = NAN, None
        for _, pane in self.panes:
            cython.cast(Sketch, pane).retrace(journal)
        return 0

    def expire(self, records: cython.longlong) -> cython.Py_ssize_t:
        first: float = (
            floor((records - self.rule.window) / self.width)
            if self.track is None
            else self.track.first
        )
        return self._drop_before(first) if first > self.first else 0

    def _drop_before(self, first: float) -> cython.Py_ssize_t:
        self.first = first
        while self.panes and self.panes[0][0] < first:
            self.held -= cython.cast(Sketch, self.panes[0][1]).total
            self.panes, self.closed = self.panes[1:], None
            self.settle()  # It must be refitted anyway.
        return 0

    def _open(self, pane_id: float) -> cython.Py_ssize_t:
        place: cython.Py_ssize_t = len(self.panes)
        while place and self.panes[place - 1][0] >= pane_id:
            place -= 1
        if place == len(self.panes) or self.panes[place][0] != pane_id:
            pane = pane_id, self.rule.empty.blank()
            self.panes = [*self.panes[:place], pane, *self.panes[place:]]
        self.open, self.open_id, self.closed = self.panes[place][1], pane_id, None
        return 0

    def _merged(self) -> Sketch:
        if self.closed is not None:
            self.sketch.assign(self.closed)
            self.sketch.absorb(self.open)
            return self.sketch
        # Oldest first, with or without the cache, so that the bits are the same.
        merged: Sketch = self.rule.empty.blank() if self.rule.costly else self.sketch
        merged.assign(self.rule.empty)
        pane_id: float
        for pane_id, pane in self.panes:
            cacheable: cython.bint = pane_id == self.open_id and not self.rule.costly
            self.closed = merged.copy() if cacheable else None
            merged.absorb(pane)
        return merged
