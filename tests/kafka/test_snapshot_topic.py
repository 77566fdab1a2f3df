import base64
import json
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import stream_scale as ss
from stream_scale.kafka.errors import KafkaError
from stream_scale.kafka.snapshots.topic import history, load_published, publish, rollback
from tests.support.clients import Session, outgoing
from tests.support.commands import refusal, run
from tests.support.snapshot_topics import overwrite, point_to, shifted

STORED_SAMPLE = Path(__file__).with_name("snapshot_topic_v1.jsonl")
A, B, C = shifted(10), shifted(20), shifted(30)

pytestmark = pytest.mark.in_memory


@pytest.fixture
def name(topics):
    return topics.name("snapshots")


@pytest.fixture
def url(topics, name):
    return topics.url(name)


@pytest.mark.everywhere
def test_publishing_listing_and_rolling_back_through_the_command(url, client_name, tmp_path):
    client = "--client", client_name
    for snapshot, flags in [(A, ["--activate"]), (B, ["--activate"]), (C, [])]:
        snapshot.with_metadata(source="raw\x1b[31m").save(tmp_path / "s.json")
        assert snapshot.id in run("publish", tmp_path / "s.json", url, *flags, *client)
    *table, summary = run("history", url, *client).splitlines()
    assert [line.split()[0] for line in table[2:]] == [C.id, B.id, A.id]
    assert ["active" in line for line in table[2:]] == [False, True, False]
    assert "raw\\x1b[31m" in table[2]
    assert summary.startswith(f"{B.id} is active")
    assert summary.endswith(f"A rollback returns to {A.id}.")
    assert A.id in run("rollback", url, *client)
    assert "no snapshot was active" in refusal("rollback", url, *client)
    assert C.id in run("rollback", url, C.id, *client)
    assert load_published(url, client=client_name).id == C.id
    assert "older ones" in run("history", url, "--last", 2, *client)


def test_what_was_rolled_back_from_does_not_return(url):
    for snapshot in (A, B, C, C):
        publish(snapshot, url, activate=True)
    assert rollback(url, B.id) == B.id
    assert rollback(url) == A.id
    assert history(url).active.previous == ()


@pytest.mark.everywhere
def test_a_snapshot_past_the_message_limit_comes_back_whole(url, name, topics, client_name):
    scaler = ss.QuantileTransformer()
    scaler.learn_many(np.random.default_rng(0).normal(size=(250, 1000)))
    large = scaler.snapshot().with_metadata(note="kept")
    publish(large, url, client=client_name)
    assert sum(len(message.value()) for message in topics.read(name)) > 2_000_000
    assert load_published(url, large.id, client=client_name).to_bytes() == large.to_bytes()
    overwrite(topics, name, f"snapshot/{large.id}#1", None)
    with pytest.raises(ss.SnapshotError, match=r"has only \d+ of its \d+ chunk"):
        load_published(url, large.id)


@pytest.mark.everywhere
def test_an_old_snapshot_is_found_behind_many_records(url, name, topics, client_name):
    publish(A, url, activate=True)
    topics.write(name, [b"of a later release"] * 500, key=b"other")
    assert load_published(url, client=client_name) == A
    assert [entry.id for entry in history(url, client=client_name).entries] == [A.id]


def test_a_publisher_that_died_leaves_nothing(url, name, topics):
    publish(A, url, activate=True)
    with Session("confluent-kafka", topics.servers) as session:
        session.transaction(f"{name}.publisher", outgoing(name, [b"half"], keys=[b"active"]))
        publish(B, url)
    assert history(url).active.id == A.id


@pytest.mark.everywhere
@pytest.mark.slow
def test_publishers_that_overlap_lose_no_activation(url, client_name):
    snapshots = [shifted(by) for by in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda each: publish(each, url, activate=True, client=client_name), snapshots)
        )
    active = history(url).active
    assert sorted([active.id, *active.previous]) == sorted(each.id for each in snapshots)


