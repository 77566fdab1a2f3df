"""Broken data, which raises an alarm whatever the bands and however many features there are."""

from dataclasses import dataclass

import numpy as np

from stream_scale.drift.findings import Finding
from stream_scale.drift.measures import Baseline, Comparison
from stream_scale.drift.reasons import apart, percent
from stream_scale.panes.figures import FEWEST
from stream_scale.panes.levels import Floats, Mask
from stream_scale.sketches import TDigest

CHANCE = 1e-4  # What independent records do more often than this is no fault.
_COMMON = 0.1  # The share from which a value is one that a feature may rest at.


@dataclass(frozen=True)
class Habits:
    """Which features vanish or stick as a matter of course, as rain does, and so are not broken."""

    vanishes: Mask
    sticks: Mask
    sticks_anywhere: Mask


class Faults:
    def __init__(self, baseline: Baseline) -> None:
        self._baseline = baseline
        percentiles = baseline.summary.percentiles / 4  # So that no difference overflows.
        low, high, median = percentiles[:, 0], percentiles[:, -1], percentiles[:, 50]
        self._ends, self._range = np.array([low, high]), high - low
        tails = np.array([percentiles[:, 5] - low, high - percentiles[:, 95]])
        middle = percentiles[:, 75] - percentiles[:, 25]
        self._margins = np.minimum(3 * tails + middle / 4 + self._range / 1000, self._range)
        self._reach = np.abs(self._ends - median)
        with np.errstate(all="ignore"):
            # How heavy each tail is: the inverse of its Pareto index.
            deciles = np.abs(percentiles[:, [10, 90]].T - median)
            heaviness = np.log(self._reach / deciles) / np.log(baseline.summary.counts / 10)
            doubt = 3 / np.sqrt(baseline.summary.counts)
        self._heaviness = np.minimum(np.maximum(np.nan_to_num(heaviness), 0) + doubt, 1.5)

    @np.errstate(all="ignore")
    def find(self, comparison: Comparison, records: int, habits: Habits) -> dict[int, Finding]:
        """By row."""
        before, now = self._baseline.summary, comparison.window
        low, high = now.percentiles[:, 0], now.percentiles[:, -1]
        excess = np.array([self._ends[0] - low / 4, high / 4 - self._ends[1]])
        rarity = before.missing_rates**records
        vanished = (now.counts == 0) & (rarity < CHANCE) & ~habits.vanishes
        outside = (comparison.measures["out_of_range_rate"] > 1 - 1e-9) & (now.counts >= 3)
        stuck = (low == high) & (now.counts >= FEWEST) & (before.spreads > 0)
        far = (excess > self._margins).any(axis=0) & (self._range > 0)
        found = {}
        for row in np.flatnonzero(vanished | outside | stuck | far).tolist():
            reason = None
            if vanished[row]:
                usual = percent(before.missing_rates[row])
                reason = f"vanished: missing in all records, against {usual} in the reference"
            elif stuck[row] and self._is_stuck(row, low[row], now.counts[row], habits):
                reason = f"it is stuck at {low[row]:.12g}"
            elif outside[row]:
                reason = f"every value lies outside the fitted range, {self._fitted(row)}"
            elif far[row]:
                digest = now.summaries[row].digest
                reason = self._far(row, excess[:, row], digest, (low[row], high[row]))
            if reason:
                found[row] = Finding.fault(reason)
        return found

    def _is_stuck(self, row: int, value: float, count: float, habits: Habits) -> bool:
        values, weights, points = self._baseline.summary.summaries[row].digest.centroids()
        same = np.isclose(values, value, rtol=2.0**-23, atol=0) & points
        share = weights[same].sum() / weights.sum()
        if habits.sticks_anywhere[row] or (habits.sticks[row] and share >= _COMMON):
            return False
        return bool(share ** (count - 1) < CHANCE)

    def _far(
        self, row: int, excess: Floats, digest: TDigest, extremes: tuple[float, float]
    ) -> str | None:
        """A single value must lie further out than the reference's tail could ever throw one.
        Several need only lie clear of it."""
        learned, count = self._baseline.summary.counts[row], digest.count
        for side, sign in enumerate((-1, 1)):
            if excess[side] <= self._margins[side, row]:
                continue
            fence = 4 * (self._ends[side, row] + sign * self._margins[side, row])
            below = float(digest.cdf(fence))
            beyond = max(round(count * (1 - below if side else below)), 1)
            throw = (count / learned / CHANCE) ** self._heaviness[side, row] - 1
            is_wild = excess[side] > max(self._range[row], self._reach[side, row] * throw)
            is_many = beyond >= count / 100 or excess[side] > self._range[row]
            if (is_wild and learned >= 30) or (
                is_many and (count / (count + learned)) ** beyond < CHANCE
            ):
                where = "above the fitted maximum" if side else "below the fitted minimum"
                end, extreme = apart(4 * self._ends[side, row], extremes[side])
                return (
                    f"{percent(beyond / count)} of values lie far {where} of {end}, as far as "
                    f"{extreme}"
                )
        return None

    def _fitted(self, row: int) -> str:
        return " to ".join(apart(*4 * self._ends[:, row]))
