"""The worker loop: poll, compute, commit. After any failure it starts over from its last commit."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from stream_scale.kafka.clients.protocol import Client, Member
from stream_scale.kafka.commit import AtLeastOnceCommitter, Committer
from stream_scale.kafka.errors import OutOfRangeError, TransientError
from stream_scale.kafka.observer import Observer
from stream_scale.kafka.reader import POLL_SECONDS
from stream_scale.kafka.worker.options import WorkerOptions
from stream_scale.kafka.worker.output import DeadLetters, Sink
from stream_scale.kafka.worker.processor import Processor, Totals
from stream_scale.kafka.worker.progress import Progress
from stream_scale.kafka.worker.tasks import Task
from stream_scale.kafka.worker.transaction import Input, Pace, Transaction
from stream_scale.records.batch import Messages
from stream_scale.records.codec import TryAgain

log = logging.getLogger(__name__)

JOIN_SECONDS = 20.0
_CHECK_SECONDS = 5.0


class _Interrupted(Exception):
    """The assignment has changed, or we were asked to stop."""


@dataclass
class Worker:
    """One member of `group`. A turn is the time from one restore until something changes."""

    client: Client
    source: str
    group: str
    sink: Sink | None
    dead_letters: DeadLetters
    task: Task
    options: WorkerOptions
    observer: Observer
    stop: threading.Event

    def run(self) -> Totals:
        self._processor = Processor(
            self.task, self.sink, self.dead_letters, self.options, self.observer
        )
        self._pace = Pace(self.options.batch_size, self.task.commit_interval)
        self._progress = Progress(self.client, self.source, self.group, self.options)
        self._member = self.client.member(self.source, self.group)
        try:
            while not self.stop.is_set():
                try:
                    self._take_turn()
                    break
                except _Interrupted:
                    continue
                except (TransientError, OutOfRangeError, TryAgain) as error:
                    log.warning("%s; starting over from the last commit", error)
                    self.observer.recovering(str(error))
                    self.stop.wait(self._pace.failed())
        finally:
            self._member.close()
        return self._processor.finish()

    def _take_turn(self) -> None:
        partitions = self._join()
        self._progress.check_topic()
        self.dead_letters.refresh()
        if self.sink:
            self.sink.refresh()
        with closing(self._committer(self._member, partitions)) as committer:
            if partitions:
                committer.open()
            committed = self._member.committed(partitions)
            self.task.restore(self._member, committed, self._keep_alive)
            self._progress.resume(self._member, committed)
            log.info("group %s: reading partitions %s of %s", self.group, partitions, self.source)
            self._work(committer)

    def _join(self) -> list[int]:
        """Wait for an assignment, and return it with every partition paused."""
        self._member.poll(1, 0)
        self._member.pause(self._member.assignment().partitions)
        start = checked = time.monotonic()
        while not (assignment := self._member.assignment()).settled:
            if self.stop.is_set():
                raise _Interrupted
            if time.monotonic() - start >= JOIN_SECONDS:
                # After a broker restart, librdkafka's member can stay out of its group for good.
                self._member.close()
                self._member = self.client.member(self.source, self.group)
                raise TransientError(f"group {self.group} assigned nothing in {JOIN_SECONDS:g} s")
            if time.monotonic() - checked >= _CHECK_SECONDS:
                self._progress.check_topic()
                checked = time.monotonic()
            self._member.poll(1, POLL_SECONDS)
        self._serial, self._membership = assignment.serial, self._member.membership()
        return sorted(assignment.partitions)

    def _committer(self, member: Member, partitions: list[int]) -> Committer:
        batch_bytes = min(topic.limit for topic in (self.sink, self.dead_letters) if topic)
        if self.options.at_least_once:
            return AtLeastOnceCommitter(self.client, member, batch_bytes)
        # No live member shares our lowest partition, and a restarted one mostly gets it again. It
        # then ends the transaction that it died in, and readers need not wait for the timeout.
        name = f"{self.group}.{self.source}.{min(partitions, default=-1)}"
        return Committer(self.client, name, batch_bytes)

    def _work(self, committer: Committer) -> None:
        """Under a backlog, each transaction commits while the next one is computed."""
        polled, ready, next_check = Input(), None, 0.0
        while True:
            limit, before = self._pace.poll_limit(polled), polled.records
            timeout = 0 if ready else min(self._pace.patience(polled), POLL_SECONDS)
            polled.add(self._poll(limit, timeout))
            stopping, at_end = self.stop.is_set(), self._progress.read_to_end()
            checking = time.monotonic() >= next_check
            full, drained = self._pace.is_full(polled), polled.records - before < limit
            if not polled.records:
                self.observer.idle()
            # With no records, a commit only moves the offsets past transaction markers.
            waited = not self._pace.patience(polled) if polled.records else checking
            if stopping or at_end or full or (drained and waited):
                with self._committing(committer, ready):
                    ready = self._compute(polled)
                polled = Input()
            if ready and (stopping or at_end or (drained and not full)):
                with self._committing(committer, ready):
                    ready = None
            if stopping or (at_end and self._progress.group_is_done()):
                return
            if checking:
                self._progress.check_topic()
                self.observer.lag(self._progress.lag())
                next_check = time.monotonic() + _CHECK_SECONDS

    def _poll(self, limit: int, timeout: float) -> Iterator[Messages]:
        batches = self._member.poll(limit, timeout)
        if self._member.assignment().serial != self._serial:
            raise _Interrupted
        return self._progress.within_end(batches)

    def _keep_alive(self) -> None:
        self._poll(1, 0)
        if self.stop.is_set():
            raise _Interrupted

    def _compute(self, polled: Input) -> Transaction | None:
        offsets = self._progress.advance()
        if not offsets:
            return None
        self._progress.check_topic()
        return self._processor.compute(polled, offsets)

    @contextmanager
    def _committing(self, committer: Committer, ready: Transaction | None) -> Iterator[None]:
        """Commit while the block runs, which must not poll. It counts even if the block fails."""
        if ready is None:
            yield
            return
        finish = committer.start(ready.outgoing, self.source, ready.offsets, self._membership)
        try:
            yield
        finally:
            seconds = finish()
            self._pace.committed()
            self._processor.committed(ready, seconds)
