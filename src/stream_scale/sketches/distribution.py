"""Ranks and quantiles, read from a list of centroids."""

from __future__ import annotations

import cython
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.libc.math import fabs, floor

if not cython.compiled:
    from stream_scale.sketches.centroids import Centroids
    from stream_scale.sketches.memory import allocate
    from stream_scale.sketches.ties import PLAIN, SINGLES, Single, precision_of, tie_beside


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def last_at_or_below(
    sorted_values: cython.p_double, size: cython.Py_ssize_t, x: float
) -> cython.Py_ssize_t:
    """Search without branches. Return 0 if every value is above `x`."""
    found: cython.Py_ssize_t = 0
    while size > 1:
        half: cython.Py_ssize_t = size >> 1
        found = probe(sorted_values, found, half, x)
        size -= half
    return found


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def probe(
    sorted_values: cython.p_double, found: cython.Py_ssize_t, step: cython.Py_ssize_t, x: float
) -> cython.Py_ssize_t:
    return found + step if x >= sorted_values[found + step] else found


class Distribution:
    """A piecewise-linear table from value to rank, for at least one centroid.

    Ranks are held as counts, where they are exact. Centroid `i` has the mid-rank `middle[i]`. From
    there to the next one, the rank goes from `start[i]` up by `rise[i]`. While every centroid is a
    point, that is a line between mid-ranks. Otherwise values may hide beside a repeated point, so
    the rank steps over the point's own mass first.
    """

    def __init__(self, centroids: Centroids) -> None:
        self.lay_out(centroids, 4)
        size: cython.Py_ssize_t = self.size
        self.exact, self.precision = centroids.is_exact(), precision_of(centroids)
        self.start, self.rise = self.middle + size, self.middle + 2 * size
        self.width = self.middle + 3 * size
        # Locals, and a loop for each table, let the compiler vectorise.
        values, middle, start, shrink = self.values, self.middle, self.start, self.shrink
        weights, points, rise, width = centroids.weights, centroids.points, self.rise, self.width
        index: cython.Py_ssize_t
        for index in range(size - 1):
            width[index] = values[index + 1] * shrink - values[index] * shrink
        for index in range(size):
            start[index] = middle[index]
        for index in range(0 if self.exact else size):
            start[index] += weights[index] / 2 if points[index] and weights[index] > 1 else 0.0
        for index in range(size - 1):
            rise[index] = middle[index + 1] - (start[index + 1] - middle[index + 1]) - start[index]
        rise[size - 1], width[size - 1] = 0, 1

    def lay_out(self, centroids: Centroids, tables: cython.Py_ssize_t) -> cython.void:
        size: cython.Py_ssize_t = centroids.size
        if size == 0:
            raise ValueError("a distribution needs at least one value")
        self.centroids, self.size, self.total = centroids, size, centroids.total
        self.values = centroids.values
        self.middle = cython.cast(cython.p_double, allocate(tables * 8 * size))
        # Halving keeps the distance between any two values finite.
        huge: cython.bint = max(fabs(self.values[0]), fabs(self.values[size - 1])) > 1e300
        self.shrink = 0.5 if huge else 1.0
        middle, weights = self.middle, centroids.weights
        below: float = 0
        index: cython.Py_ssize_t
        for index in range(size):
            middle[index] = below + weights[index] / 2
            below += weights[index]

    def __dealloc__(self) -> None:
        PyMem_Free(self.middle)

    def rank(self, x: float) -> float:
        """The mid-rank of `x` in (0, 1), that of the nearest extreme outside the data, or NaN."""
        return self._rank_in(self.locate(x), x)

    def rank_many(
        self, xs: cython.p_double, length: cython.Py_ssize_t, into: cython.p_double
    ) -> cython.void:
        """Eight searches advance together, to hide their waits."""
        cells = cython.declare(cython.long[8])
        values: cython.p_double = self.values
        lane: cython.Py_ssize_t
        while length >= 8:
            for lane in range(8):
                cells[lane] = 0
            size: cython.Py_ssize_t = self.size
            while size > 1:
                half: cython.Py_ssize_t = size >> 1
                for lane in range(8):
                    cells[lane] = probe(values, cells[lane], half, xs[lane])
                size -= half
            for lane in range(8):
                into[lane] = self._rank_in(cells[lane], xs[lane])
            xs += 8
            into += 8
            length -= 8
        for lane in range(length):
            into[lane] = self.rank(xs[lane])

    def cdf(self, x: float) -> float:
        """The share of values at or below `x`."""
        self.move_to_ties(cython.address(x), 1)
        return self.share_up_to(x)

    def share_up_to(self, x: float) -> float:
        """Unlike `cdf`, this never takes `x` for a tie at another precision."""
        if x != x:
            return x
        if x < self.values[0] or x >= self.values[self.size - 1]:
            return 0.0 if x < self.values[0] else 1.0
        cell: cython.Py_ssize_t = self.locate(x)
        weights, points = self.centroids.weights, self.centroids.points
        low: float = self.middle[cell] + points[cell] * weights[cell] / 2
        high: float = self.middle[cell + 1] - points[cell + 1] * weights[cell + 1] / 2
        along: float = (x * self.shrink - self.values[cell] * self.shrink) / self.width[cell]
        return (low + along * (high - low)) / self.total

    def quantile(self, q: float) -> float:
        """NumPy's default quantile: a line through the order statistics."""
        position: float = (self.total - 1) * q
        weights, points = self.centroids.weights, self.centroids.points
        # Centroid i holds the order statistics within its reach of `middle[i] - 0.5`.
        cell: cython.Py_ssize_t = last_at_or_below(self.middle, self.size, floor(position) + 0.5)
        if cell + 1 < self.size and self.middle[cell + 1] - 0.5 <= position:
            cell += 1
        if cell == self.size - 1:
            return self.values[cell]
        low: float = self.middle[cell] - 0.5 + points[cell] * (weights[cell] - 1) / 2
        high: float = self.middle[cell + 1] - 0.5 - points[cell + 1] * (weights[cell + 1] - 1) / 2
        return self._between(cell, (position - low) / (high - low))

    def value_at_rank(self, rank: float) -> float:
        """The inverse of `rank`. Ranks beyond those of the extremes give the extremes."""
        position: float = rank * self.total
        cell: cython.Py_ssize_t = last_at_or_below(self.middle, self.size, position)
        # Compare as ranks, so that the rank of a stored value gives that value back exactly.
        if cell == self.size - 1 or rank <= self.start[cell] / self.total:
            return self.values[cell]
        if rank >= (self.start[cell] + self.rise[cell]) / self.total:
            return self.values[cell + 1]
        return self._between(cell, (position - self.start[cell]) / self.rise[cell])

    def move_to_ties(self, xs: cython.p_double, length: cython.Py_ssize_t) -> cython.void:
        """Replace each number that stands for a tie at another precision by that tie."""
        index: cython.Py_ssize_t
        for index in range(length if self.precision else 0):
            tie: cython.Py_ssize_t = self._tie(self.locate(xs[index]), xs[index])
            if tie >= 0:
                xs[index] = self.values[tie]

    def _tie(self, cell: cython.Py_ssize_t, x: float) -> cython.Py_ssize_t:
        # Nearly every number is settled here, without a call: see `tie_beside`.
        if self.precision == PLAIN:
            return -1
        if x == self.values[cell]:
            return cell
        if (cython.cast(Single, x) == x) == (self.precision == SINGLES):
            return -1
        return tie_beside(self.centroids, self.precision, cell, x)

    def locate(self, x: float) -> cython.Py_ssize_t:
        return last_at_or_below(self.values, self.size, x)

    def _rank_in(self, cell: cython.Py_ssize_t, x: float) -> float:
        tie: cython.Py_ssize_t = self._tie(cell, x)
        if tie >= 0:
            return self.middle[tie] / self.total
        value: float = self.values[cell]
        along: float = min((x * self.shrink - value * self.shrink) / self.width[cell], 1.0)
        # `start` follows `middle` in memory: choosing by address avoids a branch on ties.
        base: float = self.middle[cell + self.size * (x > value)]
        return (base + max(along, 0.0) * self.rise[cell]) / self.total + (x - x)

    def _between(self, cell: cython.Py_ssize_t, share: float) -> float:
        """Interpolate from the nearer end, as NumPy does."""
        low: float = self.values[cell]
        high: float = self.values[cell + 1]
        if share <= 0 or share >= 1:
            return low if share <= 0 else high
        low, high = low * self.shrink, high * self.shrink
        if share < 0.5:
            return (low + (high - low) * share) / self.shrink
        return (high - (high - low) * (1 - share)) / self.shrink


