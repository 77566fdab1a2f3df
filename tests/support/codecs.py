"""Takes lists of messages through a codec and a scaler, as a job does with one batch."""

from dataclasses import dataclass, replace
from functools import cached_property

import stream_scale as ss
from stream_scale.jobs.source import Source
from stream_scale.records import scale
from stream_scale.records.batch import Decoded, Messages


@dataclass
class Outcome:
    """In `values`, a bad record has the bytes that it came with."""

    batch: Decoded
    given: list

    @property
    def bad(self):
        return self.batch.bad

    @cached_property
    def values(self):
        return self._with_bad(self.batch.encode())

    @cached_property
    def json(self):
        return self._with_bad(self.batch.as_json())

    def features(self):
        [features] = self.batch.features()
        return features

    def _with_bad(self, scaled):
        return [
            self.given[row] if row in self.batch.bad else each for row, each in enumerate(scaled)
        ]


class Coder:
    def __init__(self, sink_topic=None, source="raw", **formats):
        self.source = source
        self.formats = ss.Formats(**formats)
        self._plans = {}
        self.codec = Source("kafka://localhost:1/raw", self.formats).codec(sink_topic)

    def read(self, selection, values, times=None, headers=None):
        plan = (
            replace(selection, time_field=self.formats.time_field)
            if self.formats.time_field
            else selection
        )
        return self._run(plan, scale.refuse_text, values, times, headers)

    def transform(self, frozen, values, headers=None, inverse=False):
        serving = scale.Serving(lambda: frozen, inverse=inverse)
        return self._run(serving.plan(), serving.scale, values, None, headers)

    def learn(self, scaler, values, times=None, headers=None, profile=None, emit=False):
        def step(batch):
            scale.learn(batch, scaler, [] if profile is None else [profile], emit=emit)

        plan = self._plans.setdefault(
            id(scaler.selection), (scaler, scale.plan_for(scaler, self.formats.time_field))
        )[1]
        return self._run(plan, step, values, times, headers)

    def learn_transform(self, *arguments, **options):
        return self.learn(*arguments, **options, emit=True)

    def _run(self, plan, step, values, times, headers):
        stamps = times and [1000 * time for time in times]
        messages = Messages.of(
            values, headers=headers, timestamps=stamps, source=self.source, partition=0
        )
        batch = self.codec.read(messages, plan)
        step(batch)
        return Outcome(batch, values)
