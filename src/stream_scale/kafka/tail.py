"""Following a topic outside any consumer group."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing

from stream_scale.kafka.address import Address
from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.errors import TransientError
from stream_scale.kafka.group import CHECK_SECONDS
from stream_scale.kafka.intake import Intake, SourceTopic
from stream_scale.kafka.reader import POLL_LIMIT, POLL_SECONDS
from stream_scale.records.batch import Messages

log = logging.getLogger(__name__)


def tail_topic(
    address: Address, connection: Connection, *, stop: threading.Event
) -> Iterator[Messages]:
    """Yield a topic's records from the earliest on, as they come, until `stop` is set."""
    with connection.open(address.servers) as client:
        origin = SourceTopic(client, address.topic)
        positions: dict[int, int] = {}
        while not stop.is_set():
            try:
                with closing(client.reader(origin.topic)) as reader:
                    yield from _read_on(origin, Intake(origin, reader, positions), positions, stop)
            except TransientError as error:
                log.warning("%s; trying again", error)
                stop.wait(CHECK_SECONDS)


def _read_on(
    origin: SourceTopic, intake: Intake, positions: dict[int, int], stop: threading.Event
) -> Iterator[Messages]:
    """Keeps `positions` at what has been yielded, for the reader that may have to take over."""
    next_look = 0.0
    while not stop.is_set():
        if time.monotonic() >= next_look:
            intake.start(origin.starts(dict.fromkeys(origin.check() - intake.starts.keys())))
            intake.look()
            next_look = time.monotonic() + CHECK_SECONDS
        for batch in intake.poll(POLL_LIMIT, POLL_SECONDS):
            positions[batch.partition] = int(batch.offsets[-1]) + 1
            yield batch
