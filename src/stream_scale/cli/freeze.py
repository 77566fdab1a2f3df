"""stream-scale freeze"""

from datetime import timedelta

import click

import stream_scale as ss
from stream_scale.cli.framework import subcommand
from stream_scale.cli.options import kafka_options
from stream_scale.cli.values import DURATION, FILE


@subcommand("freeze")
@click.argument("source")
@click.option("--group", required=True, help="The group of `fit --group` or `transform --learn`.")
@click.option("-o", "--output", type=FILE, help="The snapshot's file.")
@click.option("--publish", "topic", metavar="TOPIC", help="Make it this topic's active snapshot.")
@click.option("--every", type=DURATION, help="Repeat at this interval, such as 5m, until stopped.")
@kafka_options
def command(
    source: str,
    group: str,
    output: str | None,
    topic: str | None,
    every: timedelta | None,
    client: str,
    properties: dict[str, object],
) -> None:
    """Merge what a consumer group has learned from SOURCE into one snapshot.

    The group may be running or stopped.
    """
    if output is None and topic is None:
        raise click.UsageError("say where the snapshot goes, with -o FILE or --publish TOPIC")

    from stream_scale.kafka.address import Address
    from stream_scale.kafka.clients.connection import Connection
    from stream_scale.kafka.state.freeze import freeze_every, freeze_group

    address, connection = Address.parse(source), Connection(client, properties)
    url = None if topic is None else str(address.sibling(topic))

    def deliver(snapshot: "ss.Snapshot") -> None:
        if output is not None:
            snapshot.save(output)
        if url is not None:
            ss.publish(snapshot, url, activate=True, client=client, properties=properties)
        offsets = ", ".join(f"{p}:{offset}" for p, offset in snapshot.metadata["offsets"].items())
        click.echo(f"Snapshot {snapshot.id}, up to offsets {offsets}")

    if every is None:
        deliver(freeze_group(address, group, connection))
    else:
        freeze_every(every, address, group, connection, deliver)
