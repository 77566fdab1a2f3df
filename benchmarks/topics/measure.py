"""Runs a worker against the broker, and measures it from outside. Needs Linux's /proc."""

import json
import os
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen

import numpy as np
from confluent_kafka import Consumer, Message, Producer, TopicPartition

from benchmarks.topics.backlog import PARTITIONS, Backlog
from benchmarks.topics.cases import USUAL
from tests.support.topics import Topics, wait_for

Program = Callable[[str, str], AbstractContextManager[Popen]]  # Runs from a source to a sink.

_SAMPLE = 500
_WARM_UP_SECONDS = 1.0


@dataclass(frozen=True)
class Throughput:
    """`sample` has the first output of a partition, to compare with another worker's."""

    records_a_second: float
    cpu_microseconds: float
    peak_megabytes: float
    sample: list[Message]


def throughput(topics: Topics, program: Program, source: Backlog, seconds: float) -> Throughput:
    """Work on a backlog for `seconds` after a warm-up, or until it is nearly done."""
    sink = topics.create(PARTITIONS, {"retention.ms": "-1"})
    with program(source.topic, sink) as process:

        def until(wait: float, most: float) -> np.ndarray:
            deadline = time.monotonic() + wait
            while True:
                assert process.poll() is None, "the worker has died"
                written, now = sum(topics.ends(sink).values()), time.monotonic()
                if now >= deadline or written >= most:
                    return np.array([written, now, cpu_seconds(process)])
                time.sleep(min(deadline - now, 0.2))

        assert until(60, 1)[0], "the worker writes nothing"
        while True:  # A JVM is warm once it has all but stopped compiling.
            compiled = _compiling_seconds(process)
            warm = until(_WARM_UP_SECONDS, source.count / 3)
            if warm[0] >= source.count / 3 or _compiling_seconds(process) - compiled < 0.05:
                break
        records, took, cpu = until(seconds, source.count * 0.85) - warm
        peak, sample = peak_megabytes(process), _sample(topics, sink)
    topics.delete(sink)
    return Throughput(records / took, cpu / records * 1e6, peak, sample)


def _sample(topics: Topics, sink: str) -> list[Message]:
    """Committed records. Every partition of a backlog holds the same ones."""
    ends = topics.ends(sink)
    with closing(Consumer({**topics.settings, "group.id": "unused"})) as consumer:
        consumer.assign([TopicPartition(sink, max(ends, key=ends.__getitem__), 0)])
        sample = consumer.consume(_SAMPLE, 30)
    assert len(sample) == _SAMPLE, "the worker commits nothing"
    return sample


def latencies(topics: Topics, program: Program, seconds: int) -> np.ndarray:
    """Milliseconds from sending to a read_committed reader, at a steady 1,000 records a second."""
    source, sink = topics.create(PARTITIONS), topics.create(PARTITIONS)
    values = [json.dumps(record).encode() for record in USUAL.records(1000 * (seconds + 2))]
    sent, arrived = np.zeros(len(values)), np.zeros(len(values))
    producer = Producer({**topics.settings, "linger.ms": 0})
    consumer = Consumer({**topics.settings, "group.id": "unused", "fetch.wait.max.ms": 10})
    consumer.assign([TopicPartition(sink, partition, 0) for partition in range(PARTITIONS)])

    def feed() -> None:
        start = time.monotonic()
        for index in range(1, len(values)):
            time.sleep(max(start + index / 1000 - time.monotonic(), 0))
            sent[index] = time.monotonic()
            producer.produce(source, values[index], partition=index % PARTITIONS)
        producer.flush()

    with program(source, sink) as process:
        topics.write(source, values[:1])
        wait_for(lambda: consumer.poll(0.1))
        feeder = threading.Thread(target=feed)
        feeder.start()
        for _ in values[1:]:
            message = consumer.poll(30)
            assert message is not None, f"no output; the worker's status is {process.poll()}"
            now = time.monotonic()
            arrived[json.loads(message.value())["id"]] = now
        feeder.join()
    consumer.close()
    return (arrived - sent)[2000:] * 1000


def cpu_seconds(process: Popen) -> float:
    return _seconds(Path(f"/proc/{process.pid}/stat").read_text())


def _compiling_seconds(process: Popen) -> float:
    seconds = 0.0
    for thread in Path(f"/proc/{process.pid}/task").iterdir():
        with suppress(OSError):  # It has ended.
            stat = (thread / "stat").read_text()
            seconds += _seconds(stat) if "CompilerThre" in stat else 0
    return seconds


def _seconds(stat: str) -> float:
    user, system = stat.rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(process: Popen) -> float:
    kilobytes = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    return int(kilobytes) * 1024 / 1e6
