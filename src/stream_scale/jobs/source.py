"""Any source, as messages or as tables."""

import logging
import math
import os
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np

from stream_scale.errors import ConfigError
from stream_scale.jobs.formats import Formats
from stream_scale.jobs.progress import progress_bar
from stream_scale.jobs.rejects import Reject, Rejects
from stream_scale.kafka.address import Address, is_address
from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.clients.protocol import Batch
from stream_scale.kafka.reader import read_topic, tail_topic
from stream_scale.records.codec import Headers, Outcome, TryAgain, Values
from stream_scale.records.files.locations import expand, format_of, refuse_overwrite, total_size
from stream_scale.records.files.options import Wanted
from stream_scale.records.json.codec import JsonCodec
from stream_scale.records.json.lines import read_lines
from stream_scale.records.rows import Indices
from stream_scale.records.times import Period, seconds
from stream_scale.scalers.selection import Selection

if TYPE_CHECKING:
    from stream_scale.records.files.batch import Batch as TableBatch

log = logging.getLogger(__name__)

Place = str | os.PathLike[str]

_REGISTRY_PATIENCE_SECONDS = 300
_NOT_JSON_LINES = (
    " (JSON Lines has one object on each line, in UTF-8; for others see --format and --encoding)"
)


@dataclass(frozen=True)
class Messages:
    """Records of one partition or file. `numbers` are their offsets or lines."""

    values: Values
    where: str
    numbers: Sequence[int]
    partition: int = 0
    timestamps: Sequence[int] | None = None
    headers: Headers | None = None

    @property
    def times(self) -> list[float] | None:
        return None if self.timestamps is None else [stamp / 1000 for stamp in self.timestamps]

    def rejects(self, outcome: Outcome) -> list[Reject]:
        rejects = []
        for index, reason in outcome.bad.items():
            number = self.numbers[index]
            if number == 1 and self.timestamps is None and reason.startswith("not "):
                reason += _NOT_JSON_LINES
            rejects.append(Reject(f"{self.where} {number}", reason, self.values[index] or b""))
        return rejects


class Source:
    """A file, a glob, `-` or a topic. `period` is set if records must be sifted by their field."""

    def __init__(
        self,
        place: Place,
        formats: Formats | None,
        connection: Connection,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        progress: bool = False,
    ) -> None:
        self.name = os.fspath(place)
        self.formats = formats = formats or Formats()
        self.connection = connection
        self.address = Address.parse(self.name) if is_address(self.name) else None
        self.paths = [] if self.address else expand(self.name)
        kinds = {format_of(path, formats.format) for path in self.paths}
        if "jsonl" in kinds and len(kinds) > 1:
            raise ConfigError(f"{self.name} mixes JSON Lines with other formats: narrow it")
        self.has_tables = bool(kinds - {"jsonl"})
        self.is_text_table = self.has_tables and "parquet" not in kinds
        self.codec = formats.codec() if self.address else JsonCodec(time_field=formats.time_field)
        self._progress = progress
        self._has_decoded = False
        self._since, self._until, self.period = since, until, None
        if since or until:
            self.require_times("--since or --until")
            period = Period(
                seconds(since) if since else -math.inf, seconds(until) if until else math.inf
            )
            if period.since >= period.until:
                raise ConfigError(f"--since ({since}) must come before --until ({until})")
            if formats.time_field:
                self._since, self._until, self.period = None, None, period

    def require_times(self, purpose: str) -> None:
        if not self.address and not self.formats.time_field:
            raise ConfigError(f"{purpose} needs --time-field, since a file has no timestamps")

    def protect_from(self, target: Place | None) -> None:
        """Refuse to write over the source, or into it."""
        if target is not None and not self.address and not is_address(target):
            refuse_overwrite(self.name, os.fspath(target))

    def messages(self, stop: threading.Event | None = None) -> Generator[Messages, None, None]:
        """Read to the end. With `stop`, follow a topic until that is set."""
        if self.address and stop:
            yield from map(self._of_topic, tail_topic(self.address, self.connection, stop=stop))
            return
        with progress_bar(self.name, self._progress) as show:
            if self.address:
                period = {"since": self._since, "until": self._until}
                batches = read_topic(self.address, self.connection, progress=show, **period)
                yield from map(self._of_topic, batches)
            done, total = 0, total_size(self.paths)
            for path in self.paths:
                where = f"{'standard input' if path == '-' else path}, line"
                for lines in read_lines(path, self.formats.encoding):
                    yield Messages(lines.values, where, lines.numbers)
                    show(done := done + lines.size, total)

    def tables(self, wanted: Wanted) -> Iterator["TableBatch"]:
        from stream_scale.records.files.tables import read_tables

        done, total = 0, total_size(self.paths)
        with (
            progress_bar(self.name, self._progress) as show,
            closing(read_tables(self.paths, wanted, self.formats)) as batches,
        ):
            for batch in batches:
                yield batch
                show(done := done + batch.size, total)

    def features(self, selection: Selection, rejects: Rejects) -> Iterator["TableBatch"]:
        """Tables of only the features and group keys, and only the good rows of the period."""
        for batch in self.tables(Wanted(selection, (), self.formats.time_field, others=False)):
            rejects.add(batch.table.num_rows + len(batch.rejected), batch.rejected)
            if self.period and batch.times is not None:
                batch = _only(batch, np.flatnonzero(self.period.holds(batch.times)))
            if batch.table.num_rows:
                yield batch

    def patiently(self, call: Callable[[], Outcome]) -> Outcome:
        """Call the codec, and sit out an outage of a registry that has answered before."""
        deadline = time.monotonic() + _REGISTRY_PATIENCE_SECONDS
        pause = 0.5
        while True:
            try:
                outcome = call()
            except TryAgain as error:
                if not self._has_decoded or time.monotonic() > deadline:
                    raise
                log.warning("%s; trying again", error)
                time.sleep(pause := min(2 * pause, 15))
            else:
                self._has_decoded = True
                return outcome

    def _of_topic(self, batch: Batch) -> Messages:
        where = f"{self.name}, partition {batch.partition}, offset"
        return Messages(
            batch.values, where, batch.offsets, batch.partition, batch.timestamps, batch.headers
        )


def _only(batch: "TableBatch", rows: Indices) -> "TableBatch":
    return replace(
        batch,
        table=batch.table.take(rows),
        times=None if batch.times is None else batch.times[rows],
        reject=lambda index, reason: batch.reject(int(rows[index]), reason),
    )
