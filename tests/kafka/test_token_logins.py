"""OAUTHBEARER against a broker that ends each session with its token, and Amazon MSK's IAM."""

import base64
import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import ProxyHandler, build_opener

import pytest
from kafka.net.sasl import get_sasl_mechanism

import stream_scale as ss
from stream_scale.errors import ConfigError
from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.clients.kafka_python.settings import keywords
from stream_scale.kafka.clients.properties import ClientProperties
from stream_scale.kafka.errors import KafkaError, TransientError
from tests.support.clients import Session, outgoing, read_to, values_of
from tests.support.topics import Topics

LOGIN = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "OAUTHBEARER"}
IAM = {"security.protocol": "SASL_SSL", "sasl.mechanism": "AWS_MSK_IAM"}


@pytest.fixture(scope="module")
def guarded(new_broker):
    module = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
    properties = {
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        "connections.max.reauth.ms": 600_000,
        "listener.name.sasl_plaintext.oauthbearer.sasl.jaas.config": (
            f'{module} required unsecuredLoginStringClaim_sub="broker";'
        ),
    }
    with new_broker(properties, ["SASL_PLAINTEXT"]) as broker:
        yield broker


def web_token(**claims):
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts) + "."


class TokenServer(HTTPServer):
    """Gives unsigned tokens that last `life` seconds."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), TokenHandler)
        self.url, self.life, self.issued = f"http://127.0.0.1:{self.server_port}/token", 600, []

    def callback(self, _config):
        with build_opener(ProxyHandler({})).open(self.url, b"grant_type=client_credentials") as got:
            answer = json.load(got)
        return answer["access_token"], time.time() + answer["expires_in"]


class TokenHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        now, life = int(time.time()), self.server.life
        self.server.issued.append(token := web_token(sub="scaler", iat=now, exp=now + life + 1))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"access_token": token, "expires_in": life}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def tokens():
    with TokenServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def scaled_through(broker, **connection):
    topics = Topics(broker.servers)
    source, sink = topics.create(), topics.name()
    topics.write(source, [{"a": 0}, {"a": 2}])
    raw, scaled = (f"kafka://{broker.addresses['SASL_PLAINTEXT']}/{t}" for t in (source, sink))
    frozen = ss.fit(raw, ss.StandardScaler(), **connection).freeze()
    ss.transform(raw, scaled, frozen, until_end=True, **connection)
    return topics.records(sink)


def test_a_callback_logs_a_job_in(guarded, tokens, client_name, caplog):
    caplog.set_level("DEBUG")
    properties = LOGIN | {"oauth_cb": tokens.callback}
    assert scaled_through(guarded, client=client_name, properties=properties) == [
        {"a": -1.0},
        {"a": 1.0},
    ]
    assert not any(token in caplog.text for token in tokens.issued)


def test_client_credentials_need_no_callback(guarded, tokens):
    oidc = {
        "method": "oidc",
        "client.id": "a",
        "client.secret": "b",
        "token.endpoint.url": tokens.url,
    }
    properties = LOGIN | {"sasl.oauthbearer": oidc}
    assert scaled_through(guarded, properties=properties) == [{"a": -1.0}, {"a": 1.0}]


def test_handles_outlive_their_tokens(guarded, tokens, client_name):
    tokens.life, topic = 3, Topics(guarded.servers).create()
    servers = guarded.addresses["SASL_PLAINTEXT"]
    with Session(client_name, servers, LOGIN | {"oauth_cb": tokens.callback}) as session:
        reader, producer = session.reader(topic, {0: 0}), session.producer()
        for number, wait in enumerate([0, 5]):
            time.sleep(wait)
            producer.send(outgoing(topic, [b"%d" % number]))
            producer.flush()
            assert values_of(read_to(reader, {0: number + 1})) == [b"%d" % number]
    assert len(tokens.issued) >= 2


def test_a_token_that_is_refused_is_named_and_not_shown(guarded, client_name):
    expired = web_token(sub="scaler", iat=1000, exp=2000)
    properties = LOGIN | {"oauth_cb": lambda _: (expired, time.time() + 60)}
    with pytest.raises(KafkaError, match=r"cannot log in.*invalid_token") as raised:
        Session(client_name, guarded.addresses["SASL_PLAINTEXT"], properties)
    assert not isinstance(raised.value, TransientError)
    assert expired not in str(raised.value)


def failing(_config):
    raise OSError("secret=tangerine")


@pytest.mark.parametrize(
    ("callback", "message"),
    [
        (failing, "oauth_cb gave no token: OSError"),
        (lambda _: "tangerine", "must return a token and its expiry"),
        (lambda _: ("tangerine", 3600), "in seconds since the epoch"),
        (lambda _: ("tangerine", time.time() * 1000), "in seconds since the epoch"),
        ("tangerine", "takes a Python function"),
    ],
)
def test_a_callback_that_gives_no_token_is_named(guarded, client_name, callback, message):
    with pytest.raises(ss.Error, match=message) as raised:
        Session(client_name, guarded.addresses["SASL_PLAINTEXT"], LOGIN | {"oauth_cb": callback})
    assert "tangerine" not in str(raised.value)


@pytest.fixture
def aws(monkeypatch, tmp_path):
    """No settings of this machine, and no look at an instance's metadata service."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    return monkeypatch.setenv


def test_amazons_login_says_what_it_lacks_and_then_signs(aws):
    with pytest.raises(ConfigError, match="AWS_DEFAULT_REGION"):
        keywords(ClientProperties(IAM))
    aws("AWS_DEFAULT_REGION", "eu-west-1")
    with pytest.raises(ConfigError, match="no AWS credentials"):
        keywords(ClientProperties(IAM))
    aws("AWS_ACCESS_KEY_ID", "example")
    aws("AWS_SECRET_ACCESS_KEY", "tangerine")
    chosen = keywords(ClientProperties(IAM))["consumer"]
    login = get_sasl_mechanism(chosen["sasl_mechanism"])(host="broker.example", **chosen)
    credential = json.loads(login.auth_bytes())["x-amz-credential"]
    assert credential.startswith("example/")
    assert credential.endswith("/eu-west-1/kafka-cluster/aws4_request")


def test_confluent_kafka_refuses_amazons_login(guarded):
    with (
        pytest.raises(ConfigError, match="use --client kafka-python"),
        Connection("confluent-kafka", IAM).open(guarded.servers),
    ):
        pass
