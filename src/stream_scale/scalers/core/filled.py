"""A feature that also learns what fills its gaps."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.libc.math import NAN

if not cython.compiled:
    from stream_scale.mappings.mapping import Mapping
    from stream_scale.scalers.core.clock import Clock
    from stream_scale.scalers.core.features import Feature
    from stream_scale.sketches.journal import Journal
    from stream_scale.sketches.sketch import Sketch


class FilledFeature(Feature):
    """Scales by `inner`. `middle` learns the same values, by the rule for their median or mean."""

    def __init__(self, inner: Feature, middle: Feature) -> None:
        self.rule, self.sketch, self.seen = inner.rule, inner.sketch, 0
        self.inner, self.middle = inner, middle

    def learn(self, value: float, clock: Clock) -> cython.Py_ssize_t:
        self.seen += 1
        self.middle.learn(value, clock)
        return self.inner.learn(value, clock)

    def learn_run(
        self,
        values: cython.p_double,
        length: cython.Py_ssize_t,
        before: cython.longlong,
        into: cython.p_double,
    ) -> cython.Py_ssize_t:
        """Gaps are left as they are."""
        self.middle.learn_run(values, length, before, cython.NULL)
        self.inner.learn_run(values, length, before, into)
        self.seen = self.inner.seen
        return 0

    def learn_batch(self, values: cython.p_double, length: cython.Py_ssize_t) -> cython.Py_ssize_t:
        self.middle.sketch.add_many(values, length)
        return Feature.learn_batch(self, values, length)

    def count_batch(self, added: cython.longlong) -> cython.void:
        self.seen += added
        self.middle.count_batch(added)
        self.inner.count_batch(added)

    def absorb(self, other: Feature, clock: Clock) -> cython.void:
        if type(other) is FilledFeature:
            self.middle.sketch.absorb(cython.cast(FilledFeature, other).middle.current(clock))
        Feature.absorb(self, other, clock)

    def settle(self) -> cython.void:
        self.middle.settle()
        self.inner.settle()

    def current(self, clock: Clock) -> Sketch:
        return self.inner.current(clock)

    def is_empty(self, clock: Clock) -> cython.bint:
        return self.inner.is_empty(clock)

    def working(self, clock: Clock) -> Mapping:
        return self.inner.working(clock)

    def apply(self, x: float, clock: Clock) -> float:
        return self.inner.apply(x, clock)

    def fill(self, clock: Clock, final: cython.bint) -> float:
        if final:
            sketch: Sketch = self.middle.current(clock)
            return self.middle.rule.fit(sketch).invert(0) if sketch.total else NAN
        return NAN if self.middle.is_empty(clock) else self.middle.working(clock).invert(0)

    def describe(self, clock: Clock) -> dict[str, Any]:
        return self.inner.describe(clock) | {"fill": self.fill(clock, True)}

    def state(self, clock: Clock) -> dict[str, Any]:
        return self.inner.state(clock) | {"middle": self.middle.state(clock)}

    def load(self, state: Any, clock: Clock) -> cython.void:
        self.inner.seen = self.middle.seen = self.seen
        self.inner.load(state, clock)
        self.middle.load(state["middle"], clock)

    def retrace(self, journal: Journal) -> cython.Py_ssize_t:
        self.seen = journal.count(self.seen)
        self.middle.retrace(journal)
        return self.inner.retrace(journal)
