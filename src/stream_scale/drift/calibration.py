"""Thresholds learned from known-good history, for streams whose records are not independent.

Each window of the history gives three deviations for each feature. The cube root of a deviation is
close to normal (Wilson and Hilferty, 1931), so Student's t bounds what the next window should show.
"""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Annotated, Any

import msgspec
import numpy as np
from scipy.special import stdtr, stdtrit

from stream_scale.drift.windows import Span, check_order
from stream_scale.errors import DataError, SnapshotError
from stream_scale.panes.levels import Floats, Mask

KEY = "drift_calibration"
VERSION = 1
DEVIATIONS = ("missing", "shape", "level")
MIN_WINDOWS = 10
_MIN_INDEPENDENT = 4
_REACH = 4  # However short the history, this many times its largest deviation is an alarm.

_Size = Annotated[float, msgspec.Meta(ge=0)]


class _Fit(msgspec.Struct):
    """The cube roots of one deviation in the history, and how many independent ones they equal."""

    mean: _Size
    std: _Size
    max: _Size
    independent: Annotated[float, msgspec.Meta(ge=_MIN_INDEPENDENT)]


class _Feature(msgspec.Struct):
    missing: _Fit
    shape: _Fit
    level: _Fit


class Calibration(msgspec.Struct, kw_only=True):
    """The stored form. A window is a count of `records`, or a length in `seconds`."""

    version: int = VERSION
    records: Annotated[int, msgspec.Meta(gt=0)] | None
    seconds: Annotated[float, msgspec.Meta(gt=0, lt=1e12)] | None
    windows: int
    features: dict[str, _Feature]

    @property
    def window(self) -> int | timedelta:
        return self.records or timedelta(seconds=self.seconds or 0)

    @classmethod
    def stored_in(cls, metadata: Mapping[str, Any]) -> "Calibration | None":
        if (stored := metadata.get(KEY)) is None:
            return None
        if isinstance(stored, Mapping) and stored.get("version", VERSION) != VERSION:
            raise SnapshotError(
                f"the snapshot's drift calibration has version {stored['version']!r}, and this "
                f"release reads version {VERSION}: upgrade stream-scale"
            )
        try:
            calibration = msgspec.convert(stored, cls)
        except msgspec.ValidationError as error:
            raise SnapshotError(f"the snapshot's drift calibration is damaged: {error}") from None
        if (calibration.records is None) == (calibration.seconds is None):
            raise SnapshotError("the snapshot's drift calibration is damaged: it has no window")
        return calibration


class Calibrator:
    """Gathers the deviations of a history's windows, in memory that does not grow with it."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._windows = self._records = self._late = 0
        shape = (len(names), len(DEVIATIONS))
        self._mean, self._squares, self._steps, self._max, self._last = np.zeros((5, *shape))

    def add(self, deviations: Floats, span: Span) -> None:
        self._records += span.records
        self._late += span.late
        if span.partial:
            return
        roots = np.cbrt(deviations)
        self._windows += 1
        if self._windows > 1:
            self._steps += (roots - self._last) ** 2
        delta = roots - self._mean
        self._mean += delta / self._windows
        self._squares += delta * (roots - self._mean)
        self._max, self._last = np.maximum(self._max, roots), roots

    def result(self, window: int | timedelta) -> Calibration:
        count = self._windows
        check_order(self._late, self._records)
        if count < MIN_WINDOWS:
            raise DataError(
                f"calibration needs at least {MIN_WINDOWS} whole windows of history, and this "
                f"holds {count}: give it more history, or use a smaller window"
            )
        # Windows that resemble their neighbours count for less (von Neumann's ratio).
        ratio = np.divide(
            self._steps, self._squares, out=np.full_like(self._steps, 2), where=self._squares > 0
        )
        likeness = np.clip(1 - ratio / 2, 0, 1)
        independent = np.maximum(count * (1 - likeness) / (1 + likeness), _MIN_INDEPENDENT)
        fits = np.stack([self._mean, np.sqrt(self._squares / count), self._max, independent], -1)
        features = {
            str(name): _Feature(*(_Fit(*fit) for fit in feature))
            for name, feature in zip(self._names, fits.tolist(), strict=True)
        }
        records, seconds = (
            (None, window.total_seconds()) if isinstance(window, timedelta) else (window, None)
        )
        return Calibration(records=records, seconds=seconds, windows=count, features=features)


class Thresholds:
    """A calibration's bounds at one false-alarm rate. A feature that it lacks has bounds of 0."""

    def __init__(self, calibration: Calibration, names: Sequence[str], rate: float) -> None:
        none = _Fit(0, 0, 0, _MIN_INDEPENDENT)
        features = [
            calibration.features.get(str(name), _Feature(none, none, none)) for name in names
        ]
        table = np.array([[_values(fit) for fit in _values(feature)] for feature in features])
        self._mean, std, largest, independent = np.moveaxis(table, -1, 0)
        self._freedom = independent - 1
        self._spread = np.maximum(std * np.sqrt((independent + 1) / self._freedom), 1e-9)
        self._rate = rate
        predicted = self._mean - stdtrit(self._freedom, rate / std.size) * self._spread
        # The margin keeps the history's own worst window from raising an alarm by rounding.
        self._seen = largest**3 * (1 + 1e-6)
        self._bounds = np.maximum(np.clip(predicted**3, self._seen, _REACH * self._seen), 1e-12)

    def weigh(self, deviations: Floats, vanished: Mask) -> tuple[Floats, Floats]:
        """Each deviation's score, which is above 1 past its bound, and its p-value."""
        bounds = self._bounds.copy()
        # A missing rate cannot rise further, so a bound beyond that must not excuse it.
        bounds[vanished, 0] = np.maximum(self._seen[vanished, 0], 1e-12)
        rarity = self._tail(deviations) / np.maximum(self._tail(bounds), 1e-300)
        return deviations / bounds, np.where(deviations > bounds, self._rate * rarity, 1)

    def _tail(self, deviations: Floats) -> Floats:
        tail: Floats = stdtr(self._freedom, (self._mean - np.cbrt(deviations)) / self._spread)
        return tail


_values = msgspec.structs.astuple
