"""The one loop of every job outside a consumer group: source, decoded batch, step, sink."""

import logging
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field

from stream_scale.errors import counted
from stream_scale.jobs.sink import open_dead_letters
from stream_scale.jobs.source import Plan, Source
from stream_scale.records.bad_records import BadRecords
from stream_scale.records.batch import Decoded, Features
from stream_scale.records.formats import BatchWriter
from stream_scale.records.notices import Notices
from stream_scale.records.scale import refuse_text
from stream_scale.scalers.selection import Selection

log = logging.getLogger(__name__)


@dataclass
class Job:
    """Iterating over a job runs it, and yields each batch once it is written.

    A bad record with no place to go stops the job, unless the job only reads a topic: nobody can
    mend a record there. A job that `follows` a topic ends only at `stop`. `check` runs at the end,
    and can still keep the dead letters' file from appearing.
    """

    source: Source
    plan: Plan
    step: Callable[[Decoded], None]
    sink: BatchWriter | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    follows: bool = False
    check: Callable[[], None] = lambda: None

    def __post_init__(self) -> None:
        source = self.source
        fate = "are left out" if source.address and self.sink is None else None
        self._fate = f"go to {source.dead_letters}" if source.dead_letters else fate
        self.counts = BadRecords(self._fate, source.max_bad_share, endless=self.follows)
        self.notices = Notices()

    def __iter__(self) -> Generator[Decoded, None, None]:
        sink, counts, follow = self.sink, self.counts, self.stop if self.follows else None
        with (
            open_dead_letters(self.source) as keep,
            closing(self.source.batches(self.plan, rewrites=bool(sink), follow=follow)) as batches,
        ):
            for batch in batches:
                self.step(batch)
                encoded = sink and sink.encode(batch)
                counts.count(batch)
                if batch.bad:
                    keep(batch)
                if sink:
                    sink.write(encoded)
                self.notices.hear(batch)
                yield batch
                if self.stop.is_set():
                    break
            if not self.stop.is_set():
                counts.judge()
                self.check()
        self.notices.finish()
        if counts.bad:
            records = counted(counts.records, "record")
            log.warning("bad records %s (%s of %s)", self._fate, f"{counts.bad:,}", records)


def read_features(source: Source, selection: Selection) -> Iterator[Features]:
    """The unscaled features of a source's good records, for jobs that only look."""
    with closing(iter(Job(source, lambda: selection, refuse_text))) as batches:
        for batch in batches:
            yield from batch.features()
