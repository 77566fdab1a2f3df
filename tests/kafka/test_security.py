"""Both clients against a broker that demands SASL over TLS, or a client certificate."""

import json
import logging
import os
import time

import pytest
from confluent_kafka.admin import (
    AclBinding,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from stream_scale.errors import ConfigError
from stream_scale.kafka.clients.kafka_python.sockets import FrameReader
from stream_scale.kafka.errors import KafkaError, TransientError
from tests.support.certificates import write_identity
from tests.support.clients import Session
from tests.support.commands import refusal, run
from tests.support.topics import Topics
from tests.support.workers import Command

PASSWORD, WRONG, KEY_PASSWORD = "tangerine-right", "tangerine-wrong", "tangerine-key"
LOGIN_MODULE = "org.apache.kafka.common.security.{}LoginModule required {};"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    write_identity(folder, "broker")
    write_identity(folder, "client", KEY_PASSWORD)
    write_identity(folder, "stranger", host="127.0.0.2")
    return folder


@pytest.fixture(scope="module")
def secure(new_broker, keys):
    properties = {
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": LOGIN_MODULE.format(
            "plain.Plain", f'user_scaler="{PASSWORD}" user_limited="{PASSWORD}"'
        ),
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": LOGIN_MODULE.format(
            "scram.Scram", ""
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:scaler;User:CN=client",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": keys / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": keys / "client.crt",
        "listener.name.ssl.ssl.keystore.location": keys / "stranger.pem",
        "listener.name.ssl.ssl.client.auth": "required",
    }
    with new_broker(properties, ["SASL_SSL", "SSL"]) as broker:
        scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        user = UserScramCredentialUpsertion("scaler", scram, PASSWORD.encode())
        topics = Topics(broker.servers)
        topics.admin.alter_user_scram_credentials([user])["scaler"].result()
        yield broker


@pytest.fixture
def login(keys):
    return {
        "security.protocol": "SASL_SSL",
        "ssl.ca.location": str(keys / "broker.crt"),
        "sasl.mechanism": "PLAIN",
        "sasl.username": "scaler",
        "sasl.password": PASSWORD,
    }


@pytest.fixture
def certified(keys):
    return {
        "security.protocol": "ssl",
        "ssl.ca.pem": (keys / "stranger.crt").read_text(),
        "ssl.endpoint.identification.algorithm": "none",
        "ssl.certificate.location": keys / "client.crt",
        "ssl.key.location": keys / "client.key",
        "ssl.key.password": KEY_PASSWORD,
    }


def write_config(path, properties):
    path.write_text(
        "[kafka]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in properties.items())
    )
    return path


def test_the_whole_path_runs_and_the_password_is_nowhere(secure, login, client_name, tmp_path):
    topics = Topics(secure.servers)
    source, sink, snapshots, group = topics.create(), topics.name(), topics.name(), topics.name()
    topics.write(source, [{"a": 0}, b"bad", {"a": 2}])
    environment = {"STREAM_SCALE_KAFKA_SASL_PASSWORD": login.pop("sasl.password")}
    config = write_config(tmp_path / "c.toml", login)
    raw, scaled = (f"kafka://{secure.addresses['SASL_SSL']}/{name}" for name in (source, sink))
    seen = b""
    for job in [
        ("fit", raw, "--scale", "a=standard", "--group", group, "--until-end"),
        ("freeze", raw, "--group", group, "--publish", snapshots, "-o", tmp_path / "s.json"),
        (
            "transform",
            raw,
            scaled,
            "--snapshot",
            snapshots,
            "--follow",
            "--until-end",
            "--workers=2",
        ),
    ]:
        options = "--config", config, "--client", client_name, "--log-level", "debug"
        with Command(*job, *options, env=environment) as command:
            command.finish()
            seen += command.log.encode()
    assert topics.records(sink) == [{"a": -1.0}, {"a": 1.0}]
    for topic in (sink, f"{sink}.dlq"):
        seen += repr([(each.value(), each.headers()) for each in topics.read(topic)]).encode()
    assert b"tangerine" not in seen + (tmp_path / "s.json").read_bytes()


def allow(topics, kind, prefix, *operations):
    grants = [
        AclBinding(kind, prefix, "PREFIXED", "User:limited", "*", operation, "ALLOW")
        for operation in operations
    ]
    for granted in topics.admin.create_acls(grants).values():
        granted.result()


