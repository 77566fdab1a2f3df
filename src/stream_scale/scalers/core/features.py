"""What is known of one feature, and the mapping that it gives right now."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.libc.math import NAN, exp2, isfinite

from stream_scale.sketches.stored import whole

if not cython.compiled:
    from stream_scale.mappings.mapping import Mapping
    from stream_scale.scalers.core.clock import Clock
    from stream_scale.scalers.core.rules import Rule
    from stream_scale.sketches.journal import Journal
    from stream_scale.sketches.moments import Moments
    from stream_scale.sketches.sketch import FlatSketch, Sketch


class Feature:
    """One sketch of every value so far."""

    def __init__(self, rule: Rule) -> None:
        self.rule, self.sketch = rule, rule.empty.blank()
        self.seen = 0  # Every value ever learned, forgotten or not.

    def learn(self, value: float, clock: Clock) -> cython.Py_ssize_t:
        """Learn the finite value of the record that `clock` just counted."""
        self.seen += 1
        return self.sketch.add(value)

    def learn_run(
        self,
        values: cython.p_double,
        length: cython.Py_ssize_t,
        before: cython.longlong,
        into: cython.p_double,
    ) -> cython.Py_ssize_t:
        """Learn the values of the records that follow the first `before`, as `learn` would.

        Unless `into` is NULL, scale each into it just after. Needs no GIL.
        """
        total: float = self.sketch.total
        if into == cython.NULL or self.rule.has_digest:
            self.sketch.add_each(values, length)
        else:
            follow(
                self.rule,
                cython.cast(FlatSketch, self.sketch),
                values,
                length,
                1,
                cython.NULL,
                into,
            )
        self.seen += cython.cast(cython.longlong, self.sketch.total - total)
        index: cython.Py_ssize_t
        for index in range(length if into != cython.NULL and self.rule.has_digest else 0):
            into[index] = NAN  # A profile scales nothing.
        return 0

    def learn_batch(self, values: cython.p_double, length: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """Learn values in any order. Only for a feature that does not forget."""
        total: float = self.sketch.total
        self.sketch.add_many(values, length)
        self.count_batch(cython.cast(cython.longlong, self.sketch.total - total))
        return 0

    def count_batch(self, added: cython.longlong) -> cython.void:
        """Count values that were given straight to the sketch."""
        self.seen += added
        self.settle()

    def absorb(self, other: Feature, clock: Clock) -> cython.void:
        """Add what another feature holds now, by its own clock."""
        self.sketch.absorb(other.current(clock))
        self.count_batch(other.seen)

    def settle(self) -> cython.void:
        """Bring the working mapping up to date with everything learned."""

    def current(self, clock: Clock) -> Sketch:
        """The values that a snapshot is fitted on. Only read the sketch, and only at once."""
        return self.sketch

    def is_empty(self, clock: Clock) -> cython.bint:
        """Whether the working mapping has no values behind it."""
        return self.current(clock).total == 0

    def working(self, clock: Clock) -> Mapping:
        """The mapping for the next record. Use it before asking any feature for another."""
        return self.rule.fit_briefly(self.current(clock))

    def apply(self, x: float, clock: Clock) -> float:
        """Scale a value by the working mapping."""
        return self.rule.apply(self.sketch, x)

    def fill(self, clock: Clock, final: cython.bint) -> float:
        """The raw value for a gap, or NaN. A `final` one is fitted on everything learned."""
        return self.rule.fill

    def describe(self, clock: Clock) -> dict[str, Any]:
        sketch: Sketch = self.current(clock)
        counts = {"count": sketch.count, "missing": max(clock.records - self.seen, 0)}
        return {"scaler": self.rule.kind} | counts | self.rule.describe(sketch)

    def state(self, clock: Clock) -> dict[str, Any]:
        return {"sketch": self.sketch.state()}

    def load(self, state: Any, clock: Clock) -> cython.void:
        self.sketch.load(state["sketch"])

    def retrace(self, journal: Journal) -> cython.Py_ssize_t:
        self.seen = journal.count(self.seen)
        return self.sketch.retrace(journal)


class FadingFeature(Feature):
    """Moments in which a value's weight halves every `half_life` records."""

    def __init__(self, rule: Rule) -> None:
        Feature.__init__(self, rule)
        self.last, self.retention = 0, exp2(-1 / rule.half_life)

    def learn(self, value: float, clock: Clock) -> cython.Py_ssize_t:
        self._fade_to(clock.records)
        self.seen += 1
        return self.sketch.add(value)

    def learn_run(
        self,
        values: cython.p_double,
        length: cython.Py_ssize_t,
        before: cython.longlong,
        into: cython.p_double,
    ) -> cython.Py_ssize_t:
        start: cython.Py_ssize_t = 0
        while start < length:
            stop: cython.Py_ssize_t = start + 1
            keep: float = 1
            if isfinite(values[start]) and self.last == before + start:
                while stop < length and isfinite(values[stop]):
                    stop += 1
                keep, self.last = self.retention, before + stop
                self.seen += stop - start
            elif isfinite(values[start]):
                self._fade_to(before + stop)
                self.seen += 1
            out: cython.p_double = cython.NULL if into == cython.NULL else into + start
            follow(
                self.rule,
                cython.cast(FlatSketch, self.sketch),
                values + start,
                stop - start,
                keep,
                cython.NULL,
                out,
            )
            start = stop
        return 0

    def describe(self, clock: Clock) -> dict[str, Any]:
        return Feature.describe(self, clock) | {"count": self.seen}

    def state(self, clock: Clock) -> dict[str, Any]:
        return {"sketch": self.sketch.state(), "last": self.last}

    def load(self, state: Any, clock: Clock) -> cython.void:
        self.sketch.load(state["sketch"])
        self.last = whole(state["last"], clock.records)

    def retrace(self, journal: Journal) -> cython.Py_ssize_t:
        self.last = journal.count(self.last)
        return Feature.retrace(self, journal)

    def _fade_to(self, records: cython.longlong) -> cython.void:
        gap: cython.longlong = records - self.last
        share: float = self.retention if gap == 1 else exp2(-gap / self.rule.half_life)
        cython.cast(Moments, self.sketch).fade(share)
        self.last = records


