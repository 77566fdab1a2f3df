"""The verdict on each feature of a window: by the tests of shares, its bands, or a calibration."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stream_scale.drift.alarms import Evidence, weigh
from stream_scale.drift.calibration import Thresholds
from stream_scale.drift.faults import Faults, Habits
from stream_scale.drift.findings import BROKEN_FACTOR, BROKEN_LOSS, Caution, Finding
from stream_scale.drift.measures import Baseline, Comparison
from stream_scale.drift.precedent import Usual
from stream_scale.drift.reasons import explain, share_at
from stream_scale.drift.report import FeatureDrift, severity_of
from stream_scale.drift.values import MEAN, MISSING, Verdict
from stream_scale.panes.levels import Floats
from stream_scale.scalers.profile import Contents


class FeatureJudge:
    """With `thresholds`, an alarm of the tests must pass those as well, and no band is used."""

    def __init__(self, reference: Contents, names: Sequence[Any], caution: Caution) -> None:
        self.baseline = Baseline(reference, names)
        self.thresholds: Thresholds | None = None
        self._caution, self._faults = caution, Faults(self.baseline)
        self._z = caution.z(self.baseline.summary.shares.size)
        self._missing_bands: dict[int, Floats] = {}
        # Without a history: a feature that is often missing or often one value may be so for long.
        gappy = self.baseline.summary.missing_rates > 0.1
        self._habits = Habits(gappy, np.ones_like(gappy), np.zeros_like(gappy))

    def judge(
        self, window: Contents, usual: Usual | None, verdict: Verdict | None, *, silent: bool
    ) -> dict[Any, FeatureDrift]:
        """`verdict` is that of the `usual` bands. A `silent` window is measured and not judged."""
        by_bands = None if self.thresholds is not None else usual
        comparison, evidence = self._examine(window, by_bands)
        tests, p_values = evidence.scores, evidence.p_values
        trace = self._trace(comparison, window.records)
        band_scores = np.zeros(len(tests))
        if self.thresholds is not None:
            self._pass_thresholds(self.thresholds, comparison, evidence)
        elif usual is not None and verdict is not None:
            differs = (tests.max(axis=1) > 1) | (not usual.is_short)
            for banded, columns in zip(usual.banded, (slice(1), slice(1, None)), strict=True):
                tests[banded, columns], p_values[banded, columns] = 0, 1
            verdict = self._of_banded(usual, verdict, trace)
            band_scores = np.abs(verdict.scores).max(axis=0)[usual.columns] * usual.banded.any(
                axis=0
            )
            band_scores = np.where(differs, band_scores, np.minimum(band_scores, 1))
        faults = self._faults.find(
            comparison, window.records, (usual and usual.habits) or self._habits
        )
        scores, chances = np.maximum(tests.max(axis=1), band_scores), p_values.min(axis=1)
        if silent:
            scores[:], chances[:], faults = 0, 1, {}

        findings: dict[int, Finding] = {}
        for row in {*np.flatnonzero(scores > 1).tolist(), *faults}:
            found = [self._tested(comparison, row, tests[row])] if tests[row].max() > 1 else []
            if usual is not None and verdict is not None and band_scores[row] > 1:
                found.append(verdict.finding(usual.columns[row]))
                chances[row] = min(chances[row], self._caution.p_value(band_scores[row]))
            findings[row] = _together(found, faults.get(row))
            scores[row] = findings[row].score
            chances[row] *= row not in faults
        measures = np.array(list(comparison.measures.values())).T.tolist()
        return {
            name: FeatureDrift(
                score=score,
                p_value=chance,
                reason=findings[row].reason if row in findings else "",
                severity=severity_of(findings.get(row)),
                count=int(comparison.window.counts[row]),
                percentiles=comparison.window.percentiles[row],
                trace=trace[row],
                **dict(zip(comparison.measures, measures[row], strict=True)),
            )
            for row, (name, score, chance) in enumerate(
                zip(self.baseline.names, scores.tolist(), chances.tolist(), strict=True)
            )
        }

    def deviations(self, window: Contents) -> Floats:
        """What calibration learns from a window."""
        return self._deviations(*self._examine(window, None))

    def _examine(self, window: Contents, usual: Usual | None) -> tuple[Comparison, Evidence]:
        comparison = self.baseline.compare(window)
        return comparison, weigh(
            self.baseline.summary,
            comparison.window,
            comparison.measures["mean_shift"],
            self._caution,
            None if usual is None else usual.inflation,
        )

    def _deviations(self, comparison: Comparison, evidence: Evidence) -> Floats:
        missing, shape = evidence.effects[:, 0], evidence.effects[:, 1:].max(axis=1)
        return np.column_stack([missing, shape, self.baseline.level_change(comparison.window)])

    def _pass_thresholds(
        self, thresholds: Thresholds, comparison: Comparison, evidence: Evidence
    ) -> None:
        scores, p_values = evidence.scores, evidence.p_values
        deviations = self._deviations(comparison, evidence)
        beyond, rarity = thresholds.weigh(deviations, comparison.window.counts == 0)
        scores[:, 0] = np.minimum(scores[:, 0], beyond[:, 0])
        scores[:, 1:] = np.minimum(scores[:, 1:], beyond[:, 1:].max(axis=1, keepdims=True))
        p_values[:, 0] = np.maximum(p_values[:, 0], rarity[:, 0])
        p_values[:, 1:] = np.maximum(p_values[:, 1:], rarity[:, 1:].min(axis=1, keepdims=True))

    @np.errstate(all="ignore")
    def _tested(self, comparison: Comparison, row: int, scores: Floats) -> Finding:
        lost = comparison.window.missing_rates[row] - self.baseline.summary.missing_rates[row]
        ratio = comparison.measures["spread_ratio"][row]
        rescaled = scores[1:].max() > 1 and 0 < min(ratio, 1 / ratio) < 1 / BROKEN_FACTOR
        broken = bool((scores[0] > 1 and lost > BROKEN_LOSS) or rescaled)
        return Finding(float(scores.max()), explain(self.baseline, comparison, row, scores), broken)

    @np.errstate(all="ignore")
    def _trace(self, comparison: Comparison, records: int) -> Floats:
        """The means and missing rates, with about the bands that independent records have."""
        before, now = self.baseline.summary, comparison.window
        least = 2.5 * self._caution.min_effect
        shift = before.spreads * np.maximum(self._z / np.sqrt(now.counts), least)
        means = now.means, before.means - shift, before.means + shift
        return np.array([*means, now.missing_rates, *self._missing_band(records)]).T

    def _missing_band(self, records: int) -> Floats:
        """The last one is kept, since most windows have the same count."""
        if records not in self._missing_bands:
            angle = np.arcsin(np.sqrt(self.baseline.summary.missing_rates))
            turn = max(self._z / 2 / records**0.5, self._caution.min_effect)
            self._missing_bands = {records: share_at(np.array([angle - turn, angle + turn]))}
        return self._missing_bands[records]

    @staticmethod
    def _of_banded(usual: Usual, verdict: Verdict, trace: Floats) -> Verdict:
        """Keep only the scores of what the bands judge, and put those bands in the trace."""
        missing, values = usual.banded
        trace[values, 1:3] = verdict.edges[:, MEAN].T[usual.columns[values]]
        trace[missing, 4:] = share_at(verdict.edges[:, MISSING]).T[usual.columns[missing]]
        judged = np.zeros(verdict.scores.shape, np.bool_)
        judged[MISSING, usual.columns[missing]] = judged[MEAN:, usual.columns[values]] = True
        return replace(verdict, scores=verdict.scores * judged)


def _together(found: list[Finding], fault: Finding | None) -> Finding:
    """A vanished or stuck feature needs no more words."""
    found = [*found, fault] if fault else found
    parts = [part for each in found for part in each.reason.split("; ")]
    if fault and fault.reason.startswith(("vanished", "it is stuck")):
        parts = [*(part for part in parts if part.startswith("the mean")), fault.reason]
    score = max(each.score for each in found)
    return Finding(score, "; ".join(dict.fromkeys(parts)), any(each.broken for each in found))
