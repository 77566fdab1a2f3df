"""The arguments by which `status`, `reset` and `replay` name a job: those that it runs with."""

from typing import TYPE_CHECKING

import click

from stream_scale.cli.framework import option_group
from stream_scale.cli.options import kafka_options

if TYPE_CHECKING:
    from stream_scale.kafka.operations.job import NamedJob


def _job(
    source: str,
    sink: str | None,
    group: str | None,
    dead_letters: str | None,
    client: str,
    properties: dict[str, object],
) -> "NamedJob":
    from stream_scale.kafka.clients.connection import Connection
    from stream_scale.kafka.operations.job import NamedJob
    from stream_scale.kafka.worker.options import WorkerOptions

    if sink is None and group is None:
        raise click.UsageError("name the job by its SINK, or with --group")
    options = WorkerOptions(group=group, dead_letters=dead_letters)
    return NamedJob.of(source, sink, options, Connection(client, properties))


job_arguments = option_group(
    "job",
    _job,
    click.argument("source"),
    click.argument("sink", required=False),
    click.option("--group", help="The job's consumer group, if it was given one."),
    click.option(
        "--dead-letters", metavar="TOPIC", help="Its topic for bad records, if it was given one."
    ),
    kafka_options,
)
