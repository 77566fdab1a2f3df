"""The commit: output, dead letters, state and offsets, all or nothing.

1. Begin a transaction.
2. Send every record.
3. Flush. A failed delivery fails the transaction.
4. Send the offsets, with the assignment's group metadata. Here the broker fences a stale member.
5. Commit.

Whichever step fails, the producer is dropped, and the caller starts over: it calls `open`, which
settles the doubtful transaction, and only then reads the group's offsets and its state.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from queue import SimpleQueue

from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.clients.properties import ClientProperties
from stream_scale.kafka.clients.protocol import (
    BATCH_BYTES,
    TRANSACTION_TIMEOUT_MS,
    Client,
    Member,
    Outgoing,
    Producer,
)
from stream_scale.kafka.errors import TransientError

DEADLINE_SECONDS = 20.0
TRANSACTION_TIMEOUT = "transaction.timeout.ms"
_ABORT_SECONDS = 1.0

Work = Callable[[Producer], None]
Finish = Callable[[], float]  # Waits for a commit, and returns its seconds or raises its error.


def transaction_seconds(connection: Connection, default_ms: int = TRANSACTION_TIMEOUT_MS) -> float:
    """How long the broker lets a transaction run. Waiting any longer for one is of no use."""
    own = ClientProperties(connection.properties).for_role("producer").get(TRANSACTION_TIMEOUT, "")
    return (int(own) if own.isdecimal() else default_ms) / 1000


class Committer:
    """Commits under one transactional id, which no other live worker may hold."""

    def __init__(
        self,
        client: Client,
        transactional_id: str | None,
        batch_bytes: int = BATCH_BYTES,
        seconds: float = DEADLINE_SECONDS,
    ) -> None:
        self._client = client
        self._id = transactional_id
        self._batch_bytes = batch_bytes
        self._seconds = seconds
        self._producer: _Watched | None = None

    def open(self) -> None:
        """End any transaction that an earlier holder of the id left open, and fence that holder."""
        if self._producer is None:
            self.submit(self._prepare)()

    def commit(
        self,
        outgoing: Sequence[Outgoing],
        topic: str,
        offsets: Mapping[int, int],
        membership: object,
    ) -> None:
        """Write `outgoing`, and store the next offsets of `topic` for the member's group."""
        self.start(outgoing, topic, offsets, membership)()

    def start(
        self,
        outgoing: Sequence[Outgoing],
        topic: str,
        offsets: Mapping[int, int],
        membership: object,
    ) -> Finish:
        """Begin `commit` in the background. Finish it before the next poll or commit."""
        unsent = deque(outgoing)

        def transact(producer: Producer) -> None:
            producer.begin()
            while unsent:  # The producer makes its own copy, so ours can go.
                producer.send(unsent.popleft())
            producer.commit(topic, offsets, membership)

        return self.submit(transact)

    def close(self) -> None:
        if self._producer is not None:
            self._producer.close()
            self._producer = None

    def submit(self, work: Work) -> Finish:
        """Use the producer in the background. It is dropped if the work fails or hangs."""
        if self._producer is None:
            self._producer = _Watched(self._client.producer(self._id, self._batch_bytes))
        watched, result = self._producer, self._producer.submit(work)

        def finish() -> float:
            try:
                if not wait([result], self._seconds).done:
                    raise TransientError(f"Kafka did not finish a commit in {self._seconds:g} s")
                return result.result()
            except BaseException:
                if self._id and result.done():  # Readers then need not wait for its timeout.
                    wait([watched.submit(lambda producer: producer.abort())], _ABORT_SECONDS)
                self.close()
                raise

        return finish

    def _prepare(self, producer: Producer) -> None:
        producer.begin()
        producer.abort()


class AtLeastOnceCommitter(Committer):
    """Writes, and then stores the offsets. A crash between the two repeats records.

    Bookmarks come first among the outgoing records, and wait for the others as the offsets do.
    """

    def __init__(self, client: Client, member: Member, batch_bytes: int) -> None:
        super().__init__(client, None, batch_bytes)
        self._member = member

    def start(
        self,
        outgoing: Sequence[Outgoing],
        topic: str,
        offsets: Mapping[int, int],
        membership: object,
    ) -> Finish:
        def deliver(producer: Producer) -> None:
            for part in (outgoing[1:], outgoing[:1]):
                for records in part:
                    producer.send(records)
                producer.flush()

        delivered = self.submit(deliver)

        def finish() -> float:
            seconds = delivered()
            self._member.commit(offsets)
            return seconds

        return finish

    def _prepare(self, producer: Producer) -> None:
        """There is nobody to fence."""


class _Watched:
    """A producer on a thread that we can abandon: both clients can hang past their own timeouts.

    One thread makes all its calls. With one for each commit, the C allocator would keep a batch's
    worth of memory in each of its arenas.
    """

    def __init__(self, producer: Producer) -> None:
        self._producer = producer
        self._calls: SimpleQueue[tuple[Work, Future[float]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="stream-scale-commit", daemon=True)
        self._thread.start()

    def submit(self, work: Work) -> Future[float]:
        """The result is the seconds that the work took."""
        result: Future[float] = Future()
        self._calls.put((work, result))
        return result

    def close(self) -> None:
        self._producer.close()
        self._calls.put(None)
        self._thread.join(_ABORT_SECONDS)  # So that the caller frees the producer, not a daemon.

    def _serve(self) -> None:
        while call := self._calls.get():
            start = time.monotonic()
            try:
                call[0](self._producer)
                call[1].set_result(time.monotonic() - start)
            except BaseException as error:
                call[1].set_exception(error)
            del call  # It holds the batch.
