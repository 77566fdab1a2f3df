"""One spelling for each number, since JSON libraries write 1.0 as 1, or 1 as 1.0."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.libc.math import fabs, floor

EXACT = cython.declare(float, 2.0**53)


def plain(part: Any, depth: cython.Py_ssize_t = 0) -> Any:
    """Return JSON values with whole numbers below 2**53 as integers, and all others as floats.

    Dicts are changed in place, which is far quicker than copying them.

    >>> plain({"a": [1.0, -0.0, 0.5, 10**22, True]})
    {'a': [1, 0, 0.5, 1e+22, True]}
    """
    if type(part) is str:
        return part
    if type(part) is float or type(part) is int:
        number: float = part
        if number != floor(number) or fabs(number) >= EXACT:
            return part if type(part) is float else cython.cast(object, number)
        if type(part) is int:
            return part
        return cython.cast(cython.longlong, number)
    if depth > 200:
        raise ValueError("it is nested too deeply")
    if type(part) is dict:
        for key, item in cython.cast(dict, part).items():
            if (spelled := plain(item, depth + 1)) is not item:
                cython.cast(dict, part)[key] = spelled
        return part
    if type(part) is list or type(part) is tuple:
        return [plain(item, depth + 1) for item in part]
    return part
