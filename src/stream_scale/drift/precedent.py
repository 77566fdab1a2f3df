"""The reference's history as a monitor uses it: bands for windows of each shape, made on demand."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

import numpy as np

from stream_scale.drift.bands import FEWEST_WINDOWS
from stream_scale.drift.days import Calendar
from stream_scale.drift.dependence import inflation, size_variance
from stream_scale.drift.faults import Habits
from stream_scale.drift.findings import Caution
from stream_scale.drift.measures import Baseline
from stream_scale.drift.past import Past, Shape, past_windows
from stream_scale.drift.values import MEAN, Figures, ValueBands
from stream_scale.drift.volume import VolumeBands
from stream_scale.drift.windows import Span
from stream_scale.panes.figures import FEWEST, figures_of
from stream_scale.panes.history import PaneHistory
from stream_scale.panes.levels import Floats, Mask
from stream_scale.panes.table import PaneTable

Made = TypeVar("Made")

ENOUGH_WINDOWS = 20
_MOST_KEPT = 64
_PARTS = 24  # A window that was seen in part is rounded to so many parts.


@dataclass(frozen=True)
class Setting:
    """Which windows of the past one window is like: by time if they can tell, or else by count."""

    by_time: Shape | None
    by_count: Shape
    centre: float | None


@dataclass(frozen=True)
class Usual:
    """What is usual for the features of a baseline, each of which has its place in `columns`.

    `banded` says whether a feature's missing rate, and its values, are judged by the bands. Where
    not, its records are as good as independent, and vary only `inflation` times as much. A history
    that `is_short` raises no alarm on a window that is just like the reference as a whole.
    """

    bands: ValueBands
    columns: Any
    banded: Mask
    inflation: Floats
    habits: Habits
    is_short: bool


class Precedent:
    def __init__(
        self, history: PaneHistory, baseline: Baseline, window: int | timedelta, caution: Caution
    ) -> None:
        self.history, self._baseline, self._caution = history, baseline, caution
        self.calendar = Calendar(history.numbers)
        self._records, self._window = history.numbers.records, window
        self._made: dict[Hashable, Any] = {}
        self.by_time = None
        if isinstance(window, timedelta):
            self.seconds = window.total_seconds()
            self.windows = self.calendar.seconds / self.seconds
            if self.windows >= FEWEST_WINDOWS:
                self.by_time = Shape(self.seconds, self.seconds)
        else:
            self.windows = self._records / window
            self.seconds = self.calendar.seconds / self.windows

    def setting(self, span: Span) -> Setting:
        records = span.records
        if records != self._window:
            records = round(2 ** (round(2 * math.log2(records)) / 2))
        centre = None if span.start is None or span.end is None else (span.start + span.end) / 2
        return Setting(self.by_time, Shape(records, interleaved=self.history.interleaved), centre)

    def setting_of_part(self, span: Span) -> Setting | None:
        """For the part of a window in which the stream ran, if that was not all of it."""
        if span.seen is None or span.start is None or self.by_time is None:
            return None
        step = self.seconds / _PARTS
        first = min(round((span.seen[0] - span.start) / step), _PARTS - 1)
        length = max(round((span.seen[1] - span.start) / step) - first, 1) * step
        centre = span.start + first * step + length / 2
        shape = Shape(length, self.seconds, first * step)
        return Setting(shape, self.setting(span).by_count, centre)

    def usual(self, setting: Setting) -> Usual | None:
        """None if the reference has too few windows like this one."""
        numbers = self.history.numbers
        return self.bands("usual", numbers, setting, self._usual) if numbers.columns else None

    def volume_bands(self, setting: Setting) -> VolumeBands | None:
        bands = setting.by_time and self.volume(setting.by_time)
        return bands if bands and bands.is_known else None

    def volume(self, shape: Shape) -> VolumeBands:
        make = partial(VolumeBands, self.calendar)
        return self.bands("volume", self.history.numbers, Setting(None, shape, None), make)

    def bands(
        self,
        what: Hashable,
        table: PaneTable,
        setting: Setting,
        make: Callable[[Past, Caution], Made],
    ) -> Made:
        """What `make` gives for the table's windows in this setting. It is kept under `what`."""
        if len(self._made) > _MOST_KEPT:
            self._made.clear()
        for shape in (setting.by_time, setting.by_count):
            if shape is not None and (what, shape) not in self._made:
                past = past_windows(table, shape)
                tells = shape is setting.by_count or _has_figures(past, table)
                self._made[what, shape] = [make(past, self._caution)] if tells else []
            if self._made.get((what, shape)):
                break
        made: Made = self._made[what, shape][0]
        return made

    def _usual(self, past: Past, caution: Caution) -> Usual | None:
        table, names = self.history.numbers, self._baseline.names
        too_few = past.shape.period is None and self._records < FEWEST_WINDOWS * past.shape.length
        if too_few or not len(past.centres):
            return None
        bands = ValueBands(table, past, caution)
        samples = [bands.past]
        if len(past.centres) < ENOUGH_WINDOWS:  # More windows tell dependence from chance better.
            shorter = past_windows(
                table, Shape(max(self._records // 25, 1), interleaved=self.history.interleaved)
            )
            samples.append(Figures.of(shorter.panes, table))
        columns = np.array([table.columns.get(name, -1) for name in names])
        variances = np.zeros(len(table.columns))
        for row, summary in self._baseline.summary.summaries.items():
            if columns[row] >= 0:
                variances[columns[row]] = size_variance(*summary.digest.centroids()[:2])
        ratios = inflation(bands.whole, samples, variances)
        ratios[1, ~bands.known[MEAN]] = np.inf  # Nothing shows these values to be independent.
        ratios = np.where(columns >= 0, ratios[:, columns], 1)
        banded = np.isinf(ratios)
        habits = (each[columns] for each in (bands.vanishes, bands.sticks, bands.sticks_anywhere))
        ratios[np.isinf(ratios)] = 1
        return Usual(bands, columns, banded, ratios, Habits(*habits), len(samples) > 1)


def _has_figures(past: Past, table: PaneTable) -> bool:
    """Whether the windows' panes mostly had enough values to be stored."""
    if not table.columns:
        return bool(np.count_nonzero(past.panes[..., 0].sum(axis=1) > 0) >= FEWEST_WINDOWS)
    cells = figures_of(past.panes, paired=table.paired)
    known = (cells[0] >= FEWEST) & np.isfinite(cells[1])
    windows = np.count_nonzero(known.any(axis=(1, 2)))
    return bool(windows >= FEWEST_WINDOWS and cells[0][known].sum() > cells[0].sum() / 3)
