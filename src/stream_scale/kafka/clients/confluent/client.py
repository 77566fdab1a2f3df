"""A cluster's topics and offsets, through confluent-kafka's admin client."""

import base64
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import confluent_kafka
from confluent_kafka import (
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ConfigResource,
    ConfigSource,
    OffsetSpec,
    ResourceType,
)
from confluent_kafka.cimpl import NewPartitions, NewTopic

from stream_scale.kafka.clients.confluent.consumer import ConfluentMember, ConfluentReader
from stream_scale.kafka.clients.confluent.library import Library
from stream_scale.kafka.clients.confluent.producer import ConfluentProducer
from stream_scale.kafka.clients.protocol import BATCH_BYTES, TIMEOUT, Mark, Peer, Topic
from stream_scale.kafka.errors import KafkaError, TransientError

_LONGEST_WAIT = TIMEOUT + 2  # In case the library misses its own timeout.
_SET_ON_TOPIC = ConfigSource.DYNAMIC_TOPIC_CONFIG.value
_MARKS: dict[Mark, Any] = {
    "earliest": OffsetSpec.earliest,
    "stable": OffsetSpec.latest,
    "latest": OffsetSpec.latest,
}


class ConfluentClient:
    """See `stream_scale.kafka.clients.protocol.Client`.

    It also runs on librdkafka's mock cluster, which has no admin requests: topics appear there
    when they are asked for, and have neither ids nor settings.
    """

    def __init__(self, servers: str, properties: Mapping[str, object]) -> None:
        self.servers, self._library = servers, Library(servers, properties)
        self._failures: dict[str, confluent_kafka.KafkaError] = {}
        self._cluster_id: str | None = None

    def cluster_id(self) -> str:
        if self._cluster_id is None:
            self._cluster_id = self._connect()
        return self._cluster_id

    def describe(self, topic: str) -> Topic | None:
        with self._asking(f"look up topic {topic}", unless="UNKNOWN_TOPIC_OR_PART"):
            if self._is_mock:
                listed = self._admin.list_topics(timeout=TIMEOUT).topics.get(topic)
                return Topic(len(listed.partitions), "") if listed else None
            found = _answer(self._admin.describe_topics, TopicCollection([topic]))
            topic_id = uuid.UUID(bytes=base64.b64decode(f"{found.topic_id}=="))
            # A partition that is being moved has its old and its new replicas.
            replicas = min(len(partition.replicas) for partition in found.partitions)
            in_sync = frozenset(node.id for each in found.partitions for node in each.isr)
            identity = str(topic_id) if topic_id.int else ""
            return Topic(len(found.partitions), identity, replicas, in_sync)
        return None

    def create(
        self, topic: str, partitions: int, config: Mapping[str, str], replicas: int | None = None
    ) -> None:
        with self._asking(f"create topic {topic}", unless="TOPIC_ALREADY_EXISTS"):
            if self._is_mock:
                asker = confluent_kafka.Producer({"bootstrap.servers": self.servers})
                asker.list_topics(topic, timeout=TIMEOUT)
                return
            wanted = NewTopic(topic, partitions, replicas or -1, config=dict(config))
            _answer(self._admin.create_topics, [wanted])

    def delete(self, topic: str) -> None:
        with self._asking(f"delete topic {topic}", unless="UNKNOWN_TOPIC_OR_PART"):
            _answer(self._admin.delete_topics, [topic])

    def grow(self, topic: str, partitions: int) -> None:
        with self._asking(f"add partitions to topic {topic}", unless="INVALID_PARTITIONS"):
            _answer(self._admin.create_partitions, [NewPartitions(topic, partitions)])

    def config(self, topic: str, *, own: bool = False) -> dict[str, str]:
        if self._is_mock:
            return {}
        with self._asking(f"read the settings of topic {topic}"):
            resource = ConfigResource(ResourceType.TOPIC, topic)
            return {
                name: entry.value
                for name, entry in _answer(self._admin.describe_configs, [resource]).items()
                if entry.value and (not own or entry.source == _SET_ON_TOPIC)
            }

    def offsets(self, topic: str, partitions: Collection[int], at: Mark | int) -> dict[int, int]:
        if not partitions:
            return {}
        if isinstance(at, int):
            # For a time, the answer below cannot tell "no such record" from "no leader".
            self.offsets(topic, partitions, "latest")
        spec = OffsetSpec.for_timestamp(max(at, 0)) if isinstance(at, int) else _MARKS[at]()
        level = IsolationLevel.READ_UNCOMMITTED if at == "latest" else IsolationLevel.READ_COMMITTED
        with self._asking(f"get the offsets of topic {topic}"):
            answers = self._admin.list_offsets(
                {TopicPartition(topic, partition): spec for partition in partitions},
                isolation_level=level,
                request_timeout=TIMEOUT,
            )
            found = {
                place.partition: answer.result(_LONGEST_WAIT).offset
                for place, answer in answers.items()
            }
        if isinstance(at, str) and min(found.values()) < 0:
            self.close()
            raise TransientError(f"a partition of topic {topic} has no leader")
        return {partition: offset for partition, offset in found.items() if offset >= 0}

    def members(self, group: str) -> list[Peer]:
        with self._asking(f"look up group {group}", unless="GROUP_ID_NOT_FOUND"):
            return [
                Peer(
                    each.member_id,
                    each.host.lstrip("/"),
                    tuple(at.partition for at in each.assignment.topic_partitions),
                )
                for each in _answer(self._admin.describe_consumer_groups, [group]).members
            ]
        return []

    def committed(self, group: str, topic: str) -> dict[int, int]:
        with self._asking(f"get the offsets of group {group}"):
            wanted = ConsumerGroupTopicPartitions(group)
            places = _answer(self._admin.list_consumer_group_offsets, [wanted]).topic_partitions
        return {at.partition: at.offset for at in places if at.topic == topic and at.offset >= 0}

    def set_offsets(self, group: str, topic: str, offsets: Mapping[int, int]) -> None:
        wanted = ConsumerGroupTopicPartitions(
            group, [TopicPartition(topic, *at) for at in offsets.items()]
        )
        with self._asking(f"set the offsets of group {group}"):
            answer = _answer(self._admin.alter_consumer_group_offsets, [wanted])
            for place in answer.topic_partitions:
                if place.error:
                    raise KafkaException(place.error)

    def delete_group(self, group: str) -> None:
        with self._asking(f"delete group {group}", unless="GROUP_ID_NOT_FOUND"):
            _answer(self._admin.delete_consumer_groups, [group])

    def reader(self, topic: str) -> ConfluentReader:
        return ConfluentReader(self._library, topic)

    def member(self, topic: str, group: str) -> ConfluentMember:
        return ConfluentMember(self._library, topic, group)

    def producer(
        self, transactional_id: str | None, batch_bytes: int = BATCH_BYTES
    ) -> ConfluentProducer:
        return ConfluentProducer(self._library, transactional_id, batch_bytes)

    def close(self) -> None:
        vars(self).pop("_admin", None)  # The handle closes with its last reference.

    @property
    def _is_mock(self) -> bool:
        return self.cluster_id().startswith("mockCluster")

    @cached_property
    def _admin(self) -> Any:
        """It never bootstraps again, and keeps asking a broker that hangs. So silence closes it."""
        return self._library.build(AdminClient, "admin", {"error_cb": self._note_failure})

    def _note_failure(self, failure: confluent_kafka.KafkaError) -> None:
        self._failures[failure.name()] = failure

    def _connect(self) -> str:
        """Wait for a broker's answer, and return the cluster's id."""
        where, deadline = f"Kafka at {self.servers}", time.monotonic() + TIMEOUT
        failures, explain = self._failures, self._library.explain
        while time.monotonic() < deadline:
            with suppress(KafkaException):
                # Naming a topic keeps the answer small on a cluster that has many.
                cluster = self._admin.list_topics("__consumer_offsets", timeout=1)
                self._admin.poll(0)
                failures.clear()
                return cluster.cluster_id or ""
            # A refused login looks like a timeout: only the callback hears why.
            self._admin.poll(0)
            if refusal := failures.get("_AUTHENTICATION") or failures.get("_SSL"):
                # Once we have been let in, it may just be a broker that went down mid-handshake.
                kind = KafkaError if self._cluster_id is None else TransientError
                failures.clear()
                failures["_TRANSPORT"] = refusal
                raise kind(f"cannot log in to {where}: {explain(refusal)}")
        self.close()
        failure = failures.get("_RESOLVE") or failures.get("_TRANSPORT")
        cause = explain(failure) if failure else f"no answer in {TIMEOUT:g} s"
        raise TransientError(f"cannot reach {where}: {cause}")

    @contextmanager
    def _asking(self, doing: str, unless: str = "") -> Iterator[None]:
        is_new = "_admin" not in vars(self)
        self._admin.poll(0)
        # An admin request tries one bootstrap server only. With none, it spins and names no cause.
        if is_new or self._failures:
            self._connect()
        try:
            yield
        except TimeoutError:
            self.close()
            raise TransientError(f"cannot {doing}: no answer in {TIMEOUT:g} s") from None
        except KafkaException as failure:
            if failure.args[0].name() == unless:
                return
            error = self._library.error(doing, failure.args[0])
            if isinstance(error, TransientError):  # It would ask the same old leader again.
                self.close()
            raise error from None


def _answer(request: Callable[..., Any], one_subject: object) -> Any:
    (answer,) = request(one_subject, request_timeout=TIMEOUT).values()
    return answer.result(_LONGEST_WAIT)
