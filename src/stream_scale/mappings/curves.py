"""Mappings that no scaler fits. They carry over what scikit-learn has fitted."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import NAN, exp, expm1, isfinite, log, log1p
from numpy.typing import ArrayLike

from stream_scale.sketches.memory import unpack
from stream_scale.sketches.stored import finite, truth

if not cython.compiled:
    from stream_scale.mappings.mapping import Mapping
    from stream_scale.mappings.normal import normal_score, normal_share
    from stream_scale.sketches.memory import count_below, doubles, pack


class Logarithm(Mapping):
    """`log(x + shift)`, or NaN where there is none. Yeo-Johnson differs from this below zero."""

    def __init__(self, shift: float) -> None:
        if shift not in (0, 1):
            raise ValueError("a logarithm's shift is 0 or 1")
        self.shift = shift

    @staticmethod
    def from_state(state: dict[str, Any]) -> Logarithm:
        return Logarithm(finite(state["shift"]))

    def state(self) -> dict[str, Any]:
        return {"kind": "log", "shift": self.shift}

    def describe(self) -> dict[str, Any]:
        return {"lambda": 0.0}

    def apply(self, x: float) -> float:
        y: float = log1p(x) if self.shift else log(x)
        return y + (y - y)

    def invert(self, y: float) -> float:
        return (expm1(y) if self.shift else exp(y)) + (y - y)


class Polyline(Mapping):
    """A rising line through `knots`, which may step at each and is level beyond them.

    A knot has three `heights`: just before it, at it and just after it. With `normal`, the output
    is the normal score of the height.
    """

    def __init__(self, knots: ArrayLike, heights: ArrayLike, normal: cython.bint) -> None:
        self.knots, self.heights = (
            np.array(knots, np.float64),
            np.array(heights, np.float64, order="C"),
        )
        self.size, self.normal = len(self.knots), normal
        if not (
            self.size
            and self.heights.shape == (self.size, 3)
            and np.isfinite([*self.knots, *self.heights.flat]).all()
            and (self.knots[1:] > self.knots[: self.size - 1]).all()
        ):
            raise ValueError("a polyline needs finite knots in order, with three heights each")
        self.xs, self.ys = doubles(self.knots), doubles(self.heights)

    @staticmethod
    def from_state(state: dict[str, Any]) -> Polyline:
        heights = unpack(state["heights"]).reshape(-1, 3)
        return Polyline(unpack(state["knots"]), heights, truth(state["normal"]))

    def state(self) -> dict[str, Any]:
        knots, heights = pack(self.xs, self.size), pack(self.ys, 3 * self.size)
        return {"kind": "polyline", "normal": self.normal, "knots": knots, "heights": heights}

    def describe(self) -> dict[str, Any]:
        return {"median": self.invert(0.0 if self.normal else 0.5)}

    def apply(self, x: float) -> float:
        if not isfinite(x):
            return NAN
        after: cython.Py_ssize_t = count_below(self.xs, self.size, x)
        height: float
        if after == self.size:
            height = self.ys[3 * after - 1]
        elif after == 0 or x == self.xs[after]:
            height = self.ys[3 * after + (x == self.xs[after])]
        else:
            along: float = (x - self.xs[after - 1]) / (self.xs[after] - self.xs[after - 1])
            height = self.ys[3 * after - 1] + along * (self.ys[3 * after] - self.ys[3 * after - 1])
        return normal_score(height) if self.normal else height

    def invert(self, y: float) -> float:
        if not isfinite(y):
            return NAN
        height: float = normal_share(y) if self.normal else y
        place: cython.Py_ssize_t = count_below(self.ys, 3 * self.size, height)
        after: cython.Py_ssize_t = min(place // 3, self.size - 1)
        if after == 0 or place != 3 * after:
            return self.xs[after]
        lack: float = (self.ys[place] - height) / (self.ys[place] - self.ys[place - 1])
        return self.xs[after] - lack * (self.xs[after] - self.xs[after - 1])
