"""Finding topics, and creating those that we write to."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

from stream_scale.kafka.clients.protocol import Client, Topic
from stream_scale.kafka.errors import KafkaError, StateError, TransientError
from stream_scale.kafka.topic_rules import DEFAULT_LIMIT, TopicRules

log = logging.getLogger(__name__)

TopicConfig = Mapping[str, str]
_SAFETY = ("min.insync.replicas", "unclean.leader.election.enable")
_CONTENT = (
    "cleanup.policy",
    "delete.retention.ms",
    "max.compaction.lag.ms",
    "min.compaction.lag.ms",
    "retention.bytes",
    "retention.ms",
)
_FORM = (
    "compression.type",
    "max.message.bytes",
    "message.timestamp.after.max.ms",
    "segment.bytes",
    "segment.ms",
)
_AGE_LIMITS = ("message.timestamp.before.max.ms", "message.timestamp.difference.max.ms")
_UNLIMITED = str(2**63 - 1)
_SETTLING_SECONDS = 15


@dataclass(frozen=True)
class Blueprint:
    """How to create a topic. It gets the safety settings of the topic `like`, or else 3 replicas.

    Hosted clusters refuse some settings, so each of `wishes` lists alternatives, the best first.
    """

    partitions: int = 1
    like: str | None = None
    needs: TopicConfig = field(default_factory=dict)
    wishes: Sequence[Sequence[TopicConfig]] = ()


def require(client: Client, topic: str) -> Topic:
    """Describe a topic that has to exist."""
    found = client.describe(topic)
    if found is None:
        raise KafkaError(f"topic {topic} does not exist")
    return found


def ids_differ(one: str, other: str) -> bool:
    """Old brokers give topics no id, and an upgrade then adds one. So no id means unknown."""
    return bool(one and other) and one != other


def ensure(client: Client, topic: str, blueprint: Blueprint) -> Topic:
    """Describe a topic, after creating it if it is missing."""
    if found := client.describe(topic):
        return found
    needs, like = dict(blueprint.needs), blueprint.like
    if like is not None:
        needs |= _only(_SAFETY, client.config(like, own=True))
    counts = [3, None] if like is None else [require(client, like).replicas]
    for replicas, choices in product(counts, product(*blueprint.wishes)):
        config = needs | {name: value for choice in choices for name, value in choice.items()}
        try:
            client.create(topic, blueprint.partitions, config, replicas)
            return _await_leaders(client, topic, 1)
        except TransientError:
            raise
        except KafkaError as error:
            log.debug("%s", refusal := error)
    raise refusal


def ensure_like(client: Client, topic: str, source: str) -> Topic:
    """A topic for records that came from `source`, and that keep their timestamps."""
    if found := client.describe(topic):
        return found
    own, settings = client.config(source, own=True), client.config(source)
    partitions, rules = range(require(client, source).partitions), TopicRules(settings)
    wishes: list[Sequence[TopicConfig]] = [({name: own[name]}, {}) for name in _FORM if name in own]
    # A backlog is older than its records were when the source took them.
    wishes += [
        ({n: _UNLIMITED}, {}) for n in _AGE_LIMITS if settings.get(n, _UNLIMITED) != _UNLIMITED
    ]
    needs = _only(_CONTENT, own)
    if _holds_overdue_records(client, source, partitions, rules):
        # Here they would get segments of their own, which retention would delete at once.
        needs["retention.ms"] = f"{rules.oldest_held:.0f}"
    return ensure(client, topic, Blueprint(len(partitions), source, needs, wishes))


def ensure_lasting(client: Client, topic: str, room: int, like: str | None = None) -> Topic:
    """A topic for dead letters: it deletes nothing, and if it may, takes messages of this size."""
    sizes = [{"max.message.bytes": str(room)}, {}]
    if like is not None:
        sizes.insert(1, _only(["max.message.bytes"], client.config(like, own=True)))
    wishes: list[Sequence[TopicConfig]] = [
        [{"retention.ms": "-1"}, {}],
        [{"retention.bytes": "-1"}, {}],
        sizes,
    ]
    return ensure(client, topic, Blueprint(1, like, {"cleanup.policy": "delete"}, wishes))


def ensure_compacted(client: Client, topic: str, partitions: int, like: str | None = None) -> Topic:
    """A topic that must keep each key for ever, and have this many partitions."""
    # Only closed segments are compacted, so small ones keep a restore short.
    wanted = {"max.message.bytes": DEFAULT_LIMIT, "segment.ms": 600_000, "segment.bytes": 50 << 20}
    wishes: list[Sequence[TopicConfig]] = [
        ({name: str(value)}, {}) for name, value in wanted.items()
    ]
    found = ensure(
        client, topic, Blueprint(partitions, like, {"cleanup.policy": "compact"}, wishes)
    )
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


def _only(names: Sequence[str], settings: TopicConfig) -> dict[str, str]:
    return {name: settings[name] for name in names if name in settings}


def _holds_overdue_records(
    client: Client, topic: str, partitions: range, rules: TopicRules
) -> bool:
    """Whether records have outlived its retention, because newer ones share their segment."""
    deadline = time.time() * 1000 - rules.retention
    if deadline <= 0:
        return False
    kept = client.offsets(topic, partitions, "stable")
    kept |= client.offsets(topic, partitions, int(deadline))
    return kept != client.offsets(topic, partitions, "earliest")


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
        time.sleep(0.02)
    raise TransientError(f"topic {topic} is not ready after {_SETTLING_SECONDS} s: {cause}")
