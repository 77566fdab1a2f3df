"""Any source, as decoded batches. What only a topic needs is imported when one is read."""

import logging
import math
import os
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, cached_property
from typing import Any, Self

from stream_scale.defaults import MAX_BAD_SHARE
from stream_scale.errors import ConfigError, needing
from stream_scale.jobs.progress import progress_bar
from stream_scale.kafka.address import Address, is_address
from stream_scale.kafka.clients.connection import Connection
from stream_scale.records.batch import Decoded, Messages
from stream_scale.records.codec import Codec, TryAgain
from stream_scale.records.files.locations import expand, format_of, refuse_overwrite, total_size
from stream_scale.records.formats import FILE_FORMATS, FileFormat, FileRequest, Formats
from stream_scale.records.times import Period, TimeReader
from stream_scale.scalers.core.values import seconds
from stream_scale.scalers.selection import Selection

log = logging.getLogger(__name__)

Place = str | os.PathLike[str]
Plan = Callable[[], Selection]

_REGISTRY_PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class Source:
    """A file, a glob, a folder, `-` or a topic, and how to read it.

    Only records from `since` up to `until` count. `dead_letters` is a place for the bad ones.
    """

    name: str
    formats: Formats = field(default_factory=Formats)
    connection: Connection = field(default_factory=Connection)
    since: datetime | None = None
    until: datetime | None = None
    dead_letters: str | None = None
    max_bad_share: float = MAX_BAD_SHARE
    progress: bool = False

    @classmethod
    def of(
        cls,
        place: Place,
        formats: Formats | None,
        client: str,
        properties: Mapping[str, object] | None,
        **others: Any,
    ) -> Self:
        """From the parameters that the public functions share."""
        connection = Connection(client, properties or {})
        return cls(os.fspath(place), formats or Formats(), connection, **others)

    def __post_init__(self) -> None:
        if not 0 <= self.max_bad_share <= 1:
            raise ConfigError(f"max_bad_share must be from 0 to 1, not {self.max_bad_share}")
        if self.period:
            self.require_times("--since or --until")
            if self.period.since >= self.period.until:
                raise ConfigError(f"--since ({self.since}) must come before --until ({self.until})")

    @cached_property
    def address(self) -> Address | None:
        return Address.parse(self.name) if is_address(self.name) else None

    @cached_property
    def paths(self) -> list[str]:
        return [] if self.address else expand(self.name)

    @cached_property
    def file_formats(self) -> dict[str, FileFormat]:
        names = [format_of(path, self.formats.format) for path in self.paths]
        return {name: FILE_FORMATS[name] for name in names}

    @property
    def period(self) -> Period | None:
        if not (self.since or self.until):
            return None
        since = seconds(self.since) if self.since else -math.inf
        return Period(since, seconds(self.until) if self.until else math.inf)

    def codec(self, sink_topic: str | None = None) -> Codec:
        """The codec for a topic's records, and for those that it writes to `sink_topic`."""
        if self.formats.registry is None:
            from stream_scale.records.json.codec import JsonCodec

            return JsonCodec(self.formats, self.period)
        with needing("registry", "--registry"):
            from stream_scale.records.registry.codec import RegistryCodec
        return RegistryCodec(self.formats, self.period, sink_topic)

    def require_times(self, purpose: str) -> None:
        if not self.address and not self.formats.time_field:
            raise ConfigError(f"{purpose} needs --time-field, since a file has no timestamps")

    def protect_from(self, target: str) -> None:
        """Refuse to write over the source, or into it."""
        if is_address(target):
            if Address.parse(target) == self.address:
                raise ConfigError(f"{target} is also the source; write to another topic")
        elif target != "-" and os.path.isdir(target):
            raise ConfigError(f"{target} is a folder; name a file to write")
        elif not self.address:
            refuse_overwrite(self.name, target)

    def check_output(self, target: str) -> None:
        if self.dead_letters and os.path.realpath(self.dead_letters) == os.path.realpath(target):
            raise ConfigError(f"{target} cannot take both the output and the dead letters")
        self.protect_from(target)

    def batches(
        self, plan: Plan, *, rewrites: bool = False, follow: threading.Event | None = None
    ) -> Generator[Decoded, None, None]:
        """Read to the end, or follow a topic until `follow` is set.

        `plan` is asked for the selection before each batch. Unless the job `rewrites` the records,
        their other fields need not be read.
        """
        with progress_bar(self.name, self.progress and follow is None) as show:
            if self.address:
                batches = self._decoded(self._messages(self.address, follow, show), plan)
            else:
                batches = self._of_files(plan, rewrites, show)
            period = self.period
            for batch in batches:
                if period and batch.times is not None:
                    batch.live &= period.holds(batch.times)
                yield batch

    def _of_files(
        self, plan: Plan, rewrites: bool, show: Callable[[int, int | None], None]
    ) -> Iterator[Decoded]:
        first, *others = self.file_formats.values()
        if any(other.module != first.module for other in others):
            raise ConfigError(f"{self.name} mixes {' and '.join(self.file_formats)}: narrow it")
        done, total = 0, total_size(self.paths)

        def advance(size: int) -> None:
            nonlocal done
            show(done := done + size, total)

        request = FileRequest(self.paths, plan, self.formats, rewrites, advance)
        form, period = self.formats.time_format, self.period
        clock = cache(lambda path, name: TimeReader(name, form, period=period))
        for batch in first.load().read_files(request):
            if name := batch.selection.time_field:
                batch.read_times(clock(batch.source, name))
            yield batch

    def _messages(
        self, address: Address, follow: threading.Event | None, show: Callable[[int, int], None]
    ) -> Iterator[Messages]:
        from stream_scale.kafka.reader import read_topic
        from stream_scale.kafka.tail import tail_topic

        if follow:
            return tail_topic(address, self.connection, stop=follow)
        since, until = (None, None) if self.formats.time_field else (self.since, self.until)
        return read_topic(address, self.connection, since=since, until=until, progress=show)

    def _decoded(self, stream: Iterator[Messages], plan: Plan) -> Iterator[Decoded]:
        """Sit out an outage of a registry that has answered before."""
        codec = self.codec()
        for count, messages in enumerate(stream):
            deadline, pause = time.monotonic() + _REGISTRY_PATIENCE_SECONDS, 0.5
            while True:
                try:
                    batch = codec.read(messages, plan())
                    break
                except TryAgain as error:
                    if not count or time.monotonic() > deadline:
                        raise
                    log.warning("%s; trying again", error)
                    time.sleep(pause := min(2 * pause, 15))
            yield batch
