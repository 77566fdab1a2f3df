"""Starting a job over after a failure: when, and with which handles."""

import logging
import threading
import time
from collections.abc import Callable

from stream_scale.kafka.background import in_background
from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.errors import OutOfRangeError, TransientError
from stream_scale.kafka.intake import SourceTopic
from stream_scale.kafka.observer import Observer
from stream_scale.kafka.topics import require
from stream_scale.records.codec import TryAgain

log = logging.getLogger(__name__)

_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.1, 1.0
_SOUND_TURN_SECONDS = 15.0
_PROBE_SECONDS, _MOST_PROBES = 1.0, 12


class Interrupted(Exception):
    """The assignment has changed, or we were asked to stop."""


def take_turns(turn: Callable[[], None], observer: Observer, stop: threading.Event) -> None:
    """Call `turn` until it returns or `stop` is set, with exponential backoff after failures."""
    backoff = _FIRST_BACKOFF
    while not stop.is_set():
        observer.alive()
        began = time.monotonic()
        try:
            turn()
            return
        except Interrupted:
            continue
        except (TransientError, OutOfRangeError, TryAgain) as error:
            log.warning("%s; starting over from the last commit", error)
            observer.recovering(str(error))
        if time.monotonic() - began > _SOUND_TURN_SECONDS:
            backoff = _FIRST_BACKOFF
        stop.wait(backoff)
        backoff = min(2 * backoff, _LONGEST_BACKOFF)


def await_leaders(
    origin: SourceTopic, connection: Connection, observer: Observer, stop: threading.Event
) -> None:
    """Give the source's leaders time to answer, asking through new connections each time.

    A cluster goes on naming a hung broker for seconds. A handle made then would wait for it.
    """
    answered = threading.Event()

    def probe() -> None:
        with connection.open(origin.client.servers) as client:
            partitions = range(require(client, origin.topic).partitions)
            client.offsets(origin.topic, partitions, "earliest")
            answered.set()

    for _ in range(_MOST_PROBES):
        observer.alive()
        in_background(probe)
        if answered.wait(_PROBE_SECONDS):
            return
        if stop.is_set():
            raise Interrupted
