import kafka
import pytest
from kafka.producer.record_accumulator import RecordAccumulator

from stream_scale.errors import ConfigError
from stream_scale.kafka.clients import connection
from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.clients.kafka_python import private
from tests.support.commands import invoke

SASL = {"security.protocol": "SASL_SSL"}
LOGIN = {**SASL, "sasl.mechanisms": "PLAIN", "sasl.username": "u", "sasl.password": "tangerine"}


@pytest.fixture(autouse=True)
def nothing_said_yet():
    connection._say_once.cache_clear()


@pytest.mark.parametrize(
    "properties",
    [
        {},
        {**LOGIN, "session.timeout.ms": 45_000, "client.id": "a", "compression.type": "zstd"},
        {**SASL, "sasl.mechanism": "OAUTHBEARER", "oauth_cb": print},
    ],
)
def test_properties_that_both_know_get_kafka_python(properties, caplog):
    assert Connection(properties=properties).library == "kafka-python"
    assert not caplog.text


@pytest.mark.parametrize(
    ("properties", "named"),
    [
        ({"queued.min.messages": 5}, "queued.min.messages"),
        ({"linger.ms": 0.5}, "linger.ms"),
        ({"message.timeout.ms": 5000}, "delivery.timeout.ms"),
        ({"connections.max.idle.ms": 0}, "connections.max.idle.ms"),
        ({"security.protocol": "SSL", "ssl.keystore.password": "tangerine"}, "ssl.keystore"),
        ({"security.protocol": "SSL", "ssl.ca.location": "probe"}, "ssl.ca.location"),
        ({**SASL, "sasl.mechanism": "GSSAPI"}, "Kerberos"),
        ({**SASL, "sasl.mechanism": "OAUTHBEARER", "sasl.oauthbearer.method": "oidc"}, "method"),
    ],
)
def test_what_only_confluent_kafka_knows_runs_on_it(properties, named, caplog):
    assert [Connection(properties=properties).library for _ in range(2)] == ["confluent-kafka"] * 2
    said = [line for line in caplog.messages if "using confluent-kafka" in line and named in line]
    assert len(said) == 1
    assert "tangerine" not in caplog.text


def test_amazons_login_runs_on_kafka_python():
    assert (
        Connection(properties={**SASL, "sasl.mechanism": "aws_msk_iam"}).library == "kafka-python"
    )


def test_a_client_that_is_named_is_used(client_name):
    assert Connection(client_name, {"queued.min.messages": 5}).library == client_name


def test_a_command_goes_on_working_with_a_property_of_librdkafkas(
    topics, tmp_path, monkeypatch, caplog
):
    monkeypatch.setenv("STREAM_SCALE_KAFKA_SOCKET_KEEPALIVE_ENABLE", "true")
    topics.write(source := topics.create(), [{"a": 0}, {"a": 2}])
    result = invoke("fit", topics.url(source), "--scale=a=standard", "-o", tmp_path / "s.json")
    assert result.exit_code == 0
    assert "using confluent-kafka" in caplog.text


@pytest.mark.parametrize("version", ["2.2.15", "3.0.12", "3.1.0", "3.1.0.dev"])
def test_a_kafka_python_that_was_not_tested_is_refused(monkeypatch, version):
    monkeypatch.setattr(kafka, "__version__", version)
    with pytest.raises(ConfigError, match=r"pip install 'kafka-python>=3\.0\.13,<3\.1'"):
        private.check_library()


def test_a_private_name_that_is_gone_is_named(monkeypatch):
    monkeypatch.delattr(RecordAccumulator, "_tp_lock")
    with pytest.raises(ConfigError, match=r"has changed inside.*_tp_lock"):
        private.check_library()
