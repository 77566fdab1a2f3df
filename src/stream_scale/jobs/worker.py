"""Hands a route to a worker in a consumer group. Jobs on files never import this."""

import threading
from contextlib import suppress
from typing import TYPE_CHECKING

from stream_scale import Scaler, Snapshot
from stream_scale.jobs.matcher import check_topic
from stream_scale.kafka.address import Address
from stream_scale.kafka.observer import Observer, Totals
from stream_scale.kafka.state.store import state_topic_name
from stream_scale.kafka.worker import run
from stream_scale.records.codec import TryAgain
from stream_scale.records.scale import Serving
from stream_scale.scalers.selection import Selection

if TYPE_CHECKING:
    from stream_scale.jobs.transform import Route


class RouteWorker:
    def __init__(self, route: "Route", observer: Observer, stop: threading.Event | None) -> None:
        self._source = source = route.source
        assert source.address is not None
        sink = None if route.sink is None else Address.parse(route.sink)
        codec = source.codec(sink.topic if sink else None)
        self._job = run.WorkerJob(
            source.address, sink, codec, source.connection, route.options, observer, stop
        )

    def serve(self, serving: Serving) -> Totals:
        return run.serve(self._job, serving)

    def learn(self, start: Scaler | Snapshot, plan: Selection) -> Totals:
        job = self._job
        with job.connection.open(job.source.servers) as cluster:
            is_new = cluster.describe(state_topic_name(job.group)) is None
        if is_new and not isinstance(start, Snapshot):
            with suppress(TryAgain):  # The worker sits out an outage of the registry.
                check_topic(self._source, plan)
        return run.learn(job, start)
