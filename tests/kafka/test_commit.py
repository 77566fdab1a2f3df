"""The commit's own deadline, and the state store."""

import random
import threading

import pytest

from stream_scale.kafka.clients.protocol import Outgoing
from stream_scale.kafka.commit import Committer
from stream_scale.kafka.errors import StateError, TransientError
from stream_scale.kafka.state.store import load_all
from stream_scale.records.batch import Messages

pytestmark = pytest.mark.in_memory


class HangingClient:
    """Is its own producer. It stands in for a library whose commit never returns."""

    def __init__(self):
        self.closed = threading.Event()

    def producer(self, *_):
        return self

    def begin(self):
        pass

    def commit(self, *_):
        self.closed.wait(60)

    def close(self):
        self.closed.set()


def test_a_commit_that_hangs_is_abandoned_with_its_producer():
    client = HangingClient()
    with pytest.raises(TransientError, match="did not finish a commit"):
        Committer(client, "id", seconds=0.05).commit([], "topic", {0: 1}, None)
    assert client.closed.is_set()


@pytest.mark.everywhere
def test_a_producer_fenced_with_records_queued_fails_in_a_way_that_may_pass(
    topics, pipeline, capfd
):
    outgoing = Outgoing(pipeline.source, 0, Messages.of([b"x"] * 1000))
    with pipeline.connection.open(topics.servers) as client:
        zombie, successor = client.producer(pipeline.group), Committer(client, pipeline.group)
        zombie.begin()
        zombie.send(outgoing)
        zombie.flush()
        successor.open()
        with pytest.raises(TransientError):  # noqa: PT012
            zombie.send(outgoing)
            zombie.commit(pipeline.source, {}, None)
        zombie.close()
        successor.close()
    assert topics.read(pipeline.source) == []
    assert capfd.readouterr().err == ""


@pytest.fixture
def state(topics, pipeline):
    """A way to make a store, and a way to write what it gives."""
    with pipeline.connection.open(topics.servers) as client:
        producer = client.producer(None)

        def write(outgoing):
            producer.send(outgoing)
            producer.flush()

        yield lambda: load_all(client, pipeline.source, [0])[0], write
        producer.close()


def test_parts_grow_shrink_and_go(state):
    new_store, write = state
    large, first = random.Random(0).randbytes(2_500_000), new_store()
    assert first.take() == (None, {})
    write(first.update(b"1", {"a#0": large, "b": b"", "\udc80": large}))
    second = new_store()
    assert second.take() == (b"1", {"a#0": large, "b": b"", "\udc80": large})
    write(second.update(b"2", {"a#0": b"small", "\udc80": None}))
    assert new_store().take() == (b"2", {"a#0": b"small", "b": b""})


def test_parts_without_their_head_are_not_applied(state):
    new_store, write = state
    store = new_store()
    write(store.update(b"1", {"a": b"old"}))
    half = store.update(b"2", {"a": b"new"})
    write(Outgoing(half.topic, 0, half.records.take(slice(1))))
    assert new_store().take() == (b"1", {"a": b"old"})


def test_state_that_lost_a_part_is_refused(topics, pipeline, state):
    new_store, write = state
    write(new_store().update(b"1", {"a": b"1", "b": b"2"}))
    topics.expire(pipeline.source, before=1)
    with pytest.raises(StateError, match="is incomplete"):
        new_store().take()
