"""From what a worker has polled to what it commits."""

import logging
from dataclasses import dataclass

from stream_scale.kafka.observer import Commit, Observer
from stream_scale.kafka.worker.options import WorkerOptions
from stream_scale.kafka.worker.output import DeadLetters, Sink
from stream_scale.kafka.worker.tasks import Task
from stream_scale.kafka.worker.transaction import BadRecords, Input, Transaction

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Totals:
    """The input records that a worker committed, and how many of them were dead letters."""

    records: int = 0
    dead_letters: int = 0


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
        self._bad = BadRecords(options.max_bad_share, dead_letters.topic)
        self._totals = Totals()

    def compute(self, polled: Input, offsets: dict[int, int]) -> Transaction:
        outcomes = self.task.process(polled.batches)
        ready = Transaction(offsets, polled.records, served=self.task.served, outcomes=outcomes)
        snapshot_id = None if ready.served is None else ready.served.id
        for batch, outcome in zip(polled.batches, outcomes, strict=True):
            bad = outcome.bad
            if self.sink:
                stale = self.task.codec.stale_headers
                scaled, bad = self.sink.route(batch, outcome, snapshot_id, stale)
                ready.outgoing.append(scaled)
            if bad:
                ready.outgoing.append(self.dead_letters.route(batch, bad))
                ready.dead_letters += len(bad)
                self._bad.note(batch.partition, batch.offsets[min(bad)], bad[min(bad)])
        self._bad.check(ready)
        ready.outgoing += self.task.checkpoint(offsets)
        return ready

    def committed(self, ready: Transaction, seconds: float) -> None:
        records, dead = ready.records, ready.dead_letters
        self._totals = Totals(self._totals.records + records, self._totals.dead_letters + dead)
        if records:
            log.debug("committed %d records in %.3f s", records, seconds)
            self.observer.committed(Commit(records, dead, seconds, ready.served, ready.outcomes))

    def finish(self) -> Totals:
        return self._totals
