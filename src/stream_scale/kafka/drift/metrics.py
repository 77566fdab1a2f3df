"""A monitor's Prometheus gauges and its health. docs/monitoring.md lists them."""

import math
import time
from collections.abc import Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from stream_scale.drift import DriftReport
from stream_scale.drift.report import ADVICE
from stream_scale.kafka.job_metrics import JobMetrics, labelled
from stream_scale.kafka.monitoring import PATIENCE_SECONDS

_PREFIX = "stream_scale_drift"
_MOST_FEATURES = 1000
_MEASURES = {
    "score": "Above 1 is an alarm.",
    "ks": "The largest gap between the distribution functions.",
    "psi": "The population stability index.",
    "wasserstein": "The earth mover's distance, in the feature's unit.",
    "js": "The Jensen-Shannon distance.",
    "mean_shift": "The change in the mean, in the reference's standard deviations.",
    "spread_ratio": "The standard deviation over the reference's.",
    "missing_rate": "The share of records without a value.",
    "out_of_range_rate": "The share of values outside the fitted range.",
}


class DriftMetrics(JobMetrics):
    """Give `add` each report. A standby shows no measures."""

    def __init__(self, snapshot_id: str) -> None:
        super().__init__(snapshot_id)
        self._last: DriftReport | None = None
        self._windows = self._alarms = 0
        self._troubled = -math.inf

    def add(self, report: DriftReport) -> None:
        self.health.beat()
        self._windows += 1
        self._alarms += bool(report.drifted)
        if report.judged:
            self._last = report

    def idle(self) -> None:
        self.health.beat()
        self._last, self._behind = None, {}

    def lag(self, behind: Mapping[int, int]) -> None:
        shrunk = any(left < self._behind.get(p, 0) for p, left in behind.items())
        moving = shrunk or not any(behind.values())
        # Reading a window again after each failed commit is no progress.
        if moving and time.monotonic() - self._troubled > PATIENCE_SECONDS / 2:
            self.health.beat()
        self._behind = behind

    def recovering(self, cause: str) -> None:
        self._troubled = time.monotonic()
        super().recovering(cause)

    def collect(self) -> Iterator[Metric]:
        report, behind = self._last, self._behind
        yield from super().collect()
        yield GaugeMetricFamily(f"{_PREFIX}_leader", "0 while standing by.", bool(behind))
        yield CounterMetricFamily(f"{_PREFIX}_windows", "Windows closed.", self._windows)
        yield CounterMetricFamily(f"{_PREFIX}_alarms", "Windows with an alarm.", self._alarms)
        if report is None:
            return
        yield GaugeMetricFamily(f"{_PREFIX}_features", "Features in alarm.", len(report.drifted))
        for severity, names in (("broken", report.broken), ("shifted", report.shifted)):
            meaning = f"How many alarms say {ADVICE[severity]!r}."
            yield GaugeMetricFamily(f"{_PREFIX}_{severity}", meaning, len(names))
        broken = set(report.broken)
        levels = {name: 1 + (name in broken) for name in report.drifted[:_MOST_FEATURES]}
        yield labelled(f"{_PREFIX}_alarm", "1 if shifted, 2 if broken.", "feature", levels)
        yield GaugeMetricFamily(f"{_PREFIX}_records", "Records in the window.", report.records)
        if report.end:
            name, meaning = f"{_PREFIX}_window_end_seconds", "When the last window ended."
            yield GaugeMetricFamily(name, meaning, report.end.timestamp())
        worst = report.worst(_MOST_FEATURES)
        for measure, meaning in _MEASURES.items():
            values = {name: getattr(feature, measure) for name, feature in worst.items()}
            yield labelled(f"{_PREFIX}_{measure}", meaning, "feature", values)