def for_quantiles(centroids: Centroids) -> Distribution:
    """Return a table that is quicker to build, and answers `quantile` alone."""
    table: Distribution = Distribution.__new__(Distribution)
    table.lay_out(centroids, 1)
    return table


def rank_across(
    tables: cython.pp_void, cells: cython.pointer[cython.p_double], count: cython.Py_ssize_t
) -> cython.void:
    """Replace up to 16 cells by their ranks, each in its own table. The searches overlap."""
    found = cython.declare(cython.p_double[16])  # type: ignore[type-arg, valid-type]
    lasts = cython.declare(cython.p_double[16])  # type: ignore[type-arg, valid-type]
    xs = cython.declare(cython.double[16])
    step: cython.Py_ssize_t = 1
    lane: cython.Py_ssize_t
    for lane in range(count):
        size: cython.Py_ssize_t = cython.cast(Distribution, tables[lane]).size
        found[lane], xs[lane] = cython.cast(Distribution, tables[lane]).values, cells[lane][0]
        lasts[lane] = found[lane] + (size - 1)
        while 2 * step < size:
            step *= 2
    while step:
        for lane in range(count):
            trial: cython.p_double = min(found[lane] + step, lasts[lane])
            found[lane] = trial if xs[lane] >= trial[0] else found[lane]
        step >>= 1
    for lane in range(count):
        cell: cython.Py_ssize_t = found[lane] - cython.cast(Distribution, tables[lane]).values
        cells[lane][0] = cython.cast(Distribution, tables[lane])._rank_in(cell, xs[lane])
