"""Fixtures for tests on real Apache Kafka."""

import os
from functools import partial

import pytest

from tests.support.broker import Broker, archive_classes, missing_tools
from tests.support.topics import Topics


@pytest.fixture(scope="session")
def new_broker(tmp_path_factory):
    """Make a broker of one's own: `with new_broker(properties, listeners) as broker`."""
    if advice := missing_tools():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(advice)
    folder = partial(tmp_path_factory.mktemp, "kafka")
    jvm = archive_classes(folder())
    return lambda *args, **kwargs: Broker(folder(), *args, jvm=jvm, **kwargs)


@pytest.fixture(scope="session")
def broker(new_broker):
    """The broker that tests share. A test that stops it starts it again."""
    with new_broker() as running:
        yield running


@pytest.fixture
def topics(broker):
    return Topics(broker.servers)


@pytest.fixture(params=["confluent-kafka", "kafka-python"])
def client_name(request):
    return request.param


@pytest.fixture
def new_pipeline(topics, client_name):
    from tests.support.pipeline import Pipeline

    return partial(Pipeline, topics, client_name)


@pytest.fixture
def pipeline(new_pipeline):
    return new_pipeline()


def pytest_collection_modifyitems(items):
    for item in items:
        if "new_broker" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.kafka)
