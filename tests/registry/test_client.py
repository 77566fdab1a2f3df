import pytest
from confluent_kafka.schema_registry import Schema

import stream_scale as ss
from stream_scale.jobs import Formats
from stream_scale.records.batch import Messages
from stream_scale.records.codec import TryAgain
from tests.support.codecs import Coder
from tests.support.schemas import halving, record


@pytest.fixture
def value(serdes):
    return serdes.writer(record(a="int"))({"a": 1})


@pytest.mark.parametrize("outage", [500, 503, 429, "hang up"])
def test_in_an_outage_nothing_is_learned_and_nothing_is_bad(registry, serdes, codec, value, outage):
    scaler, newer = ss.StandardScaler(), serdes.writer(record(a="long"))({"a": 3})
    codec.learn_transform(scaler, [value])
    registry.outage = outage
    assert not codec.learn_transform(scaler, [value]).bad
    with pytest.raises(TryAgain):
        codec.learn_transform(scaler, [value, newer])
    assert scaler.records == 2
    registry.outage = None
    assert not codec.learn_transform(scaler, [value, newer]).bad


def test_a_login_comes_from_the_table_or_the_environment(registry, value, monkeypatch):
    registry.login = "me:secret"

    def transform(login):
        formats = Formats(registry=registry.url, registry_client={"basic.auth.user.info": login})
        assert login not in repr(formats)
        return Coder(
            "scaled", registry=registry.url, registry_client=formats.registry_client
        ).transform(halving("a"), [value])

    with pytest.raises(ss.ConfigError, match="HTTP 401") as refusal:
        transform("me:hunter2")
    assert "hunter2" not in str(refusal.value)
    assert not transform("me:secret").bad
    monkeypatch.setenv("STREAM_SCALE_REGISTRY_BASIC_AUTH_USER_INFO", "me:secret")
    assert not transform("me:hunter2").bad


def test_the_variables_of_a_kubernetes_service_are_no_properties(registry, value, monkeypatch):
    for name in ("SERVICE_HOST", "PORT_8081_TCP", "HEADLESS_SERVICE_PORT", "INTERNAL_PORT"):
        monkeypatch.setenv(f"STREAM_SCALE_REGISTRY_{name}", "8081")
    assert not Coder("scaled", registry=registry.url).transform(halving("a"), [value]).bad


def test_a_mistaken_url_or_property_is_named(registry, value):
    with pytest.raises(ss.ConfigError, match="credentials") as refusal:
        Coder(registry=registry.url.replace("//", "//me:hunter2@"))
    assert "hunter2" not in str(refusal.value)
    with pytest.raises(ss.ConfigError, match="http://"):
        Coder(registry=registry.url.removeprefix("http://"))
    with pytest.raises(ss.ConfigError, match="timeuot"):
        Coder(registry=registry.url, registry_client={"timeuot": 1})
    with pytest.raises(ss.ConfigError, match="HTTP 404"):
        Coder(registry=f"{registry.url}/wrong").transform(halving("a"), [value])


def test_a_refused_schema_stops_the_job_unless_it_is_there_already(registry, codec, value):
    first = codec.transform(halving("a"), [value]).values
    registry.refusal = 409, {"error_code": 409, "message": "Schema is incompatible"}
    restarted = Coder("scaled", registry=registry.url)
    assert restarted.transform(halving("a"), [value]).values == first
    with pytest.raises(ss.ConfigError, match=r"'scaled-value'.*incompatible"):
        restarted.transform(halving("a", keep_raw=True), [value])


def test_the_subject_may_follow_the_record(registry, value):
    codec = Coder("scaled", registry=registry.url, subject="scaled-{record}")
    codec.transform(halving("a"), [value])
    assert len(registry.documents("scaled-plant.Reading")) == 1


def test_the_subject_tells_the_registry_which_context_an_id_is_in(registry, codec, value):
    codec.transform(halving("a"), [value])
    assert "/schemas/ids/1?subject=raw-value" in registry.requests


def test_the_schema_of_the_keys_is_registered_for_the_sink(registry, serdes, codec, value):
    number = serdes.client.register_schema("raw-key", Schema('"string"'))
    keys = [(7).to_bytes(8), number.to_bytes(5) + b"\2k", None]
    messages = Messages.of([value] * 3, keys=keys, source="raw", partition=0)
    codec.codec.read(messages, halving("a").selection)
    assert registry.subjects["scaled-key"] == [number]


@pytest.mark.parametrize(("status", "error"), [(401, ss.ConfigError), (503, TryAgain)])
def test_a_wrong_oauth_secret_is_no_outage(registry, value, status, error):
    word = "invalid_client" if status == 401 else "temporarily_unavailable"
    registry.answer = lambda *_: (status, {"error": word, "error_description": "hunter2"})
    login = {"credentials.source": "OAUTHBEARER", "client.id": "me", "client.secret": "hunter2"}
    login |= {"scope": "all", "issuer.endpoint.url": f"{registry.url}/token"}
    login |= {"logical.cluster": "c", "identity.pool.id": "p"}
    client = {f"bearer.auth.{name}": each for name, each in login.items()}
    with pytest.raises(error, match="token server") as refusal:
        Coder(registry=registry.url, registry_client=client).transform(halving("a"), [value])
    assert "hunter2" not in str(refusal.value)


def test_encryption_stops_the_job(registry, serdes, codec, value):
    rule = {"name": "hide", "kind": "TRANSFORM", "mode": "WRITEREAD", "type": "ENCRYPT"}
    registry.schemas[0]["ruleSet"] = {"domainRules": [rule]}
    with pytest.raises(ss.ConfigError, match="encryption"):
        codec.transform(halving("a"), [value])
