"""Records go in, and the sketches of closed windows come out."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any

import numpy as np

from stream_scale.drift.windows import CountWindows, Span, TimeWindows
from stream_scale.errors import DataError
from stream_scale.scalers import Profile
from stream_scale.scalers.core.values import all_seconds, seconds
from stream_scale.scalers.inputs import is_sparse, open_table

Closed = tuple[Profile, Span]

_PIECE = 1 << 20  # Values copied at a time.


class WindowStream:
    """Keeps one open window. A refused record or batch changes nothing."""

    def __init__(self, names: Sequence[Any], size: int | timedelta) -> None:
        self._names = names
        self._needs_time = isinstance(size, timedelta)
        self._windows: Any = (
            TimeWindows(size.total_seconds()) if isinstance(size, timedelta) else CountWindows(size)
        )
        self._open = Profile(names)

    def add_one(self, x: Mapping[Any, Any], t: Any) -> list[Closed]:
        time = None if t is None and not self._needs_time else seconds(t)
        windows, closed = self._windows, []
        if windows.excludes(time):
            following = Profile(self._names)
            following.learn_one(x)
            closed.append(self._close())
            self._open = following
        else:
            self._open.learn_one(x)
        windows.add_one(time)
        if windows.is_full():
            closed.append(self._close())
        return closed

    def add_many(self, X: Any, t: Any, columns: Sequence[Hashable] | None) -> Iterator[Closed]:
        """Yield each window as it closes, so that a long batch never holds many."""
        if is_sparse(X):
            raise DataError("drift is measured on dense batches; pass X.toarray()")
        table = open_table(self._open._engine, X, columns)
        names = [slot.name for slot in table.slots]
        values = [table.column(place) for place in range(len(names))]
        times = None if t is None and not self._needs_time else all_seconds(t, table.rows)
        windows, most, start = self._windows, _PIECE // max(len(names), 1) + 1, 0
        while start < table.rows:
            ahead = None if times is None else times[start : start + most]
            if ahead is not None and windows.excludes(ahead[0]):
                yield self._close()
            end = start + windows.add_many(min(table.rows - start, most), ahead)
            piece = np.empty((end - start, len(names)), order="F")
            for place, column in enumerate(values):
                piece[:, place] = column[start:end]
            self._open.learn_many(piece, columns=names)
            if windows.is_full():
                yield self._close()
            start = end

    def advance(self, t: Any) -> list[Closed]:
        return [self._close()] if self._windows.excludes(seconds(t)) else []

    def flush(self) -> list[Closed]:
        return [self._close(cut_short=True)] if self._windows.records else []

    def reset(self, *, at_edge: bool) -> None:
        self._windows.reset(at_edge=at_edge)
        self._open = Profile(self._names)

    def _close(self, *, cut_short: bool = False) -> Closed:
        closed, self._open = self._open, Profile(self._names)
        return closed, self._windows.close(cut_short=cut_short)
