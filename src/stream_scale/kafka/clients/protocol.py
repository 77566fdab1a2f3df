"""What we need from a Kafka client. Each adapter meets the obligations that are stated here.

Adapters raise only the errors of `kafka.errors` and `ConfigError`, never their library's own.
A failure that may pass is a `TransientError`. A refused login, certificate or permission is a plain
`KafkaError` that names the cause and holds no secret. Except for a producer's, no call blocks for
much longer than its `timeout`, or than `TIMEOUT` if it has none.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from stream_scale.records.batch import Messages

TIMEOUT = 5.0
SESSION_TIMEOUT_MS = 6000
HEARTBEAT_MS = 1000
TRANSACTION_TIMEOUT_MS = 10_000
BATCH_BYTES = 1_000_000
LARGEST_MESSAGE = 64 << 20  # A producer sends this much, so that the topic's own limit decides.
POLL_BYTES = 7 << 20
CODECS = ("none", "gzip", "snappy", "lz4", "zstd")  # In the order of Kafka's numbers for them.

Mark = Literal["earliest", "stable", "latest"]


@dataclass(frozen=True, slots=True)
class Outgoing:
    """Records to send to `partition`. With `by_key`, those with a key go where murmur2 says."""

    topic: str
    partition: int
    records: Messages
    by_key: bool = False


@dataclass(frozen=True, slots=True)
class Topic:
    """A topic's partition count, and its id as `str(uuid.UUID)`; "" if the cluster has no ids.

    `in_sync` has the brokers that hold an in-sync replica of some partition.
    """

    partitions: int
    id: str
    replicas: int = 1
    in_sync: frozenset[int] = frozenset()


@dataclass(frozen=True, slots=True)
class Peer:
    """A member of a group, as its coordinator sees it."""

    id: str
    host: str
    partitions: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Assignment:
    """A member's partitions. `serial` grows at every assignment, revocation and loss.

    `settled` is false before the first assignment, and from a revocation until the next one.
    """

    serial: int = 0
    partitions: frozenset[int] = frozenset()
    settled: bool = False


class Reader(Protocol):
    """Reads partitions of one topic under read_committed. It never commits or resets by itself."""

    poll_bytes: int

    def start(self, offsets: Mapping[int, int]) -> None:
        """Read these partitions from these offsets. Nothing fetched earlier is delivered."""

    def pause(self, partitions: Collection[int]) -> None:
        """Deliver nothing more of these partitions until `start` names them again."""

    def poll(self, limit: int, timeout: float) -> list[Messages]:
        """Return at most `limit` messages, in at most one batch a partition, none empty.

        It takes no more once they have about `poll_bytes`.
        It returns what has arrived as soon as there is any, and otherwise waits for `timeout`.
        It rides out lost connections, and raises `OutOfRangeError` in place of skipping.
        After an error, the caller starts its partitions again.
        """

    def position(self, partition: int) -> int:
        """The next offset to read in a started partition.

        It never passes a message that `poll` has not returned. With further polls it does pass
        transaction markers, aborted records and compacted gaps at the end of the partition.
        """

    def close(self) -> None:
        """Release connections and leave the group, if any. Never raises."""


class Member(Reader, Protocol):
    """A reader in a consumer group, on the classic protocol with eager rebalances.

    Assignments change only inside `poll`, and each one begins with all its partitions paused.
    `start` and `pause` name assigned partitions only. Batches of a poll during which the
    assignment changed may be stale: the caller drops them.
    """

    def assignment(self) -> Assignment:
        """The assignment as of the last poll."""

    def membership(self) -> object:
        """The group metadata that lets the broker fence a commit, for `Producer.commit`.

        It is taken after the poll that brought the assignment, and holds as long as that does.
        Metadata that the broker would not fence (no generation or
        no member id) is refused with `TransientError`, here or at the commit.
        """

    def committed(self, partitions: Collection[int]) -> dict[int, int | None]:
        """The group's next offsets, for any partitions. Waits out pending transactional ones."""

    def commit(self, offsets: Mapping[int, int]) -> None:
        """Store next offsets outside a transaction, and wait for the answer."""


class Producer(Protocol):
    """An idempotent producer. After any error it is closed and never used again.

    Its calls may hang, so `kafka.commit` makes them on a thread that it can abandon. `close` may
    come from another thread, even while a call hangs.
    """

    def begin(self) -> None:
        """Open a transaction. The first call also fences earlier holders of the id."""

    def send(self, outgoing: Outgoing) -> None:
        """Queue records in order, waiting while the queue is full. May raise `TooLargeError`."""

    def flush(self) -> None:
        """Wait for every queued record. A failure raises here or, in a transaction, at commit."""

    def commit(self, topic: str, offsets: Mapping[int, int], membership: object) -> None:
        """Flush, add the next offsets (if any) under `membership`, and commit.

        It never commits a transaction from which a record is missing.
        """

    def abort(self) -> None:
        """Give up the open transaction, so that readers need not wait for its timeout."""

    def close(self) -> None:
        """Drop whatever is queued and release connections. Never raises or waits for a broker."""


class Client(Protocol):
    """One cluster. An adapter is built as `Adapter(servers, properties)`.

    After a question has gone unanswered, it asks the next through new connections to `servers`:
    the old ones may lead to a broker that hangs, or to addresses that no broker has any more.
    """

    servers: str

    def cluster_id(self) -> str:
        """The cluster's id. If no broker answers, the error names the servers and the cause."""

    def describe(self, topic: str) -> Topic | None:
        """Fresh facts on a topic, or None if it is missing. Never creates it."""

    def create(
        self, topic: str, partitions: int, config: Mapping[str, str], replicas: int | None = None
    ) -> None:
        """Create a topic, by default with the cluster's replication. It may exist already."""

    def delete(self, topic: str) -> None:
        """Delete a topic. It may be gone already."""

    def grow(self, topic: str, partitions: int) -> None:
        """Raise a topic's partition count to this. It may be as high already."""

    def config(self, topic: str, *, own: bool = False) -> dict[str, str]:
        """A topic's effective settings, or with `own` only those that were set on the topic."""

    def offsets(self, topic: str, partitions: Collection[int], at: Mark | int) -> dict[int, int]:
        """Offsets at a mark, or of the first record at or after a time in milliseconds.

        "stable" is the end under read_committed, and "latest" the high watermark under
        read_uncommitted. A partition with no record that late is left out.
        """

    def members(self, group: str) -> list[Peer]:
        """A group's present members. A group that does not exist has none."""

    def committed(self, group: str, topic: str) -> dict[int, int]:
        """The next offsets that a group has in a topic, without joining it."""

    def set_offsets(self, group: str, topic: str, offsets: Mapping[int, int]) -> None:
        """Move the offsets of a group that has no members."""

    def delete_group(self, group: str) -> None:
        """Delete a group that has no members, with its offsets. It may be gone already."""

    def reader(self, topic: str) -> Reader:
        """A reader outside any group, with no partition started."""

    def member(self, topic: str, group: str) -> Member:
        """A member that joins the group at its first poll, and notices added partitions in 10 s."""

    def producer(self, transactional_id: str | None, batch_bytes: int = BATCH_BYTES) -> Producer:
        """A producer, made without asking a broker. With no id, it has no transactions.

        It packs messages together up to `batch_bytes` only: a topic's size limit is on the pack.
        """

    def close(self) -> None:
        """Release the client's own connections. Never raises. A later question opens new ones."""
