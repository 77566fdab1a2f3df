"""A table of mid-ranks: the mapping of the quantile transformer."""

from __future__ import annotations

from typing import Any

import cython

from stream_scale.sketches.centroids import from_state
from stream_scale.sketches.stored import truth

if not cython.compiled:
    from stream_scale.mappings.mapping import LANES, Mapping
    from stream_scale.mappings.normal import normal_score, normal_scores, normal_share
    from stream_scale.sketches.centroids import Centroids, reserve
    from stream_scale.sketches.distribution import Distribution, rank_across
    from stream_scale.sketches.ties import aliases_of, single


class Rank(Mapping):
    """A value's mid-rank, or the normal score of that rank."""

    def __init__(self, centroids: Centroids, normal: cython.bint) -> None:
        if centroids.size == 0:  # With nothing learned, every value is the median.
            centroids = reserve(1)
            centroids.append(0, 1, True)
        self.table, self.normal = Distribution(centroids), normal

    @staticmethod
    def from_state(state: dict[str, Any]) -> Rank:
        return Rank(from_state(state["centroids"]), truth(state["normal"]))

    def state(self) -> dict[str, Any]:
        return {"kind": "rank", "normal": self.normal, "centroids": self.table.centroids.state()}

    def describe(self) -> dict[str, Any]:
        return {"median": self.table.quantile(0.5), "exact": self.table.exact}

    def aliases(self) -> tuple[Any, Any, Any]:
        """Return three sorted arrays: a value from `low[i]` to `high[i]` is ranked as `tie[i]`."""
        return aliases_of(self.table.centroids, self.table.precision)

    def apply(self, x: float) -> float:
        rank: float = self.table.rank(x)
        return normal_score(rank) if self.normal else rank

    def apply_many(
        self, values: cython.p_double, length: cython.Py_ssize_t, into: cython.p_double
    ) -> cython.void:
        self.table.rank_many(values, length, into)
        if self.normal:
            normal_scores(into, length)

    def apply_across(
        self,
        mappings: cython.pp_void,
        cells: cython.pointer[cython.p_double],
        count: cython.Py_ssize_t,
    ) -> cython.void:
        tables = cython.declare(cython.p_void[LANES])
        lane: cython.Py_ssize_t
        for lane in range(count):
            tables[lane] = cython.cast(cython.p_void, cython.cast(Rank, mappings[lane]).table)
        rank_across(tables, cells, count)
        for lane in range(count):
            if cython.cast(Rank, mappings[lane]).normal:
                cells[lane][0] = normal_score(cells[lane][0])

    def invert(self, y: float) -> float:
        x: float = self.table.value_at_rank(normal_share(y) if self.normal else y) + (y - y)
        if single(y) != y or x != x:
            return x
        # An output that was rounded to float32 still gives its tie back.
        cell: cython.Py_ssize_t = self.table.locate(x)
        if cell + 1 == self.table.size or x == self.table.values[cell]:
            return x
        below: cython.bint = single(self.apply(self.table.values[cell])) == y
        above: cython.bint = single(self.apply(self.table.values[cell + 1])) == y
        cell += above
        weights, points = self.table.centroids.weights, self.table.centroids.points
        tied: cython.bint = points[cell] != 0 and weights[cell] > 1
        return self.table.values[cell] if tied and below != above else x
