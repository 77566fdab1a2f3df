"""`stream-scale replay`."""

from typing import TYPE_CHECKING

import click

from stream_scale.cli.framework import subcommand
from stream_scale.cli.named_job import job_arguments
from stream_scale.errors import counted

if TYPE_CHECKING:
    from stream_scale.kafka.operations.job import NamedJob


@subcommand("replay")
@job_arguments
@click.option("--to", metavar="TOPIC", help="Write them to this topic.  [default: SOURCE]")
def command(job: "NamedJob", to: str | None) -> None:
    """Send a job's dead letters through again.

    Each is written back to SOURCE exactly once, with its own key, headers and timestamp. Every
    other reader of SOURCE sees it again too.
    """
    from stream_scale.kafka.operations.replay import replay

    done = replay(job, to)
    click.echo(f"Replayed {counted(done.sent, 'dead letter')} to {to or job.source.topic}.")
    if done.kept:
        click.echo(f"Kept {done.kept:,} that could not be sent in {job.dead_letters.topic}.")
