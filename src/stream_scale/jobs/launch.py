"""Runs a worker here, or several in processes of their own, with metrics on request."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from stream_scale.jobs.transform import Route
from stream_scale.kafka.clients.properties import ClientProperties, variable_for
from stream_scale.kafka.observer import Observer
from stream_scale.kafka.worker.processes import run_processes
from stream_scale.kafka.worker.processor import Totals

if TYPE_CHECKING:
    from stream_scale.kafka.monitoring import Endpoint


Work = Callable[[Observer, threading.Event | None], Totals]


def launch(route: Route, work: Work, *, workers: int, metrics: str | None) -> Totals:
    """Do the `work` in each worker. The first has the `metrics` port, the next the next."""
    member = _Member(work, route.options.commit_interval)
    if metrics is not None:
        from stream_scale.kafka.monitoring import Endpoint

        member = replace(member, endpoint=Endpoint.parse(metrics))
    if workers == 1:
        return member()
    properties = ClientProperties(route.source.connection.properties)
    instance = properties.for_role("consumer").get("group.instance.id")
    totals = run_processes([member.numbered(index, instance) for index in range(workers)])
    return Totals(sum(t.records for t in totals), sum(t.dead_letters for t in totals))


@dataclass(frozen=True, repr=False)
class _Member:
    work: Work
    commit_interval: float
    endpoint: "Endpoint | None" = None
    instance: str | None = None

    def numbered(self, index: int, instance: str | None) -> "_Member":
        """Members that shared a port could not start, and with one instance id would fence."""
        endpoint = self.endpoint
        if endpoint is not None and endpoint.port:
            endpoint = replace(endpoint, port=endpoint.port + index)
        return replace(self, endpoint=endpoint, instance=instance and f"{instance}-{index + 1}")

    def __call__(self, stop: threading.Event | None = None) -> Totals:
        if self.instance is not None:
            os.environ[variable_for("group.instance.id")] = self.instance
        if self.endpoint is None:
            return self.work(Observer(), stop)
        from stream_scale.kafka.metrics import WorkerMetrics
        from stream_scale.kafka.monitoring import PATIENCE_SECONDS, serve_metrics

        metrics = WorkerMetrics(PATIENCE_SECONDS + self.commit_interval)
        with serve_metrics(self.endpoint, metrics.registry, metrics.health):
            return self.work(metrics, stop)
