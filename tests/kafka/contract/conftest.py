"""The obligations of `stream_scale.kafka.clients.protocol`, checked on each adapter.

The in-memory client, on which other tests rely, must meet them too.
"""

import pytest

from tests.support.clients import Session


@pytest.fixture
def session(client_name, topics):
    with Session(client_name, topics.servers) as opened:
        yield opened


@pytest.fixture
def client(session):
    return session.client
