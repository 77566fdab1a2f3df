"""Scales one source into one sink, where either is a file. No consumer group takes part."""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache, partial

from stream_scale import FrozenScaler, Scaler
from stream_scale.errors import ConfigError
from stream_scale.jobs.matcher import Matcher
from stream_scale.jobs.rejects import Rejects, rejecting
from stream_scale.jobs.results import OnBatch, ScaledBatch, good_as_json
from stream_scale.jobs.sink import Sink, TableSink, open_sink
from stream_scale.jobs.source import Source
from stream_scale.kafka.address import Address, is_address
from stream_scale.kafka.signals import stop_on_signals
from stream_scale.kafka.worker.options import WorkerOptions
from stream_scale.kafka.worker.processor import Totals
from stream_scale.records.files.options import Wanted
from stream_scale.records.needs import Needs

log = logging.getLogger(__name__)


@dataclass
class Copy:
    """One run. With `learns`, `scaler` is asked once for each partition; else before each batch."""

    source: Source
    scaler: Callable[[], FrozenScaler] | Callable[[], Scaler]
    learns: bool
    on_batch: OnBatch | None

    def run(self, sink: str, options: WorkerOptions, stop: threading.Event | None) -> Totals:
        source = self.source
        if options.group is not None:
            raise ConfigError("--group needs a topic as both the source and the sink")
        dead = options.dead_letters
        if is_address(sink):
            dead = dead or f"{sink}.dlq"
        if dead and os.path.realpath(dead) == os.path.realpath(sink):
            raise ConfigError(f"{sink} cannot take both the output and the dead letters")
        if dead and source.address and is_address(dead) and Address.parse(dead) == source.address:
            raise ConfigError(f"{dead} cannot be both the source and the place for dead letters")
        source.protect_from(sink)
        source.protect_from(dead)
        first = self.scaler()
        if isinstance(first, Scaler) and first.needs_time:
            source.require_times("a window of time")
        matcher = Matcher(source, first.selection)
        with ExitStack() as stack:
            following = None
            if source.address and not options.until_end:
                following = stack.enter_context(stop_on_signals(stop))
                log.info("following %s until stopped; --until-end stops at its end", source.name)
            output = stack.enter_context(open_sink(sink, source, is_endless=following is not None))
            share = options.max_bad_share
            rejects = stack.enter_context(rejecting(dead, source.connection, max_share=share))
            if source.has_tables:
                self._tables(first, output, rejects, matcher)
            else:
                self._messages(output, rejects, matcher, following)
            rejects.judge_end()
            if matcher.unmatched and rejects.records:
                # A frozen scaler may well meet a batch that lacks some of its features.
                if matcher.found_nothing or self.learns:
                    matcher.check()
                log.warning("%s", matcher.complaint())
        return Totals(rejects.records, rejects.bad)

    def _messages(
        self, sink: Sink, rejects: Rejects, matcher: Matcher, stop: threading.Event | None
    ) -> None:
        codec = self.source.codec
        of_partition = cache(lambda _: self.scaler())
        with closing(self.source.messages(stop)) as stream:
            for messages in stream:
                scaler = of_partition(messages.partition) if self.learns else self.scaler()
                if isinstance(scaler, Scaler):
                    scale = partial(codec.learn_transform, scaler, messages.values, messages.times)
                    snapshot_id = None
                else:
                    scale = partial(codec.transform, scaler, messages.values)
                    snapshot_id = scaler.id
                outcome = self.source.patiently(partial(scale, headers=messages.headers))
                rejects.add(len(messages.values), messages.rejects(outcome))
                if matcher.unmatched:
                    matcher.sample(messages)
                    matcher.saw(outcome.numeric())
                values = outcome.values
                if outcome.bad:
                    values = [v for index, v in enumerate(values) if index not in outcome.bad]
                sink.write(values, snapshot_id)
                if self.on_batch:
                    good = partial(good_as_json, codec, outcome)
                    count = len(messages.values)
                    self.on_batch(ScaledBatch(count, len(outcome.bad), snapshot_id, good))

    def _tables(
        self, first: FrozenScaler | Scaler, sink: Sink, rejects: Rejects, matcher: Matcher
    ) -> None:
        from stream_scale.jobs.tables import Features
        from stream_scale.records.files.json_rows import to_json

        time_field = self.source.formats.time_field if self.learns else None
        wanted = Wanted(Needs.of(first).selection, first.features, time_field)
        for batch in self.source.tables(wanted):
            scaler = first if self.learns else self.scaler()
            snapshot_id = None if isinstance(scaler, Scaler) else scaler.id
            features = Features(batch.table, Needs.of(scaler))
            table, bad = features.scaled(scaler, batch.times)
            rejected = [*batch.rejected, *(batch.reject(*fault) for fault in bad.items())]
            count = batch.table.num_rows + len(batch.rejected)
            rejects.add(count, sorted(rejected, key=lambda row: row.line))
            matcher.saw(features.names)
            if isinstance(sink, TableSink):
                sink.writer.write(table)
            else:
                sink.write(list(to_json(table)), snapshot_id)
            if self.on_batch:
                self.on_batch(
                    ScaledBatch(count, len(rejected), snapshot_id, partial(to_json, table))
                )
