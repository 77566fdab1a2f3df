"""A source, a sink and a group of a test's own, and the worker's jobs on them."""

from datetime import timedelta

import numpy as np

import stream_scale as ss
from stream_scale.kafka.address import Address
from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.observer import Observer
from stream_scale.kafka.state.freeze import freeze_group
from stream_scale.kafka.worker import run as jobs
from stream_scale.kafka.worker.options import WorkerOptions
from stream_scale.records.json.codec import JsonCodec
from stream_scale.records.scale import Serving
from tests.support.drift import reference_of


def standard(*learned, **parameters):
    """A standard scaler of feature `a`, which has learned these values."""
    scaler = ss.ColumnScaler({"a": ss.StandardScaler(**parameters)})
    for value in learned:
        scaler.learn_one({"a": value})
    return scaler


def numbers(values):
    return [{"a": float(value)} for value in values]


def learned_and_scaled(scaler, rows):
    return [scaler.learn_one(row) or scaler.transform_one(row) for row in rows]


class Pipeline:
    def __init__(self, topics, client, partitions=1, config=None, properties=None):
        self.topics = topics
        self.connection = Connection(client, properties or {})
        self.source = topics.create(partitions, config)
        self.sink = topics.name("sink")
        self.group = topics.name("group")
        self.state = f"{self.group}.state"

    def address(self, topic):
        return Address(self.topics.servers, topic)

    def write(self, values, **fields):
        self.topics.write(self.source, values, **fields)

    def output(self):
        return self.topics.records(self.sink)

    def dead_letters(self):
        return self.topics.read(f"{self.sink}.dlq")

    def serve(self, frozen=None, **settings):
        """By default it maps `a` to `a - 1`."""
        frozen = frozen or standard(0, 2).freeze()
        return self._run(jobs.serve, self.address(self.sink), Serving(lambda: frozen), **settings)

    def learn(self, start=None, **settings):
        return self._run(jobs.learn, self.address(self.sink), start or standard(), **settings)

    def fit(self, start=None, **settings):
        return self._run(jobs.learn, None, start or standard(), **settings)

    def watch(self, window=10, **settings):
        """Run a drift monitor of `a`, with the sink for its events."""
        monitor = ss.DriftMonitor(reference_of(a=np.arange(1000.0)), window)
        settings = {
            "until_end": "stop" not in settings,
            "idle": timedelta(seconds=0.2),
            "client": self.connection.client,
            **settings,
        }
        return ss.watch(
            self.topics.url(self.source), monitor, events=self.sink, group=self.group, **settings
        )

    def command(self, name, *options):
        """The arguments of a command that names this job."""
        places = map(self.topics.url, (self.source, self.sink))
        return name, *places, "--group", self.group, "--client", self.connection.client, *options

    def freeze(self):
        return freeze_group(self.address(self.source), self.group, self.connection)

    def set_offset(self, offset):
        self.topics.set_offsets(self.group, self.source, {0: offset})

    def _run(self, job, sink, scaler, codec=None, observer=None, stop=None, **options):
        """A job with a `stop` runs until then, and one without runs to the end."""
        options = {"group": self.group, "until_end": not stop, "commit_interval": 0.05, **options}
        source, settings = self.address(self.source), WorkerOptions(**options)
        work = jobs.WorkerJob(
            source,
            sink,
            codec or JsonCodec(),
            self.connection,
            settings,
            observer or Observer(),
            stop,
        )
        return job(work, scaler)
