"""What a worker has computed and not yet committed, and the rules for committing it."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from stream_scale.kafka.clients.protocol import Outgoing
from stream_scale.records.batch import Decoded, Messages

_FIRST_POLL = 200
_POLL_BYTES = 1 << 20
_TRANSACTION_BYTES = 4 << 20


@dataclass
class Input:
    """What has been polled for the next transaction. `since` is when its first record came."""

    batches: list[Messages] = field(default_factory=list)
    records: int = 0
    size: int = 0
    since: float = math.inf

    def add(self, batches: Iterable[Messages]) -> None:
        for batch in batches:
            self.batches.append(batch)
            self.records += len(batch)
            self.size += batch.values.size
            self.since = min(self.since, time.monotonic())


@dataclass
class Transaction:
    """All that one commit writes, and what the observer will hear of it."""

    offsets: dict[int, int]
    batches: list[Decoded]
    outgoing: list[Outgoing]


class Pace:
    """How much to poll, and when to commit.

    Transactions are small when the worker keeps up, and large under a backlog. Polls stay small,
    because decoding takes many times the input's size.
    """

    def __init__(self, batch_size: int, commit_interval: float) -> None:
        self._largest = self._batch_size = batch_size
        self._interval = commit_interval
        self._poll_size = _FIRST_POLL

    def poll_limit(self, polled: Input) -> int:
        if polled.records:
            self._poll_size = _POLL_BYTES * polled.records // max(polled.size, 1)
        return max(min(self._poll_size, self._batch_size - polled.records), 1)

    def is_full(self, polled: Input) -> bool:
        return polled.records >= self._batch_size or polled.size >= _TRANSACTION_BYTES

    def patience(self, polled: Input) -> float:
        """The seconds left to wait for more records."""
        return max(polled.since + self._interval - time.monotonic(), 0)

    def committed(self) -> None:
        self._batch_size = min(2 * self._batch_size, self._largest)

    def failed(self) -> None:
        """Batches halve: one too slow for its timeout would always fail."""
        self._batch_size = max(self._batch_size // 2, 1)
