"""Checks of stored values. Compiled code trusts its state, so none is taken on unchecked."""

import math
from typing import Any


def finite(value: Any, least: float = -math.inf, most: float = math.inf) -> float:
    if type(value) not in (int, float) or not (math.isfinite(value) and least <= value <= most):
        raise ValueError("a stored number is missing or out of range")
    return float(value)


def whole(value: Any, most: float = 2**53) -> int:
    """Return a count, which another language's JSON library may have written as 3.0."""
    if not finite(value, 0, most).is_integer():
        raise ValueError("a stored count is not whole")
    return int(value)


def truth(value: Any) -> bool:
    if type(value) is not bool:
        raise ValueError("a stored flag is neither true nor false")
    return value
