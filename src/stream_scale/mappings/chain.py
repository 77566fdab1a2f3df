"""One mapping after another, as in a pipeline, and mappings applied from Python."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from numpy.typing import ArrayLike, NDArray

if not cython.compiled:
    from stream_scale.mappings.mapping import Mapping
    from stream_scale.sketches.memory import doubles


class Chain(Mapping):
    """`then(first(x))`."""

    def __init__(self, first: Mapping, then: Mapping) -> None:
        self.first, self.then = first, then

    def state(self) -> dict[str, Any]:
        return {"kind": "chain", "first": self.first.state(), "then": self.then.state()}

    def describe(self) -> dict[str, Any]:
        return self.first.describe() | {"then": self.then.state()["kind"]}

    def apply(self, x: float) -> float:
        return self.then.apply(self.first.apply(x))

    def apply_many(
        self, values: cython.p_double, length: cython.Py_ssize_t, into: cython.p_double
    ) -> cython.void:
        self.first.apply_many(values, length, into)
        self.then.apply_many(into, length, into)

    def invert(self, y: float) -> float:
        return self.first.invert(self.then.invert(y))


def applied(mapping: Mapping, values: ArrayLike) -> NDArray[np.float64]:
    outputs = np.array(values, dtype=np.float64, order="C")
    mapping.apply_many(doubles(outputs), outputs.size, doubles(outputs))
    return outputs


def inverted(mapping: Mapping, outputs: ArrayLike) -> NDArray[np.float64]:
    values = np.array(outputs, dtype=np.float64, order="C")
    mapping.invert_many(doubles(values), values.size, doubles(values))
    return values
