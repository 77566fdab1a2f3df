"""A lasting copy of a group's offsets. docs/exactly-once.md has the format.

Kafka forgets the offsets of a group that has had no member for a week. A job that then started
anew would write everything again, so each commit also notes its offsets in a compacted topic.
"""

import hashlib
import logging
import re
from collections.abc import Collection, Mapping
from contextlib import closing
from typing import TypeVar

import msgspec

from stream_scale.kafka import versioned
from stream_scale.kafka.clients.protocol import Outgoing
from stream_scale.kafka.errors import KafkaError, StateError, TransientError
from stream_scale.kafka.intake import SourceTopic
from stream_scale.kafka.reader import KeepAlive, present_values, read_backwards
from stream_scale.kafka.topics import ensure_compacted, ids_differ
from stream_scale.records.batch import Messages

log = logging.getLogger(__name__)

FORMAT = 1
_ID_DIGITS = 8
_LARGEST_WINDOW = 100_000
_SILENCE = "silence"


class Bookmark(msgspec.Struct, frozen=True, array_like=True):
    """`is_start` marks where --since put a new group, before it has read anything."""

    format: int
    next_offset: int
    topic_id: str
    is_start: bool = False


class ToldSilence(msgspec.Struct, frozen=True, array_like=True):
    """A monitor has reported the silence after the record at `place`, up to the time `until`."""

    format: int
    place: int
    until: float


Name = TypeVar("Name", int, str)
Note = TypeVar("Note", Bookmark, ToldSilence)


def bookmark_topic_name(group: str) -> str:
    stem = re.sub(r"[^a-zA-Z0-9._-]", "_", group)[:230]
    if stem != group:
        stem += f".{hashlib.sha256(group.encode(errors='replace')).hexdigest()[:8]}"
    return f"{stem}.offsets"


class Bookmarks:
    def __init__(self, origin: SourceTopic, group: str) -> None:
        self._origin, self.topic = origin, bookmark_topic_name(group)
        self.are_kept = True

    def prepare(self) -> None:
        """Create the topic, or do without it if the cluster does not allow it."""
        try:
            if self.are_kept:
                ensure_compacted(self._origin.client, self.topic, 1, self._origin.topic)
        except (TransientError, StateError):
            raise
        except KafkaError as error:
            log.warning("%s; without %s, the job stops if its offsets expire", error, self.topic)
            self.are_kept = False

    def outgoing(self, offsets: Mapping[int, int], *, is_start: bool = False) -> Outgoing:
        short_id, flag = self._origin.id[:_ID_DIGITS], [True] * is_start
        offsets = offsets if self.are_kept else {}
        values = [msgspec.json.encode([FORMAT, at, short_id, *flag]) for at in offsets.values()]
        return Outgoing(self.topic, 0, Messages.of(values, keys=[*map(self._key, offsets)]))

    def outgoing_silence(self, silence: ToldSilence) -> Outgoing:
        note = Messages.of([msgspec.json.encode(silence)], keys=[self._key(_SILENCE)])
        return Outgoing(self.topic, 0, note if self.are_kept else Messages.of([]))

    def read(
        self, partitions: Collection[int], keep_alive: KeepAlive = None
    ) -> dict[int, Bookmark]:
        """The last one of each partition, unless that is of an earlier topic of the same name."""
        found = self._last(partitions, Bookmark, keep_alive)
        short_id = self._origin.id[:_ID_DIGITS]
        return {p: mark for p, mark in found.items() if not ids_differ(mark.topic_id, short_id)}

    def read_silence(self, keep_alive: KeepAlive) -> ToldSilence | None:
        return self._last([_SILENCE], ToldSilence, keep_alive).get(_SILENCE)

    def _last(
        self, names: Collection[Name], kind: type[Note], keep_alive: KeepAlive
    ) -> dict[Name, Note]:
        client, wanted = self._origin.client, {self._key(name): name for name in names}
        found: dict[Name, Note] = {}
        if not (wanted and self.are_kept) or client.describe(self.topic) is None:
            return found
        batches = read_backwards(client, self.topic, 0, _LARGEST_WINDOW, keep_alive)
        with closing(present_values(batches)) as records:
            for key, value in records:
                if key in wanted:
                    what = f"a record of topic {self.topic}"
                    found[wanted.pop(key)] = versioned.decode(value, kind, FORMAT, what)
                if not wanted:
                    break
        return found

    def _key(self, name: int | str) -> bytes:
        return f"{self._origin.topic}:{name}".encode()
