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
        # Only an observer with a `committed` of its own needs the batches after they are encoded.
        self._is_heard = getattr(observer.committed, "__func__", None) is not Observer.committed

    def compute(self, polled: Input, offsets: dict[int, int], *, is_last: bool) -> Transaction:
        ready = Transaction(offsets)
        for given, batch in zip(polled.batches, self.task.process(polled.batches), strict=True):
            self._first_offsets.setdefault(given.partition, given.offsets[0])
            if self.sink:
                ready.outgoing.append(self.sink.route(given, batch, self.task.codec.stale_headers))
            self._bad.count(batch, _FEWEST_AT_FIRST if self._is_first_run else FEWEST_JUDGED)
            if batch.bad:
                ready.outgoing.append(self.dead_letters.route(batch))
            if self._is_heard:
                ready.batches.append(batch)
            ready.outcomes.append(batch.outcome())
        if is_last and self._is_first_run:
            self._bad.judge()
        ready.outgoing += self.task.checkpoint(offsets)
        return ready

    def committed(self, ready: Transaction, seconds: float) -> None:
        for outcome in ready.outcomes:
            self._notices.hear(outcome)
        if records := sum(map(len, ready.outcomes)):
            log.debug("committed %s in %.3f s", counted(records, "record"), seconds)
            bad = sum(len(outcome.bad) for outcome in ready.outcomes)
            self._totals = Totals(self._totals.records + records, self._totals.dead_letters + bad)
        if ready.batches:
            self.observer.committed(Commit.of(ready.batches, seconds))

    def finish(self) -> Totals:
        self._notices.finish()
        if self._until_end and self._is_first_run:
            self._bad.judge()
        return self._totals

    @property
    def _is_first_run(self) -> bool:
        """A first run shows a mistaken job early. A later one may just begin with a burst."""
        return not any(self._first_offsets.values())
