"""The records of a snapshot topic, and finding them. docs/snapshots.md has the format."""

import re
from collections.abc import Generator
from contextlib import closing
from datetime import datetime

import msgspec

from stream_scale import Snapshot
from stream_scale.errors import SnapshotError, counted
from stream_scale.kafka import chunks, versioned
from stream_scale.kafka.clients.protocol import Client
from stream_scale.kafka.errors import StateError
from stream_scale.kafka.reader import held_spans, present_values, read_backwards, read_spans
from stream_scale.kafka.topics import require

FORMAT = 1
PARTITION = 0
ACTIVE_KEY = b"active"
_ENTRY_PREFIX = b"entry/"
_OUR_KEY = re.compile(rb"active$|entry/|snapshot/")
_CHECKED_RECORDS = 8

Message = tuple[bytes, bytes | None]


class Publication(msgspec.Struct, frozen=True):
    """A published snapshot. It is written after the snapshot's chunks."""

    format: int
    id: str
    published: datetime
    size: int
    chunks: int
    features: int
    source: str | None


class Pointer(msgspec.Struct, frozen=True):
    """The active snapshot. `previous` has those that a rollback returns to, the latest first."""

    format: int
    id: str
    activated: datetime
    previous: tuple[str, ...]


def snapshot_messages(snapshot: Snapshot, published: datetime) -> list[Message]:
    """The records that store a snapshot."""
    data, source = snapshot.to_bytes(), snapshot.metadata.get("source")
    parts = chunks.split(f"snapshot/{snapshot.id}", data)
    features = len(next(snapshot.banks())["features"])
    entry = Publication(
        FORMAT, snapshot.id, published, len(data), len(parts), features, source and str(source)
    )
    return [*parts, (_ENTRY_PREFIX + snapshot.id.encode(), msgspec.json.encode(entry))]


def pointer_message(pointer: Pointer) -> Message:
    return ACTIVE_KEY, msgspec.json.encode(pointer)


class Catalog:
    """Reads a snapshot topic from its end, so that a look-up costs no more as the topic grows."""

    def __init__(self, client: Client, topic: str) -> None:
        self.client = client
        self.topic = topic

    def refuse_other_use(self) -> None:
        """A mistyped name must not put snapshots among a user's records, or a group's state."""
        if (found := self.client.describe(self.topic)) is None:
            return
        spans = held_spans(self.client, self.topic, range(found.partitions), "stable")
        first = {PARTITION: spans.pop(PARTITION)[:_CHECKED_RECORDS]}
        batches = read_spans(self.client, self.topic, first)
        keys = [key or b"" for batch in batches for key in batch.keys]
        has_other_keys = keys and not any(map(_OUR_KEY.match, keys))
        if has_other_keys or any(span.stop for span in spans.values()):
            raise SnapshotError(f"topic {self.topic} holds other records than snapshots")

    def revision(self) -> tuple[str, int]:
        """A value that changes with each committed write."""
        topic_id = require(self.client, self.topic).id
        return topic_id, self.client.offsets(self.topic, [PARTITION], "stable")[PARTITION]

    def require_active(self) -> Pointer:
        if (pointer := self.active()) is None:
            raise SnapshotError(
                f"topic {self.topic} has no active snapshot: publish one with --activate"
            )
        return pointer

    def active(self) -> Pointer | None:
        with closing(self._newest_first()) as messages:
            value = next((value for key, value in messages if key == ACTIVE_KEY), None)
        return None if value is None else self._decode(ACTIVE_KEY, value, Pointer)

    def entries(self) -> Generator[Publication | SnapshotError, None, None]:
        """Each published snapshot, the latest first, or why its entry cannot be read."""
        with closing(self._newest_first()) as messages:
            for key, value in messages:
                if key.startswith(_ENTRY_PREFIX):
                    try:
                        yield self._decode(key, value, Publication)
                    except SnapshotError as error:
                        yield error

    def load(self, snapshot_id: str) -> Snapshot:
        name, entry_key = f"snapshot/{snapshot_id}", _ENTRY_PREFIX + snapshot_id.encode()
        entry, prefix = None, f"{name}#".encode()
        parts: dict[bytes, bytes] = {}
        with closing(self._newest_first()) as messages:
            for key, value in messages:
                if key == entry_key:
                    entry = self._decode(key, value, Publication)
                elif key.startswith(prefix):
                    parts[key] = value
                if entry and len(parts) >= entry.chunks:
                    break
        if entry is None:
            raise SnapshotError(
                f"topic {self.topic} has no snapshot {snapshot_id!r}: see stream-scale history"
            )
        try:
            if len(parts) < entry.chunks:
                raise SnapshotError(
                    f"the topic has only {len(parts)} of its {counted(entry.chunks, 'chunk')}"
                )
            snapshot = Snapshot.from_bytes(chunks.join(parts).get(name, b""))
            if snapshot.id != snapshot_id:
                raise SnapshotError(f"what is stored under its id is snapshot {snapshot.id}")
        except (SnapshotError, StateError) as error:
            raise SnapshotError(f"snapshot {snapshot_id} on topic {self.topic}: {error}") from None
        return snapshot

    def _newest_first(self) -> Generator[tuple[bytes, bytes], None, None]:
        require(self.client, self.topic)
        return present_values(read_backwards(self.client, self.topic, PARTITION))

    def _decode(self, key: bytes, value: bytes, kind: type[versioned.Stored]) -> versioned.Stored:
        record = f"record {key.decode(errors='replace')!r} of topic {self.topic}"
        try:
            return versioned.decode(value, kind, FORMAT, record)
        except StateError as error:
            raise SnapshotError(str(error)) from error
