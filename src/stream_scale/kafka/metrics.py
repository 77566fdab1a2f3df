"""A worker's Prometheus metrics and its health. docs/monitoring.md lists them."""

from collections.abc import Mapping

from prometheus_client import Counter, Histogram

from stream_scale import Snapshot
from stream_scale.kafka.job_metrics import JobMetrics
from stream_scale.kafka.monitoring import PATIENCE_SECONDS
from stream_scale.kafka.observer import Commit
from stream_scale.kafka.worker.feature_counts import FeatureCounts, Ranges, learned_ranges

_COMMIT_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20)
_KEPT_RANGES = 8  # A commit may still be of an earlier snapshot than the one just loaded.


class WorkerMetrics(JobMetrics):
    def __init__(self, patience: float = PATIENCE_SECONDS) -> None:
        super().__init__(None, patience)
        self._records = self._counter("records", "Input records committed, bad ones included.")
        self._dead = self._counter("dead_letters", "Bad records sent to the dead-letter topic.")
        self._recoveries = self._counter("recoveries", "Restarts from the last commit.")
        self._refusals = self._counter("refused_snapshots", "Active snapshots not swapped in.")
        self._notices = Counter(
            "stream_scale_notices", "What a job warns of.", ["kind"], registry=self.registry
        )
        self._commit_seconds = Histogram(
            "stream_scale_commit_seconds",
            "Time to write and commit one transaction.",
            buckets=_COMMIT_BUCKETS,
            registry=self.registry,
        )
        self._features = FeatureCounts()
        self._ranges: dict[str, Ranges] = {}
        self.registry.register(self._features)

    def committed(self, commit: Commit) -> None:
        self.health.beat()
        self._records.inc(commit.records)
        self._dead.inc(commit.dead_letters)
        self._commit_seconds.observe(commit.seconds)
        ranges = None if commit.scaler is None else self._ranges.get(commit.scaler.id)
        if commit.scaler is not None and not self._ranges:
            self._snapshot_id = commit.scaler.id
        for batch in commit.batches:
            for kind, count in batch.notices.items():
                self._notices.labels(kind).inc(count)
            for features in batch.features():
                names = list(map(batch.selection.feature_for, features.names))
                self._features.add(names, features.values, ranges)

    def lag(self, behind: Mapping[int, int]) -> None:
        self._behind = behind
        # Empty polls prove nothing: they also come while fetches hang, or between failed commits.
        if not any(behind.values()):
            self.health.beat()

    def recovering(self, cause: str) -> None:
        self._recoveries.inc()
        super().recovering(cause)

    def loaded(self, snapshot: Snapshot) -> None:
        earlier = [item for item in self._ranges.items() if item[0] != snapshot.id]
        self._ranges = dict([*earlier[-_KEPT_RANGES:], (snapshot.id, learned_ranges(snapshot))])
        self._snapshot_id = snapshot.id

    def refused(self, cause: str) -> None:
        self._refusals.inc()

    def _counter(self, name: str, meaning: str) -> Counter:
        return Counter(f"stream_scale_{name}", meaning, registry=self.registry)
