"""Topics and offsets through kafka-python's admin client."""

import time
import uuid
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import wait
from contextlib import suppress
from typing import Any

from kafka import TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.protocol.consumer import IsolationLevel, OffsetSpec

from stream_scale.kafka.background import in_background
from stream_scale.kafka.clients.kafka_python.cluster import Cluster
from stream_scale.kafka.clients.kafka_python.consumer import GroupMember, PartitionReader, to_commit
from stream_scale.kafka.clients.kafka_python.producer import CheckedProducer
from stream_scale.kafka.clients.properties import ClientProperties
from stream_scale.kafka.clients.protocol import BATCH_BYTES, TIMEOUT, Mark, Peer, Topic
from stream_scale.kafka.errors import KafkaError

_MARKS = {"earliest": OffsetSpec.EARLIEST, "stable": OffsetSpec.LATEST, "latest": OffsetSpec.LATEST}
_OUT_OF_TOUCH = errors.KafkaConnectionError, errors.NodeNotReadyError, errors.UnknownBrokerIdError
_SETTLING_PAUSES = 0.05, 0.2, 0.5, 1, 3, 0


class KafkaPythonClient:
    """A `Client` on kafka-python."""

    def __init__(self, servers: str, properties: Mapping[str, object]) -> None:
        self.servers, self._cluster = servers, Cluster(servers, ClientProperties(properties))
        self._admin: Any = None

    def cluster_id(self) -> str:
        return str(self._ask(lambda admin: admin.describe_cluster())["cluster_id"])

    def describe(self, topic: str) -> Topic | None:
        (found,) = self._ask(lambda admin: admin.describe_topics([topic]))
        error = errors.for_code(found["error_code"])
        if error is errors.UnknownTopicOrPartitionError:
            return None
        if error is not errors.NoError:
            with self._cluster.translating():
                raise error(topic)
        identity = str(uuid.UUID(str(found["topic_id"]))) if found.get("topic_id") else ""
        # A partition that is being moved has its old and its new replicas.
        replicas = min(len(partition["replica_nodes"]) for partition in found["partitions"])
        in_sync = frozenset(node for each in found["partitions"] for node in each["isr_nodes"])
        return Topic(len(found["partitions"]), identity, replicas, in_sync)

    def create(
        self, topic: str, partitions: int, config: Mapping[str, str], replicas: int | None = None
    ) -> None:
        shape = {"num_partitions": partitions, "replication_factor": replicas or -1}
        wanted = {topic: {**shape, "configs": dict(config)}}
        answer = self._ask(lambda admin: admin.create_topics(wanted, raise_errors=False))
        (result,) = answer["topics"]
        self._check(result["error_code"], result["error_message"], errors.TopicAlreadyExistsError)

    def delete(self, topic: str) -> None:
        (result,) = self._ask(lambda admin: admin.delete_topics([topic], raise_errors=False))[
            "topics"
        ]
        self._check(result["error_code"], topic, errors.UnknownTopicOrPartitionError)

    def grow(self, topic: str, partitions: int) -> None:
        wanted = {topic: partitions}
        answer = self._ask(lambda admin: admin.create_partitions(wanted, raise_errors=False))
        (result,) = answer.results
        self._check(result.error_code, result.error_message, errors.InvalidPartitionsError)

    def config(self, topic: str, *, own: bool = False) -> dict[str, str]:
        """The library drops the broker's error, and leaves the settings empty.

        So for a moment, a broker that has yet to hear of a new topic looks like one that refuses.
        """
        asked = [ConfigResource(ConfigResourceType.TOPIC, topic)]
        for pause in _SETTLING_PAUSES:
            answer = self._ask(lambda admin: admin.describe_configs(asked, config_filter="all"))
            if settings := answer["topic"][topic]:
                return {
                    name: setting["value"]
                    for name, setting in settings.items()
                    if setting["value"]
                    and (not own or setting["config_source"] == "DYNAMIC_TOPIC_CONFIG")
                }
            if self.describe(topic) is None:
                self._check(errors.UnknownTopicOrPartitionError.errno, topic)
            time.sleep(pause)
        raise KafkaError(f"cannot read the settings of topic {topic}: allow DescribeConfigs on it")

    def offsets(self, topic: str, partitions: Collection[int], at: Mark | int) -> dict[int, int]:
        spec = _MARKS[at] if isinstance(at, str) else max(at, 0)
        level = IsolationLevel.READ_UNCOMMITTED if at == "latest" else IsolationLevel.READ_COMMITTED
        asked = {TopicPartition(topic, partition): spec for partition in partitions}
        found = self._ask(lambda admin: admin.list_partition_offsets(asked, level, TIMEOUT * 1000))
        return {place.partition: each.offset for place, each in found.items() if each.offset >= 0}

    def members(self, group: str) -> list[Peer]:
        found = self._ask(lambda admin: admin.describe_groups([group]))[group]
        if found["error"] and "GroupIdNotFound" not in found["error"]:
            with self._cluster.translating():
                raise errors.KafkaError(found["error"])
        return [
            Peer(
                each["member_id"],
                each["client_host"].lstrip("/"),
                _partitions(each["member_assignment"]),
            )
            for each in found["members"]
        ]

    def committed(self, group: str, topic: str) -> dict[int, int]:
        found = self._ask(lambda admin: admin.list_group_offsets(group))[group]
        return {
            at.partition: o.offset for at, o in found.items() if at.topic == topic and o.offset >= 0
        }

    def set_offsets(self, group: str, topic: str, offsets: Mapping[int, int]) -> None:
        wanted = to_commit(topic, offsets)
        for error in self._ask(lambda admin: admin.alter_group_offsets(group, wanted)).values():
            self._check(error.errno, group)

    def delete_group(self, group: str) -> None:
        result = self._ask(lambda admin: admin.delete_groups([group]))[group]
        if result != "OK":
            self._check(getattr(errors, result).errno, group, errors.GroupIdNotFoundError)

    def reader(self, topic: str) -> PartitionReader:
        return PartitionReader(self._cluster, topic)

    def member(self, topic: str, group: str) -> GroupMember:
        return GroupMember(self._cluster, topic, group)

    def producer(
        self, transactional_id: str | None, batch_bytes: int = BATCH_BYTES
    ) -> CheckedProducer:
        return CheckedProducer(self._cluster, transactional_id, batch_bytes)

    def close(self) -> None:
        admin, self._admin = self._admin, None
        if admin is not None:
            with suppress(Exception):
                admin.close()

    def _ask(self, question: Callable[[Any], Any]) -> Any:
        """The admin client has no timeouts, and after a lost broker it is best made anew."""
        is_old = self._admin is not None
        admin = self._admin = self._admin or self._cluster.connect("admin")
        with self._cluster.translating():
            answer = in_background(lambda: question(admin))
            has_ended = bool(wait([answer], TIMEOUT).done)
            if has_ended and not isinstance(answer.exception(), _OUT_OF_TOUCH):
                return answer.result()
            self.close()
            self._cluster.check_welcome()
            if has_ended and is_old:
                return self._ask(question)
            raise self._cluster.silence()

    def _check(self, code: int, message: str | None, harmless: type | None = None) -> None:
        error = errors.for_code(code)
        if error not in (errors.NoError, harmless):
            with self._cluster.translating():
                raise error(message)


def _partitions(assignment: Any) -> tuple[int, ...]:
    topics = assignment["assigned_partitions"] if assignment else ()
    return tuple(partition for topic in topics for partition in topic["partitions"])