def test_a_topic_that_would_delete_snapshots_is_refused(topics):
    with pytest.raises(KafkaError, match=r"cleanup\.policy=delete"):
        publish(A, topics.url(name := topics.create()))
    assert topics.read(name) == []


@pytest.mark.parametrize("partition", [0, 1])
def test_a_topic_in_other_use_is_left_alone(topics, partition):
    name = topics.create(2, {"cleanup.policy": "compact"})
    topics.write(name, [b"state"], partition, key=b"head")
    with pytest.raises(ss.SnapshotError, match="holds other records"):
        publish(A, topics.url(name))
    assert len(topics.read(name)) == 1


def test_mistakes_get_one_line(url, name, topics, tmp_path):
    assert "does not exist" in refusal("history", url)
    assert "does not exist" in refusal("rollback", url)
    assert "kafka://HOST:PORT/TOPIC" in refusal("history", name)
    (tmp_path / "s.json").write_bytes(A.to_bytes()[:-20])
    assert "damaged" in refusal("publish", tmp_path / "s.json", url)
    ss.Profile().snapshot().save(tmp_path / "s.json")
    assert "no mappings" in refusal("publish", tmp_path / "s.json", url, "--activate")
    assert topics.partitions(name) == 0
    publish(A, url)
    assert "No snapshot is active" in run("history", url)
    assert "no active snapshot" in refusal("rollback", url)
    assert "no snapshot 'f00'" in refusal("rollback", url, "f00")


@pytest.mark.parametrize(
    ("chunk", "cause"),
    [
        (b"not zlib", "damaged"),
        (zlib.compress(A.to_bytes().replace(b"10.0", b"11.0")), "does not match its id"),
        (zlib.compress(A.to_bytes().replace(b'"version":', b'"version":99')), "version 99"),
        (zlib.compress(B.to_bytes()), f"is snapshot {B.id}"),
        (zlib.compress(A.to_bytes() + b" " * (8 << 20)), "inflates to more than"),
    ],
    ids=["garbage", "edited", "newer", "another", "inflating"],
)
def test_a_damaged_snapshot_is_never_activated_and_can_be_published_again(
    url, name, topics, chunk, cause
):
    publish(A, url, activate=True)
    publish(B, url, activate=True)
    overwrite(topics, name, f"snapshot/{A.id}#0", chunk)
    with pytest.raises(ss.SnapshotError, match=cause):
        rollback(url)
    assert load_published(url) == B
    publish(A, url)
    assert rollback(url) == A.id


def test_a_damaged_pointer_can_be_replaced_and_a_newer_one_cannot(url, name, topics):
    publish(A, url)
    overwrite(topics, name, "active", b"\xff{")
    overwrite(topics, name, "entry/other", b"[]")
    assert [entry.id for entry in history(url).entries] == [A.id]
    assert rollback(url, A.id) == A.id
    point_to(topics, name, A.id, format=2)
    with pytest.raises(ss.SnapshotError, match="format 2"):
        publish(B, url, activate=True)


def test_activating_a_snapshot_that_followers_will_refuse_says_so(url, caplog):
    publish(shifted(1, "ab"), url, activate=True)
    publish(A, url, activate=True)
    assert "does not scale 'b'" in caplog.text


def test_the_stored_sample_of_format_1_always_opens(topics):
    name = topics.create(1, {"cleanup.policy": "compact"})
    for record in map(json.loads, STORED_SAMPLE.read_text().splitlines()):
        overwrite(topics, name, record["key"], base64.b64decode(record["value"]))
    url = topics.url(name)
    assert [entry.features for entry in history(url).entries] == [1, 1]
    assert load_published(url).freeze().transform_one({"a": 25}) == {"a": 5.0}
    rollback(url)
    assert load_published(url).freeze().transform_one({"a": 25}) == {"a": 15.0}
