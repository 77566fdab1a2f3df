"""`stream-scale publish`."""

from typing import Any

import click

from stream_scale.cli.framework import subcommand
from stream_scale.cli.options import kafka_options


@subcommand("publish")
@click.argument("snapshot")
@click.argument("topic")
@click.option("--activate", is_flag=True, help="Make it the snapshot that followers serve.")
@kafka_options
def command(snapshot: str, topic: str, activate: bool, **connection: Any) -> None:
    """Store the file SNAPSHOT on TOPIC, which is kafka://HOST:PORT/NAME.

    A missing topic is created, compacted.
    """
    from stream_scale import Snapshot
    from stream_scale.kafka.snapshots.topic import publish

    loaded = Snapshot.load(snapshot)
    publish(loaded, topic, activate=activate, **connection)
    click.echo(f"Published {'and activated ' if activate else ''}snapshot {loaded.id}")
