"""`Topics` for a `MemoryCluster`. It goes to the logs themselves, past the client."""

from types import SimpleNamespace

from confluent_kafka import IsolationLevel

from tests.support.memory.cluster import OpenWork
from tests.support.topics import Topics, as_bytes


class MemoryTopics(Topics):
    def __init__(self, cluster):
        self.cluster, self.servers = cluster, cluster.servers

    def create(self, partitions=1, config=None, name=None, replicas=None):
        with self.cluster as cluster:
            cluster.create(name := name or self.name(), partitions, config or {}, replicas)
        return name

    def grow(self, topic, partitions):
        with self.cluster as cluster:
            cluster.grow(topic, partitions)

    def delete(self, topic):
        with self.cluster as cluster:
            cluster.delete(topic)

    def config(self, topic):
        return self.cluster.topic(topic).settings

    def alter(self, topic, config):
        self.cluster.topic(topic).own |= {name: str(value) for name, value in config.items()}

    def replicas(self, topic):
        return self.cluster.topic(topic).replicas

    def expire(self, topic, before):
        with self.cluster as cluster:
            log = cluster.topic(topic).logs[0]
            log.records, log.start = [r for r in log.records if r.offset >= before], before

    def transaction(self, topic, values):
        name, rows = self.name(), [(None, as_bytes(value), 0, None) for value in values]
        with self.cluster as cluster:
            work = cluster.transactions[name] = OpenWork(float("inf"))
            cluster.append(topic, 0, rows, work)

        def finish(state):
            with cluster:
                cluster.finish(name, state)

        return SimpleNamespace(
            commit_transaction=lambda: finish("committed"),
            abort_transaction=lambda: finish("aborted"),
        )

    def partitions(self, topic):
        return len(self.ends(topic))

    def ends(self, topic, isolation=IsolationLevel.READ_UNCOMMITTED):
        mark = "end" if isolation == IsolationLevel.READ_UNCOMMITTED else "stable"
        with self.cluster as cluster:
            logs = cluster.topics[topic].logs if topic in cluster.topics else []
            return {partition: getattr(log, mark) for partition, log in enumerate(logs)}

    def committed(self, group):
        with self.cluster as cluster:
            return {p: offset for (_, p), offset in cluster.groups[group].offsets.items()}

    def set_offsets(self, group, topic, offsets):
        self.cluster.groups[group].offsets |= {(topic, p): at for p, at in offsets.items()}

    def forget(self, group):
        self.cluster.groups[group].offsets.clear()

    def send(self, topic, messages):
        with self.cluster as cluster:
            for partition, value, fields in messages:
                headers = fields.get("headers") or {}
                pairs = headers.items() if isinstance(headers, dict) else headers
                listed = [(name, as_bytes(content)) for name, content in pairs] or None
                row = as_bytes(fields.get("key")), value, fields.get("timestamp", 0), listed
                cluster.append(topic, partition, [row])

    def stream(self, topic):
        with self.cluster as cluster:
            logs = cluster.topics[topic].logs if topic in cluster.topics else []
            return [_Message(p, record) for p, log in enumerate(logs) for record in log.read(0)[0]]


class _Message:
    """Looks like confluent-kafka's."""

    def __init__(self, partition, record):
        self._facts = record._asdict() | {"partition": partition}
        self._facts["timestamp"] = 1, record.timestamp

    def __getattr__(self, name):
        return lambda: self._facts[name]
