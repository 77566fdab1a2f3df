"""`stream-scale status`."""

from typing import TYPE_CHECKING

import click

from stream_scale.cli.display import print_table, printable
from stream_scale.cli.framework import subcommand
from stream_scale.cli.named_job import job_arguments

if TYPE_CHECKING:
    from stream_scale.kafka.operations.job import NamedJob
    from stream_scale.kafka.operations.status import JobStatus


@subcommand("status")
@job_arguments
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(job: "NamedJob", as_json: bool) -> None:
    """Show a job's lag, members, state and dead letters.

    Name the job as it runs: by SOURCE and SINK, and --group if it has one. The SINK of a drift
    monitor is its events topic.
    """
    import msgspec

    from stream_scale.kafka.operations.status import status

    found = status(job)
    if as_json:
        click.echo(msgspec.json.encode(found))
    else:
        _show(found)


def _show(found: "JobStatus") -> None:
    state, letters = found.state, found.dead_letters
    facts = {
        "Group": found.group,
        "Lag": f"{found.lag:,}",
        "Members": len(found.members),
        "Snapshot": found.snapshot or "none",
        "State": f"{state.topic}, written by {state.settings.command}" if state else "none",
        "Dead letters": f"{letters.waiting:,} waiting in {letters.topic}",
    }
    for name, fact in facts.items():
        click.echo(printable(f"{name + ':':<14}{fact}"))
    for reason, count in letters.reasons.items():
        click.echo(printable(f"{count:>15,}: {reason}"))
    click.echo()
    hosts = {p: member.host for member in found.members for p in member.partitions}
    rows = [
        [
            "-" if cell is None else cell
            for cell in (p.partition, p.offset, p.end, p.lag, p.checkpoint, hosts.get(p.partition))
        ]
        for p in found.partitions
    ]
    print_table(["partition", "offset", "end", "lag", "checkpoint", "member"], rows)
