"""The jobs of a fault run: how each is started and struck, and what it must have written."""

import json
import signal
import time
from collections import Counter, defaultdict
from itertools import pairwise

from confluent_kafka import IsolationLevel

from stream_scale.kafka.address import Address
from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.state.freeze import freeze_group
from tests.support.topics import Topics, wait_for
from tests.support.traffic import BAD_EVERY

SCALES = ("--scale", "load=quantile-normal", "--scale", "sensor_*=standard")
WINDOW = 100


class Job:
    """Workers that are "frozen", "learning" or "at-least-once". The sink also names the group."""

    def __init__(self, run, kind, client):
        self.run, self.kind, self.client = run, kind, client
        self.sink = run.topics.name(f"{kind}-{client}")
        self.members, self.started, self.struck_mid_commit = [], [], 0

    def __str__(self):
        return f"{self.kind} on {self.client}"

    def arguments(self):
        how = {
            "learning": ("--learn", *SCALES, "--commit-interval", 0.05),
            "frozen": ("--snapshot", self.run.fitted),
            "at-least-once": ("--snapshot", self.run.fitted, "--at-least-once"),
        }[self.kind]
        return "transform", *map(self.run.topics.url, (self.run.source, self.sink)), *how

    def suffixes(self):
        """What the names of its topics add to the sink's."""
        return ["", ".offsets", ".dlq", *[".state"] * (self.kind == "learning")]

    def join(self, *options):
        shared = "--group", self.sink, "--client", self.client, "--metrics", 0
        self.members.append(self.run.command(*self.arguments(), *shared, *options))
        self.started.append(self.members[-1])

    def is_complete(self):
        return all("reading partitions" in member.log for member in self.members)

    def active(self):
        return self.members

    def halt_mid_commit(self, rng):
        """SIGSTOP a member, if possible while it has written output that it has not committed."""
        victim, deadline = rng.choice(self.active()), time.monotonic() + 2
        topics = Topics(self.run.cluster.servers)
        while True:
            victim.process.send_signal(signal.SIGSTOP)
            time.sleep(0.03)
            if self._is_in_doubt(topics):
                self.struck_mid_commit += 1
                return victim
            if time.monotonic() > deadline:
                return victim
            victim.process.send_signal(signal.SIGCONT)
            time.sleep(rng.uniform(0, 0.02))

    def has_finished(self, ends):
        return self.run.topics.committed(self.sink) == ends

    def verify(self, calm):
        """`calm` is the same job, run without faults."""
        topics, good, bad = self.run.topics, defaultdict(list), []
        for record in topics.stream(self.run.source):
            index = json.loads(record.value())["id"]
            (bad if index % BAD_EVERY == BAD_EVERY - 1 else good[record.partition()]).append(index)
        output = self._output()
        ids = {p: [json.loads(row[0])["id"] for row in rows] for p, rows in output.items()}
        seen = Counter(index for indices in ids.values() for index in indices)
        lost, repeated = self.run.feeder.written - len(bad) - len(seen), seen.total() - len(seen)
        missing = {p: (len(own), [i for i in own if i not in seen][:20]) for p, own in good.items()}
        details = f"{self}; by partition, the source's records and the first lost ids: {missing}"
        assert (lost, repeated) == (0, 0), f"{lost} records lost, {repeated} repeated: {details}"
        assert ids == good, "records are out of order"
        dead = [record["id"] for record in topics.records(f"{self.sink}.dlq")]
        assert sorted(dead) == sorted(bad), "dead letters were lost or repeated"
        assert output == calm._output(), "the bytes differ from a fault-free run's"
        if self.kind == "learning":
            snapshot = self._freeze()
            assert {row["count"] for row in snapshot.describe().values()} == {len(seen)}
            assert snapshot.id == calm._freeze().id
        return f"{len(seen)} records and {len(dead)} dead letters: once, in order, same bytes"

    def _is_in_doubt(self, topics):
        written = topics.ends(self.sink)
        if self.kind == "at-least-once":
            time.sleep(0.1)
            return sum(written.values()) > sum(topics.committed(self.sink).values())

        def is_settled():
            stable = topics.ends(self.sink, IsolationLevel.READ_COMMITTED)
            return all(stable[partition] >= end for partition, end in written.items())

        # Another member's commit may be under way too, but that one ends.
        return not any(is_settled() or time.sleep(0.05) for _ in range(10))

    def _output(self):
        rows = defaultdict(list)
        for record in self.run.topics.stream(self.sink):
            rows[record.partition()].append((record.value(), record.timestamp(), record.headers()))
        return rows

    def _freeze(self):
        source = Address(self.run.cluster.servers, self.run.source)
        return freeze_group(source, self.sink, Connection())


class MonitorJob(Job):
    def arguments(self):
        reference = "--snapshot", self.run.fitted, "--window", WINDOW, "--idle", "1s"
        return "drift", self.run.topics.url(self.run.source), *reference, "--events", self.sink

    def suffixes(self):
        return ["", ".offsets"]

    def is_complete(self):
        return all("watching all" in m.log or "standing by" in m.log for m in self.members)

    def active(self):
        def leads(member):
            return member.log.rfind("watching all") > member.log.rfind("standing by")

        return wait_for(lambda: list(filter(leads, self.members)))

    def has_finished(self, ends):
        return sum(ends.values()) - sum(self.run.topics.committed(self.sink).values()) < WINDOW

    def verify(self, calm):
        events = self.run.topics.records(self.sink)
        assert [event["records"] for event in events] == [WINDOW] * (
            self.run.feeder.written // WINDOW
        ), f"windows were lost or repeated: {self}"
        assert_each_record_once(events, self.run.topics.committed(self.sink))
        return f"{len(events)} windows, with each record in one"


def assert_each_record_once(events, ends):
    for partition, end in ends.items():
        spans = [span for event in events if (span := event["offsets"].get(str(partition)))]
        assert (spans[0][0], spans[-1][1]) == (0, end)
        assert all(one[1] == following[0] for one, following in pairwise(spans))
    for event in events:
        assert event["records"] == sum(end - start for start, end in event["offsets"].values())
