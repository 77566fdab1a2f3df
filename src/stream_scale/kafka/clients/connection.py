"""Choosing a client and opening it."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec

from stream_scale.errors import ConfigError
from stream_scale.kafka.clients.protocol import Client
from stream_scale.kafka.errors import TransientError

CLIENTS = ("confluent-kafka", "kafka-python")


@dataclass(frozen=True)
class Connection:
    """Which client to use, and the user's properties for it. These may hold secrets."""

    client: str = CLIENTS[0]
    properties: Mapping[str, object] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if self.client not in CLIENTS:
            raise ConfigError(f"unknown client {self.client!r}: choose {' or '.join(CLIENTS)}")

    @contextmanager
    def open(self, servers: str) -> Iterator[Client]:
        """Yield a client of a cluster that has answered."""
        with closing(self._adapter(servers)) as client:
            try:
                client.cluster_id()
            except TransientError as error:
                if "refused" in str(error).lower():
                    raise
                # A broker that expects TLS or a login only hangs up.
                raise TransientError(
                    f"{error}. If a broker listens there, check security.protocol and the SASL "
                    "properties"
                ) from None
            yield client

    def _adapter(self, servers: str) -> Client:
        if self.client == "confluent-kafka":
            from stream_scale.kafka.clients.confluent import ConfluentClient

            return ConfluentClient(servers, self.properties)
        if find_spec("kafka") is None:
            raise ConfigError(
                "kafka-python is not installed: pip install 'stream-scale[kafka-python]'"
            )
        from stream_scale.kafka.clients.kafka_python import KafkaPythonClient

        return KafkaPythonClient(servers, self.properties)
