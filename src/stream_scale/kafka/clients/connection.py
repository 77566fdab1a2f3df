"""Choosing a client and opening it."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache

from stream_scale.errors import ConfigError
from stream_scale.kafka.clients.properties import MSK_IAM, ClientProperties, UnknownPropertyError
from stream_scale.kafka.clients.protocol import Client
from stream_scale.kafka.errors import TransientError

log = logging.getLogger(__name__)

CLIENTS = ("auto", "confluent-kafka", "kafka-python")


@dataclass(frozen=True)
class Connection:
    """Which client to use, and the user's properties for it. These may hold secrets."""

    client: str = CLIENTS[0]
    properties: Mapping[str, object] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if self.client not in CLIENTS:
            raise ConfigError(f"unknown client {self.client!r}: choose one of {', '.join(CLIENTS)}")

    @property
    def library(self) -> str:
        """The client that will run. "auto" is the faster one, if it knows the properties."""
        if self.client != "auto":
            return self.client
        from stream_scale.kafka.clients.kafka_python.settings import check_known

        properties = ClientProperties(self.properties)
        try:
            check_known(properties)
        except UnknownPropertyError as error:
            if properties.mechanism != MSK_IAM:  # Only kafka-python has that login.
                _say_once(f"using confluent-kafka, which is slower, because {error.reason}")
                return "confluent-kafka"
        return "kafka-python"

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
        if self.library == "confluent-kafka":
            from stream_scale.kafka.clients.confluent import ConfluentClient

            return ConfluentClient(servers, self.properties)
        from stream_scale.kafka.clients.kafka_python import KafkaPythonClient

        return KafkaPythonClient(servers, self.properties)


@cache
def _say_once(message: str) -> None:
    log.warning("%s", message)
