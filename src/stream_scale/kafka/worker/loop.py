"""The worker loop: poll, compute, commit. After any failure it starts over from its last commit."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from stream_scale.kafka.errors import TransientError
from stream_scale.kafka.group import CHECK_SECONDS, Group
from stream_scale.kafka.intake import Intake
from stream_scale.kafka.observer import Totals
from stream_scale.kafka.reader import POLL_SECONDS
from stream_scale.kafka.worker.options import WorkerOptions
from stream_scale.kafka.worker.processor import Processor
from stream_scale.kafka.worker.transaction import Input, Pace, Transaction

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, group: Group, processor: Processor, options: WorkerOptions) -> None:
        self._group, self._origin, self._processor = group, group.origin, processor
        self._task, self._observer = processor.task, processor.observer
        self._options, self._stop, self._has_unsaved = options, group.stop, False
        self._pace = Pace(options.batch_size, self._task.commit_interval)

    def run(self) -> Totals:
        self._group.run(self._take_turn, lambda: self._has_unsaved)
        return self._processor.finish()

    def _take_turn(self) -> None:
        group, origin = self._group, self._origin
        partitions, since = group.join(), self._options.since
        self._open(partitions)
        if since is not None:
            group.place_if_new(since, leads=0 in partitions)
        with group.offsets(partitions) as committed:
            self._task.restore(committed)
            if sink := self._processor.sink:
                group.check_new(committed, sink.topic)
            intake = Intake(origin, group.member, origin.starts(committed))
        self._done = intake.starts | {p: at for p, at in committed.items() if at is not None}
        log.info("group %s: reading partitions %s of %s", group.name, partitions, origin.topic)
        try:
            self._has_unsaved = self._task.has_state and bool(partitions)
            self._work(intake)
            self._has_unsaved = False
        except TransientError:
            self._pace.failed()
            raise

    def _open(self, partitions: list[int]) -> None:
        outputs = [each for each in (self._processor.sink, self._processor.dead_letters) if each]
        for output in outputs:
            output.refresh()
        batch_bytes = min(output.limit for output in outputs)
        if self._options.at_least_once:
            self._group.open_without_transactions(batch_bytes)
        elif partitions:
            self._group.open(partitions, [output.topic for output in outputs], batch_bytes)

    def _work(self, intake: Intake) -> None:
        """Under a backlog, each transaction commits while the next one is computed."""
        polled, ready, next_check = Input(), None, 0.0
        while True:
            limit, before = self._pace.poll_limit(polled), polled.records
            timeout = 0 if ready else min(self._pace.patience(polled), POLL_SECONDS)
            polled.add(self._pace.pieces(intake.poll(limit, timeout)))
            self._group.check_assignment()
            stopping, at_end = self._stop.is_set(), intake.is_done()
            checking = time.monotonic() >= next_check
            full, drained = self._pace.is_full(polled), polled.records - before < limit
            if not polled.records:
                self._observer.idle()
            # With no records, a commit only moves the offsets past transaction markers.
            waited = not self._pace.patience(polled) if polled.records else checking
            if stopping or at_end or full or (drained and waited):
                with self._committing(ready):
                    ready = self._compute(intake, polled, closing=stopping or at_end)
                polled = Input()
            if ready and (stopping or at_end or (drained and not full)):
                with self._committing(ready):
                    ready = None
            if stopping or (at_end and self._group_is_done()):
                return
            if checking:
                self._observer.lag(
                    {p: max(at - self._done[p], 0) for p, at in intake.look().items()}
                )
                next_check = time.monotonic() + CHECK_SECONDS

    def _compute(self, intake: Intake, polled: Input, *, closing: bool) -> Transaction | None:
        offsets = {p: at for p, at in intake.positions().items() if at > self._done[p]}
        self._done |= offsets
        # Their offsets go along unchanged, since only offsets let the broker fence a stale member.
        offsets |= {p: self._done[p] for p in self._task.overdue(polled.size, closing=closing)}
        if not offsets:
            return None
        with self._origin.checking():
            ready = self._processor.compute(polled, offsets, is_last=intake.is_done())
        self._pace.computed(polled, ready, self._group.member.poll_bytes)
        return ready

    def _group_is_done(self) -> bool:
        """Whether the other members have reached the end too. A dead one's share comes to us."""
        origin, ends = self._origin, self._origin.ends or {}
        others = ends.keys() - self._done.keys()
        earliest = origin.client.offsets(origin.topic, others, "earliest")
        committed = self._group.member.committed(others)
        return all((earliest[p] if at is None else at) >= ends[p] for p, at in committed.items())

    @contextmanager
    def _committing(self, ready: Transaction | None) -> Iterator[None]:
        """Commit while the block runs, which must not poll. It counts even if the block fails."""
        if ready is None:
            yield
            return
        finish = self._group.commit(ready.outgoing, ready.offsets)
        ready.outgoing.clear()  # Their memory serves the next transaction.
        try:
            yield
        finally:
            seconds = finish()
            self._pace.committed()
            self._processor.committed(ready, seconds)
