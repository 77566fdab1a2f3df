"""Opening a topic for a monitor: where to start, and what to read of each record."""

import math
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass

from stream_scale.drift import DriftMonitor
from stream_scale.kafka.drift.decoder import Decoder
from stream_scale.kafka.drift.whole_topic import WholeTopic
from stream_scale.kafka.intake import Intake, SourceTopic
from stream_scale.records.codec import Codec
from stream_scale.records.times import Period


@dataclass(frozen=True)
class Feed:
    """A topic's features in time order."""

    origin: SourceTopic
    codec: Codec
    monitor: DriftMonitor
    period: Period | None
    idle_seconds: float = math.inf

    @contextmanager
    def open(self, noted: Mapping[int, int | None]) -> Iterator[WholeTopic]:
        """Read on from the offsets that were noted. A partition without one starts at the first."""
        origin, client, period = self.origin, self.origin.client, self.period
        if period and any(offset is not None for offset in noted.values()):
            # `since` only says where to begin. A later one must not make a restart skip records.
            period = period._replace(since=-math.inf)
        if period and period.since > 0 and self.codec.formats.time_field is None:
            since = client.offsets(origin.topic, noted, int(period.since * 1000))
            noted = client.offsets(origin.topic, noted, "latest") | since
        with closing(client.reader(origin.topic)) as reader:
            intake = Intake(origin, reader, origin.starts(noted))
            decoder = Decoder(self.codec, self.monitor, period)
            width = len(self.monitor.selection.patterns) + len(self.monitor.selection.labels)
            yield WholeTopic(origin, intake, decoder, width, self.idle_seconds)
