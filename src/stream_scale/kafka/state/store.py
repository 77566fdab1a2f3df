"""State in one partition of a compacted topic: named parts, and a head that vouches for them.

Each update writes the parts that changed and then the head, in one transaction. A reader applies
parts only when it meets their head, so it can read while the owner writes.
"""

from collections import Counter
from collections.abc import Collection, Mapping

from stream_scale.errors import ConfigError
from stream_scale.kafka import chunks
from stream_scale.kafka.address import is_topic_name
from stream_scale.kafka.clients.protocol import Client, Outgoing
from stream_scale.kafka.errors import StateError, TransientError
from stream_scale.kafka.reader import KeepAlive, held_spans, read_spans
from stream_scale.records.batch import Messages
from stream_scale.records.headers import Headers, header_values

STATE_SUFFIX = ".state"
HEAD_KEY = b"head"
_CHUNK_COUNT = "chunks"


def state_topic_name(group: str) -> str:
    name = group + STATE_SUFFIX
    if not is_topic_name(name):
        raise ConfigError(
            f"group {group!r} cannot name its state topic: "
            "use up to 243 letters, digits, dots, dashes and underscores"
        )
    return name


def load_all(
    client: Client, topic: str, partitions: Collection[int], keep_alive: KeepAlive = None
) -> dict[int, "StateStore"]:
    """Read these partitions side by side. A new owner first asks for the group's offsets."""
    # The stable end could lie before a commit whose marker is still on its way.
    spans = held_spans(client, topic, partitions, "latest")
    stores = {partition: StateStore(topic, partition) for partition in partitions}
    for batch in read_spans(client, topic, spans, keep_alive):
        stores[batch.partition].add(batch)
    for partition, store in stores.items():
        if not store.is_whole():
            where = f"partition {partition} of topic {topic}"
            if client.offsets(topic, [partition], "latest")[partition] > spans[partition].stop:
                raise TransientError(f"{where} was rewritten while it was being read")
            raise StateError(f"{where} is incomplete: records were deleted from it or added to it")
    return stores


class StateStore:
    """Load it, take its state once, and update it at each commit. After a failure, load again."""

    def __init__(self, topic: str, partition: int) -> None:
        self._topic, self._partition = topic, partition
        self._head: bytes | None = None
        self._expected = b"0"
        self._live: dict[bytes, bytes] = {}
        self._unvouched: dict[bytes, bytes | None] = {}
        self._chunks: Counter[str] = Counter()

    def add(self, batch: Messages) -> None:
        rows = zip(
            batch.keys, batch.values, header_values(batch.headers, _CHUNK_COUNT), strict=True
        )
        for key, value, count in rows:
            if key == HEAD_KEY:
                self._head, self._expected = value, count or b"0"
                for name, chunk in self._unvouched.items():
                    if chunk is None:
                        self._live.pop(name, None)
                    else:
                        self._live[name] = chunk
                self._unvouched.clear()
            elif key is not None:
                self._unvouched[key] = value

    def is_whole(self) -> bool:
        is_headless = self._head is None and self._unvouched
        return b"%d" % len(self._live) == self._expected and not is_headless

    def take(self) -> tuple[bytes | None, dict[str, bytes]]:
        """The last committed head and its parts."""
        live, self._live, self._unvouched = self._live, {}, {}
        parts = chunks.join(live)
        self._chunks = Counter(
            key.rpartition(b"#")[0].decode(errors="surrogatepass") for key in live
        )
        return self._head, parts

    def update(self, head: bytes, changes: Mapping[str, bytes | None]) -> Outgoing:
        """The records that store a new head and the changed parts. None deletes a part."""
        messages: list[tuple[bytes, bytes | None]] = []
        for name, data in changes.items():
            new = [] if data is None else chunks.split(name, data)
            stale = range(len(new), self._chunks.pop(name, 0))
            messages += [*new, *((chunks.chunk_key(name, index), None) for index in stale)]
            if new:
                self._chunks[name] = len(new)
        headers: list[Headers | None] = [None] * len(messages)
        headers.append([(_CHUNK_COUNT, b"%d" % self._chunks.total())])
        keys, values = zip(*messages, (HEAD_KEY, head), strict=True)
        return Outgoing(
            self._topic, self._partition, Messages.of(values, keys=keys, headers=headers)
        )
