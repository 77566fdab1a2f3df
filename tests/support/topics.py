"""Writing and reading topics with the bare client, independently of the code under test."""

import json
import time
import uuid
from contextlib import suppress
from itertools import cycle

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
    OffsetSpec,
)


def wait_for(condition, seconds=60):
    """Return the condition's first true result."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.05)
    return result


def as_bytes(value):
    """Dicts become JSON, and text becomes UTF-8."""
    text = json.dumps(value) if isinstance(value, dict) else value
    return text.encode() if isinstance(text, str) else text


class Topics:
    def __init__(self, servers):
        self.servers = servers
        self.settings = {
            "bootstrap.servers": servers,
            "log_level": 0,
            "reconnect.backoff.max.ms": 500,
            "metadata.recovery.strategy": "none",  # Or calls can hang after a broker restart.
        }
        self.admin = AdminClient(self.settings)

    def url(self, topic):
        return f"kafka://{self.servers}/{topic}"

    def name(self, stem="topic"):
        """A name that no other test uses."""
        return f"{stem}-{uuid.uuid4().hex[:8]}"

    def create(self, partitions=1, config=None, name=None, replicas=None):
        name = name or self.name()
        wanted = NewTopic(name, partitions, replicas or -1, config=config or {})
        self.admin.create_topics([wanted])[name].result()
        wait_for(lambda: len(self.ends(name)) == partitions)
        return name

    def grow(self, topic, partitions):
        self.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result()
        wait_for(lambda: len(self.ends(topic)) == partitions)

    def recreate(self, topic):
        partitions = self.partitions(topic)
        self.delete(topic)
        self.create(partitions, name=topic)

    def delete(self, topic):
        self.admin.delete_topics([topic])[topic].result()
        wait_for(lambda: not self.partitions(topic))

    def config(self, topic):
        resource = ConfigResource("topic", topic)
        entries = self.admin.describe_configs([resource])[resource].result()
        return {name: entry.value for name, entry in entries.items()}

    def alter(self, topic, config):
        how = {"incremental_operation": AlterConfigOpType.SET}
        entries = [ConfigEntry(name, str(value), **how) for name, value in config.items()]
        resource = ConfigResource("topic", topic, incremental_configs=entries)
        self.admin.incremental_alter_configs([resource])[resource].result()
        wait_for(lambda: all(self.config(topic)[e.name] == e.value for e in entries))

    def replicas(self, topic):
        return len(self.admin.list_topics(timeout=30).topics[topic].partitions[0].replicas)

    def expire(self, topic, before):
        """Delete partition 0's records before an offset, as retention does."""
        for answer in self.admin.delete_records([TopicPartition(topic, 0, before)]).values():
            answer.result()

    def transaction(self, topic, values):
        """Write to partition 0, and return the producer with its transaction still open."""
        producer = Producer({**self.settings, "transactional.id": self.name()})
        producer.init_transactions(30)
        producer.begin_transaction()
        for value in values:
            producer.produce(topic, json.dumps(value).encode(), partition=0)
        producer.flush()
        return producer

    def partitions(self, topic):
        """The partition count; 0 for a missing topic."""
        found = self.admin.list_topics(timeout=30).topics.get(topic)
        return len(found.partitions) if found else 0

    def ends(self, topic, isolation=IsolationLevel.READ_UNCOMMITTED):
        if not self.partitions(topic):
            return {}

        def answered():
            partitions = range(self.partitions(topic))  # This also refreshes the leaders.
            asked = {TopicPartition(topic, p): OffsetSpec.latest() for p in partitions}
            answers = self.admin.list_offsets(asked, isolation_level=isolation, request_timeout=30)
            with suppress(KafkaException):  # A new partition has no leader for a moment.
                ends = {at.partition: answer.result().offset for at, answer in answers.items()}
                return min(ends.values()) >= 0 and ends  # A leader that has moved gives -1.

        return wait_for(answered)

    def start(self, topic):
        """The earliest offset of partition 0."""
        (answer,) = self.admin.list_offsets(
            {TopicPartition(topic, 0): OffsetSpec.earliest()}
        ).values()
        return answer.result().offset

    def committed(self, group):
        """A group's next offsets, by partition."""
        asked = self.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])
        return {at.partition: at.offset for at in asked[group].result(90).topic_partitions}

    def set_offsets(self, group, topic, offsets):
        places = [TopicPartition(topic, *place) for place in offsets.items()]
        wanted = ConsumerGroupTopicPartitions(group, places)
        self.admin.alter_consumer_group_offsets([wanted])[group].result()

    def forget(self, group):
        """Delete a group's offsets, as `offsets.retention.minutes` does."""
        self.admin.delete_consumer_groups([group])[group].result()

    def write(self, topic, values, partition=None, **fields):
        """Send dicts as JSON, bytes and None as given; by default to each partition in turn."""
        targets = cycle(range(self.partitions(topic)) if partition is None else [partition])
        self.send(topic, ((next(targets), as_bytes(value), fields) for value in values))

    def send(self, topic, messages):
        """Each message is a partition, a value, and a dict with any key, headers and timestamp."""
        settings = {"enable.idempotence": True, "message.max.bytes": 1 << 26}
        producer, failures = Producer({**self.settings, **settings}), set()

        def note(error, _):
            failures.add(error and error.str())

        for index, (partition, value, fields) in enumerate(messages):
            producer.produce(topic, value, partition=partition, on_delivery=note, **fields)
            if index % 20_000 == 19_999:
                producer.flush()
        assert producer.flush(60) == 0
        assert not any(failures), next(filter(None, failures))

    def stream(self, topic):
        """Yield the messages that a read_committed reader sees, up to the present stable end."""
        # A commit returns before its markers are written.
        deadline, latest = time.monotonic() + 2, self.ends(topic)
        wait_for(lambda: self._is_stable(topic, latest) or time.monotonic() > deadline)
        ends = {p: end for p, end in self.ends(topic, IsolationLevel.READ_COMMITTED).items() if end}
        settings = {"group.id": "unused", "enable.auto.commit": False, "fetch.wait.max.ms": 20}
        consumer = Consumer({**self.settings, **settings, "fetch.queue.backoff.ms": 10})
        consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in ends])
        try:
            while any(
                at.offset < ends[at.partition] for at in consumer.position(consumer.assignment())
            ):
                for message in consumer.consume(10_000, 0.05):
                    assert not message.error(), message.error()
                    yield message
        finally:
            consumer.close()

    def read(self, topic):
        """The committed messages, by partition and then offset."""
        return sorted(self.stream(topic), key=lambda message: message.partition())

    def records(self, topic):
        """The committed values as JSON, by partition and then offset."""
        return [message.value() and json.loads(message.value()) for message in self.read(topic)]

    def _is_stable(self, topic, ends):
        stable = self.ends(topic, IsolationLevel.READ_COMMITTED)
        return all(stable[partition] >= end for partition, end in ends.items())
