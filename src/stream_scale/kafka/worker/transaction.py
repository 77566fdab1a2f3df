"""What a worker has computed and not yet committed, and the rules for committing it."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from stream_scale.kafka.clients.protocol import POLL_BYTES, Outgoing
from stream_scale.records.batch import Decoded, Messages, Outcome

_FIRST_POLL = 200
_OUTPUT_SHARE = 8 / 7  # Of the most input.
_PIECES = 4
_FULL_SHARE = 0.6  # A fetch that nearly fills a transaction goes whole, with no scrap of the next.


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
            self.size += batch.size
            self.since = min(self.since, time.monotonic())

    @property
    def record_size(self) -> float:
        return max(self.size / self.records, 1)


@dataclass
class Transaction:
    """All that one commit writes. It keeps its `batches` only for an observer that listens."""

    offsets: dict[int, int]
    outgoing: list[Outgoing] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    batches: list[Decoded] = field(default_factory=list)


class Pace:
    """How much to poll, and when to commit.

    Transactions are small when the worker keeps up, and large under a backlog. Memory limits them,
    since two are held at once. One that keeps its batches takes twice as much.
    """

    def __init__(self, batch_size: int, commit_interval: float) -> None:
        self._largest = self._batch_size = batch_size
        self._interval = commit_interval
        self._most_input = POLL_BYTES / 4
        self._record_size = self._most_input / _FIRST_POLL

    def poll_limit(self, polled: Input) -> int:
        """The records that the transaction has room for."""
        record_size = polled.record_size if polled.records else self._record_size
        missing = math.ceil((self._most_input - polled.size) / record_size)
        return max(min(missing, self._batch_size - polled.records), 1)

    def is_full(self, polled: Input) -> bool:
        return polled.records >= self._batch_size or polled.size >= _FULL_SHARE * self._most_input

    def pieces(self, batches: Iterable[Messages]) -> Iterator[Messages]:
        """Cut up the large ones: while a batch is scaled, it takes six times its size."""
        for batch in batches:
            parts = round(_PIECES * batch.size / self._most_input)
            rows = math.ceil(len(batch) / max(parts, 1))
            for first in range(0, len(batch), rows):
                yield batch.take(slice(first, first + rows)) if parts > 1 else batch

    def computed(self, polled: Input, ready: Transaction, poll_bytes: int) -> None:
        """Short numbers grow severalfold when they are scaled, so fewer of them fit."""
        if polled.records:
            self._record_size = polled.record_size
            output = sum(each.records.size for each in ready.outgoing if each.records.source)
            most = POLL_BYTES if ready.batches else poll_bytes
            self._most_input = most * min(_OUTPUT_SHARE * (polled.size + 1) / (output + 1), 1)

    def patience(self, polled: Input) -> float:
        """The seconds left to wait for more records."""
        return max(polled.since + self._interval - time.monotonic(), 0)

    def committed(self) -> None:
        self._batch_size = min(2 * self._batch_size, self._largest)

    def failed(self) -> None:
        """Batches halve: one too slow for its timeout would always fail."""
        self._batch_size = max(self._batch_size // 2, 1)
