"""State in one partition of a compacted topic: named parts, and a head that vouches for them.

Each update writes the parts that changed and then the head, in one transaction. A reader applies
parts only when it meets their head, so it can read while the owner writes.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing

from stream_scale.errors import ConfigError
from stream_scale.kafka import chunks
from stream_scale.kafka.address import is_topic_name
from stream_scale.kafka.clients.protocol import Client, Mark, Outgoing
from stream_scale.kafka.errors import StateError, TransientError
from stream_scale.kafka.reader import read_range
from stream_scale.records.batch import Messages
from stream_scale.records.headers import Headers, unpack_headers

_HEAD = b"head"
_CHUNK_COUNT = "chunks"


def state_topic_name(group: str) -> str:
    name = f"{group}.state"
    if not is_topic_name(name):
        raise ConfigError(
            f"group {group!r} cannot name its state topic: "
            "use up to 243 letters, digits, dots, dashes and underscores"
        )
    return name


class StateStore:
    """Load once, then update at each commit. After a failed commit, make a new one."""

    def __init__(self, client: Client, topic: str, partition: int) -> None:
        self._client = client
        self._topic = topic
        self._partition = partition
        self._chunks: Counter[str] = Counter()

    def load(
        self, keep_alive: Callable[[], None] | None = None
    ) -> tuple[bytes | None, dict[str, bytes]]:
        """The last committed head and its parts. A new owner first asks for the group's offsets."""
        # The stable end could lie before a commit whose marker is still on its way.
        start, end = self._offset("earliest"), self._offset("latest")
        head, expected = None, b"0"
        stored: dict[bytes, bytes | None] = {}
        unvouched: dict[bytes, bytes | None] = {}
        with closing(self._client.reader(self._topic)) as reader:
            for batch in read_range(reader, self._partition, start, end, keep_alive):
                for key, value, headers in zip(
                    batch.keys, batch.values, unpack_headers(batch.headers), strict=True
                ):
                    if key == _HEAD:
                        head, expected = value, dict(headers or ()).get(_CHUNK_COUNT) or b"0"
                        stored |= unvouched
                        unvouched.clear()
                    elif key is not None:
                        unvouched[key] = value
        live = {key: value for key, value in stored.items() if value is not None}
        if b"%d" % len(live) != expected or (head is None and unvouched):
            where = f"partition {self._partition} of topic {self._topic}"
            if self._offset("latest") > end:
                raise TransientError(f"{where} was rewritten while it was being read")
            raise StateError(f"{where} is incomplete: records were deleted from it or added to it")
        parts = chunks.join(live)
        self._chunks = Counter(
            key.rpartition(b"#")[0].decode(errors="surrogatepass") for key in live
        )
        return head, parts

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
        keys, values = zip(*messages, (_HEAD, head), strict=True)
        return Outgoing(
            self._topic, self._partition, Messages.of(values, keys=keys, headers=headers)
        )

    def _offset(self, mark: Mark) -> int:
        return self._client.offsets(self._topic, [self._partition], mark)[self._partition]
