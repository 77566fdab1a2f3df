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
    r"|razem|итого|всего)\b|^(over)?all\W*$|合計|合计|总计|小計|합계",
    re.IGNORECASE,
)
_PROSE = re.compile(rb"\w: |\w \w+ \w|^\(\d+ \w+\)$|^[`=~*_#-]{3,}$")
_ROUNDING = cython.declare(cython.double, 0.005)  # The cells shown may have fewer digits than sums.
_LONGEST_LABEL = 40
_FEWEST_UNLABELLED = 10
_LEAST_UNCANCELLED = 0.1


class TotalRows:
    """Keeps one file's running sums: of all its records, and of those since its last total.

    The sums have four rows: those two, and then the same two of the values' sizes.
    """

    def __init__(self) -> None:
        self._places: dict[str, int] = {}
        self._sums = np.zeros((4, 0))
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
        row = _add_rows(values, 0, sums, self._counts, False)
        while row < len(block):
            if any(map(_is_label, block.texts(row))):
                is_total = self._is_labelled_total(values[row], sums, row == last)
            else:
                is_total = row == unlabelled and self._is_bare_total(values[row], sums)
            if is_total:
                found.append(row)
                sums[1::2], self._counts[1] = 0, 0
            row = _add_rows(values, row + is_total, sums, self._counts, not is_total)
        self._sums[:, places] = sums
        for row in range(last + 1, len(block)) if values.shape[1] else ():
            is_prose = block.cells.facts[row, 2] == 1 and _PROSE.search(block.text(row))
            if block.is_lone(row) and (last in found or (is_prose and row not in block.faults)):
                found.append(row)
        return found

    def _is_labelled_total(self, row: Any, sums: Any, is_last: bool) -> bool:
        """A third of its numbers must be sums: the others may be means.

        A sum of both signs wanders, and now and then meets a value by chance.
        """
        is_filled = np.isfinite(row) & (row != 0)
        row, sums = row[is_filled], sums[:, is_filled]
        is_sum = (abs(row - sums[:2]) <= _ROUNDING * abs(row)) & (self._counts >= 2)[:, None]
        is_sum &= is_last | (abs(row) >= _LEAST_UNCANCELLED * sums[2:])
        return bool(3 * is_sum.sum(axis=1).max() >= len(row))

    def _is_bare_total(self, row: Any, sums: Any) -> bool:
        """With no label it must be exact, and more than a coincidence of small numbers."""
        is_filled = np.isfinite(row) & (row != 0)
        row, whole = row[is_filled], sums[0, is_filled]
        is_exact = (abs(row - whole) <= 1e-9 * abs(row)).all()
        is_large = abs(row).max() >= 1000 or (row % 1).any()
        return bool(
            is_exact and is_large and (len(row) > 1 or self._counts[0] >= _FEWEST_UNLABELLED)
        )


def _is_label(cell: str) -> bool:
    return len(cell) <= _LONGEST_LABEL and _LABEL.search(cell.strip('" ')) is not None


@cython.cfunc
def _add_rows(
    values: Values,
    row: cython.Py_ssize_t,
    sums: Any,
    counts: FloatView,
    is_judged: cython.bint,
) -> cython.Py_ssize_t:
    """Add rows to the sums, up to one that is near them. The first may be judged already."""
    column: cython.Py_ssize_t
    whole: FloatView = sums[0]
    part: FloatView = sums[1]
    whole_size: FloatView = sums[2]
    part_size: FloatView = sums[3]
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
                whole_size[column] += fabs(value)
                part_size[column] += fabs(value)
            counts[0] += 1
            counts[1] += 1
            row, is_judged = row + 1, False
    return row
