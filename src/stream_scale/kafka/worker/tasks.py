"""What a worker does with its records. `LearningTask` has a module of its own."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Protocol

from stream_scale.kafka.clients.protocol import Outgoing
from stream_scale.records.batch import Decoded, Messages
from stream_scale.records.codec import Codec
from stream_scale.records.scale import Serving


class Task(Protocol):
    codec: Codec
    commit_interval: float
    has_state: bool

    def restore(self, committed: Mapping[int, int | None]) -> None:
        """Drop all memory, and take on these partitions as of these offsets of the group."""

    def process(self, batches: Sequence[Messages]) -> Iterator[Decoded]:
        """Decode and scale one batch at a time, so that it is written while it is in the cache."""

    def overdue(self, input_bytes: int, *, closing: bool) -> Collection[int]:
        """Before each transaction: the partitions with state to save, even if they stand still."""

    def checkpoint(self, offsets: Mapping[int, int]) -> list[Outgoing]:
        """The state to commit along with these next offsets."""


class FrozenTask:
    """Scales by whichever frozen scaler is current, and commits as soon as it has anything."""

    commit_interval, has_state = 0.0, False

    def __init__(self, serving: Serving, codec: Codec) -> None:
        self._serving, self.codec = serving, codec

    def restore(self, committed: Mapping[int, int | None]) -> None:
        """There is no state."""

    def process(self, batches: Sequence[Messages]) -> Iterator[Decoded]:
        return self._serving.process(batches, self.codec)

    def overdue(self, input_bytes: int, *, closing: bool) -> Collection[int]:
        return ()

    def checkpoint(self, offsets: Mapping[int, int]) -> list[Outgoing]:
        return []
