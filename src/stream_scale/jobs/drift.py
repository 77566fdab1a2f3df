"""Checking a file or a topic for drift, and calibrating on one."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from stream_scale.drift import DriftHistory, DriftMonitor, DriftReport
from stream_scale.drift.reasons import window_text
from stream_scale.drift.windows import check_order
from stream_scale.errors import ConfigError, DataError, counted
from stream_scale.jobs.loop import Job
from stream_scale.jobs.progress import progress_bar
from stream_scale.jobs.source import Place, Source
from stream_scale.kafka.clients.connection import CLIENTS
from stream_scale.kafka.drift.decoder import matrix_of, plan_of
from stream_scale.kafka.drift.feed import Feed
from stream_scale.kafka.drift.ledger import GroupLedger, Ledger
from stream_scale.kafka.drift.watcher import Watcher
from stream_scale.kafka.group import Group
from stream_scale.kafka.intake import SourceTopic
from stream_scale.kafka.observer import Observer
from stream_scale.kafka.signals import stop_on_signals
from stream_scale.kafka.worker.options import WorkerOptions
from stream_scale.kafka.worker.run import check_topics, group_name
from stream_scale.records.batch import Features
from stream_scale.records.formats import Formats
from stream_scale.records.scale import refuse_text
from stream_scale.snapshot import Snapshot

_FEWEST_RECORDS = 10


def watch(
    source: Place,
    monitor: DriftMonitor,
    on_report: Callable[[DriftReport], None] | None = None,
    *,
    events: str | None = None,
    group: str | None = None,
    until_end: bool = False,
    idle: timedelta = timedelta(seconds=5),
    since: datetime | None = None,
    until: datetime | None = None,
    formats: Formats | None = None,
    client: str = CLIENTS[0],
    properties: Mapping[str, object] | None = None,
    dead_letters: str | None = None,
    history: DriftHistory | None = None,
    observer: Observer | None = None,
    stop: threading.Event | None = None,
    progress: bool = False,
) -> DriftHistory:
    """Check a file to its end, or a topic until stopped or `until_end`. Return what was found.

    With `events`, the name of a topic, each window is written there exactly once, and monitors of
    one `group` stand in for each other. Without it, nothing is written and each run starts afresh.
    A partition that is silent for `idle` is not waited for. Reports are added to `history`.
    """
    opened = Source.of(
        *(source, formats, client, properties),
        since=since,
        until=until,
        dead_letters=dead_letters,
        progress=progress,
    )
    options = WatchOptions(events, group, until_end, idle)
    return watch_source(
        opened, history or DriftHistory(monitor), options, on_report, observer, stop
    )


@dataclass(frozen=True)
class WatchOptions:
    """The parameters of `watch` that only a topic has."""

    events: str | None = None
    group: str | None = None
    until_end: bool = False
    idle: timedelta = timedelta(seconds=5)

    def check(self, source: Source) -> None:
        if self.events is not None and source.address is None:
            raise ConfigError("--events is for a topic; for a file, see --html and --json")
        if self.group is not None and self.events is None:
            raise ConfigError("--group needs --events, the topic that the group writes to")
        if self.events is not None and source.until is not None:
            raise ConfigError(
                "--until cannot go with --events, since a group goes on; use --until-end"
            )
        if source.dead_letters is not None and source.address is not None:
            raise ConfigError(
                "a monitor counts a topic's bad records as missing: drop --dead-letters"
            )
        if self.idle <= timedelta(0):
            raise ConfigError("--idle must be above 0")


def watch_source(
    opened: Source,
    found: DriftHistory,
    options: WatchOptions,
    on_report: Callable[[DriftReport], None] | None = None,
    observer: Observer | None = None,
    stop: threading.Event | None = None,
) -> DriftHistory:
    monitor, connection, events = found.monitor, opened.connection, options.events
    monitor.check_calibration()
    options.check(opened)

    def deliver(report: DriftReport) -> None:
        found.add(report)
        if on_report:
            on_report(report)

    if (address := opened.address) is None:
        monitor.reset()
        for features, times, _ in _of_file(opened, monitor):
            if stop and stop.is_set():
                return found
            for report in monitor.scan(features, times):
                deliver(report)
        for report in monitor.flush():
            deliver(report)
    else:
        until_end = options.until_end or opened.until is not None
        with stop_on_signals(stop) as stopping, connection.open(address.servers) as cluster:
            origin = SourceTopic(cluster, address.topic, until_end=until_end, allow_gaps=True)
            idle = options.idle.total_seconds()
            feed = Feed(origin, opened.codec(), monitor, opened.period, idle)
            ledger = Ledger(origin)
            with progress_bar(opened.name, opened.progress and until_end) as show:
                observer = observer or _Bar(show)
                if events is not None:
                    sink = address.sibling(events)
                    check_topics(cluster, connection, {"source": address, "events": sink})
                    name = group_name(address, sink, WorkerOptions(group=options.group))
                    group = Group(origin, name, connection, observer, stopping)
                    ledger = GroupLedger(group, sink.topic, monitor, has_since=bool(opened.since))
                Watcher(feed, monitor, ledger, deliver, observer, stopping).run()
        if events is not None or not until_end or stopping.is_set():
            return found
    _check_verdict(opened.name, found)
    return found


def calibrate(
    source: Place,
    monitor: DriftMonitor,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    formats: Formats | None = None,
    client: str = CLIENTS[0],
    properties: Mapping[str, object] | None = None,
    dead_letters: str | None = None,
    progress: bool = False,
) -> Snapshot:
    """`DriftMonitor.calibrate` on a file, or on what a topic holds now."""
    opened = Source.of(
        *(source, formats, client, properties),
        since=since,
        until=until,
        dead_letters=dead_letters,
        progress=progress,
    )
    return calibrate_source(opened, monitor)


def calibrate_source(source: Source, monitor: DriftMonitor) -> Snapshot:
    if source.address is None:
        return monitor.calibrate_batches(_of_file(source, monitor))
    with source.connection.open(source.address.servers) as cluster:
        origin = SourceTopic(cluster, source.address.topic, until_end=True, allow_gaps=True)
        feed = Feed(origin, source.codec(), monitor, source.period)
        with feed.open(dict.fromkeys(origin.to_read())) as whole:
            parts = whole.to_the_end()
            return monitor.calibrate_batches((matrix_of(p, monitor), p.times, None) for p in parts)


class _Bar(Observer):
    def __init__(self, show: Callable[[int, int], None]) -> None:
        self._show, self._total = show, 0

    def lag(self, behind: Mapping[int, int]) -> None:
        left = sum(behind.values())
        self._total = max(self._total, left)
        self._show(self._total - left, self._total)


def _of_file(source: Source, monitor: DriftMonitor) -> Iterator[tuple[Features, Any, None]]:
    if isinstance(monitor.window_size, timedelta):
        source.require_times("a window of time")
    plan = plan_of(monitor, source.formats.time_field)
    with closing(iter(Job(source, lambda: plan, refuse_text))) as batches:
        for batch in batches:
            monitor.note_fields(batch.fields)
            yield from ((features, features.times, None) for features in batch.features())


def _saw_a_change(history: DriftHistory) -> bool:
    return any(
        history.worst[name].feature.count for name in history.drifted if name in history.features
    )


def _check_verdict(source: str, history: DriftHistory) -> None:
    """A check that judged nothing must not pass for one that found no drift."""
    check_order(history.late, history.records)
    if not history.records:
        raise DataError(f"{source} has no records to check")
    if history.records < _FEWEST_RECORDS and (history.records == 1 or not _saw_a_change(history)):
        raise DataError(
            f"{source} has {counted(history.records, 'record')}, and a check "
            f"needs at least {_FEWEST_RECORDS}: is it the right file?"
        )
    if not history.windows:
        raise DataError(
            f"the {history.records:,} records of {source} fill no window of "
            f"{window_text(history.monitor.window_size)}, and calibrated thresholds hold only for "
            "whole windows: give it more, or pass --uncalibrated"
        )
