"""`stream-scale rollback`."""

from typing import Any

import click

import stream_scale as ss
from stream_scale.cli.framework import subcommand
from stream_scale.cli.options import kafka_options


@subcommand("rollback")
@click.argument("topic")
@click.argument("to", metavar="[ID]", required=False)
@kafka_options
def command(topic: str, to: str | None, **connection: Any) -> None:
    """Activate the snapshot ID on TOPIC, or the one that was active before.

    Workers that follow the topic swap to it. Each rollback without an ID goes one further back.
    """
    click.echo(f"Snapshot {ss.rollback(topic, to, **connection)} is active")
