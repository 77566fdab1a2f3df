"""How often each feature was missing, or outside the range that its snapshot had learned."""

import math
import threading
from collections.abc import Iterator, Mapping

import numpy as np
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from stream_scale import Snapshot
from stream_scale.records.batch import Floats

MOST_LABELS = 1000
OTHERS = "(others)"
_LONGEST_LABEL = 200

Ranges = Mapping[str, tuple[float, float]]
_UNBOUNDED = -math.inf, math.inf


def learned_ranges(snapshot: Snapshot) -> Ranges:
    """The extremes of each feature. A snapshot that has not kept them bounds nothing."""
    return {
        str(name): _UNBOUNDED if row.get("min") is None else (row["min"], row["max"])
        for name, row in snapshot.describe().items()
    }


class FeatureCounts(Collector):
    """Counts a batch at a time. The features past `MOST_LABELS` share the label `OTHERS`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._slots: dict[str, int] = {}
        self._counts = np.zeros((3, MOST_LABELS + 1), np.int64)  # Missing, below, above.
        self._overflowed = False

    def add(self, names: list[str], values: Floats, ranges: Ranges | None) -> None:
        """Count the features in `ranges`, or without any the first ones to have held a number."""
        values = np.where(np.isfinite(values), values, np.nan)
        limits = [(ranges or {}).get(name, _UNBOUNDED) for name in names]
        low, high = np.array(limits, np.float64).reshape(len(names), 2).T
        present, below, above = (
            m.sum(axis=0) for m in (values == values, values < low, values > high)
        )
        found = {
            name: column
            for column, name in enumerate(names)
            if (present[column] if ranges is None else name in ranges)
        }
        with self._lock:
            # A feature that no record of the batch has is missing in them all.
            expected = self._slots | found if ranges is None else ranges
            np.add.at(self._counts[0], [*map(self._slot, expected)], len(values))
            slots = np.array([*map(self._slot, found)], np.intp)
            for totals, change in zip(self._counts, (-present, below, above), strict=True):
                np.add.at(totals, slots, change[[*found.values()]])

    def collect(self) -> Iterator[CounterMetricFamily]:
        missing = CounterMetricFamily(
            "stream_scale_missing_values", "Records that lacked the feature.", labels=["feature"]
        )
        outside = CounterMetricFamily(
            "stream_scale_out_of_range_values",
            "Values beyond the extremes in the served snapshot.",
            labels=["feature", "side"],
        )
        with self._lock:
            slots = self._slots | ({OTHERS: MOST_LABELS} if self._overflowed else {})
            counts = self._counts.T.tolist()
        for name, slot in slots.items():
            missing.add_metric([name], counts[slot][0])
            outside.add_metric([name, "below"], counts[slot][1])
            outside.add_metric([name, "above"], counts[slot][2])
        yield missing
        yield outside

    def _slot(self, name: str) -> int:
        if name in self._slots:
            return self._slots[name]
        fits = len(name) <= _LONGEST_LABEL and name.isprintable() and name != OTHERS
        if fits and len(self._slots) < MOST_LABELS:
            return self._slots.setdefault(name, len(self._slots))
        self._overflowed = True
        return MOST_LABELS
