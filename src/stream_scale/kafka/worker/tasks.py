"""What a worker does with its records. `Serving` is here, and `Learning` in its own module."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from stream_scale.kafka.clients.protocol import Batch, Member, Outgoing
from stream_scale.records.codec import Codec, Outcome

if TYPE_CHECKING:
    from stream_scale import FrozenScaler


class Task(Protocol):
    """`served` is the frozen scaler behind the latest outcomes, if one was."""

    codec: Codec
    served: "FrozenScaler | None"
    commit_interval: float

    def restore(
        self, member: Member, committed: Mapping[int, int | None], keep_alive: Callable[[], None]
    ) -> None:
        """Drop all memory, and take on these partitions as of these offsets of the group."""

    def process(self, batches: Sequence[Batch]) -> list[Outcome]:
        """One outcome for each batch."""

    def checkpoint(self, offsets: Mapping[int, int]) -> list[Outgoing]:
        """The state to commit along with these next offsets."""


class Serving:
    """Scales by whichever frozen scaler is current, and commits as soon as it has anything."""

    commit_interval = 0.0

    def __init__(self, current: Callable[[], "FrozenScaler"], codec: Codec) -> None:
        self._current = current
        self.codec = codec
        self.served: FrozenScaler | None = None

    def restore(
        self, member: Member, committed: Mapping[int, int | None], keep_alive: Callable[[], None]
    ) -> None:
        """There is no state."""

    def process(self, batches: Sequence[Batch]) -> list[Outcome]:
        frozen = self.served = self._current()
        return [self.codec.transform(frozen, b.values, headers=b.headers) for b in batches]

    def checkpoint(self, offsets: Mapping[int, int]) -> list[Outgoing]:
        return []
