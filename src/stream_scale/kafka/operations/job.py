"""A job as an operator names it, and what it has stored."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Self

from stream_scale.kafka.address import Address, is_topic_name
from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.clients.protocol import Client
from stream_scale.kafka.reader import present_values, read_backwards
from stream_scale.kafka.state.checkpoint import Head
from stream_scale.kafka.state.store import HEAD_KEY, STATE_SUFFIX
from stream_scale.kafka.worker.options import WorkerOptions
from stream_scale.kafka.worker.run import check_topics, dead_letter_topic, group_name


@dataclass(frozen=True)
class NamedJob:
    """The `sink` of a drift monitor is its events topic, and `fit --group` has none."""

    source: Address
    sink: Address | None
    group: str
    dead_letters: Address
    connection: Connection

    @classmethod
    def of(
        cls, source: str, sink: str | None, options: WorkerOptions, connection: Connection
    ) -> Self:
        address = Address.parse(source)
        target = None if sink is None else address.sibling(sink)
        dead = dead_letter_topic(address, target, options)
        return cls(address, target, group_name(address, target, options), dead, connection)

    @property
    def state_topic(self) -> str:
        return self.group + STATE_SUFFIX

    @property
    def replay_group(self) -> str:
        return f"{self.group}.replay"

    @contextmanager
    def open(self) -> Iterator[Client]:
        with self.connection.open(self.source.servers) as client:
            uses = {"source": self.source, "sink": self.sink, "dead letters": self.dead_letters}
            check_topics(client, self.connection, uses)
            yield client

    def heads(self, client: Client) -> dict[int, Head]:
        """The last checkpoint's head for each partition that has one. A frozen job has none."""
        found = client.describe(self.state_topic) if is_topic_name(self.state_topic) else None
        heads = {}
        for partition in range(found.partitions if found else 0):
            batches = read_backwards(client, self.state_topic, partition)
            with closing(present_values(batches)) as records:
                if data := next((value for key, value in records if key == HEAD_KEY), None):
                    heads[partition] = Head.from_bytes(data)
        return heads
