"""Each feature's figures against their usual bands: over all records, or in each segment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stream_scale.drift.bands import Band, Bands, Margin, is_usual, medians_of
from stream_scale.drift.findings import BROKEN_FACTOR, BROKEN_LOSS, Caution, Finding
from stream_scale.drift.past import Past
from stream_scale.drift.reasons import apart, percent, share_at, times
from stream_scale.panes.figures import FEWEST, figures_of
from stream_scale.panes.levels import Floats
from stream_scale.panes.table import PaneTable

MISSING, MEAN, SPREAD, SIZE, ZEROS, SKEW, TAILS = range(7)
# The least change that matters in each. That of the mean is in a usual window's deviations.
_LEAST = np.array([0.1, 0.1, 0.2, 0.15, 0.1, 0.3, 0.2])[:, None]
# On a scale of logarithms, four times the edge of the band is far enough. A share has no room
# for a multiple of its band, except in segments, whose many shares would raise false alarms.
_MOST = np.array([0.15, np.inf, 1.4, 2, np.inf, np.inf, np.inf])[:, None]
_WIDTH = 2.25
_TAIL, _SEGMENT_TAIL = 0.02, 0.01
_SHAPELY = 30  # Fewer values have no shape to speak of.


@dataclass(frozen=True)
class Figures:
    """Cells as `figures_of` gives them, and their rows' records, with a column for each cell."""

    records: Floats
    plain: Floats

    @classmethod
    def of(cls, panes: Floats, like: PaneTable) -> "Figures":
        """Of one pane or several."""
        figures = figures_of(panes)
        records = np.repeat(panes[..., 0], len(like.columns), axis=-1)
        return cls(records, figures.reshape(len(figures), *records.shape))

    @cached_property
    def banded(self) -> Floats:
        """The seven figures, each on a scale on which it varies about evenly."""
        n, mean, spread, skew, kurtosis, size, zeros = self.plain
        with np.errstate(all="ignore"):
            shares = np.arcsin(np.sqrt([1 - n / self.records, zeros / n]))
            spread = np.where((n >= FEWEST) & (spread > 0), np.log(spread), np.nan)
            shape = np.where(n >= _SHAPELY, [np.arcsinh(skew), np.log(kurtosis)], np.nan)
        return np.array([shares[0], mean, spread, size, shares[1], *shape])


@dataclass(frozen=True)
class Verdict:
    """One window's `scores`, with a row for each figure, and what they were measured against."""

    now: Figures
    band: Band
    edges: Floats  # The lowest and the highest figures that raise no alarm.
    scores: Floats

    def finding(self, column: int) -> Finding:
        """Say what moved in a column with an alarm."""
        scores, now = np.abs(self.scores[:, column]), self.now.banded[:, column]
        middle, below, above = (np.nan_to_num(part[:, column]) for part in self.band)
        change, parts = now - middle, []
        for figure, words in ((MISSING, "missing in {} of records"), (ZEROS, "{} of values are 0")):
            if scores[figure] > 1:
                usual = percent(share_at(middle[figure]))
                parts.append(
                    f"{words.format(percent(share_at(now[figure])))}, against {usual} as a rule"
                )
        if scores[MEAN] > 1:
            usual_range = middle[MEAN] - below[MEAN], middle[MEAN] + above[MEAN]
            mean, low, high = apart(now[MEAN], *usual_range)
            parts.append(
                f"the mean {'rose' if change[MEAN] > 0 else 'fell'} to {mean}, where windows "
                f"like this one have {low} to {high}"
            )
        if scores[SIZE] > 1 and (scores[MEAN] <= 1 or abs(change[SIZE]) > 1):
            larger = times(change[SIZE] * np.log(2), "larger", "smaller")
            parts.append(f"a typical value is {larger} than usual")
        if scores[SPREAD] > 1:
            parts.append(f"the spread is {times(change[SPREAD], 'wider', 'narrower')} than usual")
        if not parts and scores[SKEW] > 1:
            side = "high" if change[SKEW] > 0 else "low"
            parts.append(f"the shape has changed: it leans more to {side} values than usual")
        elif not parts:
            parts.append("the shape has changed: it is flatter than usual, or has two peaks")
        jumps = np.array([change[SPREAD], change[SIZE] * np.log(2)])[scores[[SPREAD, SIZE]] > 1]
        rise = share_at(now[MISSING]) - share_at(middle[MISSING])
        lost = scores[MISSING] > 1 and rise > max(BROKEN_LOSS, FEWEST / self.now.records[column])
        broken = bool(lost or np.any(np.abs(jumps) > np.log(BROKEN_FACTOR)))
        return Finding(float(scores.max()), "; ".join(parts), broken)


