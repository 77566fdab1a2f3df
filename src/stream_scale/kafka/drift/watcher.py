"""The monitor's loop. After any failure it starts over from the last window that it noted."""

import logging
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache

import numpy as np

from stream_scale.drift import DriftMonitor, DriftReport
from stream_scale.errors import counted
from stream_scale.kafka.bookmarks import FORMAT, ToldSilence
from stream_scale.kafka.drift.decoder import matrix_of
from stream_scale.kafka.drift.events import Window
from stream_scale.kafka.drift.feed import Feed
from stream_scale.kafka.drift.interleave import Readings
from stream_scale.kafka.drift.ledger import Ledger
from stream_scale.kafka.drift.whole_topic import WholeTopic
from stream_scale.kafka.intake import Intake
from stream_scale.kafka.observer import Observer

log = logging.getLogger(__name__)

_WINDOWS_AT_ONCE = 50_000  # Counted by feature. It bounds the memory of small windows' reports.


class WindowEdges:
    """Works out which offsets each closed window covers."""

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._edge: dict[int, int] = {}
        self._reached: dict[int, int] = {}
        self._unreadable = 0
        self.open_records = 0

    def split(self, readings: Readings | None, reports: list[DriftReport]) -> list[Window]:
        """Share out records that the monitor has just been given, and that closed these windows."""
        windows, used = [], 0
        for report in reports:
            if not report.records:  # A silence covers no offsets.
                windows.append(Window(report, {}, 0))
                continue
            if readings is not None:
                self._count(readings[used : (used := used + report.records - self.open_records)])
            before, self._edge = self.edge(), dict(self._reached)
            spans = {p: (before[p], end) for p, end in self._edge.items() if end > before[p]}
            windows.append(Window(report, dict(sorted(spans.items())), self._unreadable))
            self.open_records = self._unreadable = 0
        if readings is not None:
            self._count(readings[used:])
        return windows

    def edge(self) -> dict[int, int]:
        """The offsets at which the open window begins."""
        return self._intake.starts | self._edge

    def place(self) -> int:
        """A number that grows with each record, and is the same when they are read again."""
        return sum(self.edge().values()) + self.open_records

    def _count(self, readings: Readings) -> None:
        partitions, from_the_end = np.unique(readings.partitions[::-1], return_index=True)
        following = readings.offsets[::-1][from_the_end] + 1
        self._reached.update(zip(partitions.tolist(), following.tolist(), strict=True))
        self._unreadable += int(readings.unreadable.sum())
        self.open_records += len(readings)


@dataclass
class Watcher:
    """`on_report` hears of each window once the ledger has noted it.

    The observer's `lag` is called while this monitor leads, and its `idle` while it stands by.
    """

    feed: Feed
    monitor: DriftMonitor
    ledger: Ledger
    on_report: Callable[[DriftReport], None]
    observer: Observer
    stop: threading.Event

    def run(self) -> None:
        self.ledger.run(self._take_turn, self.observer, self.stop)

    def _take_turn(self) -> None:
        monitor, noted = self.monitor, self.ledger.await_lead()
        monitor.reset(at_edge=any(offset is not None for offset in noted.values()))
        with self.feed.open(noted) as whole:
            log.info(
                "watching all of %s: %s", self.feed.origin.topic, counted(len(noted), "partition")
            )
            edges, earlier = WindowEdges(whole.intake), cache(self.ledger.last_silence)
            while not self.stop.is_set():
                self.observer.alive()
                self.ledger.keep_lead()
                if (readings := whole.poll()) is not None:
                    self._update(edges, readings)
                elif whole.is_silent():
                    self._advance(edges, whole, earlier())
                self.observer.lag(whole.intake.unread())
                if whole.intake.is_done():
                    break
        if not self.ledger.lasting:
            self._note(edges, None, monitor.flush())
        elif edges.open_records:
            log.info(
                "the open window, with %s, is left for the next run",
                counted(edges.open_records, "record"),
            )

    def _update(self, edges: WindowEdges, readings: Readings) -> None:
        names, size = self.monitor.selection.patterns, self.monitor.window_size
        step = max(_WINDOWS_AT_ONCE // len(names), 1) * (size if isinstance(size, int) else 1)
        for start in range(0, len(readings), step):
            part = readings[start : start + step]
            self._note(
                edges, part, self.monitor.update_many(matrix_of(part, self.monitor), part.times)
            )

    def _advance(self, edges: WindowEdges, whole: WholeTopic, earlier: ToldSilence | None) -> None:
        """Leave out the part of this silence that an earlier turn has reported."""
        told = earlier.until if earlier and earlier.place == edges.place() else -math.inf
        reports = []
        for report in self.monitor.advance(whole.silent_time(told)):
            if report.records or not report.start or report.start.timestamp() >= told:
                reports.append(report)
            elif report.end and report.end.timestamp() > told:
                reports.append(replace(report, start=datetime.fromtimestamp(told, UTC)))
        self._note(edges, None, reports)

    def _note(
        self, edges: WindowEdges, readings: Readings | None, reports: list[DriftReport]
    ) -> None:
        if windows := edges.split(readings, reports):
            last, silence = reports[-1], None
            if last.end and not last.records:
                silence = ToldSilence(FORMAT, edges.place(), last.end.timestamp())
            self.ledger.note(windows, edges.edge(), silence)
            for report in reports:
                self.on_report(report)
