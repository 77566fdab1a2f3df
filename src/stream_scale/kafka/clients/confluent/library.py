"""How we build confluent-kafka's handles, and how its errors become ours."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import confluent_kafka

from stream_scale.errors import ConfigError
from stream_scale.kafka.clients.properties import MSK_IAM, ClientProperties, Role
from stream_scale.kafka.clients.tokens import CALLBACK, Tokens
from stream_scale.kafka.errors import KafkaError, OutOfRangeError, TooLargeError, TransientError

log = logging.getLogger(__name__)

Handle = TypeVar("Handle")

_COMMON = {
    "client.id": "stream-scale",
    "allow.auto.create.topics": False,
    "log_level": 0,
    "reconnect.backoff.max.ms": 1000,
    "socket.nagle.disable": True,
    # With re-bootstrapping, sending offsets to a transaction hangs after a broker restart.
    "metadata.recovery.strategy": "none",
}

# Whatever is not named here may pass, even if the library calls it fatal.
_KINDS: dict[str, type[KafkaError]] = {
    "_AUTO_OFFSET_RESET": OutOfRangeError,
    "OFFSET_OUT_OF_RANGE": OutOfRangeError,
    "MSG_SIZE_TOO_LARGE": TooLargeError,
    "RECORD_LIST_TOO_LARGE": TooLargeError,
    **dict.fromkeys(
        [
            "_BAD_COMPRESSION",
            "_BAD_MSG",  # A consumer would skip the damaged batch.
            "_INVALID_ARG",
            "_NOT_IMPLEMENTED",
            "_UNSUPPORTED_FEATURE",
            "CLUSTER_AUTHORIZATION_FAILED",
            "FENCED_INSTANCE_ID",
            "GROUP_AUTHORIZATION_FAILED",
            "INCONSISTENT_GROUP_PROTOCOL",
            "INVALID_CONFIG",
            "INVALID_GROUP_ID",
            "INVALID_RECORD",
            "INVALID_REPLICATION_FACTOR",
            "INVALID_SESSION_TIMEOUT",
            "INVALID_TIMESTAMP",
            "INVALID_TRANSACTION_TIMEOUT",
            "POLICY_VIOLATION",
            "SASL_AUTHENTICATION_FAILED",
            "TOPIC_AUTHORIZATION_FAILED",
            "TOPIC_EXCEPTION",
            "TRANSACTIONAL_ID_AUTHORIZATION_FAILED",
            "UNSUPPORTED_VERSION",
        ],
        KafkaError,
    ),
}


class Library:
    """confluent-kafka, set up for one cluster and one user."""

    def __init__(self, servers: str, properties: Mapping[str, object]) -> None:
        self.servers = servers
        self._properties = ClientProperties(properties)
        self._login: dict[str, object] = {}
        if self._properties.mechanism == MSK_IAM:
            raise ConfigError(f"confluent-kafka has no {MSK_IAM}: use --client kafka-python")
        if tokens := self._properties.tokens:
            tokens.current()  # Here a failure is named. In a login it would look like a timeout.
            self._login[CALLBACK] = partial(_token_for_library, tokens)
        self.sets_compression = "compression.type" in self._properties.for_role("producer")

    def build(
        self,
        make: Callable[[dict[str, Any]], Handle],
        role: Role,
        settings: Mapping[str, object],
        on_line: Callable[[str], None] = log.debug,
    ) -> Handle:
        """Make a handle. The user's properties win: those that may not were refused already."""
        config = {**_COMMON, **settings, **self._properties.for_role(role), **self._login}
        config |= {
            "bootstrap.servers": self.servers,
            "logger": _LineRelay(self._properties, on_line),
        }
        try:
            return make(config)
        except confluent_kafka.KafkaException as failure:
            cause = self._properties.redact(failure.args[0].str())
            raise ConfigError(f"confluent-kafka refused its properties: {cause}") from None

    def error(self, doing: str, cause: confluent_kafka.KafkaError) -> KafkaError:
        kind = _KINDS.get(cause.name(), TransientError)
        return kind(f"cannot {doing}: {self.explain(cause)}")

    def explain(self, cause: confluent_kafka.KafkaError) -> str:
        return " ".join(self._properties.redact(cause.str()).split())

    @contextmanager
    def trying(self, doing: str) -> Iterator[None]:
        try:
            yield
        except confluent_kafka.KafkaException as failure:
            raise self.error(doing, failure.args[0]) from None
        except SystemError as failure:
            # After a fatal error the library still runs callbacks, with its exception pending.
            if not isinstance(failure.__cause__, confluent_kafka.KafkaException):
                raise
            raise self.error(doing, failure.__cause__.args[0]) from None


def _token_for_library(tokens: Tokens, _config: object) -> tuple[object, ...]:
    token = tokens.current()
    return token.value, token.expires, token.principal, dict(token.extensions)


class _LineRelay:
    """Takes the library's lines off standard error, and shows them at --log-level debug."""

    def __init__(self, properties: ClientProperties, on_line: Callable[[str], None]) -> None:
        self._properties = properties
        self._on_line = on_line

    def log(self, _level: int, template: str, *values: object) -> None:
        self._on_line(self._properties.redact(template % values))
