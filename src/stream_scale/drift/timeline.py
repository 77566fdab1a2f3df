"""What a run's charts draw, in memory that does not grow with the run."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np

from stream_scale.drift.report import DriftReport
from stream_scale.panes.levels import Floats

_MOST_POINTS = 256


class ChartPoints:
    """A point stands for `stride` windows. Each feature shows the one that scored highest."""

    def __init__(self, names: Sequence[Any]) -> None:
        self.stride = 1
        self.starts: list[datetime | None] = []
        self._names, self._windows = names, 0
        self._points: list[Floats] = []

    def add(self, report: DriftReport) -> None:
        point = np.full((len(self._names) + 1, 7), np.nan)
        point[:, 0] = 0
        for row, name in enumerate(self._names):
            if (feature := report.features.get(name)) is not None:
                point[row, 0], point[row, 1:] = feature.score, feature.trace
        highest = max((feature.score for feature in report.features.values()), default=0)
        usual = report.usual_records or (np.nan, np.nan)
        point[-1, :5] = highest, bool(report.broken), report.records, *usual
        if self._windows == _MOST_POINTS * self.stride:
            self.stride *= 2
            self.starts = self.starts[::2]
            self._points = list(map(_worse, self._points[::2], self._points[1::2]))
        if self._windows % self.stride:
            self._points[-1] = _worse(self._points[-1], point)
        else:
            self.starts.append(report.start)
            self._points.append(point)
        self._windows += 1

    def features(self) -> Floats:
        """By point and feature: the score, and then the feature's `trace`."""
        return self._stacked()[:, :-1]

    def overall(self) -> Floats:
        """By point: the highest score, whether anything is broken, the records and their band."""
        return self._stacked()[:, -1, :5]

    def _stacked(self) -> Floats:
        return np.reshape(self._points, (-1, len(self._names) + 1, 7))


def _worse(one: Floats, other: Floats) -> Floats:
    return np.where(other[:, :1] > one[:, :1], other, one)
