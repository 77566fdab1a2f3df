"""The obligations of `stream_scale.kafka.clients.protocol`, checked on each adapter."""

import pytest

from tests.support.clients import Session


@pytest.fixture
def session(client_name, broker):
    with Session(client_name, broker.servers) as opened:
        yield opened


@pytest.fixture
def client(session):
    return session.client
