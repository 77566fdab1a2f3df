"""What `stream-scale drift` prints and writes."""

import math
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

import click
import msgspec

from stream_scale.cli.display import print_table, printable
from stream_scale.drift import DriftHistory, DriftReport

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
class Output:
    """A live run prints its alarms as they come, and redraws its page now and then."""

    history: DriftHistory
    source: str
    html: str | None
    as_json: bool
    is_live: bool
    gauges: "DriftMetrics | None" = None
    drawn: float = -math.inf

    def show(self, report: DriftReport) -> None:
        if self.gauges:
            self.gauges.add(report)
        if self.as_json:
            click.echo(msgspec.json.encode(report.to_dict()))
        elif self.is_live and report.drifted:
            click.echo(str(report))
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
    drifted, ranking = history.drifted, history.ranking
    if not ranking:
        click.echo("No window was judged.")
        return
    rows = [
        [_shortened(name), history.alarms[name]]
        + [round(getattr(history.worst[name].feature, key), 3) for key in _COLUMNS.values()]
        for name in ranking[:_MOST_ROWS]
    ]
    shown = "Each feature" if len(rows) == len(ranking) else f"The first {len(rows)} features, each"
    click.echo(f"{shown} in its worst window:\n")
    print_table(["feature", "alarms", *_COLUMNS], rows)
    click.echo()
    for name in drifted:
        click.echo(printable(f"{name}: {history.worst[name].feature.reason}"))
    verdict = f"Drift in {len(drifted):,} of {len(ranking):,} features" if drifted else "No drift"
    alarms = f"alarms in {history.windows_with_alarms:,} of {history.windows:,} windows"
    chance = ", which chance allows" if history.windows_with_alarms and not drifted else ""
    click.echo(f"{verdict}: {history.records:,} records, {alarms}{chance}.")
    if history.unjudged_records:
        click.echo(f"{history.unjudged_records:,} records in partial windows were not judged.")
    if history.late:
        click.echo(f"{history.late:,} late records were counted in a later window.")
