"""The options of a command that can run as a worker in a consumer group."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from stream_scale.cli.framework import option_group
from stream_scale.cli.options import dead_letters_option
from stream_scale.cli.values import SECONDS
from stream_scale.errors import ConfigError
from stream_scale.kafka.address import is_address
from stream_scale.kafka.worker.options import WorkerOptions

if TYPE_CHECKING:
    from stream_scale.kafka.worker.processor import Totals

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Launch:
    """`options` are those of `WorkerOptions`."""

    options: dict[str, Any]
    workers: int
    metrics: str | None

    def run(
        self, source: str, sink: str | None, job: Callable[..., "Totals"], **settings: Any
    ) -> None:
        """Call `job` in each worker, with the options and `settings`."""
        from stream_scale.jobs.launch import launch

        if not all(is_address(place) for place in (source, sink) if place is not None):
            self.require_single("a worker from topic to topic")
        totals = launch(job, self.options | settings, workers=self.workers, metrics=self.metrics)
        log.info("done: %s records, %s of them bad", f"{totals.records:,}", totals.dead_letters)

    def require_single(self, otherwise: str) -> None:
        if self.workers > 1 or self.metrics is not None:
            raise ConfigError(f"--workers and --metrics are only for {otherwise}")


def _launch(workers: int, metrics: str | None, **options: Any) -> Launch:
    return Launch(options, workers, metrics)


metrics_option = click.option(
    "--metrics",
    metavar="[HOST:]PORT",
    help="Serve Prometheus /metrics and /health, on loopback unless HOST is given.",
)
_OPTIONS = (
    click.option("--group", help="The consumer group."),
    click.option("--until-end", is_flag=True, help="Stop at the end that the topic has now."),
    dead_letters_option,
    click.option(
        "--max-bad-share",
        type=click.FloatRange(0, 1),
        default=WorkerOptions.max_bad_share,
        help="Stop when a larger share of the records is bad.",
    ),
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
        help="How many members of the group to run here. Each takes the next metrics port.",
    ),
    metrics_option,
)
_AT_LEAST_ONCE = click.option(
    "--at-least-once", is_flag=True, help="Serve without transactions: a crash repeats records."
)
learning_options = option_group("launch", _launch, *_OPTIONS)
serving_options = option_group("launch", _launch, *_OPTIONS, _AT_LEAST_ONCE)
