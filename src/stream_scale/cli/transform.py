"""`stream-scale transform`."""

import os
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import click

from stream_scale.cli.framework import subcommand, was_typed
from stream_scale.cli.options import format_and_sink_options, kafka_options
from stream_scale.cli.scales import scaler_options
from stream_scale.cli.workers import Launch, serving_options
from stream_scale.errors import ConfigError

if TYPE_CHECKING:
    from stream_scale import Scaler


@subcommand("transform")
@click.argument("source")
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
@format_and_sink_options
@serving_options
@kafka_options
def command(
    source: str,
    sink: str,
    snapshot: str | None,
    snapshot_id: str | None,
    follows: bool,
    on_unknown: Literal["raise", "pass"],
    learns: bool,
    scaler: "Scaler | None",
    launch: Launch,
    **job: Any,
) -> None:
    """Scale the records of SOURCE into SINK.

    From topic to topic this is a worker in a consumer group, exactly once, until it is stopped.
    """
    from stream_scale.jobs import learn
    from stream_scale.jobs.serve import SnapshotChoice, serve

    written = filter(None, [sink, launch.options["dead_letters"]])
    if snapshot is not None:
        # A config file's [scale] is for fit, and may well stand beside the snapshot.
        if any(map(was_typed, ("scale", "window_size", "keep_raw", "by"))):
            raise ConfigError("a snapshot has its own scalers: give --scale and its options to fit")
        if os.path.isfile(snapshot) and os.path.realpath(snapshot) in map(
            os.path.realpath, written
        ):
            raise ConfigError(f"{snapshot} is the snapshot; write to another file")
        choice = SnapshotChoice(snapshot, snapshot_id, follows)
        work = partial(serve, source, sink, choice, learns=learns, on_unknown=on_unknown)
    elif snapshot_id is not None or follows:
        raise ConfigError("--id and --follow choose from a topic: name it with --snapshot")
    elif learns and scaler is not None:
        work = partial(learn, source, sink, scaler)
    else:
        raise ConfigError("give --snapshot to serve a fitted scaler, or --learn with --scale")
    launch.run(source, sink, work, progress=True, **job)
