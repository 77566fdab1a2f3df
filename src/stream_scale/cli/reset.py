"""`stream-scale reset`."""

from typing import TYPE_CHECKING

import click

from stream_scale.cli.display import printable
from stream_scale.cli.framework import subcommand
from stream_scale.cli.named_job import job_arguments
from stream_scale.errors import Error

if TYPE_CHECKING:
    from stream_scale.kafka.operations.job import NamedJob


@subcommand("reset")
@job_arguments
@click.option("--remove", "removes", is_flag=True, help="Delete the group and what it has stored.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
def command(job: "NamedJob", removes: bool, yes: bool) -> None:
    """Mend a stopped job's offsets, or remove the job.

    Each partition's offset goes to where the job's own notes say that its output ends. The command
    first shows what it will do, and asks.
    """
    from stream_scale.kafka.operations.reset import mend, remove

    def confirm(lines: list[str]) -> None:
        click.echo("\n".join(map(printable, lines)))
        try:
            yes or click.confirm("Go on?", abort=True)
        except click.Abort:
            raise Error("nothing was changed: answer y, or pass --yes") from None

    if removes:
        remove(job, confirm)
        click.echo("The job was removed.")
    else:
        click.echo("The offsets were moved." if mend(job, confirm) else "The offsets are right.")
