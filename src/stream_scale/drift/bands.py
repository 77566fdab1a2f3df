"""Where a figure usually lay in the reference's own windows, comparing like hours with like."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_scale.panes.levels import DAY, HOUR, Floats, Mask

Indices = NDArray[np.intp]

FEWEST_WINDOWS = 5
# Windows that lie this many times further out than the rest were bad days, if they are few:
_APART, _MOST_BAD, _MOST_SPELLS, _RARE = 2.5, 0.2, 6, 0.05
_GAIN = 0.9  # A cycle counts if it explains a tenth of the variation.


class Band(NamedTuple):
    """For each column: its middle, and how far below and above that usual windows reached."""

    middle: Floats
    below: Floats
    above: Floats

    @property
    def edges(self) -> Floats:
        return np.array([self.middle - self.below, self.middle + self.above])

    @np.errstate(all="ignore")
    def scores(self, figures: Floats) -> Floats:
        """1 and -1 are its edges. A figure or a band that is not known scores 0."""
        offsets = figures - self.middle
        scores = offsets / np.where(offsets < 0, self.below, self.above)
        return np.where(np.isfinite(scores), scores, 0)


@dataclass(frozen=True)
class Cycle:
    """Sorts windows by their time of day, and by their time of week."""

    bins: int  # In a day.

    @classmethod
    def of(cls, length: float) -> "Cycle | None":
        return cls(int(DAY // max(length, HOUR))) if length <= DAY else None

    def of_week(self, centres: Floats) -> Indices:
        return (centres * self.bins // DAY % (7 * self.bins)).astype(np.intp)


class Bands:
    """`figures` has a row for each window in order, with NaN where a figure is not known.

    `least` is the smallest change in each column that matters. With a `clock`, each column follows
    a daily or a weekly cycle if it shows one. A column with too few windows has a band of NaN.
    A band leaves out bad days, and then the `tail` share of windows on each side. A column
    that comes in `bursts` has no bad days, since its rare windows are all that it has to show.
    """

    @np.errstate(all="ignore")
    def __init__(
        self,
        figures: Floats,
        least: Floats,
        centres: Floats,
        clock: Cycle | None,
        tail: float = 0.02,
        bursts: Mask | bool = False,
    ) -> None:
        self.clock, self._tail = clock, tail
        everywhen = np.zeros(len(figures), np.intp)
        middle, count = _medians(figures, everywhen, 1)
        middle[count < FEWEST_WINDOWS] = np.nan
        residuals = figures - middle
        gaps = np.where(bursts, np.inf, least)
        below, above = _reach(residuals, everywhen, 1, gaps, tail)
        self._bands = np.array([middle, below, above])
        self.is_known = np.isfinite(middle[0])
        if clock is None or not len(figures):
            return
        self._bands = np.repeat(self._bands, 7 * clock.bins, axis=1)
        ceiling = 6 * np.fmax(np.fmax(below, above), least)  # So that bad days have little say.
        error = _mean(np.minimum(np.abs(residuals), ceiling))
        week = clock.of_week(centres)
        hours = week % clock.bins
        for days in (1, 7) if clock.bins > 1 else (7,):
            size = days * clock.bins
            middle, count = _medians(figures, week % size, size)
            # A window lies closer to a middle that it helped to set than a new one would.
            own = (figures - middle[week % size]) * (1 + 1.6 / (count - count % 2))[week % size]
            own = np.where(count[week % size] > 1, own, residuals)
            own_error = _mean(np.minimum(np.abs(own), ceiling))
            better = np.flatnonzero((own_error < _GAIN * error) & (error > least / 8))
            if not len(better):
                continue
            residuals[:, better], error[better] = own[:, better], own_error[better]
            reach = self._reach_by_hour(own[:, better], hours, clock.bins, gaps[better])
            known = np.tile(count[:, better] > 1, (7 // days, 1))
            found = [np.tile(middle[:, better], (7 // days, 1)), *np.tile(reach, (1, 7, 1))]
            self._bands[:, :, better] = np.where(known, found, self._bands[:, :, better])

    def forget(self, hidden: Mask, figures: Floats, centres: Floats) -> None:
        """Drop the band of an hour, of the day or the week, where a third of the figures were too
        small to be stored. The others are the busy ones, and no fair sample."""
        size = self._bands.shape[1]
        week = self.clock.of_week(centres) if self.clock else np.zeros(len(centres), np.intp)
        for period in (size, size // 7 or 1):
            balance = np.zeros((period, hidden.shape[1]))
            np.add.at(balance, week % period, 2.0 * hidden - np.isfinite(figures))
            self._bands[:, np.resize(balance > 0, self._bands.shape[1:])] = np.nan

    def at(self, centre: float | Floats | None) -> Band:
        """The band for a window around this time, or for several times a row of bands or one."""
        if self.clock is None or centre is None or self._bands.shape[1] == 1:
            return Band(*self._bands[:, 0])
        return Band(*self._bands[:, self.clock.of_week(np.asarray(centre))])

    def at_or(self, centre: float | None, fallback: Floats) -> Band:
        """`fallback` has the middles and reaches of the columns whose band is not known."""
        bands = np.reshape(self.at(centre), fallback.shape)
        return Band(*np.where(np.isfinite(bands[0]), bands, fallback))

    def _reach_by_hour(self, residuals: Floats, hours: Indices, bins: int, least: Floats) -> Floats:
        """Some hours vary more than others, but a few windows must not make a band narrow."""
        pooled = np.array(_reach(residuals, hours * 0, 1, least, self._tail))
        own = np.array(_reach(residuals, hours, bins, least, self._tail))
        _, count = _medians(residuals, hours, bins)
        trust = np.clip((count - 4) / 16, 0, 1)
        reach: Floats = np.fmax(own, (1 - trust / 2) * pooled)
        return reach


@dataclass(frozen=True)
class Margin:
    """An alarm lies `width` times as far from the middle as usual windows reached.

    That adds at least `width` - 1 times the `least` change that matters, and at `most` so much.
    The `noise` that so many independent records would show moves it further out.
    """

    width: float
    least: Floats
    most: Floats | float = np.inf

    @np.errstate(all="ignore")
    def around(self, band: Band, noise: Floats) -> Band:
        """The band out to the figures that just raise no alarm."""
        reach = np.array(band[1:])
        added = np.minimum((self.width - 1) * np.maximum(reach, self.least), self.most)
        return Band(band.middle, *np.hypot(reach + added, noise))


def is_usual(happened: Mask, known: Mask) -> Mask:
    """For each column: whether something happens too often to be put down to a few bad days."""
    share = happened.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    usual: Mask = (share > _MOST_BAD) | (_spells(happened) > _MOST_SPELLS)
    return usual


def _spells(happened: Mask) -> Indices:
    """How many runs there are along the last axis but one."""
    starts = happened[..., 1:, :] & ~happened[..., :-1, :]
    count: Indices = starts.sum(axis=-2) + happened[..., :1, :].sum(axis=-2)
    return count


def _grouped(figures: Floats, groups: Indices, size: int) -> Floats:
    """The rows of each group, in their order, filled up with NaN."""
    order = np.argsort(groups, kind="stable")
    counts = np.bincount(groups, minlength=size)
    places = np.arange(len(groups)) - np.repeat(np.cumsum(counts) - counts, counts)
    grouped = np.full((size, max(counts.max(), 2), figures.shape[1]), np.nan)
    grouped[groups[order], places] = figures[order]
    return grouped


def _at(ordered: Floats, places: Floats) -> Floats:
    """Interpolate sorted groups at a place for each group and column."""
    places = np.maximum(places, 0)[:, None]
    low, high = (
        np.take_along_axis(ordered, edge(places).astype(np.intp), axis=1)
        for edge in (np.floor, np.ceil)
    )
    found: Floats = (low + (high - low) * (places % 1))[:, 0]
    return found


def _medians(figures: Floats, groups: Indices, size: int) -> tuple[Floats, Indices]:
    ordered = np.sort(_grouped(figures, groups, size), axis=1)
    count = np.isfinite(ordered).sum(axis=1)
    return _at(ordered, (count - 1) / 2), count


def _reach(
    residuals: Floats, groups: Indices, size: int, least: Floats, tail: float
) -> list[Floats]:
    """How far each group's residuals go down and up, without bad days and the outermost tail."""
    grouped, found = _grouped(residuals, groups, size), []
    count = np.isfinite(grouped).sum(axis=1)
    for side in (-grouped, grouped):
        ordered = np.sort(side, axis=1)
        places = np.arange(1, ordered.shape[1])[:, None]
        apart = ordered[:, 1:] > _APART * np.maximum(ordered[:, :-1], least)
        apart &= places >= (1 - _MOST_BAD) * count[:, None]
        good = np.where(apart.any(axis=1), apart.argmax(axis=1) + 1, count)
        bad = side > _at(ordered, good - 1.0)[:, None]
        is_few = (_spells(bad) <= _MOST_SPELLS) | (count - good <= _RARE * count)
        kept = np.where(is_few, good, count)
        reach = np.maximum(_at(ordered, (kept - 1) * (1 - tail)), 0)
        found.append(reach * (1 + 3 / np.maximum(kept, 1)))  # A few windows understate it.
    return found


def _mean(figures: Floats) -> Floats:
    mean: Floats = np.nansum(figures, axis=0) / np.isfinite(figures).sum(axis=0)
    return mean


def medians_of(figures: Floats) -> Floats:
    """Each column's median, or NaN if it has no figures."""
    median: Floats = _medians(figures, np.zeros(len(figures), np.intp), 1)[0][0]
    return median
