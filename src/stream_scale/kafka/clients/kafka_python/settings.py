"""kafka-python's keyword arguments, from our needs and the properties in librdkafka's spelling."""

import ssl
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from stream_scale.errors import ConfigError
from stream_scale.kafka.clients.properties import ClientProperties, Role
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
    "fetch_max_bytes": 8 << 20,
    "max_partition_fetch_bytes": 2 << 20,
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
_TLS = (
    "enable.ssl.certificate.verification",
    "ssl.ca.location",
    "ssl.ca.pem",
    "ssl.certificate.location",
    "ssl.cipher.suites",
    "ssl.crl.location",
    "ssl.endpoint.identification.algorithm",
    "ssl.key.location",
    "ssl.key.password",
)


def _one_of(choices: Mapping[str, object]) -> Callable[[str], object]:
    return lambda text: choices[text.lower()]


_boolean = _one_of({"true": True, "false": False})
_assignor = _one_of({"range": RangePartitionAssignor, "roundrobin": RoundRobinPartitionAssignor})
_codec = _one_of({name: name for name in CODECS} | {"none": None})
_mechanism = _one_of(
    {name.lower(): name for name in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "GSSAPI")}
)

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


def keywords(properties: ClientProperties, role: Role) -> dict[str, Any]:
    """The arguments for this role's class. A property that kafka-python lacks is refused."""
    given = properties.for_role(role)
    chosen = _OURS | dict(_translate(*item) for item in given.items() if item[0] not in _TLS)
    if given.get("security.protocol", "").upper().endswith("SSL"):
        chosen["ssl_context"] = _tls_context(given)
    accepted = LIBRARY_CLASSES[role].DEFAULT_CONFIG
    return {keyword: value for keyword, value in chosen.items() if keyword in accepted}


class Packing(NamedTuple):
    """The properties that we apply ourselves, since we pack the batches. No codec means none set."""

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
        raise ConfigError(
            f"kafka-python has no property {name}: spell it as librdkafka does, leave it out, "
            "or use --client confluent-kafka"
        )
    try:
        return keyword, parse(text)
    except (KeyError, ValueError):
        raise ConfigError(f"kafka-python cannot use the value of Kafka property {name}") from None


def _tls_context(given: Mapping[str, str]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if given.get("ssl.endpoint.identification.algorithm", "").lower() == "none":
        context.check_hostname = False
    if given.get("enable.ssl.certificate.verification", "").lower() == "false":
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if not given.keys() & {"ssl.ca.location", "ssl.ca.pem"}:
        context.load_default_certs()
    for name in given.keys() & _TLS:
        try:
            _apply_tls(context, name, given)
        except (OSError, ValueError) as error:
            also = " with its key and ssl.key.password" if "certificate" in name else ""
            raise ConfigError(f"Kafka property {name} cannot be used{also}: {error}") from None
    return context


def _apply_tls(context: ssl.SSLContext, name: str, given: Mapping[str, str]) -> None:
    value = given[name]
    match name:
        case "ssl.ca.location" if Path(value).is_dir():
            context.load_verify_locations(capath=value)
        case "ssl.ca.location":
            context.load_verify_locations(value)
        case "ssl.ca.pem":
            context.load_verify_locations(cadata=value)
        case "ssl.crl.location":
            context.load_verify_locations(value)
            context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
        case "ssl.cipher.suites":
            context.set_ciphers(value)
        case "ssl.certificate.location":
            # With no password at all, OpenSSL would wait for one on the terminal.
            password = given.get("ssl.key.password", "")
            context.load_cert_chain(value, given.get("ssl.key.location"), password)
