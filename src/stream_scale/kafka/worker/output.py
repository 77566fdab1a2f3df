"""Where a batch's records go: the sink, or the dead-letter topic."""

import math
import time
from collections.abc import Mapping, Sequence
from itertools import compress

from stream_scale.kafka.clients.protocol import Batch, Client, Headers, Outgoing, Records
from stream_scale.kafka.errors import KafkaError
from stream_scale.kafka.topics import ensure, require, size_limit
from stream_scale.kafka.worker.options import WorkerOptions
from stream_scale.kafka.writer import SNAPSHOT_HEADER
from stream_scale.records.codec import Outcome

_INHERITED = ("cleanup.policy", "max.message.bytes", "retention.ms")
_HEADER_FRAMING = 10
_REASON_LIMIT = 1000
_DEAD_LETTER_ROOM = 4 * _REASON_LIMIT + 1000  # For the headers that say where and why.


class Sink:
    """The topic for scaled records. If it is missing, it is made like the source."""

    def __init__(self, client: Client, source: str, topic: str, options: WorkerOptions) -> None:
        self._client = client
        self._source = source
        self._topic = topic
        self._allow_expired = options.allow_gaps
        settings = client.config(source)
        inherited = {name: settings[name] for name in _INHERITED if name in settings}
        ensure(client, topic, require(client, source).partitions, inherited)
        self.refresh()

    def refresh(self) -> None:
        """Look again at partition counts and settings, which operators can change."""
        self._partitions = require(self._client, self._topic).partitions
        self._by_key = self._partitions != require(self._client, self._source).partitions
        settings = self._client.config(self._topic)
        self.limit = size_limit(settings)
        self._needs_keys = "compact" in settings.get("cleanup.policy", "")
        self._retention = _retention(settings)
        if (
            self._allow_expired
            or settings.get("message.timestamp.type") == "LogAppendTime"
            or self._retention >= _retention(self._client.config(self._source))
        ):
            self._retention = math.inf

    def route(
        self, batch: Batch, outcome: Outcome, snapshot_id: str | None, stale: frozenset[str]
    ) -> tuple[Outgoing, dict[int, str]]:
        """The records for the sink, and by index why each of the others is a dead letter."""
        self._check_age(batch)
        headers = _relabel(batch.headers, snapshot_id, stale)
        records = Records(batch.keys, outcome.values, batch.timestamps, headers)
        bad = {**self._oversized(records, any(batch.headers)), **outcome.bad}
        if bad:
            good = [index not in bad for index in range(len(records))]
            records = Records(
                list(compress(records.keys, good)),
                list(compress(records.values, good)),
                list(compress(records.timestamps, good)),
                list(compress(records.headers, good)),
            )
        if self._needs_keys and None in records.keys:
            raise KafkaError(
                f"topic {self._topic} is compacted, so it takes no record without a key: "
                "use a sink with cleanup.policy=delete"
            )
        return Outgoing(self._topic, batch.partition % self._partitions, records, self._by_key), bad

    def _oversized(self, records: Records, headers_differ: bool) -> dict[int, str]:
        headers = records.headers if headers_differ else records.headers[:1]
        largest = max(map(_headers_size, headers)) + sum(
            max(map(len, filter(None, column)), default=0)
            for column in (records.keys, records.values)
        )
        if largest <= self.limit:
            return {}
        return {
            index: f"scaled, it has {size} bytes, and topic {self._topic} takes {self.limit}"
            for index, size in enumerate(map(_size, records.keys, records.values, records.headers))
            if size > self.limit
        }

    def _check_age(self, batch: Batch) -> None:
        """Kafka judges age by the timestamps that we keep, so a backfill could vanish at once."""
        if self._retention < math.inf and 0 < min(batch.timestamps) < (
            time.time() * 1000 - self._retention
        ):
            raise KafkaError(
                f"topic {self._topic} would delete the output at once: records keep their "
                f"timestamps, and these are older than its retention.ms={self._retention:.0f}. "
                "Raise that, or set its message.timestamp.type=LogAppendTime, or pass --allow-gaps"
            )


class DeadLetters:
    """The topic for bad records. Each keeps its key, bytes and headers, and says where and why."""

    def __init__(self, client: Client, source: str, topic: str) -> None:
        self._client = client
        self._source = source
        self.topic = topic
        self.refresh()

    def refresh(self) -> None:
        """Create the topic, also if an operator has deleted it to clear it."""
        client, source, topic = self._client, self._source, self.topic
        room = size_limit(client.config(source)) + _DEAD_LETTER_ROOM
        settings = {"cleanup.policy": "delete", "max.message.bytes": str(room)}
        self._partitions = ensure(client, topic, 1, settings).partitions
        self.limit = size_limit(client.config(topic))

    def route(self, batch: Batch, bad: Mapping[int, str]) -> Outgoing:
        letters = [self._letter(batch, index, bad[index]) for index in sorted(bad)]
        keys, values, headers = zip(*letters, strict=True)
        # They get the present time: under their own, retention might delete them at once.
        records = Records(keys, values, [0] * len(letters), headers)
        return Outgoing(self.topic, batch.partition % self._partitions, records)

    def _letter(
        self, batch: Batch, index: int, reason: str
    ) -> tuple[bytes | None, bytes | None, Headers]:
        facts = {
            "reason": reason[:_REASON_LIMIT],
            "topic": self._source,
            "partition": batch.partition,
            "offset": batch.offsets[index],
            "timestamp": batch.timestamps[index],
        }
        ours = [
            (f"stream-scale-{name}", str(fact).encode(errors="backslashreplace"))
            for name, fact in facts.items()
        ]
        key, value = batch.keys[index], batch.values[index]
        headers = [*(batch.headers[index] or ()), *ours]
        size = _size(key, value, headers)
        if size <= self.limit:
            return key, value, headers
        # Failing here would fail at every restart. The position still leads to the whole record.
        ours.append(("stream-scale-truncated", b"%d" % len(value or b"")))
        return None, (value or b"")[: max(self.limit - _headers_size(ours), 0)], ours


def _relabel(
    headers: Sequence[Headers | None], snapshot_id: str | None, stale: frozenset[str]
) -> Sequence[Headers | None]:
    label: list[tuple[str, bytes | None]] = []
    if snapshot_id is not None:
        label, stale = [(SNAPSHOT_HEADER, snapshot_id.encode())], stale | {SNAPSHOT_HEADER}
    if not any(headers):
        return [label or None] * len(headers)
    return [[pair for pair in own or () if pair[0] not in stale] + label for own in headers]


def _size(key: bytes | None, value: bytes | None, headers: Headers | None) -> int:
    return len(key or b"") + len(value or b"") + _headers_size(headers)


def _headers_size(headers: Headers | None) -> int:
    size = 0
    for name, value in headers or ():
        size += len(name.encode()) + len(value or b"") + _HEADER_FRAMING
    return size


def _retention(settings: Mapping[str, str]) -> float:
    milliseconds = int(settings.get("retention.ms", -1))
    deletes = "delete" in settings.get("cleanup.policy", "")
    return milliseconds if deletes and milliseconds >= 0 else math.inf
