"""Running a worker: frozen serving, or learning. Both return when stopped, or at `until_end`.

Without `stop`, SIGTERM and Ctrl-C make the worker commit what it has and leave its group.
"""

import hashlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from stream_scale import Scaler, Snapshot
from stream_scale.errors import ConfigError
from stream_scale.kafka.address import Address
from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.clients.protocol import Client
from stream_scale.kafka.group import Group
from stream_scale.kafka.intake import SourceTopic
from stream_scale.kafka.observer import Observer, Totals
from stream_scale.kafka.signals import stop_on_signals
from stream_scale.kafka.worker.learner import LearningTask
from stream_scale.kafka.worker.loop import Worker
from stream_scale.kafka.worker.options import WorkerOptions
from stream_scale.kafka.worker.output import DeadLetters, Sink
from stream_scale.kafka.worker.processor import Processor
from stream_scale.kafka.worker.tasks import FrozenTask, Task
from stream_scale.records.codec import Codec
from stream_scale.records.scale import Serving

_LONGEST_GROUP = 200


@dataclass(frozen=True)
class WorkerJob:
    """A worker's topics and settings. With no `sink` it only learns."""

    source: Address
    sink: Address | None
    codec: Codec
    connection: Connection
    options: WorkerOptions
    observer: Observer = field(default_factory=Observer)
    stop: threading.Event | None = None

    @property
    def group(self) -> str:
        return group_name(self.source, self.sink, self.options)


def serve(job: WorkerJob, serving: Serving) -> Totals:
    return _run(job, lambda _: FrozenTask(serving, job.codec))


def learn(job: WorkerJob, start: Scaler | Snapshot) -> Totals:
    """Learn each record, and with a sink also scale it. A snapshot as `start` is a warm start."""
    if job.options.at_least_once:
        raise ConfigError(
            "learning needs transactions: at least once, it would count records twice"
        )
    emit = job.sink is not None
    return _run(job, lambda group: LearningTask(group, start, job.codec, job.options, emit=emit))


def group_name(source: Address, sink: Address | None, options: WorkerOptions) -> str:
    """The group that a worker with these options joins."""
    if options.group is not None:
        return options.group
    name = f"stream-scale.{source.topic}.{'fit' if sink is None else f'to.{sink.topic}'}"
    if len(name) > _LONGEST_GROUP:
        return f"{name[:_LONGEST_GROUP]}.{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return name


def dead_letter_topic(source: Address, sink: Address | None, options: WorkerOptions) -> Address:
    stem = group_name(source, sink, options) if sink is None else sink.topic
    return source.sibling(options.dead_letters or f"{stem}.dlq")


def _run(job: WorkerJob, make_task: Callable[[Group], Task]) -> Totals:
    source, sink = job.source, job.sink
    connection, options = job.connection, job.options
    dead = dead_letter_topic(source, sink, options)
    with stop_on_signals(job.stop) as stopping, connection.open(source.servers) as client:
        check_topics(client, connection, {"source": source, "sink": sink, "dead letters": dead})
        origin = SourceTopic(
            client, source.topic, until_end=options.until_end, allow_gaps=options.allow_gaps
        )
        group = Group(origin, job.group, connection, job.observer, stopping)
        task = make_task(group)
        output = None if sink is None else Sink(client, source.topic, sink.topic, options)
        letters = DeadLetters(client, source.topic, dead.topic)
        return Worker(group, Processor(task, output, letters, options, job.observer), options).run()


def check_topics(client: Client, connection: Connection, uses: dict[str, Address | None]) -> None:
    same_cluster: set[str] = set()
    taken: dict[str, str] = {}
    for use, address in uses.items():
        if address is None:
            continue
        if same_cluster and address.servers not in same_cluster:
            with connection.open(address.servers) as other:
                if other.cluster_id() != client.cluster_id():
                    raise ConfigError(
                        f"{address} is on another cluster than the source, "
                        "and one transaction cannot span two"
                    )
        same_cluster.add(address.servers)
        if taken.setdefault(address.topic, use) != use:
            raise ConfigError(
                f"the {taken[address.topic]} and the {use} are the same topic, {address.topic}"
            )
