import signal
import threading
import time

import pytest

from stream_scale.kafka.background import in_background
from stream_scale.kafka.errors import TransientError
from tests.support.clients import numbered, outgoing, patiently, read_to, settle, values_of
from tests.support.topics import wait_for


def test_a_crashed_broker_is_ridden_out(session, broker, topics):
    topic = topics.create()
    topics.write(topic, numbered(0, 5))
    reader = session.reader(topic, {0: 0})
    member = session.joined(topic, topics.name())
    read_to(reader, {0: 5})
    broker.kill()
    try:
        assert reader.poll(10, 0.2) == member.poll(10, 0.2) == []
        with pytest.raises(TransientError):
            session.client.offsets(topic, [0], "latest")
    finally:
        broker.start()
    topics.write(topic, numbered(5, 10))
    assert values_of(read_to(reader, {0: 10})) == numbered(5, 10)
    assert patiently(lambda: session.client.offsets(topic, [0], "latest")) == {0: 10}
    patiently(lambda: (settle(member), member.commit({0: 10})))
    assert member.committed([0]) == {0: 10}


def test_a_commit_ends_once_its_coordinator_is_back(session, broker, topics):
    topic = topics.create()
    producer = session.transaction(topics.name(), outgoing(topic, [b"first"]))
    producer.flush()
    broker.kill()
    try:
        time.sleep(0.2)
        committing = in_background(lambda: producer.commit(topic, {}, None))
    finally:
        broker.start()
    error = committing.exception(20)
    assert error is None or isinstance(error, TransientError)  # The transaction may time out.


def test_offsets_are_fresh_after_a_request_timed_out(session, broker, topics):
    topic = topics.create()
    member = session.joined(topic, topics.name())
    assert patiently(lambda: member.committed([0])) == {0: None}
    broker.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(TransientError):
            member.committed([0])
    finally:
        broker.process.send_signal(signal.SIGCONT)
    patiently(lambda: (settle(member), member.commit({0: 7})))
    assert patiently(lambda: member.committed([0])) == {0: 7}


def test_closing_a_producer_frees_a_call_that_hangs(session, broker, topics):
    topic = topics.create()
    producer = session.transaction(topics.name(), outgoing(topic, [b"first"]))
    errors = []

    def commit():
        try:
            producer.send(outgoing(topic, [b"second"]))
            producer.commit(topic, {}, None)
        except TransientError as error:
            errors.append(error)

    broker.process.send_signal(signal.SIGSTOP)
    try:
        committing = threading.Thread(target=commit, daemon=True)
        committing.start()
        committing.join(0.5)
        producer.close()
        wait_for(lambda: errors, 20)
    finally:
        broker.process.send_signal(signal.SIGCONT)
    assert topics.read(topic) == []
