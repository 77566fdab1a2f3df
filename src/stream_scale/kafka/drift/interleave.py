"""Putting the partitions of a topic back into the order in which their records happened.

A client hands over thousands of records of one partition at a time. Where partitions differ, as
keyed ones do, a window cut from that order would be a biased sample and look like drift.
"""

import math
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median_low
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

_RECENT, _REMEMBERED = 5, 1001
FUTURE_SECONDS = 60.0  # Clocks may differ by this much.


@dataclass(frozen=True, slots=True)
class Readings:
    """Records as columns of equal length. `values` has a row for each, NaN where one is missing."""

    values: NDArray[np.float64]
    times: NDArray[np.float64]
    partitions: NDArray[np.int32]
    offsets: NDArray[np.int64]
    unreadable: NDArray[np.bool_]
    labels: NDArray[np.object_]  # A column for each watched or segment field.

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(part._columns() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        return type(self)(*(column[rows] for column in self._columns()))

    def _columns(self) -> list[NDArray[Any]]:
        return [
            self.values,
            self.times,
            self.partitions,
            self.offsets,
            self.unreadable,
            self.labels,
        ]


class Interleaver:
    """Holds each partition's records until no other partition can still bring earlier ones.

    A partition's order is kept, and its times are dealt out to its records in ascending order, so
    that one wrong clock holds nothing up. Records with the same time are spread evenly.
    """

    def __init__(self) -> None:
        self._held: dict[int, Readings] = {}
        self._recent: dict[int, NDArray[np.float64]] = {}

    def held(self, partition: int) -> int:
        return len(self._held.get(partition, ()))

    def add(self, partition: int, readings: Readings) -> None:
        if len(readings):
            recent = [self._recent.get(partition, np.empty(0)), readings.times[-_REMEMBERED:]]
            self._recent[partition] = np.concatenate(recent)[-_REMEMBERED:]
            if self.held(partition):
                readings = Readings.join([self._held[partition], readings])
            self._held[partition] = readings

    def release(self, unread: Mapping[int, int], crowded: Collection[int]) -> Readings | None:
        """Return the records whose turn has come.

        `unread` has the partitions to wait for, and how many more records each is known to have.
        The `crowded` ones can hold no more, and must be relieved even amid records of one time.
        """
        times = {p: np.sort(held.times) for p, held in self._held.items() if len(held)}
        reaches = {p: self._reach(p, unread[p], times[p] if p in crowded else None) for p in unread}
        horizon = min(reaches.values(), default=math.inf)
        waited = [p for p, reach in reaches.items() if reach == horizon]
        future = time.time() + FUTURE_SECONDS
        if -math.inf < horizon < future and not any(unread[p] for p in waited):
            # The others are read to their ends, so these would wait for the clock itself.
            times = {
                p: np.sort(np.where(own > future, np.nextafter(horizon, -math.inf), own))
                for p, own in times.items()
            }
        places = {p: _places(own) for p, own in times.items()}
        last_place = 0.0
        if any(p in crowded for p in waited):
            # How many records share the horizon's time is not known yet, so go by all that is left.
            reached = dict.fromkeys(waited, 0.0)
            for p, own in times.items():
                tied = np.flatnonzero(own == horizon)
                left = int(np.count_nonzero(own >= horizon)) + unread.get(p, 0)
                places[p][tied] = np.arange(0.5, len(tied)) / max(left, 1)
                reached[p] = places[p][tied].max(initial=0)
            last_place = min(reached[p] for p in waited)

        due, due_places = [], []
        for p, own in times.items():
            count = np.count_nonzero(
                (own < horizon) | ((own == horizon) & (places[p] <= last_place))
            )
            if count:
                first, self._held[p] = self._held[p][:count], self._held[p][count:]
                due.append(replace(first, times=own[:count]))
                due_places.append(places[p][:count])
        if not due:
            return None
        joined = Readings.join(due)
        return joined[np.lexsort((np.concatenate(due_places), joined.times))]

    def _reach(self, partition: int, unread: int, crowd: NDArray[np.float64] | None) -> float:
        """The time up to which a partition has been read. A median ignores a wrong clock."""
        if (recent := self._recent.get(partition)) is None:
            return -math.inf
        reach = median_low(recent[-_RECENT:].tolist())
        if crowd is not None:
            return float(max(reach, crowd[len(crowd) // 2]))
        # While more is sure to come, waiting for it costs nothing, and outlasts a run of them.
        return float(min(reach, np.median(recent)) if unread else reach)


def _places(times: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each record's place among those of its time, from 0 to 1."""
    starts = np.flatnonzero(np.diff(times, prepend=-math.inf))
    lengths = np.diff(starts, append=len(times))
    places: NDArray[np.float64] = np.arange(0.5, len(times)) - np.repeat(starts, lengths)
    places /= np.repeat(lengths, lengths)
    return places
