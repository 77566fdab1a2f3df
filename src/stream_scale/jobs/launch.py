"""Runs several workers in processes of their own, or a worker with metrics."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, TypeVar

from stream_scale.jobs.transform import Route
from stream_scale.kafka.clients.properties import ClientProperties, variable_for
from stream_scale.kafka.observer import Observer, Totals
from stream_scale.kafka.signals import stop_on_signals
from stream_scale.kafka.turns import take_turns
from stream_scale.kafka.worker.options import WorkerOptions
from stream_scale.kafka.worker.processes import run_processes

if TYPE_CHECKING:
    from stream_scale.kafka.metrics import WorkerMetrics

T = TypeVar("T")
Work = Callable[[Observer, threading.Event | None], Totals]


def launch(route: Route, work: Work, *, workers: int, metrics: str | None) -> Totals:
    """Do the `work` in each worker. One `metrics` port serves them all."""
    member = _Member(work, route.options)
    instance = (
        ClientProperties(route.source.connection.properties)
        .for_role("consumer")
        .get("group.instance.id")
    )
    # Members that shared an instance id would fence each other.
    members = [replace(member, instance=instance and f"{instance}-{n + 1}") for n in range(workers)]
    if metrics is None:
        return _total(run_processes(members))

    from stream_scale.kafka.monitoring import Endpoint, serve_metrics
    from stream_scale.kafka.worker.shared_metrics import SharedMetrics

    endpoint = Endpoint.parse(metrics)
    if workers == 1:
        own = member.new_metrics()
        with serve_metrics(endpoint, own.registry, own.health):
            return member.under_probes(own, None)
    ours, theirs = zip(*(Pipe() for _ in members), strict=True)
    shared = SharedMetrics(ours)
    with serve_metrics(endpoint, shared.registry, shared):
        return _total(
            run_processes(
                [replace(m, parent=pipe) for m, pipe in zip(members, theirs, strict=True)]
            )
        )


def _total(totals: list[Totals]) -> Totals:
    return Totals(sum(t.records for t in totals), sum(t.dead_letters for t in totals))


@dataclass(frozen=True, repr=False)
class _Member:
    work: Work
    options: WorkerOptions
    instance: str | None = None
    parent: Connection | None = None

    def __call__(self, stop: threading.Event | None = None) -> Totals:
        if self.instance is not None:
            os.environ[variable_for("group.instance.id")] = self.instance
        if self.parent is None:
            return self.work(Observer(), stop)
        from stream_scale.kafka.worker.shared_metrics import answer_parent

        metrics = self.new_metrics()
        answer_parent(self.parent, metrics)
        return self.under_probes(metrics, stop)

    def new_metrics(self) -> "WorkerMetrics":
        from stream_scale.kafka.metrics import WorkerMetrics
        from stream_scale.kafka.monitoring import PATIENCE_SECONDS

        return WorkerMetrics(PATIENCE_SECONDS + self.options.commit_interval)

    def under_probes(self, metrics: Observer, stop: threading.Event | None) -> Totals:
        if self.options.until_end:
            return self.work(metrics, stop)
        return outlast_outage(partial(self.work, metrics), metrics, stop) or Totals()


def outlast_outage(
    job: Callable[[threading.Event], T], observer: Observer, stop: threading.Event | None = None
) -> T | None:
    """Wait for Kafka even at the start. Probes tell of the outage, and an exit is a crash loop."""
    results: list[T] = []
    with stop_on_signals(stop) as stopping:
        take_turns(lambda: results.append(job(stopping)), observer, stopping)
    return results[0] if results else None
