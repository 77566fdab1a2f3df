"""`stream-scale publish`."""

from contextlib import suppress
from typing import Any

import click

import stream_scale as ss
from stream_scale.cli.diff import print_difference
from stream_scale.cli.framework import subcommand
from stream_scale.cli.options import kafka_options
from stream_scale.errors import SnapshotError


@subcommand("publish")
@click.argument("snapshot")
@click.argument("topic")
@click.option("--activate", is_flag=True, help="Make it the snapshot that followers serve.")
@kafka_options
def command(snapshot: str, topic: str, activate: bool, **connection: Any) -> None:
    """Store the file SNAPSHOT on TOPIC, which is kafka://HOST:PORT/NAME.

    A missing topic is created, compacted. With --activate, it first shows how the snapshot differs
    from the one that was active, as `diff` does.
    """
    loaded = ss.Snapshot.load(snapshot)
    if activate:
        show_change(loaded, topic, connection)
    ss.publish(loaded, topic, activate=activate, **connection)
    click.echo(f"Published {'and activated ' if activate else ''}snapshot {loaded.id}")


def show_change(new: "ss.Snapshot", topic: str, connection: dict[str, Any]) -> None:
    from stream_scale.kafka.snapshots.topic import open_catalog

    # There is nothing to compare with if none is active, or a damaged one is being replaced.
    with suppress(SnapshotError), open_catalog(topic, **connection) as catalog:
        if catalog.client.describe(catalog.topic) is not None:
            active = catalog.load(catalog.require_active().id)
            difference = ss.diff(active, new)
            click.echo(f"From snapshot {active.id} to {new.id}:\n")
            print_difference(difference)
