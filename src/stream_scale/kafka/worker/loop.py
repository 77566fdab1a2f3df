"""The worker loop: poll, compute, commit. After any failure it starts over from its last commit."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from stream_scale.kafka.commit import AtLeastOnceCommitter, Committer
from stream_scale.kafka.errors import TransientError
from stream_scale.kafka.group import CHECK_SECONDS, Group, take_turns
from stream_scale.kafka.intake import Intake
from stream_scale.kafka.reader import POLL_SECONDS
from stream_scale.kafka.worker.options import WorkerOptions
from stream_scale.kafka.worker.processor import Processor, Totals
from stream_scale.kafka.worker.transaction import Input, Pace, Transaction

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, group: Group, processor: Processor, options: WorkerOptions) -> None:
        self._group, self._origin, self._processor = group, group.origin, processor
        self._task, self._observer = processor.task, processor.observer
        self._at_least_once = options.at_least_once
        self._pace = Pace(options.batch_size, self._task.commit_interval)

    def run(self) -> Totals:
        with closing(self._group):
            take_turns(self._take_turn, self._observer, self._group.stop)
        return self._processor.finish()

    def _take_turn(self) -> None:
        group, origin = self._group, self._origin
        origin.check()
        partitions = group.join()
        outputs = [topic for topic in (self._processor.sink, self._processor.dead_letters) if topic]
        for topic in outputs:
            topic.refresh()
        limit = min(topic.limit for topic in outputs)
        with closing(self._committer(partitions, limit)) as committer:
            if partitions:
                committer.open()
            with group.offsets(partitions) as committed:
                self._task.restore(committed)
                intake = Intake(origin, group.member, origin.starts(committed))
            self._done = intake.starts | {p: at for p, at in committed.items() if at is not None}
            log.info("group %s: reading partitions %s of %s", group.name, partitions, origin.topic)
            try:
                self._work(intake, committer)
            except TransientError:
                self._pace.failed()
                raise

    def _committer(self, partitions: list[int], batch_bytes: int) -> Committer:
        if self._at_least_once:
            return AtLeastOnceCommitter(self._origin.client, self._group.member, batch_bytes)
        # No live member shares our lowest partition, and a restarted one mostly gets it again. It
        # then ends the transaction that it died in, and readers need not wait for the timeout.
        name = f"{self._group.name}.{self._origin.topic}.{min(partitions, default=-1)}"
        return Committer(self._origin.client, name, batch_bytes)

    def _work(self, intake: Intake, committer: Committer) -> None:
        """Under a backlog, each transaction commits while the next one is computed."""
        polled, ready, next_check = Input(), None, 0.0
        while True:
            limit, before = self._pace.poll_limit(polled), polled.records
            timeout = 0 if ready else min(self._pace.patience(polled), POLL_SECONDS)
            polled.add(intake.poll(limit, timeout))
            self._group.check_assignment()
            stopping, at_end = self._group.stop.is_set(), intake.is_done()
            checking = time.monotonic() >= next_check
            full, drained = self._pace.is_full(polled), polled.records - before < limit
            if not polled.records:
                self._observer.idle()
            # With no records, a commit only moves the offsets past transaction markers.
            waited = not self._pace.patience(polled) if polled.records else checking
            if stopping or at_end or full or (drained and waited):
                with self._committing(committer, ready):
                    ready = self._compute(intake, polled)
                polled = Input()
            if ready and (stopping or at_end or (drained and not full)):
                with self._committing(committer, ready):
                    ready = None
            if stopping or (at_end and self._group_is_done()):
                return
            if checking:
                self._observer.lag(
                    {p: max(at - self._done[p], 0) for p, at in intake.look().items()}
                )
                next_check = time.monotonic() + CHECK_SECONDS

    def _compute(self, intake: Intake, polled: Input) -> Transaction | None:
        offsets = {p: at for p, at in intake.positions().items() if at > self._done[p]}
        if not offsets:
            return None
        self._done |= offsets
        self._origin.check()
        return self._processor.compute(polled, offsets)

    def _group_is_done(self) -> bool:
        """Whether the other members have reached the end too. A dead one's share comes to us."""
        origin, ends = self._origin, self._origin.ends or {}
        others = ends.keys() - self._done.keys()
        earliest = origin.client.offsets(origin.topic, others, "earliest")
        committed = self._group.member.committed(others)
        return all((earliest[p] if at is None else at) >= ends[p] for p, at in committed.items())

    @contextmanager
    def _committing(self, committer: Committer, ready: Transaction | None) -> Iterator[None]:
        """Commit while the block runs, which must not poll. It counts even if the block fails."""
        if ready is None:
            yield
            return
        membership = self._group.membership
        finish = committer.start(ready.outgoing, self._origin.topic, ready.offsets, membership)
        try:
            yield
        finally:
            seconds = finish()
            self._pace.committed()
            self._processor.committed(ready, seconds)
