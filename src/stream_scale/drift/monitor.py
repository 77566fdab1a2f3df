"""The drift monitor."""

import logging
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from functools import partial
from itertools import chain
from typing import Any

import msgspec

from stream_scale.drift.calibration import KEY, Calibration, Calibrator, Thresholds
from stream_scale.drift.findings import Caution
from stream_scale.drift.judge import Judge
from stream_scale.drift.notes import note_on, note_on_unseen
from stream_scale.drift.reasons import window_text
from stream_scale.drift.report import DriftReport
from stream_scale.drift.scope import Scope
from stream_scale.drift.silences import Silences
from stream_scale.drift.stream import Closed, WindowStream
from stream_scale.errors import ConfigError
from stream_scale.scalers import parameters
from stream_scale.scalers.core.values import seconds
from stream_scale.scalers.selection import Selection
from stream_scale.snapshot import Snapshot

log = logging.getLogger(__name__)

DEFAULT_WINDOW = 2000


class DriftMonitor:
    """Compares each window of a stream with a snapshot, in bounded memory.

    `window_size` is a count of records or a `timedelta`; by default that of the snapshot's
    calibration, or 2,000. `false_alarm_rate` bounds the share of steady windows with any alarm.
    `min_effect` is the least change that matters, as a share of the values that cross the median.
    `features` narrows the check to some names or globs. `calibrated=False` sets aside a calibration
    that is stored in the snapshot. Use a monitor from one thread at a time.

    `note` says what the reference's history lacks, if anything, and what is done instead.

    >>> import numpy as np
    >>> from stream_scale import Profile
    >>> rng = np.random.default_rng(0)
    >>> reference = Profile()
    >>> reference.learn_many(rng.normal(size=(20_000, 2)), columns=["a", "b"])
    >>> monitor = DriftMonitor(reference.snapshot(), window_size=1000)
    >>> live = rng.normal(size=(1000, 2)) + [0, 0.5]
    >>> [report.drifted for report in monitor.update_many(live, columns=["a", "b"])]
    [['b']]
    """

    def __init__(
        self,
        reference: Snapshot,
        window_size: int | timedelta | None = None,
        *,
        false_alarm_rate: float = 0.01,
        min_effect: float = 0.05,
        features: Iterable[str | int] | None = None,
        calibrated: bool = True,
    ) -> None:
        if not isinstance(reference, Snapshot):
            raise ConfigError(
                f"the reference must be a Snapshot, not a {type(reference).__name__}: "
                "use Snapshot.load(path), or the snapshot() of a profile"
            )
        profile = reference.profile()
        self.reference = reference
        self.false_alarm_rate = _share("false_alarm_rate", false_alarm_rate)
        self.min_effect = _share("min_effect", min_effect)
        scope = Scope.of(profile, features)
        self.features = scope.features
        self._calibration = Calibration.stored_in(reference.metadata) if calibrated else None
        if window_size is None:
            window_size = self._calibration.window if self._calibration else DEFAULT_WINDOW
        self.window_size = parameters.window(window_size)
        caution = Caution(self.false_alarm_rate, self.min_effect)
        self.judge = Judge(profile, scope, self.window_size, caution)
        self._blank = partial(profile.for_window, self.features or profile.features[:1])
        self._stream = WindowStream(self._blank, self.window_size)
        self._silences = Silences(self.judge, by_time=isinstance(self.window_size, timedelta))
        self._apply(self._calibration)
        note = note_on(self.judge.precedent, self.window_size, calibrated=self.calibrated)
        self.note = "; ".join(filter(None, [note_on_unseen(profile), note]))
        if self.note:
            log.warning("%s", self.note)

    @property
    def selection(self) -> Selection:
        """The fields that a job must read for this monitor."""
        return self._stream.selection

    @property
    def calibrated(self) -> bool:
        """Whether alarms must also pass thresholds learned from history."""
        return self.judge.features.thresholds is not None

    def update_one(self, x: Mapping[Any, Any], t: Any = None) -> list[DriftReport]:
        """Add a record, and return the reports of the windows that closed.

        `t` is a datetime or seconds since 1970. Windows by time need it.
        """
        if self._calibration is not None:
            self.check_calibration()
        if not (closed := self._stream.add_one(x, t)):
            return []
        self.judge.renames.batch += 1
        return self._reports(closed)

    def update_many(
        self, X: Any, t: Any = None, *, columns: Sequence[Hashable] | None = None
    ) -> list[DriftReport]:
        """Like `update_one`, for an array or a frame. `columns` names an array's columns."""
        return list(self.scan(X, t, columns=columns))

    def scan(
        self, X: Any, t: Any = None, *, columns: Sequence[Hashable] | None = None
    ) -> Iterator[DriftReport]:
        """`update_many` a report at a time, for very many windows. Read it to its end."""
        self.check_calibration()
        self.judge.renames.batch += 1
        return chain.from_iterable(map(self._told_of, self._stream.add_many(X, t, columns)))

    def note_fields(self, names: Sequence[Hashable]) -> None:
        """Name all the fields of the records in the next batches, where those hold only some."""
        self._stream.fields = names

    def advance(self, t: Any) -> list[DriftReport]:
        """Say that the stream has reached time `t`, which closes a time window that has ended.

        Each further window that passes without records gets a report if that is unusual.
        """
        now = seconds(t)
        return self._reports(self._stream.advance(now)) + self._silences.until(
            now, self._stream.latest
        )

    def flush(self) -> list[DriftReport]:
        """Close the open window, at the end of a stream."""
        return self._reports(self._stream.flush())

    def reset(self, *, at_edge: bool = False) -> None:
        """Forget the open window. `at_edge` says that the next record is the first of a window."""
        self._stream.reset(at_edge=at_edge)
        self._silences.reset()

    def calibrate(
        self, history: Any, t: Any = None, *, columns: Sequence[Hashable] | None = None
    ) -> Snapshot:
        """Learn thresholds from known-good history, in its own order, and use them from now on.

        `history` is an array, a frame or an iterable of records, and `t` has a time for each row.
        Returns the reference with the calibration stored in it, under the same id.
        """
        is_listed = isinstance(history, list | tuple) and history and hasattr(history[0], "keys")
        if not (is_listed or isinstance(history, Iterator)):
            return self.calibrate_batches([(history, t, columns)])
        stream = WindowStream(self._blank, self.window_size)
        timed = ((x, None) for x in history) if t is None else zip(history, t, strict=True)
        return self._calibrate(stream, (stream.add_one(x, time) for x, time in timed))

    def calibrate_batches(self, batches: Iterable[tuple[Any, Any, Any]]) -> Snapshot:
        """Like `calibrate`, for a long history that comes as `(X, t, columns)` batches."""
        stream = WindowStream(self._blank, self.window_size)
        return self._calibrate(stream, (stream.add_many(*batch) for batch in batches))

    def check_calibration(self) -> None:
        """Refuse to go on if the snapshot is calibrated for another window."""
        if self._calibration is not None and self.judge.features.thresholds is None:
            stored, asked = window_text(self._calibration.window), window_text(self.window_size)
            raise ConfigError(
                f"the snapshot is calibrated for windows of {stored}, not {asked}: use that "
                "window, calibrate again, or set the calibration aside with --uncalibrated "
                "(calibrated=False)"
            )

    def _calibrate(self, stream: WindowStream, steps: Iterable[Iterable[Closed]]) -> Snapshot:
        calibrator = Calibrator(self.judge.features.baseline.names)
        for window, span in chain(chain.from_iterable(steps), _flushed(stream)):
            calibrator.add(self.judge.features.deviations(window), span)
        self._apply(calibrator.result(self.window_size))
        stored = {KEY: msgspec.to_builtins(self._calibration)}
        self.reference = self.reference.with_metadata(**stored)
        return self.reference

    def _apply(self, calibration: Calibration | None) -> None:
        self._calibration = calibration
        if calibration is not None and calibration.window == self.window_size:
            judge = self.judge.features
            judge.thresholds = Thresholds(calibration, judge.baseline.names, self.false_alarm_rate)

    def _reports(self, closed: Iterable[Closed]) -> list[DriftReport]:
        return list(chain.from_iterable(map(self._told_of, closed)))

    def _told_of(self, closed: Closed) -> list[DriftReport]:
        window, span = closed
        return [*self._silences.before(span), self.judge.report(window, span)]

    def __repr__(self) -> str:
        return f"DriftMonitor({self.reference!r}, window_size={self.window_size!r})"


def _flushed(stream: WindowStream) -> Iterator[Closed]:
    yield from stream.flush()


def _share(name: str, value: Any) -> float:
    if not (parameters.is_number(value) and 0 < value < 1):
        raise ConfigError(f"{name} must be above 0 and below 1, such as 0.01, not {value!r}")
    return float(value)
