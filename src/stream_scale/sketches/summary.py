"""All three sketches of one feature, as one sketch."""

from __future__ import annotations

from typing import Any

import cython

if not cython.compiled:
    from stream_scale.sketches.extremes import Extremes
    from stream_scale.sketches.journal import Journal
    from stream_scale.sketches.memory import doubles
    from stream_scale.sketches.moments import Moments
    from stream_scale.sketches.sketch import Sketch
    from stream_scale.sketches.tdigest import TDigest


class Summary(Sketch):
    """Moments, extremes and a digest of the same values."""

    def __init__(self) -> None:
        self.moments, self.extremes, self.digest = Moments(), Extremes(), TDigest()

    @staticmethod
    def around(digest: TDigest) -> Summary:
        """Return a summary whose moments and extremes are those of the digest's centroids."""
        summary: Summary = Summary()
        values, weights, _ = digest.centroids()
        for value, weight in zip(values.tolist(), weights.tolist(), strict=True):
            summary.moments.add_copies(value, weight)
            summary.extremes.add_copies(value, weight)
        summary.digest.assign(digest)
        summary.total = digest.total
        return summary

    def update_each(self, values: Any) -> None:
        """Learn a contiguous array of doubles with the very bits of `update`."""
        self.add_each(doubles(values), len(values))

    def state(self) -> dict[str, Any]:
        return {
            "moments": self.moments.state(),
            "extremes": self.extremes.state(),
            "digest": self.digest.state(),
        }

    def load(self, state: dict[str, Any]) -> None:
        self.moments.load(state["moments"])
        self.extremes.load(state["extremes"])
        self.digest.load(state["digest"])
        self.total = self.extremes.total

    def add(self, value: float) -> cython.Py_ssize_t:
        self.total += 1
        self.moments.add(value)
        self.extremes.add(value)
        return self.digest.add(value)

    def add_many(self, values: cython.p_double, length: cython.Py_ssize_t) -> cython.Py_ssize_t:
        self.moments.add_many(values, length)
        self.extremes.add_many(values, length)
        self.total = self.extremes.total
        return self.digest.add_many(values, length)

    def add_each(self, values: cython.p_double, length: cython.Py_ssize_t) -> cython.Py_ssize_t:
        self.moments.add_each(values, length)
        return self.add_beside_moments(values, length)

    def add_beside_moments(
        self, values: cython.p_double, length: cython.Py_ssize_t
    ) -> cython.Py_ssize_t:
        """The rest of `add_each`, for a caller who has given the values to the moments."""
        self.extremes.add_each(values, length)
        self.total = self.extremes.total
        return self.digest.add_each(values, length)

    def add_copies(self, value: float, copies: float) -> cython.void:
        self.total += copies
        self.moments.add_copies(value, copies)
        self.extremes.add_copies(value, copies)
        self.digest.add_copies(value, copies)

    def absorb(self, other: Sketch) -> cython.Py_ssize_t:
        part: Summary = cython.cast(Summary, other)
        self.total += part.total
        self.moments.absorb(part.moments)
        self.extremes.absorb(part.extremes)
        return self.digest.absorb(part.digest)

    def assign(self, other: Sketch) -> cython.Py_ssize_t:
        source: Summary = cython.cast(Summary, other)
        self.total = source.total
        self.moments.assign(source.moments)
        self.extremes.assign(source.extremes)
        return self.digest.assign(source.digest)

    def retrace(self, journal: Journal) -> cython.Py_ssize_t:
        self.total = journal.number(self.total)
        self.moments.retrace(journal)
        self.extremes.retrace(journal)
        return self.digest.retrace(journal)
