"""The Prometheus metrics and the health that workers and drift monitors both have."""

from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stream_scale.kafka.monitoring import PATIENCE_SECONDS, Health
from stream_scale.kafka.observer import Observer


class JobMetrics(Observer, Collector):
    """An observer that fills `registry` and `health`, for `serve_metrics`."""

    def __init__(self, snapshot_id: str | None, patience: float = PATIENCE_SECONDS) -> None:
        self.registry, self.health = CollectorRegistry(), Health(patience)
        self._snapshot_id = snapshot_id
        self._behind: Mapping[int, int] = {}
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def alive(self) -> None:
        self.health.pulse()

    def recovering(self, cause: str) -> None:
        self.health.trouble(cause)

    def collect(self) -> Iterator[Metric]:
        is_healthy = self.health.complaint() is None
        yield GaugeMetricFamily("stream_scale_healthy", "1 while /health says ok.", is_healthy)
        yield labelled("stream_scale_lag", "Offsets left to do.", "partition", self._behind)
        in_use = {self._snapshot_id: 1} if self._snapshot_id else {}
        yield labelled("stream_scale_snapshot_info", "The snapshot in use.", "id", in_use)


def labelled(name: str, meaning: str, label: str, values: Mapping[Any, float]) -> Metric:
    gauge = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([str(key)], value)
    return gauge
