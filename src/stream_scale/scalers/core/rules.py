"""A rule says which sketch a kind of scaler keeps, and how a mapping is fitted from it."""

from __future__ import annotations

import math
from typing import Any

import cython
from cython.cimports.libc.math import NAN

if not cython.compiled:
    from stream_scale.mappings.affine import Affine
    from stream_scale.mappings.mapping import Mapping
    from stream_scale.sketches.centroids import Centroids
    from stream_scale.sketches.distribution import for_quantiles
    from stream_scale.sketches.moments import Moments
    from stream_scale.sketches.sketch import Sketch
    from stream_scale.sketches.summary import Summary
    from stream_scale.sketches.tdigest import TDigest


class Rule:
    """How one scaler treats each of its features. This base class learns and maps nothing."""

    def __init__(self, kind: str, empty: Sketch | None = None, norm: float = 0) -> None:
        self.kind = kind
        self.empty: Sketch = cython.cast(Sketch, empty)  # None for a rule that learns nothing.
        self.norm = norm  # The order of the norm, where whole rows are scaled; otherwise 0.
        self.has_digest = isinstance(empty, (TDigest, Summary))
        self.costly = isinstance(empty, TDigest)  # Too slow to fit for every record.
        self.curved = False  # Whether its mappings are slow enough to be applied side by side.
        self.patience = 1  # How many eighths a refit may wait for, while no value is an outlier.
        self.positive_only = self.by_time = False
        self.needs_values = empty is not None
        self.window = self.half_life = 0.0
        self.fill = NAN  # The number that fills a gap, unless a `middle` rule learns one.

    def learn_fill(self, statistic: str) -> None:
        """Have each feature learn its "median" or "mean" too, over the same window."""
        middle: Rule = MiddleRule(statistic, TDigest() if statistic == "median" else Moments())
        middle.window, middle.by_time = self.window, self.by_time
        if middle.costly and self.half_life:  # A digest cannot fade. This has 7/8 of the weight.
            middle.window = math.ceil(3 * self.half_life)
        else:
            middle.half_life = self.half_life
        self.middle: Rule = middle

    def describe(self, sketch: Sketch) -> dict[str, Any]:
        """Return the fitted values that a person wants to see."""
        return describe_digest(sketch) | self.fit(sketch).describe()

    def fit(self, sketch: Sketch) -> Mapping:
        return self.fit_centroids(cython.cast(TDigest, sketch).gathered())

    def fit_centroids(self, centroids: Centroids) -> Mapping:
        """Fit on all that a digest holds. Only for a rule that is `costly`."""
        raise NotImplementedError

    def fit_briefly(self, sketch: Sketch) -> Mapping:
        """Like `fit`, but the result may be overwritten by the next call."""
        return self.fit(sketch)

    def apply(self, sketch: Sketch, x: float) -> float:
        """Fit and scale one value. Only for a rule that is not `costly`."""
        return NAN

    def apply_each(
        self,
        firsts: cython.p_double,
        seconds: cython.p_double,
        values: cython.p_double,
        length: cython.Py_ssize_t,
        into: cython.p_double,
    ) -> cython.void:
        """Like `apply`, for up to 256 values and the readings of a flat sketch at each."""


@cython.cclass
class MiddleRule(Rule):
    """Learns what fills a gap: the median or the mean, which its mapping takes to 0."""

    @cython.cfunc
    def fit(self, sketch: Sketch) -> Mapping:
        if self.costly:
            return Rule.fit(self, sketch)
        return centered_on(cython.cast(Moments, sketch).average())

    @cython.cfunc
    def fit_centroids(self, centroids: Centroids) -> Mapping:
        return centered_on(for_quantiles(centroids).quantile(0.5) if centroids.size else 0.0)


@cython.cfunc
def centered_on(center: float) -> Affine:
    affine: Affine = Affine()
    affine.fit(center, 0, 0)
    return affine


@cython.cclass
class ProfileRule(Rule):
    def describe(self, sketch: Any) -> dict[str, Any]:
        moments = sketch.moments
        return {"mean": moments.mean, "std": moments.std} | describe_digest(sketch.digest)

    @cython.cfunc
    def fit(self, sketch: Sketch) -> Mapping:
        return cython.cast(Mapping, None)


def describe_digest(digest: Any) -> dict[str, Any]:
    quantiles = digest.quantile([0, 0.25, 0.5, 0.75, 1]).tolist()
    return dict(zip(["min", "p25", "median", "p75", "max"], quantiles, strict=True))