class FixedFeature(Feature):
    """A frozen mapping."""

    def __init__(self, rule: Rule, mapping: Mapping, seen: cython.longlong, filler: float) -> None:
        self.rule, self.mapping, self.seen, self.filler = rule, mapping, seen, filler

    def is_empty(self, clock: Clock) -> cython.bint:
        return False

    def working(self, clock: Clock) -> Mapping:
        return self.mapping

    def apply(self, x: float, clock: Clock) -> float:
        return self.mapping.apply(x)

    def fill(self, clock: Clock, final: cython.bint) -> float:
        return self.filler

    def describe(self, clock: Clock) -> dict[str, Any]:
        counts = {"count": self.seen, "missing": max(clock.records - self.seen, 0)}
        return {"scaler": self.rule.kind} | counts | self.mapping.describe()


def follow(
    rule: Rule,
    sketch: FlatSketch,
    values: cython.p_double,
    length: cython.Py_ssize_t,
    keep: float,
    bases: cython.pointer[cython.p_double],
    into: cython.p_double,
) -> cython.void:
    """Learn each value and then scale it, unless `into` is NULL. See `FlatSketch.trace`."""
    firsts = cython.declare(cython.double[256])
    seconds = cython.declare(cython.double[256])
    done: cython.Py_ssize_t
    for done in range(0, length, 256):
        block: cython.Py_ssize_t = min(length - done, 256)
        sketch.trace(values + done, block, keep, bases, firsts, seconds)
        if into != cython.NULL:
            rule.apply_each(firsts, seconds, values + done, block, into + done)
