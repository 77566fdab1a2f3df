"""Scales a source into a sink, with a frozen scaler or one that learns."""

import logging
import os
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any

from stream_scale import FrozenScaler, Profile, Scaler, Snapshot
from stream_scale.errors import ConfigError
from stream_scale.jobs.loop import Job
from stream_scale.jobs.matcher import Matcher
from stream_scale.jobs.scaled_batch import OnBatch, with_callback
from stream_scale.jobs.sink import open_sink
from stream_scale.jobs.source import Place, Plan, Source
from stream_scale.kafka.address import is_address
from stream_scale.kafka.clients.connection import CLIENTS
from stream_scale.kafka.observer import Commit, Observer, Totals
from stream_scale.kafka.signals import stop_on_signals
from stream_scale.kafka.worker.options import WorkerOptions
from stream_scale.records import scale
from stream_scale.records.batch import Decoded
from stream_scale.records.formats import Formats

if TYPE_CHECKING:
    from stream_scale.jobs.worker import RouteWorker

log = logging.getLogger(__name__)


def transform(
    source: Place,
    sink: Place,
    frozen: FrozenScaler | Callable[[], FrozenScaler],
    on_batch: OnBatch | None = None,
    *,
    formats: Formats | None = None,
    client: str = CLIENTS[0],
    properties: Mapping[str, object] | None = None,
    observer: Observer | None = None,
    stop: threading.Event | None = None,
    progress: bool = False,
    **options: Any,
) -> Totals:
    """Scale each record of `source` into `sink`, and return the counts of records and dead letters.

    From topic to topic this is a worker in a consumer group, exactly once. It runs until a signal
    or `stop`, or with `until_end=True` to the topic's end. `options` are those of `WorkerOptions`.
    `frozen` may be a function, which is asked for the scaler before each batch. `on_batch` hears
    of each batch once it is written.
    """
    if isinstance(frozen, Scaler | Snapshot):
        raise ConfigError("transform takes a frozen scaler: call freeze(), or use learn")
    opened = Source.of(source, formats, client, properties, progress=progress)
    route = Route(opened, os.fspath(sink), WorkerOptions(**options))
    current = (lambda: frozen) if isinstance(frozen, FrozenScaler) else frozen
    return route.serve(current, with_callback(observer, on_batch), stop)


def learn(
    source: Place,
    sink: Place | None,
    start: Scaler | Snapshot,
    on_batch: OnBatch | None = None,
    *,
    formats: Formats | None = None,
    client: str = CLIENTS[0],
    properties: Mapping[str, object] | None = None,
    observer: Observer | None = None,
    stop: threading.Event | None = None,
    progress: bool = False,
    **options: Any,
) -> Totals:
    """As `transform`, but learn each record before scaling it, with one scaler for each partition.

    `start` is a scaler that has not learned yet, or a snapshot to go on from. A worker keeps its
    state in Kafka. With no sink it only learns, for `stream-scale freeze` to collect.
    """
    opened = Source.of(source, formats, client, properties, progress=progress)
    route = Route(opened, None if sink is None else os.fspath(sink), WorkerOptions(**options))
    return route.learn(start, with_callback(observer, on_batch), stop)


@dataclass(frozen=True)
class Route:
    """From a source to a sink. Between topics, or with no sink, a worker in a group takes it."""

    source: Source
    sink: str | None
    options: WorkerOptions = field(default_factory=WorkerOptions)

    @property
    def is_for_worker(self) -> bool:
        return self.source.address is not None and (self.sink is None or is_address(self.sink))

    def serve(
        self, current: Callable[[], FrozenScaler], observer: Observer, stop: threading.Event | None
    ) -> Totals:
        serving = scale.Serving(current, inverse=self.options.inverse)
        matcher = Matcher(self.source, serving.plan())
        if self.is_for_worker:
            return self._worker(observer, stop).serve(serving)

        def check() -> None:
            # A frozen scaler may well meet a file that lacks some of its features.
            if matcher.records and matcher.found_nothing:
                matcher.check()
            elif matcher.records and not matcher.is_done:
                log.warning("%s", matcher.complaint())

        return self._copy(serving.plan, serving.scale, matcher, check, observer, stop)

    def learn(
        self, start: Scaler | Snapshot, observer: Observer, stop: threading.Event | None
    ) -> Totals:
        if not isinstance(start, Snapshot) and (not isinstance(start, Scaler) or start.features):
            raise ConfigError("learn takes a scaler that has not learned yet, or a snapshot")
        if self.options.inverse:
            raise ConfigError("--inverse undoes a frozen scaler, so it cannot go with --learn")
        if self.sink is not None and (self.options.watch or self.options.segment):
            raise ConfigError("watch= and segment= are for a drift reference, so they take no sink")
        if isinstance(start, Scaler):
            start.config()  # It refuses a subclass, whose own methods a job would never call.
        fresh = start.restore if isinstance(start, Snapshot) else start.clone
        plan = scale.plan_for(fresh(), self.source.formats.time_field)
        watched = Profile(watch=self.options.watch, segment=self.options.segment).selection.watched
        plan = replace(plan, watched=watched)
        matcher = Matcher(self.source, plan)
        if self.is_for_worker:
            return self._worker(observer, stop).learn(start, plan)
        if plan.needs_time:
            self.source.require_times("a window of time")
        of_partition = cache(lambda _: fresh())

        def step(batch: Decoded) -> None:
            scale.learn(batch, of_partition(batch.partition), emit=True)

        def check() -> None:
            if matcher.records:
                matcher.check()

        return self._copy(lambda: plan, step, matcher, check, observer, stop)

    def _worker(self, observer: Observer, stop: threading.Event | None) -> "RouteWorker":
        from stream_scale.jobs.worker import RouteWorker

        return RouteWorker(self, observer, stop)

    def _copy(
        self,
        plan: Plan,
        step: Callable[[Decoded], None],
        matcher: Matcher,
        check: Callable[[], None],
        observer: Observer,
        stop: threading.Event | None,
    ) -> Totals:
        """Run without a consumer group, since the source or the sink is a file."""
        sink, options = self.sink, self.options
        if sink is None:
            raise ConfigError("only a topic can be learned by a group")
        options.refuse_without_worker()
        dead = options.dead_letters or (f"{sink}.dlq" if is_address(sink) else None)
        source = replace(self.source, dead_letters=dead, max_bad_share=options.max_bad_share)
        source.check_output(sink)
        follows = source.address is not None and not options.until_end
        with ExitStack() as stack:
            if follows:
                stop = stack.enter_context(stop_on_signals(stop))
                log.info("following %s until stopped; --until-end stops at its end", source.name)
            writer = stack.enter_context(open_sink(sink, source, follows=follows))
            job = Job(source, plan, step, writer, stop or threading.Event(), follows, check)
            began = time.monotonic()
            for batch in job:
                matcher.look(batch)
                if len(batch):
                    observer.committed(Commit.of([batch], time.monotonic() - began))
                began = time.monotonic()
        return Totals(job.counts.records, job.counts.bad)
