"""Checks of the scalers' parameters. Each returns the value in its one stored form."""

import math
import numbers
from collections.abc import Hashable
from datetime import timedelta
from typing import Any, Literal, TypeVar

import numpy as np

from stream_scale.errors import ConfigError

OnUnknown = Literal["raise", "pass"]
Choice = TypeVar("Choice", bound=str)

MAX_EXACT_WINDOW = 100_000_000


def is_number(value: Any) -> bool:
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, numbers.Real):
        return False
    return value.bit_length() < 1024 if isinstance(value, int) else math.isfinite(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ConfigError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: Choice, *allowed: str) -> Choice:
    if value not in allowed:
        raise ConfigError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")
    return value


def positive_or_none(name: str, value: Any) -> float | None:
    if value is not None and not (is_number(value) and value > 0):
        raise ConfigError(f"{name} must be a positive number or None, not {value!r}")
    return None if value is None else float(value)


def count(name: str, value: Any) -> int:
    if not (is_number(value) and 1 <= value == int(value) < 2**53):
        raise ConfigError(f"{name} must be a whole number from 1, not {value!r}")
    return int(value)


def interval(name: str, value: Any) -> tuple[float, float]:
    ends = tuple(value) if isinstance(value, tuple | list | np.ndarray) else ()
    if not (len(ends) == 2 and all(map(is_number, ends)) and ends[0] < ends[1]):
        raise ConfigError(f"{name} must be two numbers, the lower first, not {value!r}")
    return float(ends[0]), float(ends[1])


def percentiles(name: str, value: Any) -> tuple[float, float]:
    lower, upper = interval(name, value)
    if lower < 0 or upper > 100:
        raise ConfigError(f"{name} must lie from 0 to 100, not {value!r}")
    return lower, upper


def window(value: Any) -> int | timedelta:
    """Check a `window_size`: a count of records, or a length of time."""
    if isinstance(value, np.timedelta64) and np.datetime_data(value.dtype)[0] != "generic":
        value = value.astype("timedelta64[us]").item()
    if isinstance(value, timedelta) and value > timedelta(0):
        return value
    try:
        return count("window_size", value)
    except ConfigError:
        raise ConfigError(
            f"window_size must be a count of records from 1 or a positive timedelta, not {value!r}"
        ) from None


def feature_name(value: Hashable) -> str | int:
    name = value.item() if isinstance(value, np.generic) else value
    if type(name) is not str and type(name) is not int:
        raise ConfigError(f"a feature is named by text or a column number, not by {value!r}")
    return name
