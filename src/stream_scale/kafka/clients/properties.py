"""The user's Kafka client properties, in librdkafka's spelling whichever client runs."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Literal

from stream_scale.errors import ConfigError
from stream_scale.kafka.clients.tokens import CALLBACK, Tokens
from stream_scale.records.environment import properties_under

Role = Literal["consumer", "producer", "admin"]

ENVIRONMENT_PREFIX = "STREAM_SCALE_KAFKA_"
MSK_IAM = "AWS_MSK_IAM"

_ALIASES = {
    "auto.commit.enable": "enable.auto.commit",
    "compression.codec": "compression.type",
    "fetch.message.max.bytes": "max.partition.fetch.bytes",
    "max.in.flight": "max.in.flight.requests.per.connection",
    "message.send.max.retries": "retries",
    "message.timeout.ms": "delivery.timeout.ms",
    "metadata.broker.list": "bootstrap.servers",
    "queue.buffering.max.ms": "linger.ms",
    "request.required.acks": "acks",
    "sasl.mechanisms": "sasl.mechanism",
}

# Name: the values that agree with what we set ourselves, and why no other will do.
_RESERVED: dict[str, tuple[tuple[str, ...], str]] = {
    "acks": (("all", "-1"), "a record that not every replica holds can be lost"),
    "allow.auto.create.topics": (("false",), "a topic made that way deletes what it holds"),
    "auto.offset.reset": ((), "it would skip or repeat records without a word"),
    "bootstrap.servers": ((), "the brokers are named in the kafka:// address"),
    "delivery.report.only.error": ((), "every delivery is checked before a commit"),
    "enable.auto.commit": (("false",), "offsets commit together with the output"),
    "enable.idempotence": (("true",), "a retry would write a record twice"),
    "enable.partition.eof": (("false",), "the end of a partition is found from its offsets"),
    "group.id": ((), "the group is named with --group"),
    "group.protocol": (("classic",), "a worker gives up all its partitions at each rebalance"),
    "isolation.level": (("read_committed",), "aborted records would be read"),
    "partitioner": (("murmur2_random",), "keys go to partitions as Java clients send them"),
    "test.mock.num.brokers": ((), "the mock cluster has no real transactions"),
    "transactional.id": ((), "each worker needs one of its own"),
}

_ONLY_FOR: dict[Role, re.Pattern[str]] = {
    "consumer": re.compile(
        r"(group|fetch|queued|session|heartbeat|coordinator|partition|max\.poll|auto\.commit)\..*"
        r"|max\.partition\.fetch\.bytes|check\.crcs|enable\.auto\.offset\.store"
    ),
    "producer": re.compile(
        r"(transaction|queue\.buffering|batch|compression|delivery|linger|sticky)\..*"
        r"|retries|request\.timeout\.ms|enable\.gapless\.guarantee|message\.max\.bytes"
    ),
}

_SECRET = re.compile(r"password|passphrase|secret|jaas|key\.pem|oauthbearer\.config|proxy")
_NAME = re.compile(r"[a-z0-9_.]+")
_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")


class UnknownPropertyError(ConfigError):
    """kafka-python cannot take a property, which confluent-kafka may."""

    def __init__(self, lack: str) -> None:
        self.reason = f"kafka-python {lack}"
        super().__init__(
            f"{self.reason}: correct it, leave it out, or use --client confluent-kafka"
        )


class ClientProperties:
    """The properties in `given`, overlaid with those in the environment.

    `STREAM_SCALE_KAFKA_SASL_PASSWORD` sets `sasl.password`. No error or repr shows a value.

    >>> properties = ClientProperties({"linger.ms": 20, "client": {"rack": "a"}})
    >>> properties.for_role("consumer")
    {'client.rack': 'a'}
    >>> properties
    ClientProperties(client.rack, linger.ms)
    """

    def __init__(self, given: Mapping[str, object] | None = None) -> None:
        plain = dict(given or {})
        callback = plain.pop(CALLBACK, None)
        values = {
            _ALIASES.get(name, name): value
            for name, value in (*_flatten(plain), *properties_under(ENVIRONMENT_PREFIX).items())
        }
        _check_guarantee(values)
        _check_security(values)
        self.mechanism = values.get("sasl.mechanism", "").upper()
        self.tokens: Tokens | None = None
        if callback is not None:
            if not callable(callback) or self.mechanism != "OAUTHBEARER":
                raise ConfigError(
                    f"Kafka property {CALLBACK} takes a Python function, "
                    "and needs sasl.mechanism to be OAUTHBEARER"
                )
            self.tokens = Tokens(callback, values.pop("sasl.oauthbearer.config", None))
        self._values = {name: value for name, value in values.items() if name not in _RESERVED}

    def for_role(self, role: Role) -> dict[str, str]:
        """The properties that apply to this kind of client."""
        others = [pattern for owner, pattern in _ONLY_FOR.items() if owner != role]
        return {
            name: value
            for name, value in self._values.items()
            if not any(pattern.fullmatch(name) for pattern in others)
        }

    def redact(self, text: str) -> str:
        """`text` without any secret. All that a client library says goes through here."""
        secrets = [value for name, value in self._values.items() if value and _SECRET.search(name)]
        if self.tokens:
            secrets += [token.value for token in list(self.tokens.recent)]
        for secret in sorted(secrets, key=len, reverse=True):
            text = text.replace(secret, "[hidden]")
        return text

    def __repr__(self) -> str:
        return f"ClientProperties({', '.join(sorted(self._values))})"


def variable_for(name: str) -> str:
    """The environment variable that sets a property."""
    return ENVIRONMENT_PREFIX + name.upper().replace("_", "__").replace(".", "_")


def _flatten(table: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    """TOML reads an unquoted `sasl.username` as a table within a table."""
    for key, value in table.items():
        name = f"{prefix}{key}".lower()
        if not _NAME.fullmatch(name):
            # The rest may be a value that was pasted along with the name.
            start = re.split(r"[^a-z0-9_.]", name)[0]
            raise ConfigError(f"The Kafka property name that starts with {start!r} is not valid")
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{name}.")
        elif isinstance(value, bool):
            yield name, str(value).lower()
        elif isinstance(value, str | int | float | os.PathLike):
            yield name, str(value)
        else:
            raise ConfigError(f"Kafka property {name} must be text, a number or a boolean")


def _check_guarantee(values: Mapping[str, str]) -> None:
    for name, (harmless, reason) in _RESERVED.items():
        if name in values and values[name].lower() not in harmless:
            can = f"can only be {harmless[0]}" if harmless else "cannot be set"
            raise ConfigError(f"Kafka property {name} {can}: {reason}")
    if "cooperative" in values.get("partition.assignment.strategy", "").lower():
        raise ConfigError(
            "Kafka property partition.assignment.strategy cannot be cooperative: "
            "a worker gives up all its partitions at each rebalance"
        )
    if values.get("retries") == "0":
        raise ConfigError("Kafka property retries cannot be 0: transactions rely on retries")
    in_flight = "max.in.flight.requests.per.connection"
    if values.get(in_flight, "5") not in ("1", "2", "3", "4", "5"):
        raise ConfigError(f"Kafka property {in_flight} must be 1 to 5, or records lose their order")


def _check_security(values: Mapping[str, str]) -> None:
    """Both clients ignore TLS and SASL properties that the protocol does not call for."""
    protocol = values.get("security.protocol", "PLAINTEXT").upper()
    if protocol not in _PROTOCOLS:
        raise ConfigError(
            f"Kafka property security.protocol must be one of {', '.join(_PROTOCOLS)}"
        )
    if "sasl.jaas.config" in values:
        raise ConfigError(
            "Kafka property sasl.jaas.config is for Java: set sasl.username and sasl.password"
        )
    for name in values:
        layer = name.partition(".")[0].upper()
        if layer in ("SSL", "SASL") and layer not in protocol.split("_"):
            raise ConfigError(
                f"Kafka property {name} has no effect while security.protocol is {protocol}: "
                f"set security.protocol to {'SSL or ' if layer == 'SSL' else ''}SASL_SSL"
            )
    if protocol.startswith("SASL"):
        needed = ["sasl.mechanism"]
        if values.get("sasl.mechanism", "").upper().startswith(("PLAIN", "SCRAM")):
            needed += ["sasl.username", "sasl.password"]
        for name in needed:
            if name not in values:
                raise ConfigError(
                    f"{protocol} needs Kafka property {name}: "
                    f"set it under [kafka] in the config file, or as {variable_for(name)}"
                )
