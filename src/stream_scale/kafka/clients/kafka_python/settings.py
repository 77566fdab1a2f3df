"""kafka-python's keyword arguments, from our needs and the properties in librdkafka's spelling."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from stream_scale.kafka.clients.kafka_python.security import TLS_PROPERTIES, security_keywords
from stream_scale.kafka.clients.properties import (
    MSK_IAM,
    ClientProperties,
    Role,
    UnknownPropertyError,
)
from stream_scale.kafka.clients.protocol import (
    BATCH_BYTES,
    CODECS,
    HEARTBEAT_MS,
    LARGEST_MESSAGE,
    SESSION_TIMEOUT_MS,
    TIMEOUT,
    TRANSACTION_TIMEOUT_MS,
)

TIMEOUT_MS = int(TIMEOUT * 1000)
LIBRARY_CLASSES: dict[Role, Any] = {
    "admin": KafkaAdminClient,
    "consumer": KafkaConsumer,
    "producer": KafkaProducer,
}

_OURS = {
    "client_id": "stream-scale",
    "bootstrap_timeout_ms": TIMEOUT_MS,
    "metadata_max_age_ms": 5000,
    "metrics_enabled": False,
    "reconnect_backoff_max_ms": 1000,
    "retry_backoff_ms": 20,
    # Consumers
    "auto_offset_reset": "none",
    "enable_auto_commit": False,
    "isolation_level": "read_committed",
    "fetch_max_bytes": 10 << 20,  # From all brokers together.
    "max_partition_fetch_bytes": 5 << 19,
    "fetch_max_wait_ms": 100,
    "heartbeat_interval_ms": HEARTBEAT_MS,
    "session_timeout_ms": SESSION_TIMEOUT_MS,
    # Producers
    "enable_idempotence": True,
    "max_block_ms": TRANSACTION_TIMEOUT_MS,
    "max_request_size": LARGEST_MESSAGE,
    "transaction_timeout_ms": TRANSACTION_TIMEOUT_MS,
}
_KNOWN = {
    keyword: default
    for library_class in LIBRARY_CLASSES.values()
    for keyword, default in library_class.DEFAULT_CONFIG.items()
}


def _one_of(choices: Mapping[str, object]) -> Callable[[str], object]:
    return lambda text: choices[text.lower()]


_boolean = _one_of({"true": True, "false": False})
_assignor = _one_of({"range": RangePartitionAssignor, "roundrobin": RoundRobinPartitionAssignor})
_codec = _one_of({name: name for name in CODECS} | {"none": None})
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "GSSAPI", "OAUTHBEARER", MSK_IAM)
_mechanism = _one_of({name.lower(): name for name in _MECHANISMS})

# Any other number or boolean has the same name in both libraries, but for dots and underscores.
_TRANSLATED: dict[str, tuple[str, Callable[[str], object]]] = {
    "client.dns.lookup": ("client_dns_lookup", str),
    "client.id": ("client_id", str),
    "client.rack": ("client_rack", str),
    "compression.type": ("compression_type", _codec),
    "fetch.wait.max.ms": ("fetch_max_wait_ms", int),
    "group.instance.id": ("group_instance_id", str),
    "message.max.bytes": ("max_request_size", int),
    "partition.assignment.strategy": (
        "partition_assignment_strategy",
        lambda text: [_assignor(name.strip()) for name in text.split(",")],
    ),
    "proxy.url": ("proxy_url", str),
    "queue.buffering.max.messages": ("queue_limit", int),
    "sasl.kerberos.principal": ("sasl_kerberos_name", str),
    "sasl.kerberos.service.name": ("sasl_kerberos_service_name", str),
    "sasl.mechanism": ("sasl_mechanism", _mechanism),
    "sasl.password": ("sasl_plain_password", str),
    "sasl.username": ("sasl_plain_username", str),
    "security.protocol": ("security_protocol", str.upper),
    "socket.timeout.ms": ("request_timeout_ms", int),
    "topic.metadata.refresh.interval.ms": ("metadata_max_age_ms", int),
}


def keywords(properties: ClientProperties) -> dict[Role, dict[str, Any]]:
    """The arguments for each role's class. A property that kafka-python lacks is refused."""
    security = security_keywords(properties)
    return {role: _plain_keywords(properties, role) | security for role in LIBRARY_CLASSES}


def check_known(properties: ClientProperties) -> None:
    """Raise `UnknownPropertyError` unless kafka-python does with these what librdkafka would."""
    for role in LIBRARY_CLASSES:
        _plain_keywords(properties, role)
    if properties.mechanism == "GSSAPI":
        raise UnknownPropertyError("finds Kerberos tickets in a way of its own")
    if properties.for_role("admin").get("ssl.ca.location") == "probe":
        raise UnknownPropertyError("cannot probe for ssl.ca.location")


def _plain_keywords(properties: ClientProperties, role: Role) -> dict[str, Any]:
    given, defaults = properties.for_role(role), LIBRARY_CLASSES[role].DEFAULT_CONFIG
    translated = (_translate(*item) for item in given.items() if item[0] not in TLS_PROPERTIES)
    chosen = {name: value for name, value in (_OURS | dict(translated)).items() if name in defaults}
    if properties.mechanism == "OAUTHBEARER" and not properties.tokens:
        raise UnknownPropertyError("takes OAUTHBEARER tokens only from oauth_cb")
    effective = defaults | chosen
    waited = effective["request_timeout_ms"] + effective.get("linger_ms", 0)
    for name in ("connections.max.idle.ms", "delivery.timeout.ms"):
        if name in given and effective.get(name.replace(".", "_"), math.inf) <= waited:
            raise UnknownPropertyError(f"needs {name} to be over {waited}, its time for a request")
    return chosen


class Packing(NamedTuple):
    """The properties that we apply ourselves, since we pack the batches."""

    compression: str | None
    batch_bytes: int
    largest_message: int
    queue_limit: float

    @classmethod
    def of(cls, properties: ClientProperties) -> Self:
        given = properties.for_role("producer")
        largest = int(given.get("message.max.bytes", LARGEST_MESSAGE))
        return cls(
            given.get("compression.type", "").lower() or None,
            min(int(given.get("batch.size", BATCH_BYTES)), largest),
            largest,
            float(given.get("queue.buffering.max.messages", "inf")),
        )


def _translate(name: str, text: str) -> tuple[str, object]:
    keyword = name.replace(".", "_")
    if name in _TRANSLATED:
        keyword, parse = _TRANSLATED[name]
    elif "_" not in name and isinstance(default := _KNOWN.get(keyword), int | float):
        parse = _boolean if isinstance(default, bool) else int
    else:
        raise UnknownPropertyError(f"has no property {name}")
    try:
        return keyword, parse(text)
    except (KeyError, ValueError):
        raise UnknownPropertyError(f"cannot use the value of Kafka property {name}") from None
