"""Checks of stored values. Compiled code trusts its state, so none is taken on unchecked."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.libc.math import INFINITY, NAN, floor, isfinite


def finite(value: Any, least: float = -INFINITY, most: float = INFINITY) -> float:
    number: float = value if type(value) is float or type(value) is int else NAN
    if not (isfinite(number) and least <= number <= most):
        raise ValueError("a stored number is missing or out of range")
    return number


def whole(value: Any, most: float = 2.0**53) -> cython.longlong:
    """Return a count, which another language's JSON library may have written as 3.0."""
    number: float = finite(value, 0, most)
    if number != floor(number):
        raise ValueError("a stored count is not whole")
    return cython.cast(cython.longlong, number)


def truth(value: Any) -> bool:
    if type(value) is not bool:
        raise ValueError("a stored flag is neither true nor false")
    return value
