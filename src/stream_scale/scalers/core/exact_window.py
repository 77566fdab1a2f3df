"""An exact window of the last records, built on merges and never on subtraction.

The stream is cut into blocks as long as the window, so the window is the end of the previous block
plus the start of this one. The sketches of both parts are caches of the values: their bits do not
depend on when they were asked for.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import isfinite

from stream_scale.scalers.core.recent_values import read_values

if not cython.compiled:
    from stream_scale.scalers.core.clock import Clock
    from stream_scale.scalers.core.features import Feature, follow
    from stream_scale.scalers.core.recent_values import RecentValues
    from stream_scale.scalers.core.rules import Rule
    from stream_scale.sketches.journal import Journal
    from stream_scale.sketches.memory import doubles
    from stream_scale.sketches.sketch import FLAT_SIZE, FlatSketch, Sketch

# The previous block keeps one state for each run of this many entries, counted from its end, and
# one for each entry only in the run that the window starts in. That takes about 10 bytes a record.
RUN = cython.declare(cython.const_longlong, 32)


class ExactWindow(Feature):
    """The entries before `split` are the previous block's. `prefix` has those up to `prefix_end`.

    `states` holds the fine states of run `run`, and then the coarse ones.
    """

    states: cython.p_double

    def __init__(self, rule: Rule) -> None:
        Feature.__init__(self, rule)
        self.length, self.recent = cython.cast(cython.longlong, rule.window), RecentValues()
        self.block_end = self.split = self.prefix_end = self.room = 0
        self.run = -1
        self.prefix = cython.cast(FlatSketch, rule.empty.blank())

    def learn(self, value: float, clock: Clock) -> cython.Py_ssize_t:
        self._enter(clock.records)
        self.seen += 1
        return self.recent.append(clock.records - 1, value)

    def learn_run(
        self,
        values: cython.p_double,
        length: cython.Py_ssize_t,
        before: cython.longlong,
        into: cython.p_double,
    ) -> cython.Py_ssize_t:
        heads = cython.declare(cython.longlong[256])  # type: ignore[misc, valid-type]
        bases = cython.declare(cython.p_double[256])  # type: ignore[type-arg, valid-type]
        done: cython.Py_ssize_t = 0
        index: cython.Py_ssize_t
        while done < length:
            self._enter(before + done + 1)
            span: cython.Py_ssize_t = min(min(length - done, 256), self.block_end - before - done)
            last_head: cython.longlong = self.recent.tail + 2 * span
            if into != cython.NULL:
                self._catch_up()
                self._suffix()
                if self.run:
                    last_head = self.split - self.run * RUN
            span = self.recent.slide(
                values + done, span, before + done, self.length, last_head, heads
            )
            for index in range(span):
                self.seen += isfinite(values[done + index]) != 0
            if into != cython.NULL:
                for index in range(span):
                    depth: cython.longlong = max(self.split - heads[index], 0)
                    bases[index] = self.states + (depth - self.run * RUN) * FLAT_SIZE
                follow(self.rule, self.prefix, values + done, span, 1, bases, into + done)
                self.prefix_end = self.recent.tail
            done += span
        return 0

    def current(self, clock: Clock) -> Sketch:
        self._enter(clock.records)
        self._catch_up()
        cython.cast(FlatSketch, self.sketch).fetch(self._suffix())
        self.sketch.absorb(self.prefix)
        return self.sketch

    def apply(self, x: float, clock: Clock) -> float:
        return self.rule.apply(self.current(clock), x)

    def state(self, clock: Clock) -> dict[str, Any]:
        self._enter(clock.records)
        return self.recent.state()

    def load(self, state: Any, clock: Clock) -> cython.void:
        values, records = read_values(state, clock.records, self.length)
        if not np.isfinite(values).all():
            raise ValueError("a window holds a value that is not finite")
        data: cython.p_double = doubles(values)
        numbers: cython.p_longlong = cython.cast(cython.p_longlong, doubles(records))
        index: cython.Py_ssize_t
        for index in range(len(values)):
            self._enter(numbers[index] + 1)
            self.recent.append(numbers[index], data[index])

    def retrace(self, journal: Journal) -> cython.Py_ssize_t:
        self.seen, self.split = journal.count(self.seen), journal.count(self.split)
        self.block_end = journal.count(self.block_end)
        if journal.rewinding:
            self._forget_caches()
        return self.recent.retrace(journal)

    def _enter(self, records: cython.longlong) -> cython.void:
        """Move the window to end with this count of records, before the last one is added."""
        if records > self.block_end:
            self.block_end = records + self.length - 1 - (records - 1) % self.length
            self.split = self.recent.tail
            self._forget_caches()
        self.recent.drop_before(records - self.length)

    def _forget_caches(self) -> cython.void:
        self.prefix_end, self.run = -1, -1

    def _catch_up(self) -> cython.Py_ssize_t:
        if self.prefix_end < 0:
            empty = cython.declare(cython.double[5])
            cython.cast(FlatSketch, self.rule.empty).store(empty)
            self.prefix.fetch(empty)
            self.prefix_end = self.split
        start: cython.longlong = max(self.prefix_end, self.recent.head)
        self.prefix_end = self.recent.tail
        return self.prefix.add_each(self.recent.at(start), self.prefix_end - start)

    def _suffix(self) -> cython.p_double:
        """The state of what is left of the previous block, learned from its end backwards."""
        depth: cython.longlong = max(self.split - self.recent.head, 0)
        if depth // RUN != self.run:
            self._build(depth)
        place: cython.Py_ssize_t = depth % RUN
        return self.states + place * FLAT_SIZE

    def _build(self, depth: cython.longlong) -> cython.Py_ssize_t:
        run: cython.longlong = depth // RUN
        if self.run < 0:
            needed: cython.longlong = RUN + run + 1 if run else depth + 1
            if not needed <= self.room <= 2 * needed + RUN:
                with cython.gil:
                    self._reserve(needed)
        coarse: cython.p_double = self.states + RUN * FLAT_SIZE if run else self.states
        if self.run < 0 or run == 0:
            cython.cast(FlatSketch, self.rule.empty).store(coarse)
            cython.cast(FlatSketch, self.sketch).fetch(coarse)
            end: cython.p_double = self.recent.at(self.split)
            cython.cast(FlatSketch, self.sketch).trail(end, run, RUN, coarse + FLAT_SIZE)
        cython.cast(FlatSketch, self.sketch).fetch(coarse + run * FLAT_SIZE)
        cython.cast(FlatSketch, self.sketch).store(self.states)
        end = self.recent.at(self.split - run * RUN)
        cython.cast(FlatSketch, self.sketch).trail(end, depth % RUN, 1, self.states + FLAT_SIZE)
        self.run = run
        return 0

    def _reserve(self, room: cython.longlong) -> cython.Py_ssize_t:
        self.storage = np.empty(room * FLAT_SIZE)
        self.states, self.room = doubles(self.storage), room
        return 0
