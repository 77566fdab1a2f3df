"""The outside of a fault run: a steady writer, and a reader that notes when records show."""

import random
import threading
import time
from collections import Counter, defaultdict
from contextlib import closing
from itertools import pairwise

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from tests.support.topics import as_bytes

BAD_EVERY = 997
_TICK_SECONDS = 0.1
# They drop a silent broker quickly, so that the pauses that they see are the cluster's own.
_IMPATIENT = {
    "log_level": 0,
    "reconnect.backoff.max.ms": 300,
    "socket.timeout.ms": 1500,
    "socket.connection.setup.timeout.ms": 1500,
    "topic.metadata.refresh.interval.ms": 500,
    "metadata.max.age.ms": 900_000,
}


def message(index, rng):
    if index % BAD_EVERY == BAD_EVERY - 1:
        return b'{"id": %d, "load": "high"}' % index
    sensors = {f"sensor_{i}": rng.gauss(i, 1) for i in range(4)}
    return {"id": index, "load": rng.lognormvariate(0, 2), **sensors}


class _Background:
    def __enter__(self):
        self._stop, self._thread = threading.Event(), threading.Thread(target=self._run)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()


class Feeder(_Background):
    """Writes `rate` records a second, to each partition in turn."""

    def __init__(self, servers, topic, partitions, rate, seed):
        settings = {"enable.idempotence": True, "request.timeout.ms": 1500, "message.timeout.ms": 0}
        self.failures = failures = Counter()
        settings["on_delivery"] = lambda error, _: error and failures.update([error.str()])
        self._producer = Producer({"bootstrap.servers": servers, **_IMPATIENT, **settings})
        self._topic, self._partitions, self._rate = topic, partitions, rate
        self._rng, self.written = random.Random(seed), 0

    def _run(self):
        while not self._stop.wait(_TICK_SECONDS):
            for _ in range(round(self._rate * _TICK_SECONDS)):
                value = as_bytes(message(self.written, self._rng))
                partition, headers = self.written % self._partitions, {"trace": b"1"}
                self._producer.produce(self._topic, value, partition=partition, headers=headers)
                self.written += 1
            self._producer.poll(0)
        self._producer.flush(60)


class Arrivals(_Background):
    """Reads under read_committed. `partitions` has each topic's partition count."""

    def __init__(self, servers, partitions):
        settings = {"group.id": "unused", "enable.auto.commit": False, "fetch.wait.max.ms": 100}
        self._consumer = Consumer({"bootstrap.servers": servers, **_IMPATIENT, **settings})
        self._partitions, self._seen, self._newest = partitions, defaultdict(list), {}

    def has_reached(self, topic, moment):
        """Whether each partition has shown a record that was made after this time."""
        newest = (self._newest.get((topic, p), 0) for p in range(self._partitions[topic]))
        return min(newest) >= 1000 * moment

    def longest_pause(self, topic, since):
        """The most seconds for which one of the topic's partitions has shown nothing."""
        return max(
            later - earlier
            for p in range(self._partitions[topic])
            for earlier, later in pairwise([*self._seen[topic, p], time.time()])
            if later >= since
        )

    def _run(self):
        places = [(topic, p) for topic, count in self._partitions.items() for p in range(count)]
        with closing(self._consumer) as consumer:
            consumer.assign([TopicPartition(*place, OFFSET_BEGINNING) for place in places])
            while not self._stop.is_set():
                found = consumer.consume(100_000, _TICK_SECONDS)
                made = {
                    (m.topic(), m.partition()): m.timestamp()[1] for m in found if not m.error()
                }
                for place in made:
                    self._seen[place].append(time.time())
                self._newest |= made
