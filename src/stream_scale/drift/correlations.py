"""How pairs of features move together, against how they usually did."""

from typing import Any

import numpy as np

from stream_scale.drift.bands import FEWEST_WINDOWS, Bands, Margin
from stream_scale.drift.findings import Caution, Finding
from stream_scale.drift.past import Past
from stream_scale.panes.figures import FEWEST, figures_of
from stream_scale.panes.history import PaneHistory
from stream_scale.panes.levels import Floats

_LEAST, _MOST, _WIDTH = 0.1, 0.5, 2.25
_UNSURE = 0.15  # The reach of a band for which there were too few windows.


class CorrelationBands:
    def __init__(self, history: PaneHistory, past: Past, caution: Caution) -> None:
        table, places = history.pairs, history.numbers.columns
        self._pairs = list(table.columns)
        self._places = np.array([[places[name] for name in pair] for pair in self._pairs]).T
        least = np.full(len(self._pairs), _LEAST * caution.effect)
        counts, usual = self._correlations(past.panes)
        # A correlation that few windows were large enough to keep has no fair sample.
        usual[:, 2 * np.isfinite(usual).sum(axis=0) < np.count_nonzero(counts, axis=0)] = np.nan
        self._bands = Bands(usual, least, past.centres, past.shape.clock)
        self._learned, overall = self._correlations(table.whole)
        reach = _UNSURE + self._leverage(history.numbers.whole).prod(axis=0)
        if len(past.centres) >= FEWEST_WINDOWS:
            reach += np.inf  # Their correlations were not stored, or had no value.
        self._fallback = np.array([overall, reach, reach])
        self._z = caution.z(len(overall))
        self._margin = Margin(caution.width(_WIDTH, len(overall)), least, _MOST)
        self._harmless = min((self._margin.width - 1) * least[0], _MOST)  # Within any margin.

    @np.errstate(all="ignore")
    def find(self, window: PaneHistory, centre: float | None) -> dict[tuple[Any, Any], Finding]:
        count, now = self._correlations(window.pairs.total())
        band = self._bands.at_or(centre, self._fallback)
        if not (np.abs(now - band.middle) > self._harmless).any():
            return {}
        noise = self._z * np.sqrt(1 / count + 1 / self._learned) * (1 - band.middle**2)
        limits = self._margin.around(band, noise)
        # One wild record can make a correlation, and one wild value can thin it out.
        leverage = self._leverage(window.numbers.total())
        made, thinned = leverage.prod(axis=0), np.sqrt(1 - leverage.max(axis=0) ** 2)
        is_weaker = np.abs(now) < np.abs(band.middle)
        allowance = np.where(is_weaker, np.abs(band.middle) * (1 - thinned), made)
        nearer = now - np.clip(now - band.middle, -allowance, allowance)
        scores = np.abs(limits.scores(nearer))
        return {
            self._pairs[column]: Finding(
                float(scores[column]),
                f"their correlation is {now[column]:z.2f}, against {band.middle[column]:z.2f} "
                "as a rule",
            )
            for column in np.flatnonzero(scores > 1).tolist()
        }

    def _correlations(self, panes: Floats) -> tuple[Floats, Floats]:
        figures = figures_of(panes[..., 0, :], paired=True)
        return figures[0], np.where(figures[0] >= FEWEST, figures[5], np.nan)

    @np.errstate(all="ignore")
    def _leverage(self, pane: Floats) -> Floats:
        """For both features of each pair: at most what part of its spread is due to one value."""
        count, _, _, _, kurtosis, *_ = figures_of(pane[0])
        shares: Floats = np.minimum(np.maximum(kurtosis - 3, 0) / count, 1)[self._places]
        return shares**0.25
