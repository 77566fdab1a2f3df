"""From a topic's messages to the values that a monitor watches."""

import logging
import time
from dataclasses import replace

import numpy as np

from stream_scale.drift import DriftMonitor
from stream_scale.errors import ConfigError
from stream_scale.kafka.drift.interleave import Readings
from stream_scale.records.batch import Messages
from stream_scale.records.codec import Codec
from stream_scale.records.times import Period
from stream_scale.scalers.inputs.matrix import Labels, Matrix
from stream_scale.scalers.inputs.pieces import coded, label_of
from stream_scale.scalers.selection import Selection

log = logging.getLogger(__name__)

_WARNING_SECONDS = 60
_FARTHEST_TIME = 2e11


def plan_of(monitor: DriftMonitor, time_field: str | None) -> Selection:
    """What a job reads of each record for a monitor."""
    if not all(isinstance(name, str) for name in monitor.selection.patterns):
        raise ConfigError(
            "the snapshot knows its features by column number, and records have names: "
            "fit it with columns=[...]"
        )
    return replace(monitor.selection, time_field=time_field)


def matrix_of(readings: Readings, monitor: DriftMonitor) -> Matrix:
    selection = monitor.selection
    columns = zip(selection.labels, readings.labels.T.tolist(), strict=True)
    labels = {name: Labels(*coded(values)) for name, values in columns}
    return Matrix(list(selection.patterns), readings.values, labels)


class Decoder:
    """Reads what a monitor watches. Text where a number should be is a missing value.

    So are all the features of an unreadable record: a producer that breaks its format must raise
    an alarm, not silence the monitor. Tombstones and records outside `period` are left out.
    """

    def __init__(self, codec: Codec, monitor: DriftMonitor, period: Period | None) -> None:
        self._codec = codec
        self._monitor, self._plan = monitor, plan_of(monitor, codec.formats.time_field)
        self._columns = {name: column for column, name in enumerate(self._plan.patterns)}
        self._period = period
        self._next_warning = 0.0

    def __call__(self, batch: Messages) -> Readings:
        rows = self._codec.read(batch, self._plan)
        unreadable = np.zeros(len(batch), np.bool_)
        unreadable[list(rows.bad)] = True
        values = np.full((len(batch), len(self._columns)), np.nan)
        labels = np.full((len(batch), len(self._plan.labels)), None)
        self._monitor.note_fields(rows.fields)
        for features in rows.features():
            for index, label in enumerate(self._plan.labels):
                if (own := features.labels.get(label)) is not None:
                    keys = np.array(list(map(label_of, own.values)), object)
                    labels[features.rows, index] = keys[own.codes]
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
            labels,
        )
        return readings if kept.all() else readings[kept]
