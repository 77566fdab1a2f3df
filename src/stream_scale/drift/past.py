"""The reference's own windows, put together from the panes that its history has kept."""

import math
from dataclasses import dataclass

import numpy as np

from stream_scale.drift.bands import Cycle
from stream_scale.panes.cells import fold
from stream_scale.panes.figures import FEWEST
from stream_scale.panes.levels import Floats, Level
from stream_scale.panes.table import PaneTable


@dataclass(frozen=True)
class Shape:
    """Windows of `length` records, or of `length` seconds from `offset` into each `period`.

    The runs of records in one of several `interleaved` partitions are unlike those of them all,
    so there, windows by count are put together from panes of time.
    """

    length: float
    period: float | None = None
    offset: float = 0
    interleaved: bool = False

    @property
    def clock(self) -> Cycle | None:
        return Cycle.of(self.period) if self.period else None


@dataclass(frozen=True)
class Past:
    """Windows in order: where each one's middle lies, how long it is, and its pane of sums."""

    shape: Shape
    centres: Floats
    lengths: Floats
    panes: Floats
    levels: list[Level]


def past_windows(table: PaneTable, shape: Shape) -> Past:
    """Whole runs of panes where they were kept. Otherwise the panes of the nearest two lengths
    stand in, which between them vary as much as the windows would."""
    by_time = shape.period is not None or shape.interleaved
    levels = [level for level in table.levels if level.rung.by_time == by_time and level.places]
    sizes = [_size(level, shape) for level in levels]
    fitting = [
        level for level, size in zip(levels, sizes, strict=True) if _fits(level, size, shape)
    ]
    if fitting and shape.period:
        exact = [level for level in fitting if _divides(level, shape)]
        return _by_time(table, exact[-1] if exact else fitting[0], shape)
    if fitting:  # Panes of time vary in size, and the figures of small ones were not stored.
        full = (level for level in fitting if not by_time or _size(level, shape) >= 3 * FEWEST)
        return _by_count(table, next(full, fitting[-1]), shape)
    shorter = [level for level, size in zip(levels, sizes, strict=True) if size <= shape.length][
        -1:
    ]
    longer = [level for level, size in zip(levels, sizes, strict=True) if size >= shape.length][:1]
    nearest = shorter + [level for level in longer if not (shorter and level is shorter[0])]
    parts = [(np.zeros(0), np.zeros(0), np.zeros((0, *table.whole.shape)))]
    for level in nearest:
        numbers, panes, length = level.numbers, level.panes, level.rung.length
        parts.append(((numbers + 0.5) * length, np.full(len(numbers), float(length)), panes))
    centres, lengths, panes = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(centres, kind="stable")
    return Past(shape, centres[order], lengths[order], panes[order], nearest)


def _divides(level: Level, shape: Shape) -> bool:
    lengths = shape.length, shape.offset, shape.period or 0
    return all(length % level.rung.length == 0 for length in lengths)


def _size(level: Level, shape: Shape) -> float:
    """A pane's length, in the shape's unit."""
    if shape.period or not level.rung.by_time:
        return level.rung.length
    return max(float(np.nansum(level.panes[..., 0])) / len(level.places), 1)


def _fits(level: Level, size: float, shape: Shape) -> bool:
    """Whether runs of the level's panes make up windows."""
    rung = level.rung
    is_whole = not level.halvings or rung.block * rung.length % (shape.period or math.inf) == 0
    is_exact = size == rung.length and _divides(level, shape)
    return (is_whole or size == shape.length) and (is_exact or shape.length >= 2.5 * size)


def _by_time(table: PaneTable, level: Level, shape: Shape) -> Past:
    numbers, panes, step, period = level.numbers, level.panes, level.rung.length, shape.period or 1
    windows, within = np.divmod((numbers + 0.5) * step - shape.offset, period)
    inside = within < shape.length
    found, summed = _summed(table, windows[inside], panes[inside])
    starts = found * period + shape.offset
    steps = np.ceil((starts + shape.length) / step - 0.5) - np.ceil(starts / step - 0.5)
    return Past(shape, starts + shape.length / 2, steps * step, summed, [level])


def _by_count(table: PaneTable, level: Level, shape: Shape) -> Past:
    """A pane that ends a partition is short, so windows go by the records that the panes hold."""
    panes = level.panes
    records = np.nan_to_num(panes[..., 0].sum(axis=1))
    step = level.rung.length
    # A table of segments holds only some of a pane's records.
    sizes = records if level.rung.by_time or not table.keys else np.full(len(records), float(step))
    windows = (np.cumsum(sizes) - sizes / 2) // shape.length
    found, summed = _summed(table, windows, panes)
    whole = np.bincount(np.searchsorted(found, windows), sizes) >= 0.7 * shape.length
    lengths = np.full(np.count_nonzero(whole), shape.length)
    return Past(shape, (found[whole] + 0.5) * shape.length, lengths, summed[whole], [level])


def _summed(table: PaneTable, windows: Floats, panes: Floats) -> tuple[Floats, Floats]:
    found, places = np.unique(windows, return_inverse=True)
    summed = np.zeros((len(found), *panes.shape[1:]))
    rows, cells = np.arange(panes.shape[1]), np.arange(len(table.columns))
    fold(summed, panes, (places, rows, cells), table.paired)
    return found, summed
