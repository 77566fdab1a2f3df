"""How a Python value is read: as a number, as nothing, or as a time."""

from __future__ import annotations

import datetime
import decimal
import numbers
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import NAN, fabs, isfinite
from numpy.typing import NDArray

from stream_scale.errors import DataError, counted

NUMBERS = cython.declare(tuple, (int, float, np.bool_, decimal.Decimal, numbers.Real))
NOT_NUMBERS = cython.declare(tuple, (str, np.timedelta64))
EPOCH = datetime.datetime(1970, 1, 1)
_LAST_SECOND = cython.declare(cython.double, 2.6e11)  # In the year 9999.


def read_number(value: Any, number: cython.p_double) -> cython.bint:
    """If `value` is a number, put it in `number` and return True."""
    if type(value) is not int and (
        value is None or isinstance(value, NOT_NUMBERS) or not isinstance(value, NUMBERS)
    ):
        return False
    try:
        number[0] = value
    except (OverflowError, ValueError):  # Beyond the floats, so it counts with infinity.
        number[0] = NAN
    return True


def is_nothing(value: Any) -> cython.bint:
    """None, or a null of pandas, which is not imported just to ask."""
    return value is None or (
        type(value) is not str and type(value).__name__ in ("NAType", "NaTType")
    )


def to_floats(values: list[Any]) -> NDArray[np.float64] | None:
    """Return the values as an array with NaN for nothing, or None if one is not a number."""
    floats = []
    number: float = 0
    for value in values:
        if read_number(value, cython.address(number)):
            floats.append(number)
        elif is_nothing(value):
            floats.append(NAN)
        else:
            return None
    return np.array(floats, dtype=np.float64)


def seconds(t: Any) -> float:
    """Read a time as seconds since 1970. A datetime without a zone is in UTC."""
    number: float = NAN
    if type(t) is float:
        number = t
    elif isinstance(t, datetime.datetime):
        number = t.timestamp() if t.tzinfo else (t - EPOCH).total_seconds()
    elif isinstance(t, datetime.date):
        number = (t - EPOCH.date()).total_seconds()
    elif isinstance(t, np.datetime64):
        number = float(all_seconds(np.array([t]), 1)[0])
    else:
        read_number(t, cython.address(number))
    if not isfinite(number):
        subject = "a window by time needs t=," if t is None else "t= must be"
        raise DataError(f"{subject} a datetime or seconds since 1970, not {t!r}")
    check_seconds(fabs(number))
    return number


@cython.cfunc
def check_seconds(largest: float) -> cython.void:
    if largest > _LAST_SECOND:
        raise DataError("t= is beyond the year 9999. It counts seconds: are these milliseconds?")


def possible_times(times: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return NaN in place of each time that `seconds` would refuse."""
    return np.where(np.abs(times) <= _LAST_SECOND, times, np.nan)


def seconds_or_nan(t: Any) -> float:
    return NAN if is_nothing(t) or t != t else seconds(t)


def all_seconds(t: Any, rows: cython.Py_ssize_t, gaps: cython.bint = False) -> NDArray[np.float64]:
    """Read one time for each row, or one for them all. With `gaps`, a missing one is NaN."""
    times = np.asarray(t)
    if times.ndim == 0:
        return np.full(rows, seconds_or_nan(times[()]) if gaps else seconds(times[()]))
    if times.shape != (rows,):
        raise DataError(f"t= has {counted(len(times), 'time')} for {counted(rows, 'row')}")
    if times.dtype.kind == "M":
        times = (times.astype("datetime64[us]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    elif times.dtype.kind not in "iuf":
        times = np.array([seconds_or_nan(time) for time in times])
    if not (gaps or np.isfinite(times).all()):
        raise DataError("t= lacks the time of some rows")
    check_seconds(np.fmax.reduce(np.abs(times), initial=0))
    return np.ascontiguousarray(times, dtype=np.float64)
