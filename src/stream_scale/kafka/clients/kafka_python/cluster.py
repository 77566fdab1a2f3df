"""Connecting kafka-python's objects to one cluster, and saying in our terms why they fail."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kafka import errors

from stream_scale.errors import ConfigError, Error
from stream_scale.kafka.clients.kafka_python import private
from stream_scale.kafka.clients.kafka_python.settings import LIBRARY_CLASSES, Packing, keywords
from stream_scale.kafka.clients.properties import ClientProperties, Role
from stream_scale.kafka.clients.protocol import TIMEOUT
from stream_scale.kafka.errors import KafkaError, OutOfRangeError, TooLargeError, TransientError

log = logging.getLogger(__name__)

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
        self._servers = servers
        self._properties = properties
        self._keywords = keywords(properties)
        self.packing = Packing.of(properties)
        self._last_failure = ""
        _LogRelay.install(properties)

    def connect(self, role: Role, **extra: Any) -> Any:
        """A connected KafkaAdminClient, KafkaConsumer or KafkaProducer."""
        networks = []

        def network(**config: Any) -> Any:
            networks.append(private.network(self._note, self.check_welcome, **config))
            return networks[0]

        self._last_failure = ""
        chosen = self._keywords[role] | extra
        with self.translating():
            try:
                return LIBRARY_CLASSES[role](
                    bootstrap_servers=self._servers, kafka_client=network, **chosen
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
