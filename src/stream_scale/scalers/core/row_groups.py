"""Which group each row of a batch belongs to."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from stream_scale.sketches.memory import doubles


class Grouping:
    """Row `i` has the key `keys[codes[i]]`, which is None for no group. Every key has a row."""

    def __init__(self, codes: Any, keys: list[Any]) -> None:
        self.storage = np.ascontiguousarray(codes, np.int64)
        self.codes = cython.cast(cython.p_longlong, doubles(self.storage))
        self.keys: list[Any] = keys

    def rows_outside(self, groups: Any) -> int:
        """Count the rows whose key is not among these."""
        unknown = [key is not None and key not in groups for key in self.keys]
        return int(np.array(unknown)[self.storage].sum()) if any(unknown) else 0
