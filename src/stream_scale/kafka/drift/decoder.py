"""From a topic's messages to the values that a monitor watches."""

import logging
import time
from collections.abc import Sequence

import numpy as np

from stream_scale.kafka.drift.interleave import Readings
from stream_scale.records.batch import Messages
from stream_scale.records.codec import Codec
from stream_scale.records.scale import plan_for
from stream_scale.records.times import Period
from stream_scale.scalers import Profile

log = logging.getLogger(__name__)

_WARNING_SECONDS = 60
_FARTHEST_TIME = 2e11


class Decoder:
    """Reads the named features. Text where a number should be is a missing value.

    So are all the features of an unreadable record: a producer that breaks its format must raise
    an alarm, not silence the monitor. Tombstones and records outside `period` are left out.
    """

    def __init__(self, codec: Codec, names: Sequence[str], period: Period | None) -> None:
        self._codec = codec
        self._plan = plan_for(Profile(names), codec.formats.time_field)
        self._columns = {name: column for column, name in enumerate(names)}
        self._period = period
        self._next_warning = 0.0

    def __call__(self, batch: Messages) -> Readings:
        rows = self._codec.read(batch, self._plan)
        unreadable = np.zeros(len(batch), np.bool_)
        unreadable[list(rows.bad)] = True
        values = np.full((len(batch), len(self._columns)), np.nan)
        for features in rows.features():
            for name, column in zip(features.names, features.values.T, strict=True):
                if (place := self._columns.get(self._plan.feature_for(name))) is not None:
                    is_held = ~np.isnan(column)
                    values[features.rows[is_held], place] = column[is_held]

        times = batch.timestamps / 1000
        if (
            self._plan.time_field
            and rows.times is not None
            and len(good := np.flatnonzero(rows.live))
        ):
            # An unreadable record takes the time of the next good one, or else of the last.
            times = rows.times[good[np.searchsorted(good[:-1], np.arange(len(batch)))]]
        kept = rows.live | unreadable
        if self._period is not None:
            kept &= self._period.holds(times)
        if rows.bad and time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + _WARNING_SECONDS
            index = min(rows.bad)
            log.warning(
                "partition %d, offset %d: %s; unreadable records count as missing values",
                *(batch.partition, batch.offsets[index], rows.bad[index]),
            )
        readings = Readings(
            values,
            times.clip(-_FARTHEST_TIME, _FARTHEST_TIME),
            np.full(len(batch), batch.partition, np.int32),
            np.array(batch.offsets, np.int64),
            unreadable,
        )
        return readings if kept.all() else readings[kept]