def test_the_documented_permissions_are_enough_and_a_missing_one_is_named(
    secure, login, client_name, tmp_path
):
    topics = Topics(secure.servers)
    source, sink, snapshots, group = topics.create(), topics.name(), topics.name(), topics.name()
    topics.write(source, [{"a": 0}, {"a": 2}])
    config = write_config(tmp_path / "c.toml", login | {"sasl.username": "limited"})
    options = "--config", config, "--client", client_name
    raw, scaled = (f"kafka://{secure.addresses['SASL_SSL']}/{name}" for name in (source, sink))
    fit = "fit", raw, "--scale", "a=standard", *options
    learn = "transform", raw, scaled, "--learn", *fit[2:], "--group", group, "--until-end"
    assert "authorization" in refusal(*fit, "-o", tmp_path / "s.json").lower()
    allow(topics, "TOPIC", source, "READ", "DESCRIBE_CONFIGS")
    run(*fit, "-o", tmp_path / "s.json")
    allow(topics, "TOPIC", sink, "WRITE", "DESCRIBE_CONFIGS", "CREATE")
    for name in (f"{group}.state", snapshots):
        allow(topics, "TOPIC", name, "READ", "WRITE", "DESCRIBE_CONFIGS", "CREATE")
    assert "group" in refusal(*learn).lower()
    allow(topics, "GROUP", group, "READ")
    assert "transactional" in refusal(*learn).lower()
    for prefix in (f"{group}.", f"{snapshots}.publisher"):
        allow(topics, "TRANSACTIONAL_ID", prefix, "WRITE")
    run(*learn)
    run("freeze", raw, "--group", group, "--publish", snapshots, *options)
    assert len(topics.read(sink)) == 2


def test_scram_logs_in_and_a_hosts_debug_log_gets_no_password(secure, login, client_name, caplog):
    caplog.set_level(logging.DEBUG)
    for mechanism in ("SCRAM-SHA-512", "PLAIN"):
        given = login | {"sasl.mechanism": mechanism}
        with Session(client_name, secure.addresses["SASL_SSL"], given) as session:
            assert session.client.describe("missing") is None
    assert "tangerine" not in caplog.text


def test_a_client_certificate_with_a_locked_key_logs_in(secure, certified, client_name):
    with Session(client_name, secure.addresses["SSL"], certified) as session:
        assert session.client.describe("missing") is None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sasl.password": WRONG}, "invalid username or password"),
        ({"sasl.password": WRONG, "sasl.mechanism": "SCRAM-SHA-512"}, "invalid credentials"),
        ({"ssl.ca.location": "stranger.crt"}, "certificate verify failed"),
    ],
    ids=["password", "SCRAM password", "untrusted certificate"],
)
def test_a_refusal_is_final_and_names_its_cause(
    secure, login, keys, client_name, change, cause, monkeypatch
):
    monkeypatch.chdir(keys)
    with pytest.raises(KafkaError, match=f"(?i){cause}") as raised:
        Session(client_name, secure.addresses["SASL_SSL"], login | change)
    assert not isinstance(raised.value, TransientError)
    assert "tangerine" not in str(raised.value)


def test_a_busy_kafka_python_still_hears_why_its_login_failed(secure, login, monkeypatch):
    """The broker's answer and its hang-up then arrive in one read."""
    receive = FrameReader.receive

    def late(reader):
        time.sleep(0.3)
        return receive(reader)

    monkeypatch.setattr(FrameReader, "receive", late)
    with pytest.raises(KafkaError, match="Invalid username or password"):
        Session("kafka-python", secure.addresses["SASL_SSL"], login | {"sasl.password": WRONG})


def test_a_certificate_for_another_host_is_refused_by_default(secure, certified, client_name):
    del certified["ssl.endpoint.identification.algorithm"]
    with pytest.raises(KafkaError, match="certificate verify failed"):
        Session(client_name, secure.addresses["SSL"], certified)


def test_a_wrong_password_ends_the_command_with_one_line(secure, login, client_name, tmp_path):
    config = write_config(tmp_path / "c.toml", login | {"sasl.password": WRONG})
    url = f"kafka://{secure.addresses['SASL_SSL']}/any"
    with Command("history", url, "--config", config, "--client", client_name) as command:
        assert command.process.wait(60) == 2
        (line,) = command.log.splitlines()
    assert "Invalid username or password" in line


def test_forgetting_tls_points_to_the_protocol(secure, client_name):
    with pytest.raises(KafkaError, match=r"security\.protocol"):
        Session(client_name, secure.addresses["SASL_SSL"])


def test_a_missing_client_certificate_is_named(secure, certified, client_name):
    anonymous = {k: v for k, v in certified.items() if not k.startswith(("ssl.key", "ssl.cert"))}
    with pytest.raises(KafkaError, match=r"(?i)certificate"):
        Session(client_name, secure.addresses["SSL"], anonymous)


@pytest.mark.parametrize(
    "change", [{"ssl.key.password": WRONG}, {"ssl.certificate.location": os.devnull}]
)
def test_a_key_that_cannot_be_loaded_is_named(secure, certified, client_name, change):
    with pytest.raises(ConfigError, match=r"ssl\.(key|certificate)\.location") as raised:
        Session(client_name, secure.addresses["SSL"], certified | change)
    assert "tangerine" not in str(raised.value)
