import pytest

from stream_scale.errors import ConfigError
from stream_scale.kafka.clients.kafka_python.settings import keywords
from stream_scale.kafka.clients.properties import ClientProperties


def test_librdkafkas_spelling_reaches_the_right_keyword():
    properties = ClientProperties(
        {
            "compression.codec": "none",
            "fetch.wait.max.ms": 7,
            "check.crcs": False,
            "max.block.ms": 900,
            "socket.timeout.ms": 8000,
        }
    )
    consumer, producer = keywords(properties)["consumer"], keywords(properties)["producer"]
    assert (consumer["fetch_max_wait_ms"], consumer["check_crcs"]) == (7, False)
    assert (producer["compression_type"], producer["max_block_ms"]) == (None, 900)
    assert consumer["request_timeout_ms"] == producer["request_timeout_ms"] == 8000


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("enable_auto_commit", True),
        ("enable.auto_commit", True),
        ("value.deserializer", "json"),
        ("queued.min.messages", 5),
        ("session.timeout.ms", "soon"),
    ],
)
def test_what_it_cannot_use_is_refused_by_name(name, value):
    with pytest.raises(ConfigError, match=name):
        keywords(ClientProperties({name: value}))
