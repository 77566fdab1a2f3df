import time

import pytest

from stream_scale.kafka.clients.connection import CLIENTS
from stream_scale.kafka.errors import TransientError
from tests.support.clients import Session, numbered, outgoing, read_to, settle, values_of
from tests.support.topics import wait_for

pytestmark = pytest.mark.everywhere


def test_an_assignment_begins_paused(session, topics):
    topic = topics.create(2)
    topics.write(topic, numbered(0, 10))
    member = session.member(topic, topics.name())
    assert not member.assignment().settled
    settle(member)
    assert member.assignment().partitions == {0, 1}
    assert member.poll(100, 0.3) == []
    member.start({1: 2})
    assert values_of(read_to(member, {1: 5})) == [b"5", b"7", b"9"]


def test_offsets_are_stored_only_when_asked(session, topics):
    topic, group = topics.create(2), topics.name()
    topics.write(topic, numbered(0, 10))
    member = session.joined(topic, group)
    member.start({0: 0, 1: 0})
    read_to(member, {0: 5, 1: 5})
    member.commit({0: 3})
    member.close()
    assert session.joined(topic, group).committed([0, 1]) == {0: 3, 1: None}


def test_output_and_offsets_commit_together(session, topics):
    source, sink = topics.create(), topics.create()
    member = session.joined(source, topics.name())
    producer = session.transaction(topics.name(), outgoing(sink, [b"a"]))
    producer.commit(source, {0: 1}, member.membership())
    assert member.committed([0]) == {0: 1}
    producer.begin()
    producer.send(outgoing(sink, [b"b"]))
    producer.commit(source, {0: 2}, member.membership())
    assert member.committed([0]) == {0: 2}
    assert values_of(read_to(session.reader(sink, {0: 0}), {0: 4})) == [b"a", b"b"]


@pytest.mark.parametrize("other_client", CLIENTS)
def test_members_share_partitions_and_an_old_generation_is_fenced(session, other_client, topics):
    source, sink, group = topics.create(4), topics.create(), topics.name()
    first = session.joined(source, group)
    alone, stale = first.assignment(), first.membership()
    with Session(other_client, topics.servers) as other:
        second = other.member(source, group)
        settle(first, second, total=4)
        assert first.assignment().partitions.isdisjoint(second.assignment().partitions)
        assert first.assignment().serial > alone.serial
        producer = session.transaction(topics.name(), outgoing(sink, [b"stale"]))
        with pytest.raises(TransientError):
            producer.commit(source, {0: 9}, stale)
        producer.abort()
    settle(first, total=4)
    assert first.committed([0]) == {0: None}
    assert topics.read(sink) == []


@pytest.mark.slow
def test_a_member_that_stopped_polling_cannot_commit(client_name, topics):
    source, sink, group = topics.create(), topics.create(), topics.name()
    impatient = {"session.timeout.ms": 1500, "heartbeat.interval.ms": 200}
    with Session(
        client_name, topics.servers, impatient | {"max.poll.interval.ms": 1500}
    ) as session:
        member = session.joined(source, group)
        time.sleep(2.5)
        producer = session.transaction(topics.name(), outgoing(sink, [b"late"]))
        with pytest.raises(TransientError):
            producer.commit(source, {0: 1}, member.membership())
        producer.abort()
        serial = member.assignment().serial
        wait_for(lambda: member.poll(1, 0.05) or member.assignment().serial > serial)
        settle(member)
        assert member.committed([0]) == {0: None}


def test_added_partitions_are_noticed(session, topics):
    topic = topics.create()
    member = session.joined(topic, topics.name())
    session.client.grow(topic, 3)
    settle(member, total=3)
    assert member.assignment().partitions == {0, 1, 2}
