"""Takes batches of messages through a scaler. A subclass supplies the format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stream_scale.errors import DataError, Error
from stream_scale.records.feature_batch import Cells, FeatureBatch
from stream_scale.records.needs import Needs
from stream_scale.records.rows import Floats, Record, Rows
from stream_scale.records.times import Period
from stream_scale.scalers.base import Learner, Scaler
from stream_scale.scalers.frozen import FrozenScaler
from stream_scale.scalers.profile import Profile
from stream_scale.scalers.selection import Selection

Values = Sequence[bytes | None]
Headers = Sequence[Sequence[tuple[str, Any]] | None]
Times = Sequence[float] | Floats

# A matrix with more places than this for each cell costs more than going by record.
_SPARSEST_MATRIX = 8
_PIECE = 256


class TryAgain(Error):
    """A service that the codec needs is down. Nothing was learned: offer the batch again."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """What became of a batch of messages.

    `values` has an entry for each message, or none at all if nothing was to be scaled. A tombstone
    stays None, and a bad record keeps its bytes. `bad` has the bad records' reasons, by index.
    """

    values: list[bytes | None]
    bad: dict[int, str]
    _rows: Rows

    def numeric(self) -> list[str]:
        """The features that hold a number in some record."""
        rows = self._rows
        counts = np.bincount(rows.columns[~np.isnan(rows.numbers)])
        return [rows.names[column] for column in np.flatnonzero(counts)]

    def cells(self) -> Cells:
        """The unscaled numbers and nulls of the good records."""
        rows = self._rows
        live = slice(None) if rows.live.all() else np.repeat(rows.live, np.diff(rows.starts))
        return Cells(int(rows.live.sum()), rows.names, rows.columns[live], rows.numbers[live])

    def features(self) -> FeatureBatch:
        """The unscaled features of the good records."""
        rows = self._rows
        positions = np.flatnonzero(rows.live)
        live = slice(None) if len(positions) == len(rows.live) else positions
        times = None if rows.times is None else rows.times[live]
        return FeatureBatch(rows.names, rows.matrix()[live], times, positions)

    def feature_batches(self) -> Iterator[FeatureBatch]:
        """As `features`, in pieces that stay small even if every record brings new names."""
        rows = self._rows
        if len(rows.live) * len(rows.names) <= _SPARSEST_MATRIX * len(rows.numbers) + _PIECE**2:
            yield self.features()
            return
        for first in range(0, len(rows.live), _PIECE):
            piece = Outcome([], {}, rows.piece(first, first + _PIECE)).features()
            yield replace(piece, positions=piece.positions + first)


class Codec(ABC):
    """A format of messages. No result depends on how a stream is cut into batches.

    A bad record changes nothing and is reported in the outcome. `TryAgain` asks for a pause, and
    any other error means that the stream cannot be handled at all.

    `times` are in seconds since the epoch; a `time_field` takes their place, and a `period`
    leaves out the records that lie outside it. Pass `headers` if `reads_headers`, and leave the
    `stale_headers` off scaled records.
    """

    reads_headers = False
    stale_headers: frozenset[str] = frozenset()

    def __init__(self, *, time_field: str | None = None) -> None:
        self.time_field = time_field

    @abstractmethod
    def decode(self, needs: Needs, values: Values, headers: Headers | None) -> Rows:
        """Read the selected features, the group keys and the time field."""

    def as_json(self, scaled: bytes) -> bytes:
        """A scaled record of this codec as a JSON object."""
        return scaled

    def read(
        self,
        selection: Selection,
        values: Values,
        times: Times | None = None,
        *,
        headers: Headers | None = None,
        period: Period | None = None,
    ) -> Outcome:
        """Only decode. Text in a feature that is named exactly makes a bad record."""
        rows = self._timed(selection, values, times, headers, period)
        for row, fields in rows.others.items():
            for name, value in fields.items():
                if selection.is_named(name) and name not in selection.by and rows.live[row]:
                    rows.refuse(row, f"feature {name!r} is not a number: {value!r:.40}")
        return _outcome(rows, values)

    def transform(
        self, frozen: FrozenScaler, values: Values, *, headers: Headers | None = None
    ) -> Outcome:
        """Scale each record."""
        needs = Needs.of(frozen)
        rows = self.decode(needs, values, headers)
        if _is_matrix(rows, frozen.selection, lambda: needs.learned):
            with suppress(DataError):
                scaled = frozen.transform_many(rows.matrix(), columns=rows.names)
                return _outcome(rows, values, rows.cells(scaled))
        return _outcome(rows, values, rows.by_record((), frozen.transform_one))

    def learn(
        self,
        scaler: Learner,
        values: Values,
        times: Times | None = None,
        *,
        headers: Headers | None = None,
        profile: Profile | None = None,
        period: Period | None = None,
    ) -> Outcome:
        """Learn each record in order, and add those that the scaler accepts to `profile`."""
        rows = self._timed(scaler.selection, values, times, headers, period)
        _learn(rows, scaler, profile, None)
        return _outcome(rows, values)

    def learn_transform(
        self,
        scaler: Scaler,
        values: Values,
        times: Times | None = None,
        *,
        headers: Headers | None = None,
        profile: Profile | None = None,
    ) -> Outcome:
        """Learn each record and then scale it, in order."""
        rows = self._timed(scaler.selection, values, times, headers, None)
        return _outcome(rows, values, _learn(rows, scaler, profile, scaler.transform_one))

    def _timed(
        self,
        selection: Selection,
        values: Values,
        times: Times | None,
        headers: Headers | None,
        period: Period | None,
    ) -> Rows:
        rows = self.decode(Needs(selection, self.time_field), values, headers)
        if rows.times is None and times is not None:
            rows.times = np.asarray(times, np.float64)
        if period is not None and rows.times is not None:
            rows.live &= period.holds(rows.times)
        return rows


def _outcome(rows: Rows, given: Values, scaled: Floats | None = None) -> Outcome:
    values = []
    if scaled is not None:
        values = rows.encode(scaled)
        for row in rows.bad:
            values[row] = given[row]
    return Outcome(values, dict(sorted(rows.bad.items())), rows)


def _is_matrix(rows: Rows, selection: Selection, learned: Callable[[], Iterable[str]]) -> bool:
    """Whether one call on a matrix, if the scaler accepts it, does what a call a record would."""
    places = len(rows.live) * len(rows.names)
    if selection.by or not 0 < places <= _SPARSEST_MATRIX * len(rows.numbers):
        return False
    texts = set[str]().union(*rows.others.values())
    if not texts:
        return True
    return not any(map(selection.is_named, texts)) and texts.isdisjoint([*learned(), *rows.names])


def _learn(
    rows: Rows,
    scaler: Learner,
    profile: Profile | None,
    transform: Callable[[Record], Record] | None,
) -> Floats | None:
    """Learn the live rows. With `transform`, return their scaled cells."""
    if _is_matrix(rows, scaler.selection, lambda: scaler.features) and rows.names_are_live():
        live = slice(None) if rows.live.all() else rows.live
        matrix = rows.matrix()
        given, times = matrix[live], None if rows.times is None else rows.times[live]
        try:
            scaled = scaler.learn_rows(given, times, columns=rows.names, transform=bool(transform))
        except DataError:
            pass
        else:
            if profile is not None:
                profile.learn_rows(given, columns=rows.names)
            if not transform:
                return None
            matrix[live] = scaled[:, : len(rows.names)]
            return rows.cells(matrix)
    learners = [each.learn_one for each in (scaler, profile) if each is not None]
    return rows.by_record(learners, transform)
