"""Fixtures for tests on Kafka.

`topics`, `client_name` and `pipeline` are on real Apache Kafka, with each client in turn. Under the
mark `in_memory` they are on the in-memory cluster instead, and under `everywhere` on all three.
"""

import os
from functools import partial

import pytest

from tests.support.broker import Broker, archive_classes, missing_tools
from tests.support.topics import Topics

REAL_CLIENTS = ("confluent-kafka", "kafka-python")


@pytest.fixture(scope="session")
def jvm(tmp_path_factory):
    """Java's options for a broker."""
    if advice := missing_tools():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(advice)
    return archive_classes(tmp_path_factory.mktemp("kafka"))


@pytest.fixture(scope="session")
def new_broker(tmp_path_factory, jvm):
    """Make a broker of one's own: `with new_broker(properties, listeners) as broker`."""
    folder = partial(tmp_path_factory.mktemp, "kafka")
    return lambda *args, **kwargs: Broker(folder(), *args, jvm=jvm, **kwargs)


@pytest.fixture(scope="session")
def broker(new_broker):
    """The broker that tests share. A test that stops it starts it again."""
    with new_broker() as running:
        yield running


@pytest.fixture
def memory(monkeypatch):
    """An in-memory cluster. In this process, either client's name leads to it at its address."""
    from stream_scale.kafka.clients.connection import Connection
    from tests.support.memory.client import MemoryClient
    from tests.support.memory.cluster import MemoryCluster

    cluster, real = MemoryCluster(), Connection._adapter

    def adapter(connection, servers):
        if cluster.servers in servers:
            return MemoryClient(cluster, connection.properties)
        return real(connection, servers)

    monkeypatch.setattr(Connection, "_adapter", adapter)
    return cluster


@pytest.fixture
def topics(request):
    if not _is_in_memory(request.node):
        return Topics(request.getfixturevalue("broker").servers)
    from tests.support.memory.topics import MemoryTopics

    return MemoryTopics(request.getfixturevalue("memory"))


@pytest.fixture
def client_name(request):
    name = getattr(request, "param", None)
    return name if name in REAL_CLIENTS else REAL_CLIENTS[0]


@pytest.fixture
def new_pipeline(topics, client_name):
    from tests.support.pipeline import Pipeline

    return partial(Pipeline, topics, client_name)


@pytest.fixture
def pipeline(new_pipeline):
    return new_pipeline()


def pytest_configure(config):
    config.addinivalue_line("markers", "in_memory: `topics` are on the in-memory cluster")
    config.addinivalue_line("markers", "everywhere: in memory, and on Kafka with each client")
    config.addinivalue_line("markers", "on_kafka: on Kafka alone, whatever the module's mark")


def pytest_generate_tests(metafunc):
    place = _place(metafunc.definition)
    if "client_name" in metafunc.fixturenames and place != "in_memory":
        names = ("memory", *REAL_CLIENTS) if place == "everywhere" else REAL_CLIENTS
        metafunc.parametrize("client_name", names, indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        fixtures = getattr(item, "fixturenames", ())
        if "jvm" in fixtures or ("topics" in fixtures and not _is_in_memory(item)):
            item.add_marker(pytest.mark.kafka)


def _place(node):
    marks = (mark.name for mark in node.iter_markers())
    return next((name for name in marks if name in ("in_memory", "everywhere", "on_kafka")), None)


def _is_in_memory(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return _place(item) == "in_memory" or parameters.get("client_name") == "memory"
