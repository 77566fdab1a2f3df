"""From what a worker has polled to what it commits."""

import logging

from stream_scale.errors import counted
from stream_scale.kafka.observer import Commit, Observer, Totals
from stream_scale.kafka.worker.options import WorkerOptions
from stream_scale.kafka.worker.output import DeadLetters, Sink
from stream_scale.kafka.worker.tasks import Task
from stream_scale.kafka.worker.transaction import Input, Transaction
from stream_scale.records.bad_records import FEWEST_JUDGED, BadRecords
from stream_scale.records.notices import Notices

log = logging.getLogger(__name__)

_FEWEST_AT_FIRST = 100


class Processor:
    def __init__(
        self,
        task: Task,
        sink: Sink | None,
        dead_letters: DeadLetters,
        options: WorkerOptions,
        observer: Observer,
    ) -> None:
        self.task, self.sink, self.dead_letters, self.observer = task, sink, dead_letters, observer
        self._bad = BadRecords(f"go to {dead_letters.topic}", options.max_bad_share, endless=True)
        self._totals, self._notices = Totals(), Notices()
        self._first_offsets: dict[int, int] = {}
        self._until_end = options.until_end

    def compute(self, polled: Input, offsets: dict[int, int], *, is_last: bool) -> Transaction:
        ready = Transaction(offsets, [], [])
        for given, batch in zip(polled.batches, self.task.process(polled.batches), strict=True):
            ready.batches.append(batch)
            self._first_offsets.setdefault(given.partition, given.offsets[0])
            if self.sink:
                ready.outgoing.append(self.sink.route(given, batch, self.task.codec.stale_headers))
            self._bad.count(batch, _FEWEST_AT_FIRST if self._is_first_run else FEWEST_JUDGED)
            if batch.bad:
                ready.outgoing.append(self.dead_letters.route(batch))
        if is_last and self._is_first_run:
            self._bad.judge()
        ready.outgoing += self.task.checkpoint(offsets)
        return ready

    def committed(self, ready: Transaction, seconds: float) -> None:
        for batch in ready.batches:
            self._notices.hear(batch)
        if ready.batches:
            commit, totals = Commit.of(ready.batches, seconds), self._totals
            log.debug("committed %s in %.3f s", counted(commit.records, "record"), seconds)
            self._totals = Totals(
                totals.records + commit.records, totals.dead_letters + commit.dead_letters
            )
            self.observer.committed(commit)

    def finish(self) -> Totals:
        self._notices.finish()
        if self._until_end and self._is_first_run:
            self._bad.judge()
        return self._totals

    @property
    def _is_first_run(self) -> bool:
        """A first run shows a mistaken job early. A later one may just begin with a burst."""
        return not any(self._first_offsets.values())
