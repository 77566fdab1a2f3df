"""On which days the reference ran. A day that it left out says nothing about volume."""

import numpy as np

from stream_scale.drift.past import Past
from stream_scale.panes.levels import DAY, Floats, Numbers
from stream_scale.panes.table import PaneTable

_BUSY = 8  # With so many records on a usual day, a day without any is no accident.
_MOST_EMPTY = 50_000


class Calendar:
    """`days` has the numbers of the days that count: those with records, and usual days of rest.

    `seconds` is the time that the reference covers. `longest_break` is the longest stretch that it
    leaves out, in seconds, if it does that again and again.
    """

    def __init__(self, table: PaneTable) -> None:
        timed = [level for level in table.levels if level.rung.by_time and level.places]
        self.days: Numbers = np.zeros(0, np.int64)
        self.seconds = self.longest_break = 0.0
        daily = next((level for level in timed if level.rung.length == DAY), None)
        if daily is None:
            return
        active, panes = daily.numbers, daily.panes
        near = np.unique(active[:, None] + np.arange(1, 7))
        idle = np.setdiff1d(near[near < active[-1]], active)
        idle = idle[daily.keeps(idle)]
        if np.median(panes[:, 0, 0]) >= _BUSY:
            worked = np.bincount(active % 7, minlength=7)
            idle = idle[(worked < 0.2 * worked.max())[idle % 7]]
        self.days = np.union1d(active, idle)
        breaks = (steps := np.diff(self.days))[steps > 1]
        if not daily.halvings and len(breaks) >= 3:
            self.longest_break = float(np.sort(breaks)[-2] + 1) * DAY
        self._daily, self.seconds = daily, len(self.days) * 2**daily.halvings * DAY
        finest = next((level for level in timed if not level.halvings), None)
        if finest is not None:
            span = (max(finest.places) - min(finest.places) + 1) * finest.rung.length
            self.seconds = min(self.seconds, span)

    def volumes(self, past: Past) -> tuple[Floats, Floats]:
        """The middles of the windows and their records a second, with the empty ones among them.

        Windows at the ends of a stretch of days are left out where they were cut short.
        """
        centres, rates = past.centres, past.panes[:, 0, 0] / past.lengths
        if not len(centres) or not len(self.days):
            return centres, rates
        stretches = self._stretches(centres)
        is_edge = np.diff(stretches, prepend=-1) + np.diff(stretches, append=2**40) > 0
        whole = ~is_edge | (rates >= 0.8 * np.median(rates))
        empty = self._empty(past)
        # An empty window counts only between two full ones of its own stretch.
        after = np.searchsorted(centres, empty).clip(1, max(len(centres) - 1, 1))
        inside = (empty > centres[0]) & (empty < centres[-1])
        if inside.any():
            inside &= stretches[after - 1] == stretches[after]
        centres = np.concatenate([centres[whole], empty[inside]])
        order = np.argsort(centres, kind="stable")
        return centres[order], np.append(rates[whole], np.zeros(np.count_nonzero(inside)))[order]

    def _stretches(self, centres: Floats) -> Numbers:
        """Number the unbroken stretches of days. A day that was not sampled breaks none."""
        ends = np.concatenate([self.days - 1, self.days + 1])
        holes = np.setdiff1d(ends[self._daily.keeps(ends)], self.days)
        return np.searchsorted(holes, centres // DAY)

    def _empty(self, past: Past) -> Floats:
        found = [np.zeros(0)]
        for level in past.levels:
            pooled = len(past.levels) > 1 or past.lengths[0] != past.shape.length
            is_own = pooled and bool(np.isin(level.rung.length, past.lengths))
            step = level.rung.length if is_own else past.shape.period or DAY
            middle = step / 2 if is_own else past.shape.offset + past.shape.length / 2
            if step > DAY or len(self.days) * DAY / step > _MOST_EMPTY:
                continue
            firsts = np.ceil((self.days * DAY - middle) / step)
            centres = np.unique(firsts[:, None] + np.arange(DAY // step)) * step + middle
            centres = centres[level.keeps((centres // level.rung.length).astype(np.int64))]
            found.append(np.setdiff1d(centres, past.centres))
        return np.concatenate(found)
