"""Every release must go on from the state that earlier ones stored. Never rewrite the sample."""

import base64
import json
from pathlib import Path

import numpy as np
import pytest

import stream_scale as ss
from stream_scale.kafka.errors import StateError
from stream_scale.kafka.state.checkpoint import Head

# The messages of a state topic after `fit --group` had learned a = 3, 4 and 5 for the keys "x", "y"
# and "x", from a warm start that knew a = 1 and 2.
SAMPLE = json.loads(Path(__file__).with_name("state-format-1.json").read_text())

pytestmark = pytest.mark.in_memory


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


@pytest.mark.parametrize(
    ("head", "cause"),
    [(b'{"format": 3}', "has format 3.*upgrade"), (b'{"format": 1}', "damaged"), (b"x", "damaged")],
)
def test_a_newer_or_damaged_head_is_refused(head, cause):
    with pytest.raises(StateError, match=cause):
        Head.from_bytes(head)
