"""A monitor that starts again in a silence reports only the part that is new."""

import json
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np
import pytest

import stream_scale as ss
from tests.support.topics import wait_for
from tests.support.workers import in_background

pytestmark = [pytest.mark.in_memory, pytest.mark.slow]

START = 1_767_225_600
# What a monitor stored after 150 records and a silence of ten minutes. Never rewrite it.
SILENCE_FORMAT_1 = b"[1,150,1767226201.49]"


@pytest.fixture
def next_silences(topics, pipeline, monkeypatch):
    """Runs a monitor until it has reported more silence, and returns all that has been reported."""
    monkeypatch.setattr("stream_scale.drift.silences._SHORTEST", 0)
    monkeypatch.setattr("stream_scale.kafka.drift.whole_topic._LOOK_SECONDS", 0.05)
    profile, rng = ss.Profile(), np.random.default_rng(0)
    profile.learn_many(rng.normal(size=9000), np.arange(9000) / 100, columns=["x"])
    stamps = [{"timestamp": 1000 * START + 10 * n} for n in range(150)]
    topics.send(pipeline.source, [(0, json.dumps({"x": rng.normal()}).encode(), s) for s in stamps])
    topics.create(name=pipeline.sink)

    def told():
        return [
            [datetime.fromisoformat(event[edge]).timestamp() - START for edge in ("start", "end")]
            for event in pipeline.output()
            if not event["records"]
        ]

    def run():
        before, monitor = len(told()), ss.DriftMonitor(profile.snapshot(), 100)
        job = {"events": pipeline.sink, "group": pipeline.group, "idle": timedelta(seconds=0.05)}
        with in_background(ss.watch, topics.url(pipeline.source), monitor, **job):
            wait_for(lambda: len(told()) > before, 20)
        return told()

    return run


def test_each_part_of_a_silence_comes_once(next_silences):
    next_silences()
    stretches = next_silences()
    assert stretches[0][0] == pytest.approx(1.49)
    assert all(start < end for start, end in stretches)
    assert all(one[1] == following[0] for one, following in pairwise(stretches))


@pytest.mark.parametrize(("more", "start"), [(0, 601.49), (1, 2)])
def test_a_stored_silence_holds_until_a_record_comes(topics, pipeline, next_silences, more, start):
    name = topics.create(1, {"cleanup.policy": "compact"}, f"{pipeline.group}.offsets")
    topics.write(name, [SILENCE_FORMAT_1], key=f"{pipeline.source}:silence")
    topics.write(pipeline.source, [{"x": 0}] * more, timestamp=1000 * (START + 2))
    assert next_silences()[0][0] == pytest.approx(start)
