"""`stream-scale drift`."""

from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

import click

import stream_scale as ss
from stream_scale.cli.framework import subcommand
from stream_scale.cli.options import source_options
from stream_scale.cli.targets import check_target, protect_snapshot
from stream_scale.cli.values import DURATION, FILE, WINDOW
from stream_scale.cli.workers import metrics_option
from stream_scale.errors import ConfigError
from stream_scale.kafka.address import is_address

if TYPE_CHECKING:
    from stream_scale.jobs.source import Source
    from stream_scale.kafka.drift.metrics import DriftMetrics


@subcommand("drift")
@click.option(
    "--snapshot", required=True, metavar="PLACE", help="The reference: a file, or a topic of them."
)
@click.option("--id", "snapshot_id", help="Which snapshot of the topic.  [default: the active one]")
@click.option(
    "--window",
    type=WINDOW,
    help="Records in a window, or a time such as 1h.  [default: as calibrated, or 2000]",
)
@click.option("--feature", multiple=True, help="A name or glob to watch.  [default: all]")
@click.option(
    "--false-alarm-rate", default=0.01, help="The most that steady data should raise alarms."
)
@click.option("--min-effect", default=0.05, help="The least change that matters, as a share.")
@click.option("--html", type=FILE, help="Write a report that needs no network.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each window.")
@click.option(
    "--calibrate",
    type=FILE,
    help="Take SOURCE as known-good history, and write the snapshot here with its thresholds.",
)
@click.option("--uncalibrated", is_flag=True, help="Set aside the snapshot's calibration.")
@click.option("--events", metavar="TOPIC", help="Write each window's event here, exactly once.")
@click.option("--group", help="Monitors that stand in for each other.  [default: from the topics]")
@click.option("--until-end", is_flag=True, help="Stop at the end that the topic has now.")
@click.option("--idle", type=DURATION, default="5s", help="The wait for a silent partition.")
@metrics_option
@source_options
def command(
    source: "Source",
    snapshot: str,
    snapshot_id: str | None,
    window: int | timedelta | None,
    feature: tuple[str, ...],
    false_alarm_rate: float,
    min_effect: float,
    html: str | None,
    as_json: bool,
    calibrate: str | None,
    uncalibrated: bool,
    events: str | None,
    group: str | None,
    until_end: bool,
    idle: timedelta,
    metrics: str | None,
) -> None:
    """Compare SOURCE with the data that a snapshot was fitted on.

    A file, or a topic with --until-end, exits with 0 for no drift, 1 for drift and 2 for an error.
    """
    from stream_scale.cli.drift_output import DriftOutput
    from stream_scale.drift.reasons import window_text
    from stream_scale.jobs import drift as jobs
    from stream_scale.jobs.launch import outlast_outage

    for target in filter(None, (html, calibrate)):
        check_target(source, target)
    protect_snapshot(snapshot, html, source.dead_letters)
    monitor = ss.DriftMonitor(
        _reference(source, snapshot, snapshot_id),
        window,
        false_alarm_rate=false_alarm_rate,
        min_effect=min_effect,
        features=feature or None,
        calibrated=not uncalibrated,
    )
    if calibrate:
        if html or as_json or events:
            raise ConfigError("--calibrate checks nothing: leave out --html, --json and --events")
        calibrated = jobs.calibrate_source(source, monitor)
        calibrated.save(calibrate)
        windows = calibrated.metadata["drift_calibration"]["windows"]
        size = window_text(monitor.window_size)
        click.echo(f"Wrote {calibrate}, calibrated on {windows:,} windows of {size}.")
        return

    history = ss.DriftHistory(monitor)
    is_live = source.address is not None and not until_end and source.until is None
    output = DriftOutput(history, source.name, html, as_json, is_live)
    options = jobs.WatchOptions(events, group, until_end, idle)
    with ExitStack() as stack:
        if metrics is not None:
            if source.address is None:
                raise ConfigError("--metrics is only for a topic")
            output.gauges = _serve(stack, metrics, monitor.reference.id)
        watch = partial(jobs.watch_source, source, history, options, output.show, output.gauges)
        if output.gauges and is_live:
            outlast_outage(watch, output.gauges)
        else:
            watch()
    output.finish()
    if history.drifted and not is_live:
        raise SystemExit(1)


def _reference(source: "Source", place: str, snapshot_id: str | None) -> "ss.Snapshot":
    from stream_scale.jobs.serve import SnapshotChoice

    if is_address(place):
        client, properties = source.connection.client, source.connection.properties
        return ss.load_published(place, snapshot_id, client=client, properties=properties)
    return SnapshotChoice(place, snapshot_id).load(source)


def _serve(stack: ExitStack, endpoint: str, snapshot_id: str) -> "DriftMetrics":
    from stream_scale.kafka.drift.metrics import DriftMetrics
    from stream_scale.kafka.monitoring import Endpoint, serve_metrics

    gauges = DriftMetrics(snapshot_id)
    stack.enter_context(serve_metrics(Endpoint.parse(endpoint), gauges.registry, gauges.health))
    return gauges
