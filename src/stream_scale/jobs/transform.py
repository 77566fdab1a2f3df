"""Scales a source into a sink, with a frozen scaler or one that learns."""

import os
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from stream_scale import FrozenScaler, Scaler, Snapshot
from stream_scale.errors import ConfigError
from stream_scale.jobs.copying import Copy
from stream_scale.jobs.formats import Formats
from stream_scale.jobs.matcher import check_topic
from stream_scale.jobs.results import OnBatch, Reporting
from stream_scale.jobs.source import Place, Source
from stream_scale.kafka.address import Address, is_address
from stream_scale.kafka.clients.connection import CLIENTS, Connection
from stream_scale.kafka.observer import Observer
from stream_scale.kafka.state.store import state_topic_name
from stream_scale.kafka.worker import run as workers
from stream_scale.kafka.worker.options import WorkerOptions
from stream_scale.kafka.worker.processor import Totals
from stream_scale.records.codec import TryAgain


def transform(
    source: Place,
    sink: Place,
    frozen: FrozenScaler | Callable[[], FrozenScaler],
    on_batch: OnBatch | None = None,
    *,
    formats: Formats | None = None,
    client: str = CLIENTS[0],
    properties: Mapping[str, object] | None = None,
    observer: Observer | None = None,
    stop: threading.Event | None = None,
    progress: bool = False,
    **options: Any,
) -> Totals:
    """Scale each record of `source` into `sink`, and return the counts of records and dead letters.

    From topic to topic this is a worker in a consumer group, exactly once. It runs until a signal
    or `stop`, or with `until_end=True` to the topic's end. `options` are those of `WorkerOptions`.
    `frozen` may be a function, which is asked for the scaler before each batch. `on_batch` hears
    of each batch once it is written.
    """
    if isinstance(frozen, Scaler | Snapshot):
        raise ConfigError("transform takes a frozen scaler: call freeze(), or use learn")
    current = (lambda: frozen) if isinstance(frozen, FrozenScaler) else frozen
    settings, target = WorkerOptions(**options), os.fspath(sink)
    opened = Source(source, formats, Connection(client, properties or {}), progress=progress)
    if not (opened.address and is_address(target)):
        return Copy(opened, current, False, on_batch).run(target, settings, stop)
    address = Address.parse(target)
    codec = opened.formats.codec(address.topic)
    return workers.serve(
        opened.address,
        address,
        current,
        codec,
        connection=opened.connection,
        options=settings,
        observer=Reporting(observer or Observer(), codec, on_batch),
        stop=stop,
    )


def learn(
    source: Place,
    sink: Place | None,
    start: Scaler | Snapshot,
    on_batch: OnBatch | None = None,
    *,
    formats: Formats | None = None,
    client: str = CLIENTS[0],
    properties: Mapping[str, object] | None = None,
    observer: Observer | None = None,
    stop: threading.Event | None = None,
    progress: bool = False,
    **options: Any,
) -> Totals:
    """As `transform`, but learn each record before scaling it, with one scaler for each partition.

    `start` is a scaler that has not learned yet, or a snapshot to go on from. A worker keeps its
    state in Kafka. With no sink it only learns, for `stream-scale freeze` to collect.
    """
    if not isinstance(start, Snapshot) and (not isinstance(start, Scaler) or start.features):
        raise ConfigError("learn takes a scaler that has not learned yet, or a snapshot")
    fresh = start.restore if isinstance(start, Snapshot) else start.clone
    settings, target = WorkerOptions(**options), None if sink is None else os.fspath(sink)
    opened = Source(source, formats, Connection(client, properties or {}), progress=progress)
    if target is not None and not (opened.address and is_address(target)):
        return Copy(opened, fresh, True, on_batch).run(target, settings, stop)
    if not opened.address:
        raise ConfigError("only a topic can be learned by a group")
    address = None if target is None else Address.parse(target)
    group = workers.group_name(opened.address, address, settings)
    with opened.connection.open(opened.address.servers) as cluster:
        is_new = cluster.describe(state_topic_name(group)) is None
    if is_new and not isinstance(start, Snapshot):
        with suppress(TryAgain):  # The worker sits out an outage of the registry.
            check_topic(opened, start.selection)
    codec = opened.formats.codec(address.topic if address else None)
    return workers.learn(
        opened.address,
        address,
        start,
        codec,
        connection=opened.connection,
        options=settings,
        observer=Reporting(observer or Observer(), codec, on_batch),
        stop=stop,
    )
