"""Every release must go on from the state that earlier ones stored. Never rewrite the sample."""

import base64
import json
from pathlib import Path

import numpy as np
import pytest

import stream_scale as ss
from stream_scale.kafka.errors import StateError
from stream_scale.kafka.state.checkpoint import Head
from tests.support.pipeline import numbers

# The messages of a state topic after `fit --group` had learned a = 3, 4 and 5 for the keys "x", "y"
# and "x", from a warm start that knew a = 1 and 2.
SAMPLE = json.loads(Path(__file__).with_name("state-format-1.json").read_text())

pytestmark = pytest.mark.in_memory


def stored(name):
    return json.loads(Path(__file__).with_name(name).read_text())


def test_a_group_goes_on_from_format_1(topics, pipeline):
    with pipeline.connection.open(topics.servers) as client:
        topic_id = client.describe(pipeline.source).id
    topics.create(name=pipeline.state, config={"cleanup.policy": "compact"})
    for message in SAMPLE["messages"]:
        value = base64.b64decode(message["value"])
        if message["key"] == "head":
            value = value.replace(SAMPLE["topic_id"].encode(), topic_id.encode())
        topics.write(pipeline.state, [value], key=message["key"], headers=message["headers"])
    pipeline.write([b"learned already"] * 3 + [{"key": "y", "a": 9}])
    pipeline.set_offset(3)
    assert pipeline.fit(ss.Snapshot.from_bytes(SAMPLE["warm_start"].encode())).records == 1
    snapshot, everything = pipeline.freeze(), np.array([1, 2, 3, 4, 5, 9])
    scale = snapshot.freeze().transform_one
    assert scale({"key": "y", "a": 9})["a"] == pytest.approx(1)
    assert scale({"key": "z", "a": 0})["a"] == pytest.approx(-everything.mean() / everything.std())
    assert snapshot.profile()["a"].digest.quantile(0.5) == 4.5


@pytest.mark.parametrize("job", ["serve", "watch"])
def test_a_group_goes_on_from_offsets_alone_as_the_first_release_left_them(topics, pipeline, job):
    pipeline.write(numbers(range(30)))
    pipeline.set_offset(20)
    getattr(pipeline, job)()
    if job == "watch":
        assert [event["offsets"] for event in pipeline.output()] == [{"0": [20, 30]}]
    else:
        assert pipeline.output() == numbers(range(19, 29))


def put_back(topics, pipeline, sample):
    """Store a sample's topics as those of the pipeline's group, which then has no offsets."""
    pipeline.source = topics.create(2, name="raw")
    topics.cluster.topics["raw"].id = sample["topic_id"]
    for suffix, messages in sample["topics"].items():
        name = pipeline.group + suffix
        topics.create(2 if suffix == ".state" else 1, {"cleanup.policy": "compact"}, name)
        for each in messages:
            value = each["value"] and base64.b64decode(each["value"])
            topics.write(name, [value], each["partition"], key=each["key"], headers=each["headers"])


def test_a_group_goes_on_from_format_2_and_its_noted_offsets(topics, pipeline):
    """It had committed a = 0 to 9. One checkpoint trails, and the other has only its head."""
    put_back(topics, pipeline, stored("state-format-2.json"))
    pipeline.write(numbers(range(12)))
    assert pipeline.fit().records == 2
    fitted = pipeline.freeze().describe()["a"]
    assert (fitted["count"], fitted["scale"]) == (12, pytest.approx(np.arange(12).std()))


def test_a_monitor_goes_on_from_noted_offsets_of_format_1(topics, pipeline):
    """It had closed one window of ten records."""
    put_back(topics, pipeline, stored("monitor-offsets-format-1.json"))
    pipeline.write(numbers(range(20)))
    pipeline.watch()
    assert [event["offsets"] for event in pipeline.output()] == [{"0": [5, 10], "1": [5, 10]}]


@pytest.mark.parametrize(
    ("value", "cause"), [(b'[2,"x"]', "format 2.*upgrade"), (b"[1]", "damaged")]
)
def test_a_newer_or_damaged_noted_offset_is_refused(topics, pipeline, value, cause):
    name = topics.create(1, {"cleanup.policy": "compact"}, f"{pipeline.group}.offsets")
    topics.write(name, [value], key=f"{pipeline.source}:0")
    pipeline.write(numbers([1]))
    with pytest.raises(StateError, match=cause):
        pipeline.serve()


@pytest.mark.parametrize(
    ("head", "cause"),
    [(b'{"format": 3}', "has format 3.*upgrade"), (b'{"format": 1}', "damaged"), (b"x", "damaged")],
)
def test_a_newer_or_damaged_head_is_refused(head, cause):
    with pytest.raises(StateError, match=cause):
        Head.from_bytes(head)
