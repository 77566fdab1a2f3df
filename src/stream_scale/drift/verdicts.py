"""What a whole run of windows adds up to, in memory that does not grow with the run."""

from dataclasses import dataclass, replace
from datetime import datetime

from scipy.special import bdtrc

from stream_scale.drift.monitor import DriftMonitor
from stream_scale.drift.report import BROKEN, DriftReport, FeatureDrift
from stream_scale.drift.timeline import ChartPoints
from stream_scale.errors import counted

_MOST_OTHERS = 2000  # Alarms that are not about a feature, by name.


@dataclass(frozen=True, slots=True)
class Worst:
    """A feature in the window where it scored highest. Windows are numbered from 1."""

    feature: FeatureDrift
    window: int
    start: datetime | None


class Verdicts:
    """Gathers a monitor's reports into one verdict.

    `alarms` counts the alarms under each name, and `worst` keeps its worst window. `windows`
    counts those that were judged.
    """

    def __init__(self, monitor: DriftMonitor) -> None:
        self.monitor = monitor
        self.windows = self.windows_with_alarms = self.records = self.late = 0
        self.unjudged_records = 0
        self.features = monitor.judge.names
        self.alarms = dict.fromkeys(self.features, 0)
        self.worst: dict[str, Worst] = {}
        self.start: datetime | None = None
        self.end: datetime | None = None
        self.points = ChartPoints(self.features)
        self._least_p: dict[str, float] = {}
        self._broken: set[str] = set()

    def add(self, *reports: DriftReport) -> None:
        for report in reports:
            self.records += report.records
            self.late += report.late
            if report.judged:
                self._add(report)
            else:
                self.unjudged_records += report.records

    @property
    def drifted(self) -> list[str]:
        """What has an alarm too strong, or alarms too many, for chance. Worst first."""
        alarmed = [name for name in self.ranking if self.alarms[name]]
        if self.windows <= 1:
            return alarmed
        rate, watched = self.monitor.false_alarm_rate, len(self.alarms)
        return [
            name
            for name in alarmed
            if name in self._broken
            or self._least_p[name] * self.windows < rate / 2
            or bdtrc(self.alarms[name] - 1, self.windows, rate / watched) * watched < rate / 2
        ]

    @property
    def broken(self) -> list[str]:
        """Those of `drifted` whose data looked faulty in some window."""
        return [name for name in self.ranking if name in self._broken]

    @property
    def ranking(self) -> list[str]:
        """Every feature, and all else that had an alarm, by its highest score."""
        return sorted(self.worst, key=lambda name: -self.worst[name].feature.score)

    def summary(self) -> str:
        """The verdict in a few words."""
        drifted, own = self.drifted, set(self.features)
        moved = sum(name in own for name in drifted)
        total = counted(len(own), "feature")
        if not drifted:
            return f"No drift in {total}"
        others = len(drifted) - moved
        more = f", and {counted(others, 'other alarm')}" if others else ""
        return f"Drift in {moved:,} of {total}{more}"

    def _add(self, report: DriftReport) -> None:
        self.points.add(report)
        self.windows += 1
        self.windows_with_alarms += bool(report.drifted)
        self.start, self.end = self.start or report.start, report.end
        for name in report.drifted:
            if name in self.alarms or len(self.alarms) < len(self.features) + _MOST_OTHERS:
                feature = report.features[name]
                self.alarms[name] = self.alarms.get(name, 0) + 1
                self._least_p[name] = min(self._least_p.get(name, 1), feature.p_value)
                if feature.severity == BROKEN:
                    self._broken.add(name)
        for name, feature in report.features.items():
            known = self.worst.get(name)
            if name in self.alarms and (known is None or _rank(feature) >= _rank(known.feature)):
                # Copies, since a view would keep all of its window's figures alive.
                percentiles, trace = feature.percentiles.copy(), feature.trace.copy()
                own = replace(feature, percentiles=percentiles, trace=trace)
                self.worst[name] = Worst(own, self.windows, report.start)


def _rank(feature: FeatureDrift) -> tuple[bool, float]:
    return feature.severity == BROKEN, feature.score
