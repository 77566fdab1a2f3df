"""How far a window lies from the reference, for all features at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from stream_scale.drift.distances import ks_and_wasserstein, read_sketches
from stream_scale.drift.shares import CUTS, DECILES, LEVELS, cuts_around, with_bands
from stream_scale.panes.levels import Floats
from stream_scale.scalers.profile import Contents
from stream_scale.sketches.summary import Summary

_LEAST_SHARE = 1e-4  # Stands for an empty bin, which would make PSI infinite.
_OWN_BIN = 0.05  # A value that is repeated so often is not binned with its neighbours.
_ROUNDING = 2.0**-50


@dataclass(frozen=True)
class ProfileArrays:
    """A profile as arrays with a row for each feature. Without values, a row is NaN.

    `shares` are those that are tested, of which the first is the missing rate. `summaries` has
    the rows with values.
    """

    counts: Floats
    means: Floats
    spreads: Floats
    percentiles: Floats
    below: Floats
    shares: Floats
    records: int
    exact: Floats
    summaries: dict[int, Summary]

    @property
    def missing_rates(self) -> Floats:
        return self.shares[:, 0]


@dataclass(frozen=True)
class Comparison:
    """A window, and its measures by name. Each has an entry for each feature."""

    window: ProfileArrays
    measures: dict[str, Floats]


class Baseline:
    """The reference, made ready to be compared with many windows."""

    def __init__(self, profile: Contents, names: Sequence[str]) -> None:
        self.names = names
        self.quantiles = np.full((len(names), len(LEVELS)), np.nan)
        rough = self._summarize(profile, np.zeros((len(names), CUTS)))
        for row, summary in rough.summaries.items():
            self.quantiles[row] = summary.digest.quantile(LEVELS)
        self.cuts = cuts_around(self.quantiles, rough.spreads[:, None])
        self.summary = self._summarize(profile, self.cuts)
        under, over = _decile_edges(self.summary.below)
        self._own_bins = over - under >= _OWN_BIN
        self._bins = self._binned(self.summary.below)

    def compare(self, profile: Contents) -> Comparison:
        before, now = self.summary, self._summarize(profile, self.cuts)
        distances = np.full((len(self.names), 2), np.nan)
        for row in before.summaries.keys() & now.summaries.keys():
            digests = before.summaries[row].digest, now.summaries[row].digest
            distances[row] = ks_and_wasserstein(*digests)
        expected, found = self._bins, self._binned(now.below)
        middle = (expected + found) / 2
        divergence = (rel_entr(expected, middle) + rel_entr(found, middle)).sum(axis=1)
        expected, found = np.maximum(expected, _LEAST_SHARE), np.maximum(found, _LEAST_SHARE)
        outside = now.below[:, 0] + (1 - now.below[:, -1])
        with np.errstate(all="ignore"):
            shift = (now.means - before.means) / before.spreads
            ratio = now.spreads / before.spreads
        shift[(before.spreads == 0) & (outside == 0)] = 0
        ratio[(before.spreads == 0) & (now.spreads == 0)] = 1
        measures = {
            "missing_rate": now.missing_rates,
            "ks": distances[:, 0],
            "psi": ((found - expected) * np.log(found / expected)).sum(axis=1),
            "wasserstein": distances[:, 1],
            "js": np.sqrt(np.clip(divergence / (2 * np.log(2)), 0, 1)),
            "mean_shift": shift,
            "spread_ratio": ratio,
            "out_of_range_rate": outside,
        }
        return Comparison(now, measures)

    def level_change(self, window: ProfileArrays) -> Floats:
        """How far the deciles have moved. It ignores the tails, and has no ceiling."""
        before, now = (side.percentiles[:, 10:91:10] / 2 for side in (self.summary, window))
        median = before[:, 4:5]
        unit = (before[:, 8:] - before[:, :1]) / 2.56  # A normal's deciles span 2.56 deviations.
        for fallback in (self.summary.spreads[:, None] / 2, np.abs(median), 1):
            unit = np.where(unit > 0, unit, fallback)
        with np.errstate(over="ignore"):
            moves = np.arcsinh((now - median) / unit) - np.arcsinh((before - median) / unit)
        change: Floats = np.nan_to_num(np.abs(moves).mean(axis=1))
        return change

    def _summarize(self, profile: Contents, cuts: Floats) -> ProfileArrays:
        known = enumerate(map(profile.summaries.get, self.names))
        summaries = {row: summary for row, summary in known if summary and summary.count}
        (figures, percentiles, below), records = read_sketches(summaries, cuts), profile.records
        counts, exact, means, spreads = figures.T
        spreads[spreads <= _ROUNDING * np.abs(means)] = 0
        shares = np.column_stack([1 - counts / records, with_bands(np.fmax(below, 0))]).clip(0, 1)
        return ProfileArrays(
            counts, means, spreads, percentiles, below, shares, records, exact, summaries
        )

    def _binned(self, below: Floats) -> Floats:
        under, over = _decile_edges(below)
        ends = below[:, :1] * 0 + (0, 1)
        edges: Floats = np.concatenate([ends, np.where(self._own_bins, under, over), over], axis=1)
        edges.sort()
        return edges[:, 1:] - edges[:, :-1]


def _decile_edges(at_cuts: Floats) -> tuple[Floats, Floats]:
    return at_cuts[:, : len(LEVELS)][:, DECILES], at_cuts[:, len(LEVELS) :][:, DECILES]
