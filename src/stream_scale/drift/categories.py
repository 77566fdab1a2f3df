"""A watched field's categories: new ones, each one's share, and the mix as a whole."""

import numpy as np
from scipy.special import pdtrc

from stream_scale.drift.bands import FEWEST_WINDOWS, Bands, Margin
from stream_scale.drift.findings import BROKEN_LOSS, Caution, Finding
from stream_scale.drift.past import Past
from stream_scale.drift.reasons import percent, quoted, share_at
from stream_scale.panes.labels import MISSING, Categories
from stream_scale.panes.levels import Floats

_LEAST_SHARE, _LEAST_MIX, _LEAST_NEW, _WIDTH = 0.06, 0.03, 0.01, 2.25
_UNSURE = 0.5  # The reach of a band that is not known.
_NEW, _MIX = -1, -2  # The columns after those of the categories.


class CategoryBands:
    """With too few windows, records are taken to be independent."""

    def __init__(self, categories: Categories, past: Past, caution: Caution) -> None:
        self._keys, self._hashed = list(categories.table.keys), categories.hashed
        totals = categories.table.whole[: len(self._keys), 0]
        self._learned, self._mix = totals.sum(), totals / totals.sum()
        self._novelty = (np.count_nonzero(totals == 1) + 1) / self._learned  # Good and Turing's.
        self._caution = caution
        least = [*[_LEAST_SHARE] * len(totals), _LEAST_MIX, _LEAST_NEW]
        self._margin = Margin(caution.width(_WIDTH, len(least)), np.array(least) * caution.effect)
        counts = past.panes[:, : len(totals), 0]
        records = counts.sum(axis=1)
        # To a window of the past, a category was new if no other window had it.
        figures = self._figures(counts, (counts * (counts >= totals)).sum(axis=1), records)
        self._bands = Bands(figures, self._margin.least, past.centres, past.shape.clock)
        self._bands.forget(np.isnan(figures), figures, past.centres)
        self._fallback = np.zeros((3, len(least)))
        if len(past.centres) >= FEWEST_WINDOWS:  # They were too small to be stored.
            self._fallback[1:, :_NEW] = _UNSURE
        self._fallback[0, :_MIX] = np.arcsin(np.sqrt(self._mix))

    def find(self, window: Categories, records: int, centre: float | None) -> Finding | None:
        all_counts = window.table.total()[: len(window.table.keys), 0]
        counts = all_counts[: len(self._keys)]
        new = records - counts.sum()
        now = self._figures(counts[None], np.array([new]), np.array([records], np.float64))[0]
        band = self._bands.at_or(centre, self._fallback)
        error = self._caution.z(len(now)) / 2 * np.sqrt(1 / records + 1 / self._learned)
        noise = np.full(len(now), error)
        noise[_NEW] = 0
        scores = self._margin.around(band, noise).scores(now)
        by_chance = pdtrc(new - 1, records * self._novelty) if new else 1
        scores[_NEW] *= by_chance < self._caution.false_alarm_rate / 10
        scores[_MIX:] = np.maximum(scores[_MIX:], 0)
        if (score := float(np.abs(scores).max())) <= 1:
            return None
        missing = self._keys.index(MISSING)
        if counts[missing] == records:
            return Finding.fault("vanished: missing in all records")
        if scores[_NEW] > 1:
            names = list(window.table.keys)[len(counts) :]
            order = np.argsort(-all_counts[len(counts) :], kind="stable")[:3]
            shown = ", ".join(quoted(names[place]) for place in order.tolist())
            more = " and others" if len(names) > 3 else ""
            reason = f"{percent(new / records)} of records are in a new category: {shown}{more}"
            return Finding(score, reason, broken=bool(new == records))
        changes = counts / records - share_at(band.middle[:_MIX])
        is_alarm = np.abs(scores[:_MIX]) > 1
        place = int(np.argmax(np.abs(changes) * (is_alarm if is_alarm.any() else 1)))
        what = "one group of its many values" if self._hashed else quoted(self._keys[place])
        what = "a missing value" if place == missing else what
        reason = (
            f"the mix has changed: {what} is in {percent(counts[place] / records)} of records, "
            f"against {percent(share_at(band.middle[place]))} as a rule"
        )
        return Finding(
            score, reason, broken=bool(place == missing and changes[place] > BROKEN_LOSS)
        )

    @np.errstate(all="ignore")
    def _figures(self, counts: Floats, new: Floats, records: Floats) -> Floats:
        shares = counts / records[:, None]
        # The total variation distance, less what chance would give.
        expected = np.sqrt(self._mix * (1 - self._mix) / (2 * np.pi * records[:, None]))
        distance = (np.abs(shares - self._mix) / 2 - np.minimum(expected, self._mix)).sum(axis=1)
        return np.column_stack([np.arcsin(np.sqrt(shares)), distance, new / records])
