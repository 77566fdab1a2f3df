"""`stream-scale history`."""

from datetime import UTC, datetime
from typing import Any

import click

import stream_scale as ss
from stream_scale.cli.display import print_table, printable
from stream_scale.cli.framework import subcommand
from stream_scale.cli.options import kafka_options


@subcommand("history")
@click.argument("topic")
@click.option("--last", type=click.IntRange(1), default=20, help="How many snapshots to list.")
@kafka_options
def command(topic: str, last: int, **connection: Any) -> None:
    """List the snapshots on TOPIC, the latest first, and say which is active."""
    found = ss.history(topic, last=last + 1, **connection)
    active = found.active
    states = {} if active is None else {active.id: "active"}
    rows = [
        (e.id, states.get(e.id, ""), _utc(e.published), e.features, e.size, e.source or "")
        for e in found.entries[:last]
    ]
    if rows:
        print_table(("id", "state", "published (UTC)", "features", "bytes", "source"), rows)
    if len(found.entries) > last:
        click.echo("There are older ones: raise --last.")
    if active is None:
        click.echo("No snapshot is active.")
        return
    back = f" A rollback returns to {active.previous[0]}." if active.previous else ""
    click.echo(printable(f"{active.id} is active since {_utc(active.activated)}.{back}"))


def _utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}"
