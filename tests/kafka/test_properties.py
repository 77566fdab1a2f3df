import tomllib

import pytest

from stream_scale.errors import ConfigError
from stream_scale.kafka.clients.properties import ClientProperties, variable_for

LOGIN = {
    "security.protocol": "SASL_SSL",
    "sasl.mechanism": "PLAIN",
    "sasl.username": "scaler",
    "sasl.password": "tangerine-42",
}


def test_quoted_and_unquoted_toml_keys_mean_the_same():
    quoted = tomllib.loads('"linger.ms" = 5\n"socket.keepalive.enable" = true')
    bare = tomllib.loads("linger.ms = 5\nsocket.keepalive.enable = true")
    expected = {"linger.ms": "5", "socket.keepalive.enable": "true"}
    assert ClientProperties(quoted).for_role("producer") == expected
    assert ClientProperties(bare).for_role("producer") == expected


def test_the_environment_wins_over_the_file_under_any_alias(monkeypatch):
    monkeypatch.setenv("STREAM_SCALE_KAFKA_COMPRESSION_CODEC", "zstd")
    monkeypatch.setenv("STREAM_SCALE_KAFKA_LOG__LEVEL", "3")
    monkeypatch.setenv("STREAM_SCALE_KAFKA_CLIENT_RACK", "")
    properties = ClientProperties({"compression.type": "lz4"})
    assert properties.for_role("producer") == {"compression.type": "zstd", "log_level": "3"}


def test_each_role_gets_only_its_own():
    properties = ClientProperties({"linger.ms": 1, "session.timeout.ms": 9000, "client.id": "a"})
    assert set(properties.for_role("consumer")) == {"session.timeout.ms", "client.id"}
    assert set(properties.for_role("producer")) == {"linger.ms", "client.id"}
    assert set(properties.for_role("admin")) == {"client.id"}


@pytest.mark.parametrize(
    ("name", "value", "named"),
    [
        ("acks", 1, "acks"),
        ("request.required.acks", 0, "acks"),
        ("enable.auto.commit", True, "enable.auto.commit"),
        ("Enable.Idempotence", "False", "enable.idempotence"),
        ("isolation.level", "read_uncommitted", "isolation.level"),
        ("auto.offset.reset", "latest", "auto.offset.reset"),
        ("transactional.id", "shared", "transactional.id"),
        ("group.id", "other", "group.id"),
        ("metadata.broker.list", "127.0.0.1:1", "bootstrap.servers"),
        ("max.in.flight", 6, "max.in.flight"),
        ("group.protocol", "consumer", "group.protocol"),
        ("partition.assignment.strategy", "cooperative-sticky", "partition.assignment.strategy"),
        ("retries", 0, "retries"),
    ],
)
def test_what_would_break_the_guarantee_is_refused_by_name(name, value, named):
    with pytest.raises(ConfigError, match=named):
        ClientProperties({name: value})


def test_the_environment_is_checked_too(monkeypatch):
    monkeypatch.setenv("STREAM_SCALE_KAFKA_ACKS", "0")
    with pytest.raises(ConfigError, match="acks"):
        ClientProperties()


def test_a_value_that_agrees_with_ours_is_accepted_and_overrides_nothing():
    properties = ClientProperties({"acks": "all", "isolation.level": "read_committed"})
    assert properties.for_role("consumer") == properties.for_role("producer") == {}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"ssl.ca.location": "ca.pem"}, "no effect while security.protocol is PLAINTEXT"),
        (LOGIN | {"security.protocol": "ssl"}, "no effect while security.protocol is SSL"),
        ({"security.protocol": "SASL_SSL"}, "needs Kafka property sasl.mechanism"),
        (dict(list(LOGIN.items())[:3]), "STREAM_SCALE_KAFKA_SASL_PASSWORD"),
        (LOGIN | {"security.protocol": "tangerine-42"}, "must be one of"),
        ({"sasl.jaas.config": 'password="tangerine-42";'}, "set sasl.username"),
        ({"sasl.password=tangerine-42": ""}, "starts with 'sasl.password'"),
        (LOGIN | {"sasl.password": ["tangerine-42"]}, "must be text"),
    ],
)
def test_half_set_security_is_refused_without_showing_the_secret(given, message):
    with pytest.raises(ConfigError, match=message) as refusal:
        ClientProperties(given)
    assert "tangerine" not in str(refusal.value)


def test_secrets_stay_out_of_the_repr_and_of_redacted_text():
    properties = ClientProperties(LOGIN | {"ssl.key.password": "tangerine"})
    assert "tangerine" not in repr(properties)
    assert properties.redact("scaler: tangerine-42, tangerine") == "scaler: [hidden], [hidden]"


@pytest.mark.parametrize("service", ["", "BOOTSTRAP_", "0_"])
def test_what_kubernetes_sets_for_a_service_is_ignored(monkeypatch, service):
    links = ["SERVICE_HOST", "SERVICE_PORT", "SERVICE_PORT_TCP_CLIENTS", "PORT", "PORT_9092_TCP"]
    for link in [*links, *(f"PORT_9092_TCP_{part}" for part in ("ADDR", "PORT", "PROTO"))]:
        monkeypatch.setenv(f"STREAM_SCALE_KAFKA_{service}{link}", "tcp://127.0.0.1:9092")
    for name, value in {**LOGIN, "sasl.kerberos.service.name": "kafka"}.items():
        monkeypatch.setenv(variable_for(name), value)
    assert ClientProperties().for_role("admin") == {**LOGIN, "sasl.kerberos.service.name": "kafka"}
