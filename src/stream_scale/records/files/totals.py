# cython: boundscheck=False
"""Finds the rows of a spreadsheet that sum the rows above them."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, TypeAlias

import cython
import numpy as np
from cython.cimports.libc.math import fabs

if not cython.compiled:
    from stream_scale.records.c_types import FloatView

    Values: TypeAlias = Any
if TYPE_CHECKING:
    from stream_scale.records.files.blocks import Block

_LABEL = re.compile(
    r"\b((sub|grand)?tot(al[se]?|aal|alt|aux)|sum|(zwischen)?summ[ea]|suma|somm[ae]|(ins)?gesamt\w*"
    r"|all|overall|razem|итого|всего)\b|合計|合计|总计|小計|합계",
    re.IGNORECASE,
)
_PROSE = re.compile(rb"\w: |\w \w+ \w|^\(\d+ \w+\)$|^[`=~*_#-]{3,}$")
_ROUNDING = cython.declare(cython.double, 0.005)  # The cells shown may have fewer digits than sums.
_FEWEST_UNLABELLED = 10


class Totals:
    """Keeps one file's running sums: of all its records, and of those since its last total."""

    def __init__(self) -> None:
        self._places: dict[str, int] = {}
        self._sums = np.zeros((2, 0))
        self._counts = np.zeros(2)

    def find(self, names: list[str], values: Any, block: Block) -> list[int]:
        """Return the rows of a block that are totals, and the notes that end its file."""
        places = [self._places.setdefault(name, len(self._places)) for name in names]
        if len(self._places) > self._sums.shape[1]:
            self._sums = np.pad(self._sums, ((0, 0), (0, len(self._places) - self._sums.shape[1])))
        sums, found = np.ascontiguousarray(self._sums[:, places]), []
        last = unlabelled = len(block)
        if block.is_last:
            last = int(np.flatnonzero(~np.isnan(values).all(axis=1)).max(initial=0))
            sizes = np.nanmax(abs(values[max(last - 1, 0) : last + 1]), axis=1, initial=0)
            # In a series that doubles, every row sums those above.
            unlabelled = last if last and sizes[1] > 2 * sizes[0] else unlabelled
        row = _add_rows(values, 0, sums[0], sums[1], self._counts, False)
        while row < len(block):
            if is_total := self._is_total(values[row], sums, block.text(row), row == unlabelled):
                found.append(row)
                sums[1], self._counts[1] = 0, 0
            row = _add_rows(values, row + is_total, sums[0], sums[1], self._counts, not is_total)
        self._sums[:, places] = sums
        for row in range(last + 1, len(block)) if values.shape[1] else ():
            is_prose = block.cells.facts[row, 2] == 1 and _PROSE.search(block.text(row))
            if block.is_lone(row) and (last in found or (is_prose and row not in block.faults)):
                found.append(row)
        return found

    def _is_total(self, row: Any, sums: Any, text: bytes, is_last: bool) -> bool:
        """With a label, a third of its numbers must be sums: others may be means or left-overs.

        With none, it must be the last row, exact, and more than a coincidence of small numbers.
        """
        is_filled = np.isfinite(row) & (row != 0)
        errors = abs(row[is_filled] - sums[:, is_filled]) / abs(row[is_filled])
        if _LABEL.search(text.decode(errors="replace")):
            matches = (errors <= _ROUNDING).sum(axis=1) * (self._counts >= 2)
            return bool(3 * matches.max() >= is_filled.sum())
        if not is_last or errors[0].max() > 1e-9:
            return False
        is_large = abs(row[is_filled]).max() >= 1000 or (row[is_filled] % 1).any()
        return bool(is_large and (is_filled.sum() > 1 or self._counts[0] >= _FEWEST_UNLABELLED))


@cython.cfunc
def _add_rows(
    values: Values,
    row: cython.Py_ssize_t,
    whole: FloatView,
    part: FloatView,
    counts: FloatView,
    is_judged: cython.bint,
) -> cython.Py_ssize_t:
    """Add rows to the sums, up to one that is near them. The first may be judged already."""
    column: cython.Py_ssize_t
    with cython.nogil:
        while row < values.shape[0]:
            near: cython.Py_ssize_t = 0
            filled: cython.Py_ssize_t = 0
            for column in range(values.shape[1]):
                value: float = values[row, column]
                margin: float = _ROUNDING * fabs(value)
                near += (fabs(value - whole[column]) < margin) | (
                    fabs(value - part[column]) < margin
                )
            if near and counts[0] >= 2 and not is_judged:
                for column in range(values.shape[1]):
                    filled += fabs(values[row, column]) > 0
                if 3 * near >= filled:
                    break
            for column in range(values.shape[1]):
                value = values[row, column]
                value = value if value - value == 0 else 0
                whole[column] += value
                part[column] += value
            counts[0] += 1
            counts[1] += 1
            row, is_judged = row + 1, False
    return row
