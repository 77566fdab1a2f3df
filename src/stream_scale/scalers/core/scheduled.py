"""A feature with a digest, whose mapping costs too much to be fitted for every value."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.libc.math import isfinite

if not cython.compiled:
    from stream_scale.mappings.mapping import Mapping
    from stream_scale.scalers.core.clock import Clock
    from stream_scale.scalers.core.features import Feature
    from stream_scale.scalers.core.rules import Rule
    from stream_scale.sketches.extremes import Extremes
    from stream_scale.sketches.journal import Journal
    from stream_scale.sketches.tdigest import TDigest

EVERY_VALUE_UP_TO = cython.declare(cython.const_longlong, 256)


class ScheduledFeature(Feature):
    """Settles after each of the first 256 values, and then when the data outgrows an eighth more.

    A patient rule lets some eighths pass, but not one with an outlier: a stale curve could send
    that very far. It also settles when the digest has just flushed, and at a flat feature's first
    outlier. The working mapping is that of the settled values, and is fitted when it is asked for.
    """

    mapping: Mapping | None
    leeway: cython.longlong  # How many more values may come before it may have to settle.

    def learn(self, value: float, clock: Clock) -> cython.Py_ssize_t:
        return self.take(cython.cast(TDigest, self.sketch), value)

    def learn_run(
        self,
        values: cython.p_double,
        length: cython.Py_ssize_t,
        before: cython.longlong,
        into: cython.p_double,
    ) -> cython.Py_ssize_t:
        return self.take_run(cython.cast(TDigest, self.sketch), values, length, into)

    def take(self, digest: TDigest, value: float) -> cython.Py_ssize_t:
        """Add a value to one of the feature's digests."""
        self.seen += 1
        self.leeway -= 1
        is_event: cython.bint = digest.add_event(value) or self.seen <= EVERY_VALUE_UP_TO
        return self._decide(digest, is_event) if is_event or self.leeway < 0 else 0

    def _decide(self, digest: TDigest, is_event: cython.bint) -> cython.Py_ssize_t:
        if not is_event and can_wait(digest, self.rule):
            self.find_leeway()
        else:
            self.settle()
        return 0

    def take_run(
        self,
        digest: TDigest,
        values: cython.p_double,
        length: cython.Py_ssize_t,
        into: cython.p_double,
    ) -> cython.Py_ssize_t:
        """Like `take` for each, but the values that are sure not to settle it go in together."""
        done: cython.Py_ssize_t = 0
        while done < length:
            total: float = digest.total
            span: cython.Py_ssize_t = self.leeway if self.seen >= EVERY_VALUE_UP_TO else 0
            span = digest.uneventful(values + done, min(span, length - done))
            if span:
                digest.add_each(values + done, span)
                added: cython.longlong = cython.cast(cython.longlong, digest.total - total)
                self.seen, self.leeway = self.seen + added, self.leeway - added
            elif isfinite(values[done]):
                with cython.gil:
                    self.take(digest, values[done])
            span = max(span, 1)
            if into != cython.NULL:
                if self.mapping is None:
                    with cython.gil:
                        self.refit()
                cython.cast(Mapping, self.mapping).apply_many(values + done, span, into + done)
            done += span
        return 0

    def settle(self) -> cython.void:
        digest: TDigest = cython.cast(TDigest, self.sketch)
        digest.settled, self.mapping = digest.buffered, None
        self.find_leeway()

    def find_leeway(self) -> cython.void:
        digest: TDigest = cython.cast(TDigest, self.sketch)
        self.leeway = leeway_for(digest.total, digest.buffered - digest.settled)

    def refit(self) -> cython.void:
        self.mapping = self.rule.fit_centroids(cython.cast(TDigest, self.sketch).gathered_settled())

    def working(self, clock: Clock) -> Mapping:
        if self.mapping is None:
            self.refit()
        return cython.cast(Mapping, self.mapping)

    def apply(self, x: float, clock: Clock) -> float:
        return self.working(clock).apply(x) if self.mapping is None else self.mapping.apply(x)

    def load(self, state: Any, clock: Clock) -> cython.void:
        Feature.load(self, state, clock)
        self.find_leeway()

    def retrace(self, journal: Journal) -> cython.Py_ssize_t:
        self.mapping, self.leeway = journal.thing(self.mapping), journal.count(self.leeway)
        return Feature.retrace(self, journal)


def leeway_for(held: float, unsettled: cython.longlong) -> cython.longlong:
    eighth: cython.longlong = (cython.cast(cython.longlong, held) - unsettled) // 8
    return eighth - unsettled % (eighth + 1)


@cython.cfunc
def can_wait(digest: TDigest, rule: Rule) -> cython.bint:
    """Whether the values that have not settled are few enough, and lie near those that have."""
    unsettled: cython.Py_ssize_t = digest.buffered - digest.settled
    if rule.window or 8 * unsettled > rule.patience * (digest.total - unsettled):
        return False
    known: Extremes = Extremes()
    known.add_many(digest.merged.values, digest.merged.size)
    known.add_many(digest.pending, digest.settled)
    margin: float = known.high / 16 - known.low / 16
    low, high = known.low - margin, known.high + margin
    known.add_many(digest.pending + digest.settled, unsettled)
    return low <= known.low and known.high <= high
