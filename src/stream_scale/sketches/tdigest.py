"""A merging t-digest that keeps ties exact.

Values wait in a buffer. A full buffer is sorted by NumPy and merged into the centroids in linear
passes, so a value costs little more than its share of the sort. Only learning flushes the
buffer: queries and saves work on a copy, and so never change a later answer.

No answer depends on the order within the buffer's settled part, or within the rest. So both are
saved sorted, and the buffers of several features cannot be read side by side as rows.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import NAN, fabs
from cython.cimports.libc.string import memcpy
from numpy.typing import ArrayLike, NDArray

from stream_scale.errors import ConfigError, DataError
from stream_scale.sketches.centroids import from_arrays, from_state
from stream_scale.sketches.exchange import read_centroids, write_centroids
from stream_scale.sketches.memory import as_floats, unpack
from stream_scale.sketches.stored import finite, whole

if not cython.compiled:
    from stream_scale.sketches.centroids import Centroids, points_of, reserve, with_value
    from stream_scale.sketches.compaction import compact
    from stream_scale.sketches.distribution import Distribution
    from stream_scale.sketches.folding import fold
    from stream_scale.sketches.journal import Journal
    from stream_scale.sketches.memory import all_finite, doubles, keep_finite, pack
    from stream_scale.sketches.sketch import Sketch

BUFFER_SIZE = cython.declare(cython.Py_ssize_t, 4096)
LONG_RUN = 32768  # A long array is sorted this much at a time.
NO_CENTROIDS = cython.declare(Centroids, reserve(0))
QUANTILE, CDF, RANK = range(3)


class TDigest(Sketch):
    """Quantiles and ranks in bounded memory.

    Exact up to `3.5 * compression` distinct values (at least 256), however many records. Past that
    a centroid holds about `0.4 / compression` of the data, less in the tails, and a repeated value
    stays a point mass. A t-digest has no worst-case error bound.

    >>> digest = TDigest()
    >>> digest.update_many([1, 1, 1, 5, 100])
    >>> digest.quantile(0.5), digest.rank(1), digest.cdf(1)
    (1.0, 0.3, 0.6)

    Reference: Dunning and Ertl (2019), "Computing extremely accurate quantiles using t-digests".
    """

    buffer: Any
    ranked: Centroids | None  # A cache: the first few buffered values, as points.
    pending: cython.p_double
    alike: cython.Py_ssize_t  # A cache: this many buffered values are known to equal the first.
    noted: cython.bint  # Whether a journal may still need the buffered values.
    answers: Distribution | None

    def __init__(self, *, compression: float = 200) -> None:
        if not 10 <= compression <= 100_000:
            raise ConfigError(f"compression must be from 10 to 100,000, not {compression}")
        self.compression = compression
        self.merged: Centroids = NO_CENTROIDS
        # A learning scaler fits on the first `settled` buffered values, whenever it is asked.
        self.buffered = self.capacity = self.settled = 0

    def quantile(self, q: ArrayLike) -> Any:
        """Return the value at share `q` (a number or an array), or NaN when empty."""
        shares = as_floats(q)
        if not ((shares >= 0) & (shares <= 1)).all():
            raise DataError("quantiles must be from 0 to 1")
        return self._ask(shares, QUANTILE)

    def cdf(self, x: ArrayLike) -> Any:
        """Return the share of values at or below `x`."""
        return self._ask(x, CDF)

    def rank(self, x: ArrayLike) -> Any:
        """Return the mid-rank of `x`. Outside the data, that of the nearest extreme."""
        return self._ask(np.clip(as_floats(x), -np.finfo(float).max, np.finfo(float).max), RANK)

    @property
    def exact(self) -> bool:
        """Whether every value is still known exactly."""
        return self.gathered().is_exact()

    def centroids(self) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.bool_]]:
        """Return the values, their weights, and whether each stands for copies of one value."""
        return self.gathered().arrays()

    def aligned_with(self, reference: TDigest) -> TDigest:
        """Return these values, with any that is a tie of `reference` as a float32 moved onto it."""
        if not (reference.total and reference.distribution().precision):
            return self
        values, weights, points = self.centroids()
        moved = values.copy()
        reference.distribution().move_to_ties(doubles(moved), len(moved))
        moved = np.where(points, moved, values)
        if (moved == values).all():
            return self
        order = moved.argsort(kind="stable")
        digest: TDigest = TDigest(compression=self.compression)
        digest.merged, digest.total = (
            from_arrays(moved[order], weights[order], points[order]),
            self.total,
        )
        return digest

    def to_dict(self) -> dict[str, Any]:
        """Return the form that the `tdigest` package reads with `update_from_dict`."""
        return write_centroids(compact(self.gathered(), self.compression), self.compression)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> TDigest:
        """Read the form that `to_dict` writes, here or in the `tdigest` package."""
        digest: TDigest = TDigest()
        digest._absorb(read_centroids(data), cython.NULL, 0)
        return digest

    def state(self) -> dict[str, Any]:
        values = self.buffer[: self.buffered] + 0.0 if self.buffered else np.empty(0)
        values[: self.settled].sort()
        values[self.settled :].sort()
        return {
            "compression": self.compression,
            "centroids": self.merged.state(),
            "buffer": pack(doubles(values), self.buffered),
            "settled": self.settled,
        }

    def load(self, state: dict[str, Any]) -> None:
        source: TDigest = TDigest(compression=finite(state["compression"]))
        values = unpack(state["buffer"])
        if not (len(values) < BUFFER_SIZE and np.isfinite(values).all()):
            raise ValueError("the digest's buffer is damaged")
        source.merged = from_state(state["centroids"])
        source.total, source.settled = source.merged.total, whole(state["settled"], len(values))
        source._append(doubles(values), len(values))
        self.assign(source)

    def __repr__(self) -> str:
        return f"TDigest(count={self.count}, median={self.quantile(0.5)})"

    def blank(self) -> Sketch:
        return TDigest(compression=self.compression)

    def add(self, value: float) -> cython.Py_ssize_t:
        if self.buffered + 1 >= self.capacity:
            return self._append(cython.address(value), 1)
        self.pending[self.buffered] = value
        self.buffered += 1
        self.total += 1
        return 0

    def add_many(self, values: cython.p_double, length: cython.Py_ssize_t) -> cython.Py_ssize_t:
        while length >= BUFFER_SIZE:
            taken: cython.Py_ssize_t = min(length, LONG_RUN)
            with cython.gil:
                self._flush_with(values, taken)
            values += taken
            length -= taken
        return TDigest.add_each(self, values, length)

    def add_each(self, values: cython.p_double, length: cython.Py_ssize_t) -> cython.Py_ssize_t:
        present = cython.declare(cython.double[256])
        while length > 0:
            taken: cython.Py_ssize_t = min(length, 256)
            if all_finite(values, taken):
                self._append(values, taken)
            else:
                self._append(present, keep_finite(values, taken, present))
            values += taken
            length -= taken
        return 0

    def add_copies(self, value: float, copies: float) -> cython.void:
        point: Centroids = reserve(1)
        point.append(value, copies, True)
        self._absorb(point, cython.NULL, 0)

    def absorb(self, other: Sketch) -> cython.Py_ssize_t:
        part: TDigest = cython.cast(TDigest, other)
        self._absorb(part.merged, part.pending, part.buffered)
        return 0

    def absorb_settled(self, other: TDigest) -> cython.void:
        self._absorb(other.merged, other.pending, other.settled)

    def assign(self, other: Sketch) -> cython.Py_ssize_t:
        source: TDigest = cython.cast(TDigest, other)
        self.compression, self.merged = source.compression, source.merged
        self._empty_buffer()
        self.settled = source.settled
        return self._append(source.pending, source.buffered)

    def retrace(self, journal: Journal) -> cython.Py_ssize_t:
        self.merged, self.buffer = journal.thing(self.merged), journal.thing(self.buffer)
        self.buffered, self.settled = journal.count(self.buffered), journal.count(self.settled)
        self.capacity, self.noted = journal.count(self.capacity), True
        if journal.rewinding:
            self.total, self.alike = self.merged.total + self.buffered, 0
            self.answers = self.ranked = None
            self.pending = doubles(self.buffer) if self.capacity else cython.NULL
        return 0

    def add_event(self, value: float) -> cython.bint:
        """Add a value. Return whether it flushed the buffer, or is the first to differ from all."""
        TDigest.add(self, value)
        if self.merged.size > 1:
            return self.buffered == 0
        return self.buffered == 0 or self._count_alike() == self.buffered - 1

    def uneventful(self, values: cython.p_double, length: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """How many of these can be added before one may flush the buffer, or begin to vary."""
        length = min(length, BUFFER_SIZE - 1 - self.buffered)
        if self.merged.size > 1 or self._count_alike() < self.buffered:
            return length
        index: cython.Py_ssize_t = 0
        while index < length and self.total and not fabs(values[index] - self._first()) > 0:
            index += 1
        return index

    def _count_alike(self) -> cython.Py_ssize_t:
        while self.alike < self.buffered and self.pending[self.alike] == self._first():
            self.alike += 1
        return self.alike

    def _first(self) -> float:
        return self.merged.values[0] if self.merged.size else self.pending[0]

    def distribution(self) -> Distribution:
        if self.answers is None or self.answers.total != self.total:
            self.answers = Distribution(self.gathered())
        return self.answers

    def gathered(self) -> Centroids:
        """Everything learned."""
        if self.answers is not None and self.answers.total == self.total:
            return self.answers.centroids
        return self._gathered_with(cython.NULL, 0) if self.buffered else self.merged

    def gathered_settled(self) -> Centroids:
        """Everything settled. A young digest settles value by value, and so inserts each."""
        points: Centroids | None = self.ranked
        if points is not None and points.total + 1 == self.settled:
            points = with_value(points, self.pending[self.settled - 1])
        else:
            points = points_of(self.pending, self.settled, cython.NULL, 0)
        self.ranked = points if self.settled < 256 else None
        return fold(self.merged, points, self.compression)

    def _gathered_with(self, values: cython.p_double, length: cython.Py_ssize_t) -> Centroids:
        points: Centroids = points_of(self.pending, self.buffered, values, length)
        return fold(self.merged, points, self.compression)

    def _absorb(
        self, centroids: Centroids, values: cython.p_double, length: cython.Py_ssize_t
    ) -> cython.void:
        if centroids.size == 0:
            if self.buffered + length < BUFFER_SIZE:
                self._append(values, length)
            else:  # All at once, or their order would decide which of them wait.
                self._flush_with(values, length)
            return
        # Both buffers go in first, or centroids would be joined across the place of their values.
        other: TDigest = TDigest(compression=self.compression)
        other.merged = centroids
        other._append(values, length)
        self._replace(fold(self.gathered(), other.gathered(), self.compression))

    def _append(self, values: cython.p_double, length: cython.Py_ssize_t) -> cython.Py_ssize_t:
        while length:
            taken: cython.Py_ssize_t = min(length, BUFFER_SIZE - self.buffered)
            if self.buffered + taken > self.capacity:
                with cython.gil:
                    self._grow(self.buffered + taken)
            memcpy(self.pending + self.buffered, values, taken * 8)
            self.buffered += taken
            self.total += taken
            values += taken
            length -= taken
            if self.buffered == BUFFER_SIZE:
                with cython.gil:
                    self._flush_with(cython.NULL, 0)
        return 0

    def _grow(self, needed: cython.Py_ssize_t) -> cython.void:
        """The buffer grows with use, so that a digest of a few values stays small."""
        capacity: cython.Py_ssize_t = min(max(needed, 2 * self.capacity, 4), BUFFER_SIZE)
        larger = np.empty(capacity)
        if self.buffered:
            memcpy(doubles(larger), self.pending, self.buffered * 8)
        self.buffer, self.pending, self.capacity = larger, doubles(larger), capacity

    def _flush_with(self, values: cython.p_double, length: cython.Py_ssize_t) -> cython.void:
        self._replace(self._gathered_with(values, length))

    def _replace(self, everything: Centroids) -> cython.void:
        self.merged = compact(everything, self.compression)
        self._empty_buffer()

    def _empty_buffer(self) -> cython.void:
        self.total, self.answers, self.ranked = self.merged.total, None, None
        self.buffered = self.settled = self.alike = 0
        if self.noted and self.capacity:
            self.buffer = np.empty(self.capacity)
            self.pending, self.noted = doubles(self.buffer), False

    def _ask(self, where: Any, question: cython.Py_ssize_t) -> Any:
        result = np.array(as_floats(where))
        xs: cython.p_double = doubles(result)
        length: cython.Py_ssize_t = result.size
        index: cython.Py_ssize_t
        if self.total == 0:
            result.fill(NAN)
        else:
            table: Distribution = self.distribution()
            if question == RANK:
                table.rank_many(xs, length, xs)
            elif question == CDF:
                for index in range(length):
                    xs[index] = table.cdf(xs[index])
            else:
                for index in range(length):
                    xs[index] = table.quantile(xs[index])
        return result if result.ndim else result.item()
