"""One opening and one closing alarm for each lasting change, in place of one for each window."""

from dataclasses import dataclass

from stream_scale.drift.report import ADVICE, BROKEN, DriftReport, shown
from stream_scale.errors import counted

_QUIET_WINDOWS = 2  # A change near its threshold would otherwise open and close again and again.


@dataclass
class _Incident:
    severity: str
    windows: int = 0
    quiet: int = 0


class Incidents:
    """Turns reports into lines for a log. A shift that turns into a fault gets another."""

    def __init__(self) -> None:
        self._open: dict[str, _Incident] = {}
        self._windows = 0

    def lines(self, report: DriftReport) -> list[str]:
        self._windows += 1
        when = (
            f"{report.start:%Y-%m-%d %H:%M:%S} UTC" if report.start else f"window {self._windows}"
        )
        lines = []
        for name in report.drifted:
            feature, known = report.features[name], self._open.get(name)
            incident = self._open.setdefault(name, _Incident(feature.severity))
            if known is None or (feature.severity == BROKEN != incident.severity):
                incident.severity = feature.severity
                lines.append(f"{when}  {ADVICE[feature.severity]}: {shown(name)}: {feature.reason}")
            incident.windows += 1
            incident.quiet = -1 if report.records else 0
        if not report.judged or not report.records:  # A silence says nothing about the rest.
            return lines
        for name, incident in list(self._open.items()):
            incident.quiet += 1
            if incident.quiet == _QUIET_WINDOWS:
                del self._open[name]
                count = counted(incident.windows, "window")
                lines.append(f"{when}  back to usual: {shown(name)}, after alarms in {count}")
        return lines
