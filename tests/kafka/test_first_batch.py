"""A broker takes any sequence number from a producer that is new to the partition.

So if it turns the first batch away while the second is under way, the first can be lost unseen.
"""

import time
from contextlib import closing

import pytest

from tests.support.clients import Session, numbered, outgoing
from tests.support.cluster import Forwarder
from tests.support.topics import Topics

FIRST = b"the first record"


class LateLeader(Forwarder):
    """Makes the broker miss `topic` for the first batch, as one does that has yet to lead it."""

    topic, has_refused = b"nothing", False

    def edit(self, data):
        if FIRST in data and not self.has_refused:
            self.has_refused = True
            time.sleep(0.2)
            return data.replace(self.topic, self.topic.upper(), 1)
        return data.replace(self.topic.upper(), self.topic)


@pytest.fixture(scope="module")
def door(new_broker):
    with closing(LateLeader()) as door:
        broker = new_broker({"advertised.listeners": f"PLAINTEXT://{door.address}"})
        door.target = int(broker.servers.partition(":")[2])
        with broker:
            yield door


@pytest.mark.parametrize("by_key", [False, True], ids=["to a partition", "by key"])
@pytest.mark.parametrize("in_transaction", [False, True], ids=["plain", "in a transaction"])
def test_a_first_batch_that_is_turned_away_is_not_lost(door, client_name, in_transaction, by_key):
    topics, values = Topics(door.address), [FIRST, *(number * 2000 for number in numbered(0, 10))]
    topic = topics.create(3)
    door.topic, door.has_refused = topic.encode(), False
    with Session(client_name, door.address) as session:
        producer = session.client.producer(topics.name() if in_transaction else None, 5000)
        with closing(producer):
            if in_transaction:
                producer.begin()
            for part in (values[:7], values[7:]):
                producer.send(outgoing(topic, part, keys=[b"k"] * len(part), by_key=by_key))
            producer.commit(topic, {}, None) if in_transaction else producer.flush()
    assert door.has_refused
    assert [message.value() for message in topics.read(topic)] == values
