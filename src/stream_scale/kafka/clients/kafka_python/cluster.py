"""Connecting kafka-python's objects to one cluster, and saying in our terms why they fail."""

import logging
import random
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from kafka import errors

from stream_scale.errors import ConfigError, Error
from stream_scale.kafka.background import first_success
from stream_scale.kafka.clients.kafka_python import private
from stream_scale.kafka.clients.kafka_python.settings import LIBRARY_CLASSES, Packing, keywords
from stream_scale.kafka.clients.properties import ClientProperties, Role
from stream_scale.kafka.clients.protocol import TIMEOUT
from stream_scale.kafka.errors import KafkaError, OutOfRangeError, TooLargeError, TransientError

log = logging.getLogger(__name__)

_HEAD_START_SECONDS = 0.3
_HANDSHAKE_MS = 2000  # It doubles at each failure.
# Matched against the text, since the producer wraps a broker's answer in a plain KafkaError.
_LASTING = re.compile(
    r"AuthorizationFailed|Unsupported[A-Z]|IncompatibleBroker|PolicyViolation|CorruptRecord"
    r"|FencedInstanceId|InconsistentGroupProtocol|GroupMaxSize|KafkaConfiguration|invalid records"
    r"|Invalid(Topic|Record|Timestamp|Configuration|Partitions|Replica|GroupId|\w+Timeout)"
)
_TURNED_AWAY = re.compile(r"Sasl\w+Error|CERTIFICATE|UNKNOWN_CA|HANDSHAKE_FAILURE|PROTOCOL_VERSION")
_NOISE = re.compile(r"\[Error -?\d+\] |(\w+Error: )(?=\1)|KafkaConnectionError: | \(_ssl\.c:\d+\)")


class Cluster:
    """The servers and properties that one client's consumers and producers share."""

    def __init__(self, servers: str, properties: ClientProperties) -> None:
        self._servers, self._by_preference = servers, servers.split(",")
        random.shuffle(self._by_preference)
        self._properties = properties
        self._keywords = keywords(properties)
        self.packing = Packing.of(properties)
        self._last_failure = ""
        _LogRelay.install(properties)

    def connect(self, role: Role, **extra: Any) -> Any:
        """A connected KafkaAdminClient, KafkaConsumer or KafkaProducer.

        The library would spend all its time on a server that hangs, so each gets its own attempt.
        """
        servers, self._last_failure = self._by_preference, ""
        attempts = [partial(self._connect, server, role, extra) for server in servers]
        winner, connected = first_success(attempts, _HEAD_START_SECONDS, lambda late: late.close())
        self._by_preference = [*servers[winner:], *servers[:winner]]
        return connected

    def _connect(self, server: str, role: Role, extra: dict[str, Any]) -> Any:
        networks = []

        def network(**config: Any) -> Any:
            if role != "admin":  # The others try again by themselves. No keyword sets this.
                config["socket_connection_setup_timeout_ms"] = _HANDSHAKE_MS
            networks.append(private.network(self._note, self.check_welcome, **config))
            return networks[0]

        chosen = self._keywords[role] | extra
        with self.translating():
            try:
                return LIBRARY_CLASSES[role](
                    bootstrap_servers=server, kafka_client=network, **chosen
                )
            except BaseException as error:
                # A constructor that fails leaves its thread and sockets behind.
                for opened in networks:
                    opened.close()
                if isinstance(error, errors.KafkaTimeoutError):
                    raise self.silence() from None
                if isinstance(error, errors.KafkaConfigurationError | ValueError | RuntimeError):
                    raise ConfigError(f"kafka-python: {self._describe(error)}") from None
                raise

    def _note(self, failure: object) -> None:
        """Keep why the latest connection failed; None if it was made."""
        self._last_failure = "" if failure is None else self._describe(failure)

    def check_welcome(self) -> None:
        """Raise if a login or certificate was refused. kafka-python would only try again."""
        if _TURNED_AWAY.search(failure := self._last_failure):
            what = "log in to" if "Sasl" in failure else "set up TLS with"
            raise KafkaError(f"cannot {what} Kafka at {self._servers}: {failure}")

    def silence(self) -> TransientError:
        """The error for a cluster that has not answered."""
        cause = self._last_failure or f"no answer in {TIMEOUT:g} s"
        return TransientError(f"cannot reach Kafka at {self._servers}: {cause}")

    @contextmanager
    def translating(self) -> Iterator[None]:
        """Raise our errors in place of the library's."""
        try:
            yield
        except Error:
            raise
        except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
            raise OutOfRangeError(self._describe(error)) from None
        except (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError) as error:
            raise TooLargeError(self._describe(error)) from None
        except (errors.KafkaError, OSError, RuntimeError, ValueError) as error:
            self.check_welcome()
            cause = self._describe(error)
            raise (KafkaError if _LASTING.search(cause) else TransientError)(cause) from None

    def _describe(self, error: object) -> str:
        return self._properties.redact(_NOISE.sub("", str(error)))


class _LogRelay(logging.Handler):
    """Takes over kafka-python's log: its debug lines hold passwords, and it logs each retry."""

    _properties: ClientProperties

    @classmethod
    def install(cls, properties: ClientProperties) -> None:
        library = logging.getLogger("kafka")
        relay = next((each for each in library.handlers if isinstance(each, cls)), None) or cls()
        relay._properties = properties
        library.addHandler(relay)
        library.setLevel(logging.WARNING)
        library.propagate = False

    def emit(self, record: logging.LogRecord) -> None:
        log.debug("kafka-python: %s", self._properties.redact(record.getMessage()))
