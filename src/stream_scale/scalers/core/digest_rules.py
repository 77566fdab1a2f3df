"""The rules that are fitted on a digest, and so on a schedule."""

from __future__ import annotations

from typing import Any

import cython

from stream_scale.scalers.core.rules import describe_digest

if not cython.compiled:
    from stream_scale.mappings.affine import Affine
    from stream_scale.mappings.likelihood import fit_power
    from stream_scale.mappings.mapping import Mapping, is_constant
    from stream_scale.mappings.power import Power
    from stream_scale.mappings.rank import Rank
    from stream_scale.scalers.core.rules import Rule
    from stream_scale.sketches.centroids import Centroids, reserve
    from stream_scale.sketches.compaction import compact
    from stream_scale.sketches.distribution import Distribution, for_quantiles
    from stream_scale.sketches.sketch import Sketch
    from stream_scale.sketches.tdigest import TDigest


@cython.cclass
class RobustRule(Rule):
    affine: Affine
    lower: float
    upper: float
    with_centering: cython.bint
    with_scaling: cython.bint

    def __init__(
        self,
        lower: float,
        upper: float,
        with_centering: cython.bint,
        with_scaling: cython.bint,
        clip: float,
    ) -> None:
        super().__init__("robust", TDigest())
        self.lower, self.upper = lower, upper
        self.with_centering, self.with_scaling = with_centering, with_scaling
        self.affine = Affine(1, 0, -clip, clip)

    @cython.cfunc
    def fit_centroids(self, centroids: Centroids) -> Mapping:
        center: float = 0
        low: float = 0
        high: float = 0 if self.with_scaling else 1
        if centroids.size:
            table: Distribution = for_quantiles(centroids)
            center = table.quantile(0.5) if self.with_centering else 0.0
            lower, upper = self.lower, self.upper
            while self.with_scaling:
                low, high = table.quantile(lower), table.quantile(upper)
                if not is_constant(low, high) or (lower == 0 and upper == 1):
                    break
                # The quantiles coincide: halve both tails, and in the end take the extremes.
                lower, upper = lower / 2, (1 + upper) / 2
                if max(lower, 1 - upper) < 0.001:
                    lower, upper = 0, 1
        self.affine.fit(center, low, low if is_constant(low, high) else high)
        return self.affine.copy()


@cython.cclass
class QuantileRule(Rule):
    normal: cython.bint

    def __init__(self, normal: cython.bint) -> None:
        super().__init__("quantile-normal" if normal else "quantile", TDigest())
        self.normal, self.curved, self.patience = normal, True, 2

    def describe(self, sketch: Any) -> dict[str, Any]:
        return describe_digest(sketch)

    @cython.cfunc
    def fit_centroids(self, centroids: Centroids) -> Mapping:
        centroids = compact(centroids, cython.cast(TDigest, self.empty).compression)
        if centroids.size > 1 and is_constant(
            centroids.values[0], centroids.values[centroids.size - 1]
        ):
            value, total = centroids.values[0], centroids.total
            centroids = reserve(1)
            centroids.append(value, total, True)
        return Rank(centroids, self.normal)


@cython.cclass
class PowerRule(Rule):
    standardize: cython.bint
    lmbda: float  # NaN where it is to be learned.
    clip: float

    def __init__(
        self, box_cox: cython.bint, standardize: cython.bint, lmbda: float, clip: float
    ) -> None:
        super().__init__("box-cox" if box_cox else "yeo-johnson", TDigest())
        self.positive_only, self.standardize = box_cox, standardize
        self.lmbda, self.clip, self.curved = lmbda, clip, True
        self.patience = 4
        self.needs_values = standardize or lmbda != lmbda

    @cython.cfunc
    def fit_centroids(self, centroids: Centroids) -> Mapping:
        centroids = compact(centroids, cython.cast(TDigest, self.empty).compression)
        power: Power = fit_power(centroids, self.positive_only, self.standardize, self.lmbda)
        power.clip = self.clip
        return power


@cython.cclass
class WinsorRule(Rule):
    """Clamps the values to two quantiles, and then learns and scales them by a flat rule."""

    inner: Rule
    lower: float
    upper: float

    def __init__(self, inner: Rule, lower: float, upper: float) -> None:
        super().__init__(inner.kind, TDigest())
        self.inner, self.lower, self.upper = inner, lower, upper

    def describe(self, sketch: Any) -> dict[str, Any]:
        low, high = sketch.quantile([self.lower, self.upper]).tolist()
        clamped = self.clamped(cython.cast(TDigest, sketch).gathered(), low, high)
        return self.inner.describe(clamped) | {"low": low, "high": high}

    @cython.cfunc
    def fit_centroids(self, centroids: Centroids) -> Mapping:
        if not centroids.size:
            return self.inner.fit(self.inner.empty)
        table: Distribution = for_quantiles(centroids)
        low, high = table.quantile(self.lower), table.quantile(self.upper)
        affine: Affine = cython.cast(Affine, self.inner.fit(self.clamped(centroids, low, high)))
        # The mapping is monotone, so bounding its output is the same as clamping its input.
        affine.floor, affine.ceiling = affine.apply(low), affine.apply(high)
        return affine

    @cython.cfunc
    def clamped(self, centroids: Centroids, low: float, high: float) -> Sketch:
        sketch: Sketch = self.inner.empty.blank()
        index: cython.Py_ssize_t
        for index in range(centroids.size):
            sketch.add_copies(
                min(max(centroids.values[index], low), high), centroids.weights[index]
            )
        return sketch
