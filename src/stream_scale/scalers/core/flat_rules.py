"""The rules that are cheap enough to be fitted anew for every value."""

from __future__ import annotations

import math
from typing import Any

import cython
from cython.cimports.libc.math import fabs

if not cython.compiled:
    from stream_scale.mappings.affine import Affine
    from stream_scale.mappings.mapping import Mapping, is_constant
    from stream_scale.scalers.core.rules import Rule
    from stream_scale.sketches.extremes import Extremes
    from stream_scale.sketches.moments import Moments
    from stream_scale.sketches.sketch import FlatSketch, Sketch


class FlatRule(Rule):
    """Fits an affine mapping on the reading of a flat sketch."""

    affine: Affine

    def place(
        self,
        centers: cython.p_double,
        lows: cython.p_double,
        highs: cython.p_double,
        length: cython.Py_ssize_t,
    ) -> cython.void:
        """Turn readings, given in `centers` and `highs`, into the arguments of `Affine.fit`."""

    def fit(self, sketch: Sketch) -> Mapping:
        return cython.cast(Affine, self.fit_briefly(sketch)).copy()

    def fit_briefly(self, sketch: Sketch) -> Mapping:
        ends = cython.declare(cython.double[3])
        cython.cast(FlatSketch, sketch).read(ends, ends + 2)
        self.place(ends, ends + 1, ends + 2, 1)
        self.affine.fit(ends[0], ends[1], ends[2])
        return self.affine

    def apply(self, sketch: Sketch, x: float) -> float:
        ends = cython.declare(cython.double[3])
        cython.cast(FlatSketch, sketch).read(ends, ends + 2)
        self.place(ends, ends + 1, ends + 2, 1)
        return self.affine.apply_fitted(ends[0], ends[1], ends[2], x)

    def apply_each(
        self,
        firsts: cython.p_double,
        seconds: cython.p_double,
        values: cython.p_double,
        length: cython.Py_ssize_t,
        into: cython.p_double,
    ) -> cython.void:
        lows = cython.declare(cython.double[256])
        self.place(firsts, lows, seconds, length)
        self.affine.apply_each(firsts, lows, seconds, values, length, into)


@cython.cclass
class StandardRule(FlatRule):
    with_mean: cython.bint
    with_std: cython.bint

    def __init__(self, with_mean: cython.bint, with_std: cython.bint, clip: float) -> None:
        super().__init__("standard", Moments())
        self.with_mean, self.with_std = with_mean, with_std
        self.affine = Affine(1, 0, -clip, clip)

    def describe(self, sketch: Any) -> dict[str, Any]:
        return {"mean": sketch.mean, "std": sketch.std} | self.fit(sketch).describe()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def place(
        self,
        centers: cython.p_double,
        lows: cython.p_double,
        highs: cython.p_double,
        length: cython.Py_ssize_t,
    ) -> cython.void:
        with_mean, with_std = self.with_mean, self.with_std
        index: cython.Py_ssize_t
        for index in range(length):
            mean, deviation = centers[index], highs[index]
            varies: cython.bint = deviation > 2.0**-51 * fabs(mean)  # By more than a rounding.
            centers[index], lows[index] = mean if with_mean else 0.0, 0
            highs[index] = (deviation if varies else 0.0) if with_std else 1.0


@cython.cclass
class MinMaxRule(FlatRule):
    least: float
    greatest: float

    def __init__(
        self, start: float, end: float, clip: cython.bint, bounds: tuple[float, float] | None
    ) -> None:
        super().__init__("minmax", Extremes())
        width: float = end - start
        while start + width > end:  # Rounding must not carry the maximum out of the range.
            width = math.nextafter(width, 0)
        self.affine = Affine(width, start, start, end) if clip else Affine(width, start)
        if bounds is not None:
            self.needs_values = False
            self.least, self.greatest = bounds

    def describe(self, sketch: Any) -> dict[str, Any]:
        return {"min": sketch.min, "max": sketch.max} | self.fit(sketch).describe()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def place(
        self,
        centers: cython.p_double,
        lows: cython.p_double,
        highs: cython.p_double,
        length: cython.Py_ssize_t,
    ) -> cython.void:
        index: cython.Py_ssize_t
        for index in range(length):
            if not self.needs_values:
                centers[index], highs[index] = self.least, self.greatest
            elif is_constant(centers[index], highs[index]):
                highs[index] = centers[index]
            lows[index] = centers[index]


@cython.cclass
class MaxAbsRule(FlatRule):
    def __init__(self, clip: cython.bint) -> None:
        super().__init__("maxabs", Extremes())
        self.affine = Affine(1, 0, -1, 1) if clip else Affine()

    def describe(self, sketch: Any) -> dict[str, Any]:
        return {"min": sketch.min, "max": sketch.max} | self.fit(sketch).describe()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def place(
        self,
        centers: cython.p_double,
        lows: cython.p_double,
        highs: cython.p_double,
        length: cython.Py_ssize_t,
    ) -> cython.void:
        index: cython.Py_ssize_t
        for index in range(length):
            highs[index] = max(-centers[index], highs[index])
            centers[index] = lows[index] = 0
