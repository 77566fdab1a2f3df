import socket
import uuid
from contextlib import closing

import pytest

from stream_scale.errors import ConfigError
from stream_scale.kafka.clients.connection import CLIENTS
from stream_scale.kafka.errors import KafkaError, TransientError
from tests.support.broker import free_ports
from tests.support.clients import Session, numbered, outgoing, patiently, read_to, values_of
from tests.support.topics import wait_for

pytestmark = pytest.mark.everywhere


@pytest.mark.on_kafka
def test_both_clients_spell_ids_alike(broker, topics):
    topic = topics.create(3)
    seen = set()
    for name in CLIENTS:
        with Session(name, broker.servers) as session:
            seen.add((session.client.cluster_id(), session.client.describe(topic)))
    ((cluster, described),) = seen
    assert cluster == topics.admin.list_topics(timeout=30).cluster_id
    assert described.partitions == 3
    assert str(uuid.UUID(described.id)) == described.id


def test_looking_for_a_topic_does_not_create_it(session, topics):
    name = topics.name()
    assert session.client.describe(name) is None
    session.reader(name, {0: 0}).poll(1, 0.3)
    session.member(name, topics.name()).poll(1, 0.3)
    assert topics.partitions(name) == 0


def test_creating_and_growing_may_be_repeated(client, topics):
    name = topics.name()
    for _ in range(2):
        client.create(name, 2, {"cleanup.policy": "compact"})
    wait_for(lambda: client.describe(name))
    settings = patiently(lambda: client.config(name))
    assert settings["cleanup.policy"] == "compact"
    assert settings["retention.ms"] == "604800000"
    assert client.config(name, own=True) == {"cleanup.policy": "compact"}
    for count in (4, 4, 3):
        client.grow(name, count)
    wait_for(lambda: client.describe(name).partitions == 4)


def test_a_setting_that_the_broker_refuses_is_not_worth_retrying(client, topics):
    with pytest.raises(KafkaError, match=r"cleanup\.policy") as refusal:
        client.create(topics.name(), 1, {"cleanup.policy": "never"})
    assert not isinstance(refusal.value, TransientError)


def test_a_recreated_topic_has_another_id(client, topics):
    topic = topics.create()
    before = client.describe(topic)
    client.delete(topic)
    wait_for(lambda: client.describe(topic) is None)
    client.delete(topic)
    topics.create(name=topic)
    assert client.describe(topic).id != before.id


def test_an_open_transaction_parts_the_stable_end_from_the_latest(session, topics):
    topic = topics.create(2)
    topics.write(topic, numbered(0, 3), partition=0)
    session.transaction(topics.name(), outgoing(topic, numbered(3, 5)))
    assert session.client.offsets(topic, [0, 1], "earliest") == {0: 0, 1: 0}
    assert session.client.offsets(topic, [0, 1], "stable") == {0: 3, 1: 0}
    assert session.client.offsets(topic, [0, 1], "latest") == {0: 5, 1: 0}
    assert session.client.offsets(topic, [], "latest") == {}


def test_offsets_by_time_leave_out_partitions_with_nothing_so_late(client, topics):
    topic = topics.create(2, {"retention.ms": "-1"})
    for partition, timestamp in [(0, 1000), (0, 2000), (0, 3000), (1, 1000)]:
        topics.write(topic, [b"x"], partition, timestamp=timestamp)
    assert client.offsets(topic, [0, 1], 2000) == {0: 1}
    assert client.offsets(topic, [0, 1], -1) == {0: 0, 1: 0}


def test_more_replicas_than_brokers_are_refused(client, topics):
    with pytest.raises(KafkaError, match=r"(?i)replica") as refusal:
        client.create(name := topics.name(), 1, {}, 3)
    assert not isinstance(refusal.value, TransientError)
    client.create(name, 1, {}, 1)
    assert wait_for(lambda: client.describe(name)).replicas == 1


def test_a_group_is_looked_at_moved_and_deleted_from_outside(session, client, topics):
    topic, group = topics.create(2), topics.name()
    assert (client.members(group), client.committed(group, topic)) == ([], {})
    member = session.joined(topic, group)
    member.commit({1: 4})
    assert [(m.host, sorted(m.partitions)) for m in client.members(group)] == [
        ("127.0.0.1", [0, 1])
    ]
    assert (client.committed(group, topic), client.committed(group, "other")) == ({1: 4}, {})
    for change in (
        lambda: client.set_offsets(group, topic, {0: 1}),
        lambda: client.delete_group(group),
    ):
        with pytest.raises(KafkaError):
            change()
    member.close()
    wait_for(lambda: not client.members(group))
    client.set_offsets(group, topic, {0: 2, 1: 3})
    assert topics.committed(group) == {0: 2, 1: 3}
    for _ in range(2):
        client.delete_group(group)
    assert topics.committed(group) == {}


@pytest.mark.on_kafka
@pytest.mark.slow
def test_a_closed_port_is_named(client_name):
    servers = f"127.0.0.1:{free_ports(1)[0]}"
    with pytest.raises(TransientError, match=f"{servers}.*(?i:refused)"):
        Session(client_name, servers)


@pytest.mark.on_kafka
@pytest.mark.slow
def test_a_server_that_never_answers_is_given_up_on(client_name):
    with closing(socket.create_server(("127.0.0.1", 0))) as silent:
        servers = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(TransientError, match=servers):
            Session(client_name, servers)


@pytest.mark.on_kafka
def test_bootstrap_servers_that_hang_or_refuse_do_not_keep_it_from_the_others(client_name, topics):
    topic = topics.create()
    with closing(socket.create_server(("127.0.0.1", 0))) as silent:
        others = [f"127.0.0.1:{port}" for port in (silent.getsockname()[1], *free_ports(1))]
        for _ in range(4):
            with Session(client_name, ",".join([*others, topics.servers])) as session:
                session.client.close()
                assert session.client.describe(topic).partitions == 1
                session.transaction(topics.name(), outgoing(topic, [b"a"])).commit(topic, {}, None)
                assert values_of(read_to(session.reader(topic, {0: 0}), {0: 1}))[0] == b"a"


@pytest.mark.on_kafka
def test_an_unknown_property_is_refused_by_name(client_name, broker):
    with pytest.raises(ConfigError, match=r"sesion\.timeout\.ms"):
        Session(client_name, broker.servers, {"sesion.timeout.ms": 9000})
