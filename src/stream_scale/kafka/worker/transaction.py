"""What a worker has computed and not yet committed, and the rules for committing it."""

import logging
import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from stream_scale import FrozenScaler
from stream_scale.errors import DataError
from stream_scale.kafka.clients.protocol import Batch, Outgoing
from stream_scale.records.codec import Outcome

log = logging.getLogger(__name__)

_FIRST_POLL = 200
_POLL_BYTES = 1 << 20
_TRANSACTION_BYTES = 4 << 20
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.1, 3.0
_FEWEST_JUDGED = 100
_RECENT = 1000
_QUIET_SECONDS = 10


@dataclass
class Input:
    """What has been polled for the next transaction. `since` is when its first record came."""

    batches: list[Batch] = field(default_factory=list)
    records: int = 0
    size: int = 0
    since: float = math.inf

    def add(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            self.batches.append(batch)
            self.records += len(batch)
            self.size += sum(map(len, filter(None, batch.values)))
            self.since = min(self.since, time.monotonic())


@dataclass
class Transaction:
    """All that one commit writes, and what the observer will hear of it."""

    offsets: dict[int, int]
    records: int
    dead_letters: int = 0
    served: FrozenScaler | None = None
    outgoing: list[Outgoing] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)


class Pace:
    """How much to poll, when to commit, and how long to wait after a failure.

    Transactions are small when the worker keeps up, and large under a backlog. Polls stay small,
    because decoding takes many times the input's size.
    """

    def __init__(self, batch_size: int, commit_interval: float) -> None:
        self._largest = self._batch_size = batch_size
        self._interval = commit_interval
        self._poll_size = _FIRST_POLL
        self._backoff = _FIRST_BACKOFF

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
        self._backoff = _FIRST_BACKOFF
        self._batch_size = min(2 * self._batch_size, self._largest)

    def failed(self) -> float:
        """The seconds to wait. Batches halve: one too slow for its timeout would always fail."""
        self._batch_size = max(self._batch_size // 2, 1)
        wait, self._backoff = self._backoff, min(2 * self._backoff, _LONGEST_BACKOFF)
        return wait


class BadRecords:
    """Stops a worker when most records fail, since that is seldom the records' fault."""

    def __init__(self, max_share: float, topic: str) -> None:
        self._max_share = max_share
        self._topic = topic
        self._seen = self._bad = 0
        self._example = ""
        self._next_warning = 0.0

    def note(self, partition: int, offset: int, reason: str) -> None:
        self._example = f"partition {partition}, offset {offset}: {reason}"

    def check(self, transaction: Transaction) -> None:
        """Judge the recent records, with those of a transaction that is yet to be committed."""
        seen, bad = self._seen + transaction.records, self._bad + transaction.dead_letters
        if seen >= _FEWEST_JUDGED and bad > self._max_share * seen:
            raise DataError(
                f"{bad} of the last {seen} records are bad, such as {self._example}. Check the "
                f"format and the scalers, or pass --max-bad-share 1 to send all to {self._topic}"
            )
        self._seen, self._bad = (seen, bad) if seen < _RECENT else (0, 0)
        if transaction.dead_letters and time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + _QUIET_SECONDS
            log.warning("bad records go to %s, such as %s", self._topic, self._example)
