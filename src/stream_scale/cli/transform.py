"""`stream-scale transform`."""

from functools import partial
from typing import TYPE_CHECKING, Literal

import click

from stream_scale.cli.framework import subcommand, was_typed
from stream_scale.cli.options import source_and_sink_options
from stream_scale.cli.scales import scaler_options
from stream_scale.cli.targets import protect_snapshot
from stream_scale.cli.workers import Launch, serving_options
from stream_scale.errors import ConfigError
from stream_scale.kafka.address import is_address

if TYPE_CHECKING:
    from stream_scale import Scaler
    from stream_scale.jobs.source import Source

_SCALER_OPTIONS = "scale", "window_size", "keep_raw", "fill", "by", "min_count", "max_groups"


@subcommand("transform")
@source_and_sink_options
@click.argument("sink")
@click.option(
    "--snapshot", metavar="FILE|TOPIC", help="The snapshot to serve, or to learn on from."
)
@click.option("--id", "snapshot_id", metavar="ID", help="Pin this snapshot of the topic.")
@click.option("--follow", "follows", is_flag=True, help="Serve the topic's active snapshot.")
@click.option(
    "--on-unknown",
    type=click.Choice(["raise", "pass"]),
    default="raise",
    help="A number that a glob matches but the snapshot never learned: a bad record, or unscaled.",
)
@click.option("--learn", "learns", is_flag=True, help="Learn each record before scaling it.")
@scaler_options
@serving_options
def command(
    source: "Source",
    sink: str,
    snapshot: str | None,
    snapshot_id: str | None,
    follows: bool,
    on_unknown: Literal["raise", "pass"],
    learns: bool,
    scaler: "Scaler | None",
    launch: Launch,
) -> None:
    """Scale the records of SOURCE into SINK.

    From topic to topic this is a worker in a consumer group, exactly once, until it is stopped.
    """
    from stream_scale.jobs.serve import SnapshotChoice, serve

    route = launch.route(source, sink, is_worker=bool(source.address) and is_address(sink))
    if learns and was_typed("on_unknown"):
        raise ConfigError("--on-unknown is for a frozen snapshot: --learn learns a new feature")
    if snapshot is not None:
        # A config file's [scale] is for fit, and may well stand beside the snapshot.
        if any(map(was_typed, _SCALER_OPTIONS)):
            raise ConfigError("a snapshot has its own scalers: give --scale and its options to fit")
        protect_snapshot(snapshot, sink, source.dead_letters)
        choice = SnapshotChoice(snapshot, snapshot_id, follows)
        if learns:
            work = partial(route.learn, choice.load(source))
        else:
            work = partial(serve, route, choice, on_unknown)
    elif snapshot_id is not None or follows:
        raise ConfigError("--id and --follow choose from a topic: name it with --snapshot")
    elif learns and scaler is not None:
        work = partial(route.learn, scaler)
    else:
        raise ConfigError("give --snapshot to serve a fitted scaler, or --learn with --scale")
    launch.run(route, work)
