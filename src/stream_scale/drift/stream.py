"""Records go in, and the sketches of closed windows come out."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any

from stream_scale.drift.windows import CountWindows, Span, TimeWindows
from stream_scale.errors import DataError
from stream_scale.scalers import Profile
from stream_scale.scalers.core.values import seconds
from stream_scale.scalers.inputs import is_sparse
from stream_scale.scalers.profile import Contents
from stream_scale.scalers.selection import Selection

Closed = tuple[Contents, Span]

_PIECE = 1 << 20  # Values copied at a time.


class WindowStream:
    """Keeps one open window, a profile from `blank`. A refused record or batch changes nothing.

    `latest` is the last record's time. `fields` names those of the batches that come next, where
    a job has read more of them than it hands on.
    """

    def __init__(self, blank: Callable[[], Profile], size: int | timedelta) -> None:
        self._needs_time = isinstance(size, timedelta)
        self._windows: Any = (
            TimeWindows(size.total_seconds()) if isinstance(size, timedelta) else CountWindows(size)
        )
        self._open, self._spare = blank(), blank()
        self.latest: float | None = None
        self.fields: Sequence[Hashable] = ()

    @property
    def selection(self) -> Selection:
        return self._open.selection

    def add_one(self, x: Mapping[Any, Any], t: Any) -> list[Closed]:
        time = None if t is None and not self._needs_time else seconds(t)
        windows, closed = self._windows, []
        if self._needs_time and windows.excludes(time):
            self._spare.learn_one(x)
            closed.append(self._close(before=time))
            self._open, self._spare = self._spare, self._open
        else:
            self._open.learn_one(x)
        self.latest = time
        if windows.add_one(time):
            closed.append(self._close())
        return closed

    def add_many(self, X: Any, t: Any, columns: Sequence[Hashable] | None) -> Iterator[Closed]:
        """Yield each window as it closes, so that a long batch never holds many."""
        if is_sparse(X):
            raise DataError("drift is measured on dense batches; pass X.toarray()")
        if t is None and self._needs_time:
            seconds(t)  # It says what is needed.
        piece = self._open.read(X, t, columns)
        windows, most, times = self._windows, _PIECE // max(len(piece.numbers), 1) + 1, piece.times
        start = end = 0
        while start < piece.rows:
            last = min(start + most, piece.rows)
            ended = False
            while end < last and not (ended or windows.is_full()):
                if not (ended := times is not None and windows.excludes(times[end])):
                    end += windows.add_many(last - end, None if times is None else times[end:last])
            if end > start:
                self._open.learn_piece(piece.part(start, end))
                self._open.note_fields(self.fields)
                self.latest = None if times is None else float(times[end - 1])
            if ended or windows.is_full():
                yield self._close(before=float(times[end]) if ended and times is not None else None)
            start = end

    def advance(self, t: float) -> list[Closed]:
        return [self._close()] if self._windows.has_ended(t) else []

    def flush(self) -> list[Closed]:
        return [self._close(cut_short=True)] if self._windows.records else []

    def reset(self, *, at_edge: bool) -> None:
        self._windows.reset(at_edge=at_edge)
        self._open.take()
        self.latest = None

    def _close(self, *, cut_short: bool = False, before: float | None = None) -> Closed:
        return self._open.take(), self._windows.close(cut_short=cut_short, before=before)
