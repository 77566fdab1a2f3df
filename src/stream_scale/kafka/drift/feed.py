"""Opening a topic for a monitor: where to start and stop, and what to read of each record."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

from stream_scale.kafka.clients.protocol import Client
from stream_scale.kafka.drift.decoder import Decoder
from stream_scale.kafka.drift.whole_topic import WholeTopic
from stream_scale.kafka.errors import StateError
from stream_scale.kafka.reader import stable_ends
from stream_scale.kafka.topics import require
from stream_scale.records.codec import Codec
from stream_scale.records.times import Period

log = logging.getLogger(__name__)


class Feed:
    """A topic's features in time order. With `until_end`, up to the end that it has now."""

    def __init__(
        self,
        client: Client,
        topic: str,
        codec: Codec,
        names: Sequence[str],
        *,
        period: Period | None,
        until_end: bool,
        idle_seconds: float = math.inf,
    ) -> None:
        self.client, self.topic = client, topic
        self._codec, self._names, self._period = codec, names, period
        self._idle_seconds = idle_seconds
        self._ends = stable_ends(client, topic) if until_end else None

    def partitions(self) -> list[int]:
        return list(self._ends or range(require(self.client, self.topic).partitions))

    @contextmanager
    def open(self, noted: Mapping[int, int | None]) -> Iterator[WholeTopic]:
        """Read on from the offsets that were noted. A partition without one starts at the first."""
        period = self._period
        if period and any(offset is not None for offset in noted.values()):
            # `since` only says where to begin. A later one must not make a restart skip records.
            period = period._replace(since=-math.inf)
        with closing(self.client.reader(self.topic)) as reader:
            whole = WholeTopic(
                self.client,
                reader,
                self.topic,
                Decoder(self._codec, self._names, period),
                width=len(self._names),
                idle_seconds=self._idle_seconds,
                ends=self._ends,
            )
            whole.start(self._starts(noted, period))
            yield whole

    def _starts(self, noted: Mapping[int, int | None], period: Period | None) -> dict[int, int]:
        earliest = self.client.offsets(self.topic, noted, "earliest")
        latest = self.client.offsets(self.topic, noted, "latest")
        if period and period.since > 0 and self._codec.formats.time_field is None:
            return latest | self.client.offsets(self.topic, noted, int(period.since * 1000))
        for partition, offset in noted.items():
            if offset is None:
                continue
            where = f"the monitor is at offset {offset} of {self.topic}:{partition}"
            if offset > latest[partition]:
                raise StateError(
                    f"{where}, which ends at {latest[partition]}: the topic was recreated or "
                    "truncated. Run with a new --group"
                )
            if offset < earliest[partition]:
                log.warning(
                    "%s, which now starts at %d: retention deleted what lay between, so it goes "
                    "unchecked",
                    *(where, earliest[partition]),
                )
        return {p: max(offset or 0, earliest[p]) for p, offset in noted.items()}
