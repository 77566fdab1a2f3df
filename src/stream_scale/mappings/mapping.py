"""What every mapping can do."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.libc.math import fabs

if not cython.compiled:
    LANES = 16


class Mapping:
    """A function from raw to scaled values; this base class is the identity.

    NaN and infinity give NaN, in both directions. `apply_many` gives the bits of `apply`;
    it may write `into` the values themselves.
    """

    def state(self) -> dict[str, Any]:
        """Return everything that fixes the outputs, as JSON values."""
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        """Return the fitted values that a person wants to see."""
        raise NotImplementedError

    def apply(self, x: float) -> float:
        return x + (x - x)

    def invert(self, y: float) -> float:
        return y + (y - y)

    def apply_many(
        self, values: cython.p_double, length: cython.Py_ssize_t, into: cython.p_double
    ) -> cython.void:
        index: cython.Py_ssize_t
        for index in range(length):
            into[index] = self.apply(values[index])

    def apply_across(
        self,
        mappings: cython.pp_void,
        cells: cython.pointer[cython.p_double],
        count: cython.Py_ssize_t,
    ) -> cython.void:
        """Scale up to `LANES` cells in place, each by its own mapping of this class.

        A curve is a long chain of steps. Taken side by side, the chains overlap.
        """
        lane: cython.Py_ssize_t
        for lane in range(count):
            cells[lane][0] = cython.cast(Mapping, mappings[lane]).apply(cells[lane][0])

    def invert_many(
        self, values: cython.p_double, length: cython.Py_ssize_t, into: cython.p_double
    ) -> cython.void:
        index: cython.Py_ssize_t
        for index in range(length):
            into[index] = self.invert(values[index])


def is_constant(low: float, high: float) -> cython.bint:
    """Whether two values differ by no more than a few roundings at their own magnitude."""
    return high - low <= 2.0**-50 * max(fabs(low), fabs(high))
