"""Cells as plain figures, and back. A figure that is not known is NaN.

a feature   count, mean, standard deviation, skewness, kurtosis, mean log2 |x|, zeros
a pair      count, two means, two standard deviations, correlation
"""

from typing import Any

import numpy as np

from stream_scale.panes.levels import Floats
from stream_scale.panes.table import CELL

FEWEST = 8  # A snapshot holds no figure of fewer values, which could give them away.


def cells_in(rows: Floats) -> Floats:
    """A view of rows' cells, whose first axis runs over a cell's numbers."""
    cells = rows[..., 1:].reshape(*rows.shape[:-1], rows.shape[-1] // CELL, CELL)
    return np.moveaxis(cells, -1, 0)


@np.errstate(all="ignore")
def figures_of(cells: Floats, *, paired: bool = False) -> Floats:
    n = cells[0]
    if paired:
        x, y, xx, yy, xy = cells[3:] / n
        one, other = np.sqrt(np.maximum(xx - x * x, 0)), np.sqrt(np.maximum(yy - y * y, 0))
        figures = [n, cells[1] + x, cells[2] + y, one, other, (xy - x * y) / (one * other)]
    else:
        a, b, c, d = cells[2:6] / n
        variance = np.maximum(b - a * a, 0)
        spread = np.sqrt(variance)
        skew = (c - a * (3 * b - 2 * a * a)) / (variance * spread)
        kurtosis = (d - a * (4 * c - a * (6 * b - 3 * a * a))) / (variance * variance)
        figures = [n, cells[1] + a, spread, skew, kurtosis, cells[6] / (n - cells[7]), cells[7]]
    found = np.array(figures)
    found[~np.isfinite(found)] = np.nan
    return found


@np.errstate(all="ignore")
def cells_of(figures: Floats, *, paired: bool = False) -> Floats:
    """Undo `figures_of`."""
    n, zero = figures[0], np.zeros_like(figures[0])
    if paired:
        _, x, y, one, other, correlation = figures
        product = np.where(one * other == 0, 0, n * one * other * correlation)
        cells = [n, x, y, zero, zero, n * one * one, n * other * other, product]
    else:
        _, mean, spread, skew, kurtosis, size, zeros = figures
        square = spread * spread
        third, fourth = np.where(
            spread == 0, 0, [skew * square * spread, kurtosis * square * square]
        )
        sizes = np.where(zeros == n, 0, size * (n - zeros))
        cells = [n, mean, zero, n * square, n * third, n * fourth, sizes, zeros]
    return np.where(n > 0, cells, 0)


@np.errstate(all="ignore")
def blurred(figures: Floats, *, paired: bool = False) -> Floats:
    """Figures as a snapshot holds them. Blurring twice changes nothing more.

    A mean is rounded to its own standard error, so that the difference between two panes that
    share all but one record does not give that record. The rest keep a few digits.
    """
    n, found = figures[0], figures.copy()
    if paired:
        found[3:5] = _to_bits(figures[3:5], 10)
        found[1:3] = _to_step(figures[1:3], found[3:5] / np.sqrt(n))
        found[5] = _to_step(figures[5], 2**-9)
    else:
        found[2] = _to_bits(figures[2], 5 + np.frexp(n)[1] // 2)
        error = found[2] / np.sqrt(n)
        found[1] = _to_step(figures[1], error)
        found[3], found[4] = _to_step(figures[3], 2**-5), _to_bits(figures[4], 6)
        found[5] = _to_step(figures[5], np.fmax(error / (np.abs(found[1]) + found[2]), 2.0**-20))
    found[1:, n < FEWEST] = np.nan
    return np.where(np.isnan(found), np.nan, found + 0.0)  # One NaN and one zero, for equal bytes.


def _to_step(values: Floats, error: Floats | float) -> Floats:
    """Round to the power of two just below `error`, or not at all if that is 0."""
    step = np.ldexp(0.5, np.frexp(error)[1])
    return np.where(error > 0, np.rint(values / step) * step, values)


def _to_bits(values: Floats, bits: Any) -> Floats:
    fraction, exponent = np.frexp(values)
    rounded: Floats = np.ldexp(np.rint(np.ldexp(fraction, bits)), exponent - bits)
    return rounded