class ValueBands:
    """The bands of every cell of a table. Where there were too few windows, they are wide ones."""

    @np.errstate(all="ignore")
    def __init__(self, table: PaneTable, past: Past, caution: Caution) -> None:
        self._table, self._is_segments = table, bool(table.keys)
        self.whole, self.past = Figures.of(table.whole, table), Figures.of(past.panes, table)
        n, mean, spread, _, kurtosis, _, _ = self.past.plain
        typical = medians_of(np.hstack([spread, kurtosis])).reshape(2, -1)
        overall = self.whole.plain
        rounding = np.fmax(np.abs(overall[1]) * 2.0**-20, 1e-300)
        self._unit = np.fmax(np.where(typical[0] > 0, typical[0], overall[2]), rounding)
        self._kurtosis = np.fmax(np.where(typical[1] > 0, typical[1], overall[4]), 3)
        self._least = np.repeat(
            _LEAST * caution.effect * (1 + self._is_segments), len(self._unit), axis=1
        )
        self._least[MEAN] *= self._unit
        most = _MOST * max(caution.effect, 1)
        most[MISSING] = np.inf if self._is_segments else most[MISSING]
        self._margin = Margin(caution.width(_WIDTH, self._least.size), self._least, most)
        self._z = caution.z(self._least.size)
        banded = np.hstack(list(self.past.banded))
        tail = _SEGMENT_TAIL if self._is_segments else _TAIL
        self._bursts = medians_of(spread) == 0  # As rain does.
        bursts = np.tile(self._bursts, len(_LEAST))
        self._bands = Bands(
            banded, self._least.ravel(), past.centres, past.shape.clock, tail, bursts
        )
        self._is_long = len(past.centres) * _TAIL >= 1
        self.known = self._bands.is_known.reshape(self._least.shape)
        hidden = np.tile((n > 0) & np.isnan(mean), len(_LEAST))
        hidden[:, : len(self._unit)] = False  # Counts are always stored.
        self._bands.forget(hidden, np.tile(mean, len(_LEAST)), past.centres)
        is_filled, is_known = self.past.records > 0, np.isfinite(spread)
        self.vanishes = is_usual(is_filled & (n == 0), is_filled)
        self.sticks = is_usual(spread == 0, is_known)
        # For each cell that never stuck in many windows: how many values those had.
        never_stuck = ~(spread == 0).any(axis=0) & (is_known.sum(axis=0) >= 20)
        self.lively_at = np.where(never_stuck, medians_of(np.where(is_known, n, np.nan)), np.inf)
        stuck_at = np.sort(np.where(spread == 0, mean, np.nan), axis=0)
        self.sticks_anywhere = self.sticks & ((np.diff(stuck_at, axis=0) > 0).sum(axis=0) >= 2)

    @np.errstate(all="ignore")
    def judge(self, pane: Floats, centre: float | None) -> Verdict:
        now = Figures.of(pane, self._table)
        band, noise = self._bands.at_or(centre, self._wide_band), self._noise(now)
        limits = self._margin.around(band, noise)
        if self._is_long and not self._is_segments:
            limits.above[MISSING] = _up_to_half(band, limits.above[MISSING], noise[MISSING])
        scores = limits.scores(now.banded)
        # Values are also small while their level passes 0. In a smaller unit, so is their spread.
        shrunk = np.log2(now.plain[2] / self._unit) < (now.banded[SIZE] - band.middle[SIZE]) / 2
        passes_zero = np.prod(np.sign(limits.edges[:, MEAN]), axis=0) < 0
        scores[SIZE, (scores[SIZE] < 0) & (passes_zero & ~shrunk | self._bursts)] = 0
        scores[SPREAD, self.sticks] = scores[SPREAD, self.sticks].clip(0)  # None at all is usual.
        # One wild value makes the tails heavy and the shape lean, and is no change of shape.
        scores[SKEW] *= scores[TAILS] < 0.4
        scores[TAILS] = np.minimum(scores[TAILS], 0)
        if self._is_segments:
            scores[MEAN:] *= now.plain[0] >= 3
            scores[[MISSING, ZEROS]] *= now.records >= FEWEST
        return Verdict(now, band, limits.edges, scores)

    @cached_property
    def _wide_band(self) -> Floats:
        middle = self.whole.banded.copy()
        middle[[SKEW, TAILS, ZEROS]] = np.nan
        below = np.repeat(
            np.array([0.2, 1.5, np.inf, 1.5, 0, 0, 0])[:, None], middle.shape[1], axis=1
        )
        _, _, spread, _, kurtosis, *_ = self.whole.plain
        below[MEAN] *= np.fmax(spread, self._unit) * np.fmax(kurtosis / 3, 1) ** 0.25
        above = below.copy()
        above[SPREAD] = 1
        return np.array([middle, below, above])

    def _noise(self, now: Figures) -> Floats:
        """How far chance moves each figure of so many independent values."""
        n, mean, spread, _, kurtosis, _, zeros = now.plain
        z, root, overall = self._z, np.sqrt(n), self.whole.plain
        # The mean of a few skewed values has a long tail (Cornish and Fisher).
        lean = (z * z - 1) / 6 * np.minimum(np.nan_to_num(np.abs(overall[3])), 30) / root
        unit = np.fmax(spread, self._unit)
        # A logarithm varies the more, the nearer to 0 the values lie.
        sizes = np.fmin(1.5 * np.fmax(unit / np.abs(mean), overall[2] / np.abs(overall[1])), 2.5)
        errors = [
            z / 2 / np.sqrt(now.records),
            (z + lean) * unit / root,
            z / 2 * np.sqrt(np.fmax(kurtosis, self._kurtosis) - 1) / root,
            z * sizes / np.sqrt(n - zeros),
            z / 2 / root,
            z * np.sqrt(2 * self._kurtosis) / root,
            z * np.sqrt(self._kurtosis) / root,
        ]
        return np.array(errors)


def _up_to_half(band: Band, limits: Floats, noise: Floats) -> Floats:
    """Pull in the upper limits of missing shares, so that losing half of the values is an alarm.

    That is for features whose usual windows stop at about half. A limit at the band's very edge
    costs the band's tail in false alarms, so several such features share the pull.
    """
    middle, reach = band.middle[MISSING], band.above[MISSING]
    half = np.arcsin(np.sqrt((1 + np.sin(middle) ** 2) / 2)) - middle
    nearest = np.maximum(np.maximum(reach, half - _LEAST[MISSING] / 2), 2 * noise)
    pull = np.where((reach < half + _LEAST[MISSING]) & (limits > nearest), limits - nearest, 0)
    pulled: Floats = limits - pull / max(np.count_nonzero(pull), 1)
    return pulled
