"""How many records a window of time has, and stretches of time without any."""

import math
from collections.abc import Callable
from datetime import timedelta

import numpy as np

from stream_scale.drift.bands import Band, Bands, Margin, is_usual
from stream_scale.drift.days import Calendar
from stream_scale.drift.findings import Caution, Finding
from stream_scale.drift.past import Past, Shape
from stream_scale.drift.windows import Stretch
from stream_scale.errors import counted, lasting
from stream_scale.panes.levels import DAY, LADDER, Floats

_LEAST, _MOST, _WIDTH = 0.3, 1.1, 2.25
_CUSHION = 3  # Added to a count before its logarithm is taken, so that small counts vary little.
_COLLAPSE = 0.25
_BUSY = math.log(10 + _CUSHION)  # A window that usually has so many records is not empty by chance.
_LOOKED_AT = 200  # Windows of each length, in one silence.


class VolumeBands:
    def __init__(self, calendar: Calendar, past: Past, caution: Caution) -> None:
        (centres, rates), shape = calendar.volumes(past), past.shape
        counts = (rates * shape.length)[:, None]
        self._margin = Margin(caution.width(_WIDTH, 1), np.array([_LEAST * caution.effect]), _MOST)
        sizes, least = np.log(counts + _CUSHION), self._margin.least
        self._bands = self._with_empty = Bands(sizes, least, centres, shape.clock)
        # Outages are judged as silences. They must not excuse a window that has a few records.
        outages = (counts == 0) & (self._bands.at(centres).middle >= _BUSY)
        if outages.any():
            self._bands = Bands(np.where(outages, np.nan, sizes), least, centres, shape.clock)
        self._pauses = bool(is_usual(counts == 0, counts >= 0)[0])
        self.is_known = bool(self._bands.is_known[0])

    def find(self, records: int, centre: float) -> Finding | None:
        score = abs(float(self._limits(centre).scores(np.log([records + _CUSHION]))[0]))
        if score <= 1:
            return None
        middle, below, above = (part[0] for part in self._bands.at(centre))
        usual, low, high = np.maximum(
            np.exp([middle, middle - below, middle + above]) - _CUSHION, 0
        )
        span = " to ".join(dict.fromkeys(f"{count:,.0f}" for count in (low, high)))
        reason = (
            f"the volume {'rose' if records > usual else 'fell'} to {counted(records, 'record')}, "
            f"where windows like this one have {span}"
        )
        return Finding(score, reason, broken=bool(records < _COLLAPSE * usual))

    def limits(self, centre: float) -> tuple[float, float]:
        """The fewest and the most records that raise no alarm."""
        fewest, most = np.exp(self._limits(centre).edges[:, 0]) - _CUSHION
        return max(float(fewest), 0), float(most)

    def expects_records(self, centres: Floats) -> bool:
        """Whether any of these windows should not be empty."""
        band = self._with_empty.at(centres)
        limits = self._margin.around(band, _noise(band))
        is_due = limits.edges[0] > math.log(_CUSHION)
        return bool(is_due.any() or ((limits.middle >= _BUSY).any() and not self._pauses))

    def _limits(self, centre: float) -> Band:
        """A fall to an eighth is an alarm, unless usual windows or chance come near that."""
        band = self._bands.at(centre)
        limits, usual = self._margin.around(band, _noise(band)), np.exp(band.middle) - _CUSHION
        fall = band.middle - np.log(usual * _COLLAPSE / 2 + _CUSHION)
        nearest = np.max([fall, 1.25 * band.below, 1.5 * _noise(band)], axis=0)
        return limits._replace(below=np.minimum(limits.below, nearest))


def _noise(band: Band) -> Floats:
    """Two standard errors of a Poisson count. The band itself holds the rest."""
    noise: Floats = 2 * np.exp(-band.middle / 2)
    return noise


def find_silence(
    bands_of: Callable[[Shape], VolumeBands], stretch: Stretch, window: float
) -> Finding | None:
    """Judge a stretch without records by windows of this length, and by longer ones, since a
    stream may often skip a minute and never an hour. Shorter ones stand in if need be."""
    start, end = stretch
    lengths = [rung.length for rung in LADDER if rung.by_time and rung.length <= DAY]
    known = [n for n in (*lengths, window) if n <= window and bands_of(Shape(n, n)).is_known]
    for length in [*known[-1:], *(n for n in lengths if n > window)]:
        first, last = math.ceil(start / length), math.floor(end / length)
        centres = (np.arange(first, min(last, first + _LOOKED_AT)) + 0.5) * length
        if len(centres) and bands_of(Shape(length, length)).expects_records(centres):
            lasted = lasting(timedelta(seconds=round(min(end - start, 1e11))))
            return Finding.fault(f"silent: no records for {lasted}, when some were due")
    return None
