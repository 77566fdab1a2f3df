"""What a topic's settings mean for the records that we send it."""

import math
import time
from collections.abc import Mapping

import numpy as np

from stream_scale.kafka.clients.protocol import LARGEST_MESSAGE
from stream_scale.records.batch import Messages

DEFAULT_LIMIT = 1_048_588
_BATCH_FRAMING = 128  # Bytes that the protocol adds to a message that travels alone.
_CLOCK_MARGIN_MS = 20_000  # For the time that a commit takes, and for clocks that differ.


class TopicRules:
    """Ages are in milliseconds. `limit` is the most bytes of key, value and headers."""

    def __init__(self, settings: Mapping[str, str]) -> None:
        limit = int(settings.get("max.message.bytes", DEFAULT_LIMIT))
        self.limit = min(limit, LARGEST_MESSAGE) - _BATCH_FRAMING
        policy, retention = (
            settings.get("cleanup.policy", ""),
            int(settings.get("retention.ms", -1)),
        )
        self.is_compacted = "compact" in policy
        self.retention = retention if "delete" in policy and retention >= 0 else math.inf
        self.is_bounded = self.retention < math.inf or settings.get("retention.bytes", "-1") != "-1"
        self._segment = int(settings.get("segment.ms", 0))
        self._restamps = settings.get("message.timestamp.type") == "LogAppendTime"
        either = float(settings.get("message.timestamp.difference.max.ms", math.inf))
        self._leeway = {
            side: min(float(settings.get(f"message.timestamp.{side}.max.ms", math.inf)), either)
            for side in ("before", "after")
        }

    @property
    def oldest_held(self) -> float:
        """How old its records can grow: Kafka deletes a segment when its newest record expires."""
        return self.retention + self._segment

    @property
    def oldest_kept(self) -> float:
        """Older records get a segment of their own, apart from our commit marker, and expire."""
        return math.inf if self._restamps else max(self.retention, self._segment)

    def refusals(self, messages: Messages) -> dict[int, str]:
        """By row, why the topic would refuse a message for its key or its timestamp."""
        causes = {}
        if self.is_compacted:
            causes["is compacted, so it takes no record without a key"] = messages.keys.sizes < 0
        ahead = messages.timestamps - time.time() * 1000
        for side, leeway in {} if self._restamps else self._leeway.items():
            distance = ahead if side == "after" else -ahead
            is_out = distance > leeway - min(leeway / 10, _CLOCK_MARGIN_MS)
            cause = f"takes no timestamp more than {leeway:.0f} ms {side} its clock"
            causes[cause] = is_out & (messages.timestamps > 0)
        return {row: cause for cause in causes for row in np.flatnonzero(causes[cause]).tolist()}
