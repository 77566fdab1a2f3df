"""Finding topics, and creating those that we write to."""

import time
from collections.abc import Mapping

from stream_scale.kafka.clients.protocol import LARGEST_MESSAGE, Client, Topic
from stream_scale.kafka.errors import KafkaError, StateError, TransientError

_DEFAULT_LIMIT = 1_048_588
# Only closed segments are compacted, so small ones keep a restore short.
_COMPACTED = {
    "cleanup.policy": "compact",
    "segment.bytes": str(50 << 20),
    "segment.ms": "600000",
    "max.message.bytes": str(_DEFAULT_LIMIT),
}
_SETTLING_SECONDS = 15
_BATCH_FRAMING = 128  # Bytes that the protocol adds to a message that travels alone.


def require(client: Client, topic: str) -> Topic:
    """Describe a topic that has to exist."""
    found = client.describe(topic)
    if found is None:
        raise KafkaError(f"topic {topic} does not exist")
    return found


def ensure(
    client: Client, topic: str, partitions: int, config: Mapping[str, str] | None = None
) -> Topic:
    """Describe a topic, after creating it if it is missing."""
    if found := client.describe(topic):
        return found
    client.create(topic, partitions, config or {})
    return _await_leaders(client, topic, 1)


def ensure_compacted(client: Client, topic: str, partitions: int) -> Topic:
    """Like `ensure`, for a topic that must keep each key for ever and have this many partitions."""
    found = ensure(client, topic, partitions, _COMPACTED)
    policy = client.config(topic).get("cleanup.policy", "compact")
    if policy != "compact":
        raise StateError(
            f"topic {topic} has cleanup.policy={policy}, so Kafka would delete what is stored "
            "there. If it holds nothing else, run: kafka-configs.sh --bootstrap-server HOST:PORT "
            f"--alter --topic {topic} --add-config cleanup.policy=compact"
        )
    if found.partitions >= partitions:
        return found
    client.grow(topic, partitions)
    return _await_leaders(client, topic, partitions)


def size_limit(settings: Mapping[str, str]) -> int:
    """The most bytes of key, value and headers that a topic with these settings takes."""
    limit = int(settings.get("max.message.bytes", _DEFAULT_LIMIT))
    return min(limit, LARGEST_MESSAGE) - _BATCH_FRAMING


def _await_leaders(client: Client, topic: str, partitions: int) -> Topic:
    """New partitions are unknown, and then leaderless, for a moment."""
    deadline = time.monotonic() + _SETTLING_SECONDS
    cause = "it is not listed"
    while time.monotonic() < deadline:
        try:
            found = client.describe(topic)
            if found and found.partitions >= partitions:
                client.offsets(topic, range(found.partitions), "latest")
                return found
        except TransientError as error:
            cause = str(error)
        time.sleep(0.05)
    raise TransientError(f"topic {topic} is not ready after {_SETTLING_SECONDS} s: {cause}")
