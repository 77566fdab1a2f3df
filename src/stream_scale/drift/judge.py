"""From a closed window's sketches to its report."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from stream_scale.drift.bands import FEWEST_WINDOWS
from stream_scale.drift.features import FeatureJudge
from stream_scale.drift.findings import Caution, Finding
from stream_scale.drift.others import find_others
from stream_scale.drift.precedent import Precedent, Setting, Usual
from stream_scale.drift.reasons import quoted
from stream_scale.drift.renames import Renames
from stream_scale.drift.report import DriftReport, FeatureDrift, severity_of
from stream_scale.drift.scope import Scope
from stream_scale.drift.values import Verdict
from stream_scale.drift.volume import find_silence
from stream_scale.drift.windows import Span, Stretch
from stream_scale.errors import ConfigError
from stream_scale.panes.history import PaneHistory
from stream_scale.scalers.profile import Contents, Profile

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Judge:
    """Holds the reference and the rules. `precedent` is None if the reference has no history."""

    def __init__(
        self, reference: Profile, scope: Scope, window: int | timedelta, caution: Caution
    ) -> None:
        self.scope, self._caution = scope, caution
        self.names = [*scope.features, *scope.unscaled]
        self.features = FeatureJudge(
            reference.contents(), self.names or reference.features[:1], caution
        )
        history = reference.history
        self.precedent = None
        if history.numbers.records:
            self.precedent = Precedent(history, self.features.baseline, window, caution)
        if not (self.names or scope.categories or (self.precedent and self.precedent.by_time)):
            raise ConfigError(
                f"nothing is left to check: {scope.volume} needs windows by time, and a snapshot "
                f"that was fitted with times on at least {FEWEST_WINDOWS} of them"
            )
        self.renames = Renames([*history.fields, *map(str, reference.features)])

    def report(self, window: Contents, span: Span) -> DriftReport:
        judged = self.features.thresholds is None or not span.partial
        sums, precedent = window.history, self.precedent
        settings = [] if precedent is None else [precedent.setting(span)]
        usual, verdict = self._bands(sums, settings[0]) if settings else (None, None)
        # A window that was seen only in part must also be unlike that part of other windows.
        if precedent and (part := precedent.setting_of_part(span)):
            settings.append(part)
            if verdict is not None and np.abs(verdict.scores).max() > 1:
                other = self._bands(sums, part)[1]
                scores = np.abs(verdict.scores if other is None else other.scores)
                verdict = replace(verdict, scores=verdict.scores.clip(-scores, scores))
        features = self.features.judge(window, usual, verdict, silent=not judged)
        features = features if self.names else {}
        found: dict[Any, Finding] = {}
        if precedent and judged:
            found = find_others(precedent, self.scope, sums, span, settings[0], features)
            if found and len(settings) > 1:
                again = find_others(precedent, self.scope, sums, span, settings[1], features)
                found = {name: finding for name, finding in again.items() if name in found}
            if not sums.fields <= self.renames.known:
                self._find_renames(sums, features, found)
        usual_records = self._usual_records(settings[-1]) if settings else None
        return self._report(span, features, found, judged, usual_records)

    def silence(self, stretch: Stretch, since: float) -> list[DriftReport]:
        """A report of the part from `since` on, if a stretch without records is unusual."""
        if self.precedent is None or self.scope.volume is None:
            return []
        if (found := find_silence(self.precedent.volume, stretch, self.precedent.seconds)) is None:
            return []
        span = Span(0, since, stretch[1], late=0, partial=False)
        return [self._report(span, {}, {self.scope.volume: found}, True, None)]

    def _bands(self, sums: PaneHistory, setting: Setting) -> tuple[Usual | None, Verdict | None]:
        usual = self.precedent.usual(setting) if self.precedent else None
        if usual is None or not usual.banded.any():
            return usual, None
        return usual, usual.bands.judge(sums.numbers.total(), setting.centre)

    def _usual_records(self, setting: Setting) -> tuple[float, float] | None:
        bands = self.precedent and self.scope.volume and self.precedent.volume_bands(setting)
        return bands.limits(setting.centre) if bands and setting.centre is not None else None

    def _find_renames(
        self, sums: PaneHistory, features: dict[Any, FeatureDrift], found: dict[Any, Finding]
    ) -> None:
        reasons = {name: each.reason for name, each in features.items()}
        reasons |= {name: found[name].reason for name in self.scope.categories if name in found}
        vanished = [name for name, reason in reasons.items() if reason.startswith("vanished")]
        is_whole = all(each.count for each in features.values())
        for old, new in self.renames.find(sums.fields, vanished, is_whole).items():
            reason = f"a new field that appeared as {quoted(old)} vanished: it may be its new name"
            found[new] = Finding.fault(reason)
            words = f"{reasons[old]}; it may have been renamed to {quoted(new)}"
            if old in features:
                features[old] = replace(features[old], reason=words)
            else:
                found[old] = replace(found[old], reason=words)

    def _report(
        self,
        span: Span,
        features: dict[Any, FeatureDrift],
        found: dict[Any, Finding],
        judged: bool,
        usual_records: tuple[float, float] | None,
    ) -> DriftReport:
        for name, finding in found.items():
            chance = self._caution.p_value(finding.score)
            facts = finding.score, chance, finding.reason, span.records
            features.setdefault(name, FeatureDrift(*facts, severity=severity_of(finding)))
        alarms = (name for name, feature in features.items() if feature.score > 1)
        return DriftReport(
            drifted=sorted(alarms, key=lambda name: -features[name].score),
            records=span.records,
            start=_moment(span.start),
            end=_moment(span.end),
            late=span.late,
            partial=span.partial,
            judged=judged,
            features=features,
            usual_records=usual_records,
        )


def _moment(seconds: float | None) -> datetime | None:
    if seconds is None:
        return None
    return _EPOCH + timedelta(seconds=min(max(seconds, -6e10), 2.5e11))  # What a datetime can hold.
