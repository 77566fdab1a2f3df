"""Running minimum and maximum."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.libc.math import INFINITY, NAN, isfinite

if not cython.compiled:
    from stream_scale.sketches.sketch import FLAT_SIZE, FlatSketch, Sketch
    from stream_scale.sketches.stored import finite, whole


class Extremes(FlatSketch):
    """The least and the greatest value.

    >>> extremes = Extremes()
    >>> extremes.update_many([3, -1, float("inf"), 2])
    >>> extremes
    Extremes(count=3, min=-1.0, max=3.0)
    """

    def __init__(self) -> None:
        self.low, self.high = INFINITY, -INFINITY

    @property
    def min(self) -> float:
        """The least value, or NaN when empty."""
        return self.low if self.total else NAN

    @property
    def max(self) -> float:
        """The greatest value, or NaN when empty."""
        return self.high if self.total else NAN

    def state(self) -> dict[str, Any]:
        if not self.total:
            return {"count": 0}
        return {"count": self.count, "min": self.low, "max": self.high}

    def load(self, state: dict[str, Any]) -> None:
        self.total, self.low, self.high = whole(state["count"]), INFINITY, -INFINITY
        if self.total:
            self.low, self.high = finite(state["min"]), finite(state["max"], state["min"])

    def __repr__(self) -> str:
        return f"Extremes(count={self.count}, min={self.min}, max={self.max})"

    def add(self, value: float) -> cython.Py_ssize_t:
        self._widen(1, value, value)
        return 0

    def add_copies(self, value: float, copies: float) -> cython.void:
        self._widen(copies, value, value)

    def add_many(self, values: cython.p_double, length: cython.Py_ssize_t) -> cython.Py_ssize_t:
        while length > 0:
            block: cython.Py_ssize_t = min(length, 256)
            self._add_block(values, block)
            values += block
            length -= block
        return 0

    def absorb(self, other: Sketch) -> cython.Py_ssize_t:
        part: Extremes = cython.cast(Extremes, other)
        self._widen(part.total, part.low, part.high)
        return 0

    def store(self, state: cython.p_double) -> cython.void:
        state[0], state[1], state[2], state[3], state[4] = self.total, self.low, self.high, 0, 0

    def fetch(self, state: cython.p_double) -> cython.void:
        self.total, self.low, self.high = state[0], state[1], state[2]

    def read(self, first: cython.p_double, second: cython.p_double) -> cython.void:
        first[0], second[0] = self.low if self.total else 0.0, self.high if self.total else 0.0

    def trace(
        self,
        values: cython.p_double,
        length: cython.Py_ssize_t,
        keep: float,
        bases: cython.pointer[cython.p_double],
        firsts: cython.p_double,
        seconds: cython.p_double,
    ) -> cython.void:
        least, greatest = self.low, self.high
        total: float = self.total
        index: cython.Py_ssize_t
        for index in range(length):
            value: float = values[index] + (values[index] - values[index])  # As in `_add_block`.
            total += value == value
            low = least = value if value < least else least
            high = greatest = value if value > greatest else greatest
            if bases != cython.NULL:
                low, high = min(low, bases[index][1]), max(high, bases[index][2])
            firsts[index] = low if low <= high else 0.0
            seconds[index] = high if low <= high else 0.0
        self.total, self.low, self.high = total, least, greatest

    def trail(
        self,
        end: cython.p_double,
        count: cython.Py_ssize_t,
        every: cython.Py_ssize_t,
        states: cython.p_double,
    ) -> cython.void:
        index: cython.Py_ssize_t
        for index in range(count):
            for _ in range(every):
                end += -1
                if isfinite(end[0]):
                    self._widen(1, end[0], end[0])
            Extremes.store(self, states + index * FLAT_SIZE)

    def _add_block(self, values: cython.p_double, length: cython.Py_ssize_t) -> cython.void:
        # Few blocks hold a new extreme, and counting is what the compiler can vectorise.
        low, high = self.low, self.high
        inside: cython.longlong = 0
        present: cython.longlong = 0
        index: cython.Py_ssize_t
        value: float
        for index in range(length):
            value = values[index]
            inside += (value >= low) & (value <= high)
            present += value - value == 0
        for index in range(length if inside < present else 0):
            value = values[index] + (values[index] - values[index])  # NaN loses both comparisons.
            low = value if value < low else low
            high = value if value > high else high
        self._widen(present, low, high)

    def _widen(self, count: float, low: float, high: float) -> cython.void:
        # Adding zero turns -0.0 into 0.0, so that the state does not depend on the order.
        self.total += count
        self.low = min(self.low, low + 0.0)
        self.high = max(self.high, high + 0.0)
