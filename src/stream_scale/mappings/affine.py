"""Shift and divide: the mapping of the standard, min-max, max-abs and robust scalers."""

from __future__ import annotations

import math
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs

if not cython.compiled:
    from stream_scale.mappings.mapping import Mapping
    from stream_scale.sketches.memory import aligned
    from stream_scale.sketches.stored import finite


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def scale(
    x: float,
    shrink: float,
    center: float,
    divisor: float,
    width: float,
    offset: float,
    floor: float,
    ceiling: float,
) -> float:
    # A true division: multiplying by a reciprocal would miss 1.0 at the maximum.
    y: float = (x * shrink - center) / divisor * width + offset
    y = y if y > floor else floor
    y = y if y < ceiling else ceiling
    return y + (x - x)  # NaN unless x is finite.


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def shrink_for(center: float, low: float, high: float) -> float:
    return 0.5 if max(fabs(center), max(fabs(low), fabs(high))) > 1e290 else 1.0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def divisor_for(low: float, high: float, shrink: float) -> float:
    return high * shrink - low * shrink if high > low else INFINITY


class Affine(Mapping):
    """`(x * shrink - center) / divisor * width + offset`, kept between `floor` and `ceiling`.

    `shrink` is 1, or 0.5 where a difference could overflow. A feature without spread has an
    infinite divisor, so it maps to `offset`.
    """

    def __init__(
        self,
        width: float = 1,
        offset: float = 0,
        floor: float = -math.inf,
        ceiling: float = math.inf,
    ) -> None:
        self.width, self.offset, self.floor, self.ceiling = width, offset, floor, ceiling
        self.shrink, self.center, self.divisor = 1.0, 0.0, INFINITY

    @staticmethod
    def from_state(state: dict[str, Any]) -> Affine:
        affine: Affine = Affine.__new__(Affine)
        affine.width, affine.offset = finite(state["width"]), finite(state["offset"])
        affine.shrink, affine.center = finite(state["shrink"]), finite(state["center"])
        affine.floor = finite(state["floor"]) if "floor" in state else -INFINITY
        affine.ceiling = finite(state["ceiling"], affine.floor) if "ceiling" in state else INFINITY
        affine.divisor = finite(state["divisor"]) if "divisor" in state else INFINITY
        if affine.width == 0 or affine.shrink == 0 or affine.divisor == 0:
            raise ValueError("an affine mapping would divide by zero")
        return affine

    def state(self) -> dict[str, Any]:
        state = {
            "kind": "affine",
            "shrink": self.shrink,
            "center": self.center,
            "width": self.width,
            "offset": self.offset,
        }
        if self.divisor != INFINITY:
            state["divisor"] = self.divisor
        if self.floor != -INFINITY:
            state["floor"] = self.floor
        if self.ceiling != INFINITY:
            state["ceiling"] = self.ceiling
        return state

    def describe(self) -> dict[str, Any]:
        divisor: float = 0 if self.divisor == INFINITY else self.divisor
        return {"center": self.center / self.shrink, "scale": divisor / self.shrink}

    def fit(self, center: float, low: float, high: float) -> cython.void:
        """Subtract `center` and divide by `high - low`, which may be zero or beyond the floats."""
        self.shrink = shrink_for(center, low, high)
        self.center, self.divisor = center * self.shrink, divisor_for(low, high, self.shrink)

    def apply_fitted(self, center: float, low: float, high: float, x: float) -> float:
        """Scale a value as `fit` and then `apply` would, but change nothing."""
        shrink: float = shrink_for(center, low, high)
        divisor: float = divisor_for(low, high, shrink)
        return scale(
            x, shrink, center * shrink, divisor, self.width, self.offset, self.floor, self.ceiling
        )

    def apply_each(
        self,
        centers: cython.p_double,
        lows: cython.p_double,
        highs: cython.p_double,
        values: cython.p_double,
        length: cython.Py_ssize_t,
        into: cython.p_double,
    ) -> cython.void:
        """Scale each value by a fit of its own."""
        width, offset, floor, ceiling = self.width, self.offset, self.floor, self.ceiling
        i: cython.Py_ssize_t
        for i in range(length):
            shrink: float = shrink_for(centers[i], lows[i], highs[i])
            center, divisor = centers[i] * shrink, divisor_for(lows[i], highs[i], shrink)
            into[i] = scale(values[i], shrink, center, divisor, width, offset, floor, ceiling)

    def copy(self) -> Affine:
        twin: Affine = Affine.__new__(Affine)
        twin.shrink, twin.center, twin.divisor = self.shrink, self.center, self.divisor
        twin.width, twin.offset = self.width, self.offset
        twin.floor, twin.ceiling = self.floor, self.ceiling
        return twin

    def apply(self, x: float) -> float:
        return scale(
            x,
            self.shrink,
            self.center,
            self.divisor,
            self.width,
            self.offset,
            self.floor,
            self.ceiling,
        )

    def apply_many(
        self, values: cython.p_double, length: cython.Py_ssize_t, into: cython.p_double
    ) -> cython.void:
        # Locals cannot alias `values`, so the compiler vectorises the loop.
        shrink, center, divisor = self.shrink, self.center, self.divisor
        width, offset, floor, ceiling = self.width, self.offset, self.floor, self.ceiling
        index: cython.Py_ssize_t
        for index in range(length):
            into[index] = scale(
                values[index], shrink, center, divisor, width, offset, floor, ceiling
            )

    def invert(self, y: float) -> float:
        Affine.invert_many(self, cython.address(y), 1, cython.address(y))
        return y

    def invert_many(
        self, values: cython.p_double, length: cython.Py_ssize_t, into: cython.p_double
    ) -> cython.void:
        divisor: float = 0 if self.divisor == INFINITY else self.divisor
        center, width, offset, expand = self.center, self.width, self.offset, 1 / self.shrink
        index: cython.Py_ssize_t
        for index in range(length):
            y: float = values[index]
            into[index] = ((y - offset) / width * divisor + center) * expand + (y - y)


class AffineCycle(Mapping):
    """Maps successive values by successive columns' mappings, so whole rows need no transposing.

    `apply_many` must be given values from the start of a row.
    """

    def __init__(self, columns: list[Affine]) -> None:
        self.period = len(columns) * (1 + 63 // len(columns))  # Long enough to fill vectors.
        self.storage = np.empty(7 * self.period + 7)
        self.table = aligned(self.storage)
        step: cython.Py_ssize_t = self.period
        place: cython.Py_ssize_t
        for place in range(step):
            affine: Affine = columns[place % len(columns)]
            cell: cython.p_double = self.table + place
            cell[0], cell[step], cell[2 * step] = affine.shrink, affine.center, affine.divisor
            cell[3 * step], cell[4 * step] = affine.width, affine.offset
            cell[5 * step], cell[6 * step] = affine.floor, affine.ceiling

    def apply_many(
        self, values: cython.p_double, length: cython.Py_ssize_t, into: cython.p_double
    ) -> cython.void:
        step: cython.Py_ssize_t = self.period
        shrink: cython.p_double = self.table
        center, divisor, width = shrink + step, shrink + 2 * step, shrink + 3 * step
        offset, floor, ceiling = shrink + 4 * step, shrink + 5 * step, shrink + 6 * step
        i: cython.Py_ssize_t
        while length > 0:
            for i in range(min(length, step)):
                into[i] = scale(
                    values[i],
                    shrink[i],
                    center[i],
                    divisor[i],
                    width[i],
                    offset[i],
                    floor[i],
                    ceiling[i],
                )
            values += step
            into += step
            length -= step
