import itertools
import zlib

import pytest

from stream_scale.kafka.observer import Observer
from stream_scale.kafka.snapshots.follower import follow
from stream_scale.kafka.snapshots.topic import publish, rollback
from tests.support.commands import read_lines, refusal, run, write_lines
from tests.support.snapshot_topics import overwrite, point_to, shifted
from tests.support.topics import wait_for
from tests.support.workers import Command

A, B = shifted(10), shifted(20)

pytestmark = pytest.mark.in_memory


class Refusals(Observer):
    def __init__(self):
        self.causes = []

    def refused(self, cause):
        self.causes.append(cause)


def label(message):
    return dict(message.headers())["stream-scale-snapshot"].decode()


@pytest.mark.on_kafka
def test_a_follower_swaps_under_load_and_loses_no_record(topics, client_name):
    source, sink, name = topics.create(2), topics.create(2), topics.name("snapshots")
    url, numbers = topics.url(name), itertools.count()
    publish(A, url, activate=True)

    def feed_until(snapshot):
        def has_swapped():
            worker.check_running()
            topics.write(source, [{"n": next(numbers), "a": 100} for _ in range(50)])
            return [*map(label, topics.read(sink))][-1:] == [snapshot.id]

        wait_for(has_swapped)

    arguments = topics.url(source), topics.url(sink), "--snapshot", name, "--client", client_name
    with Command("transform", *arguments, "--follow") as worker:
        feed_until(A)
        publish(B, url, activate=True)
        feed_until(B)
        point_to(topics, name, "0" * 16, [B.id, A.id])
        worker.await_log(f"still serving {B.id}")
        feed_until(B)
        rollback(url, A.id)
        feed_until(A)
        total = next(numbers)
        wait_for(lambda: len(topics.read(sink)) >= total)
        worker.stop()
    records, labels = topics.records(sink), [*map(label, topics.read(sink))]
    assert [record["n"] for record in records] == [*range(0, total, 2), *range(1, total, 2)]
    assert {*zip(labels, (r["a"] for r in records), strict=True)} == {(A.id, 90.0), (B.id, 80.0)}


def test_a_pinned_worker_ignores_the_active_snapshot(topics, client_name):
    source, sink, name = topics.create(), topics.name(), topics.name("snapshots")
    publish(A, topics.url(name))
    publish(B, topics.url(name), activate=True)
    topics.write(source, [{"a": 100}])
    job = "transform", topics.url(source), topics.url(sink), "--client", client_name, "--until-end"
    run(*job, "--snapshot", name, "--id", A.id)
    assert topics.records(sink) == [{"a": 90.0}]
    assert "--id" in refusal(*job, "--snapshot", topics.url(name))
    assert "--id" in refusal(*job, "--snapshot", name)
    assert "give one" in refusal(*job, "--snapshot", name, "--id", A.id, "--follow")
    assert "pin it" in refusal(*job, "--snapshot", name, "--follow", "--learn")


def test_a_file_is_scaled_by_a_snapshot_from_a_topic(topics, tmp_path):
    url, sink = topics.url(topics.name()), tmp_path / "out.jsonl"
    publish(A, url)
    source = write_lines(tmp_path / "in.jsonl", [{"a": 100}])
    run("transform", source, sink, "--snapshot", url, "--id", A.id)
    assert read_lines(sink) == [{"a": 90.0}]
    assert "no active snapshot" in refusal("transform", source, sink, "--snapshot", url, "--follow")


@pytest.mark.parametrize(
    ("served", "harm", "cause"),
    [
        (A, (f"snapshot/{B.id}#0", b"garbage"), "damaged"),
        (
            A,
            (
                f"snapshot/{B.id}#0",
                zlib.compress(B.to_bytes().replace(b'version":', b'version":9')),
            ),
            "upgrade",
        ),
        (A, (f"entry/{B.id}", b'{"format":2}'), "format 2"),
        (shifted(10, "ab"), None, "does not scale 'b'"),
        (shifted(10, keep_raw=True), None, "raw values"),
    ],
    ids=["damaged", "newer snapshot", "newer entry", "a feature less", "no raw values"],
)
@pytest.mark.slow
def test_an_unfit_snapshot_is_refused_and_a_later_one_is_taken(topics, served, harm, cause):
    url, refusals = topics.url(name := topics.name()), Refusals()
    publish(served, url, activate=True)
    publish(B, url)
    if harm:
        overwrite(topics, name, *harm)
    with follow(url, observer=refusals) as current:
        point_to(topics, name, B.id)
        assert cause in wait_for(lambda: refusals.causes)[0]
        assert current().id == served.id
        publish(wider := shifted(30, "abc", keep_raw=True), url, activate=True)
        wait_for(lambda: current().id == wider.id)
    assert len(refusals.causes) == 1


def test_a_worker_that_starts_on_a_damaged_snapshot_serves_the_one_before(topics, caplog):
    url = topics.url(name := topics.name())
    publish(A, url, activate=True)
    publish(B, url, activate=True)
    overwrite(topics, name, f"snapshot/{B.id}#0", b"garbage")
    with follow(url) as current:
        assert current().id == A.id
    assert f"snapshot {B.id} on topic {name}" in caplog.text


@pytest.mark.everywhere
@pytest.mark.slow
def test_following_outlasts_a_deleted_topic(topics, client_name, caplog):
    url = topics.url(name := topics.name())
    publish(A, url, activate=True)
    with follow(url, client=client_name) as current:
        topics.delete(name)
        wait_for(lambda: "does not exist" in caplog.text)
        assert current().id == A.id
        publish(B, url, activate=True)
        wait_for(lambda: current().id == B.id)
