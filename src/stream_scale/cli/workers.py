"""The options of a command that can run as a worker in a consumer group."""

import logging
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from stream_scale.cli.framework import option_group, was_typed
from stream_scale.cli.values import SECONDS, START
from stream_scale.errors import ConfigError, counted
from stream_scale.kafka.observer import Observer
from stream_scale.kafka.worker.options import WORKER_ONLY, WorkerOptions

if TYPE_CHECKING:
    from stream_scale.jobs.launch import Work
    from stream_scale.jobs.source import Source
    from stream_scale.jobs.transform import Route

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Launch:
    """`options` are those of `WorkerOptions`, but for the bad records, which the source has."""

    options: dict[str, Any]
    workers: int
    metrics: str | None

    def route(self, source: "Source", sink: str | None, *, is_worker: bool) -> "Route":
        """A config file may serve several jobs, so without a worker only what was typed counts."""
        from stream_scale.jobs.transform import Route

        given = {
            name: value
            for name, value in self.options.items()
            if is_worker or name == "group" or name not in WORKER_ONLY or was_typed(name)
        }
        share, place = source.max_bad_share, source.dead_letters
        options = WorkerOptions(**given, dead_letters=place, max_bad_share=share)
        if not is_worker:
            options.refuse_without_worker()
            if self.workers > 1 or self.metrics is not None:
                raise ConfigError(
                    "--workers and --metrics need a worker: topic to topic, or fit --group"
                )
        return Route(source, sink, options)

    def run(self, route: "Route", work: "Work") -> None:
        if self.workers == 1 and self.metrics is None:
            totals = work(Observer(), None)
        else:
            from stream_scale.jobs.launch import launch

            totals = launch(route, work, workers=self.workers, metrics=self.metrics)
        log.info("done: %s, %s of them bad", counted(totals.records, "record"), totals.dead_letters)


def _launch(workers: int, metrics: str | None, **options: Any) -> Launch:
    return Launch(options, workers, metrics)


metrics_option = click.option(
    "--metrics",
    metavar="[HOST:]PORT",
    help="Serve Prometheus /metrics, /live and /ready, on loopback unless HOST is given.",
)
_OPTIONS = (
    click.option("--group", help="The consumer group."),
    click.option("--until-end", is_flag=True, help="Stop at the end that the topic has now."),
    click.option(
        "--batch-size",
        type=int,
        default=WorkerOptions.batch_size,
        help="The most records in one transaction.",
    ),
    click.option(
        "--commit-interval",
        type=SECONDS,
        default=f"{WorkerOptions.commit_interval:g}s",
        help="How long a learning worker waits for a full batch.",
    ),
    click.option("--allow-gaps", is_flag=True, help="Go on where retention has deleted records."),
    click.option(
        "--workers",
        type=click.IntRange(1, 256),
        default=1,
        help="How many members of the group to run here.",
    ),
    metrics_option,
)
_AT_LEAST_ONCE = click.option(
    "--at-least-once", is_flag=True, help="Serve without transactions: a crash repeats records."
)
_INVERSE = click.option("--inverse", is_flag=True, help="Undo the scaling of a snapshot.")
_TIME = "ISO 8601 (UTC by default), or an age such as 7d. A group also takes `latest`."
_SINCE = partial(click.option, "--since", type=START)
learning_options = option_group(
    "launch", _launch, *_OPTIONS, _SINCE(help=f"Leave out records before this time: {_TIME}")
)
serving_options = option_group(
    "launch",
    _launch,
    *_OPTIONS,
    _SINCE(help=f"The time at which a new group starts: {_TIME}"),
    _AT_LEAST_ONCE,
    _INVERSE,
)
