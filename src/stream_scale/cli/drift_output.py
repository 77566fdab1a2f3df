"""What `stream-scale drift` prints and writes."""

import math
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import click
import msgspec

from stream_scale.cli.display import print_table, printable
from stream_scale.drift import DriftHistory, DriftReport
from stream_scale.drift.incidents import Incidents
from stream_scale.drift.report import ADVICE, BROKEN, SHIFTED
from stream_scale.errors import counted

if TYPE_CHECKING:
    from stream_scale.kafka.drift.metrics import DriftMetrics

_REDRAW_SECONDS = 60
_MOST_ROWS = 30
_COLUMNS = {
    "score": "score",
    "KS": "ks",
    "PSI": "psi",
    "mean shift": "mean_shift",
    "spread ratio": "spread_ratio",
    "missing": "missing_rate",
    "out of range": "out_of_range_rate",
}


@dataclass
class DriftOutput:
    """Alarms are printed as they open and close. A live run redraws its page now and then."""

    history: DriftHistory
    source: str
    html: str | None
    as_json: bool
    is_live: bool
    gauges: "DriftMetrics | None" = None
    drawn: float = -math.inf
    incidents: Incidents = field(default_factory=Incidents)

    def show(self, report: DriftReport) -> None:
        if self.gauges:
            self.gauges.add(report)
        if self.as_json:
            click.echo(msgspec.json.encode(report.to_dict()))
        else:
            for line in self.incidents.lines(report):
                click.echo(printable(line))
        if self.is_live and time.monotonic() - self.drawn >= _REDRAW_SECONDS:
            self._draw()

    def finish(self) -> None:
        if not self.as_json:
            _summarize(self.history)
        self._draw()

    def _draw(self) -> None:
        if self.html:
            self.history.save_html(self.html, self.source)
            self.drawn = time.monotonic()


def _shortened(name: str) -> str:
    return name if len(name) <= 40 else f"{name[:19]}…{name[-20:]}"


def _summarize(history: DriftHistory) -> None:
    drifted, broken, features = history.drifted, history.broken, set(history.features)
    ranking = [name for name in history.ranking if name in features]
    if not history.windows:
        click.echo("No window was judged.")
        return
    rows = [
        [_shortened(str(name)), history.alarms[name]]
        + [round(getattr(history.worst[name].feature, key), 3) for key in _COLUMNS.values()]
        for name in ranking[:_MOST_ROWS]
    ]
    shown = "Each feature" if len(rows) == len(ranking) else f"The first {len(rows)} features, each"
    if rows:
        gap = "\n" if history.windows_with_alarms else ""
        click.echo(f"{gap}{shown} in its worst window:\n")
        print_table(["feature", "alarms", *_COLUMNS], rows)
        click.echo()
    shifted = [name for name in drifted if name not in broken]
    for severity, names in ((BROKEN, broken), (SHIFTED, shifted)):
        if names:
            click.echo(f"{ADVICE[severity].capitalize()}:")
        for name in names:
            click.echo(printable(f"  {name}: {history.worst[name].feature.reason}"))
    verdict = history.summary() if drifted else "No drift"
    alarms = f"alarms in {history.windows_with_alarms:,} of {counted(history.windows, 'window')}"
    chance = ", which chance allows" if history.windows_with_alarms and not drifted else ""
    click.echo(f"{verdict}: {counted(history.records, 'record')}, {alarms}{chance}.")
    if history.unjudged_records:
        click.echo(
            f"Partial windows with {counted(history.unjudged_records, 'record')} were not judged."
        )
    if history.late:
        click.echo(f"{counted(history.late, 'late record')} went into a later window.")
