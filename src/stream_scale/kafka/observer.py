"""What a worker tells the outside: metrics, health and `on_batch` all listen here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stream_scale import FrozenScaler, Snapshot
    from stream_scale.records.batch import Decoded


@dataclass(frozen=True, slots=True)
class Commit:
    """One committed transaction, or one batch written to a file.

    `records` counts input records, dead letters included. `scaler` is the one that was served, or
    None for a learning worker.
    """

    records: int
    dead_letters: int
    seconds: float
    scaler: "FrozenScaler | None"
    batches: Sequence["Decoded"]

    @classmethod
    def of(cls, batches: Sequence["Decoded"], seconds: float) -> "Commit":
        bad = sum(len(batch.bad) for batch in batches)
        return cls(sum(map(len, batches)), bad, seconds, batches[0].served, batches)


@dataclass(frozen=True)
class Totals:
    """The input records that a job committed or wrote, and how many of them were dead letters."""

    records: int = 0
    dead_letters: int = 0


class Observer:
    """Hears from the worker's own thread, and does nothing. Override what you need."""

    def committed(self, commit: Commit) -> None:
        """Records have been committed. Called once for each transaction, never for an abort."""

    def alive(self) -> None:
        """The job's loop has come round, whether or not Kafka answers. It is called very often."""

    def idle(self) -> None:
        """The worker is in its group with its state restored, and a poll has brought nothing."""

    def lag(self, behind: Mapping[int, int]) -> None:
        """Every few seconds while the broker answers: offsets not yet committed, by partition."""

    def recovering(self, cause: str) -> None:
        """Something failed, and the worker starts over from its last commit."""

    def loaded(self, snapshot: "Snapshot") -> None:
        """This snapshot is served from the next batch on. A follower calls from its own thread."""

    def refused(self, cause: str) -> None:
        """A follower has not swapped to the active snapshot. It calls from its own thread."""
