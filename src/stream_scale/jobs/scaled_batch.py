"""What a job tells its caller about each batch."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from stream_scale.kafka.observer import Commit, Observer
from stream_scale.records.batch import Decoded


@dataclass(frozen=True)
class ScaledBatch:
    """A batch that has been written, or on Kafka committed. `count` includes its dead letters."""

    count: int
    dead_letters: int
    snapshot_id: str | None
    _batches: Sequence[Decoded] = field(repr=False)

    def records(self) -> list[dict[str, Any]]:
        """The scaled records, without tombstones and dead letters."""
        return [json.loads(value) for batch in self._batches for value in batch.as_json() if value]


OnBatch = Callable[[ScaledBatch], None]


def with_callback(observer: Observer | None, on_batch: OnBatch | None) -> Observer:
    """An observer that passes all news on to `observer`, and each commit also to `on_batch`."""
    inner = observer or Observer()
    if not on_batch:
        return inner

    class Both(Observer):
        def __getattribute__(self, name: str) -> Any:
            return committed if name == "committed" else getattr(inner, name)

    def committed(commit: Commit) -> None:
        inner.committed(commit)
        snapshot_id = None if commit.scaler is None else commit.scaler.id
        on_batch(ScaledBatch(commit.records, commit.dead_letters, snapshot_id, commit.batches))

    return Both()
