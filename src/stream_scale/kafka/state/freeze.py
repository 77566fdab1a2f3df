"""Merging a learning group's committed state into one snapshot."""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from stream_scale import Scaler, Snapshot
from stream_scale.kafka.address import Address
from stream_scale.kafka.bookmarks import Bookmarks
from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.clients.protocol import Client
from stream_scale.kafka.errors import KafkaError, StateError, TransientError
from stream_scale.kafka.intake import SourceTopic
from stream_scale.kafka.signals import stop_on_signals
from stream_scale.kafka.state.checkpoint import Head, Learned
from stream_scale.kafka.state.store import load_all, state_topic_name
from stream_scale.kafka.topics import ids_differ, require

log = logging.getLogger(__name__)

_READ_TOGETHER = 16


class NothingLearnedError(KafkaError):
    """The group has not committed any state yet."""


def freeze_group(source: Address, group: str, connection: Connection) -> Snapshot:
    """Merge the partitions' last checkpoints, in partition order. The group may be running.

    Scalers that forget are pooled: the result holds their current sketches, and does not forget.
    The metadata's `offsets` has the next offset of each partition that the snapshot covers.
    """
    with connection.open(source.servers) as client:
        checkpoints = _checkpoints(client, group)
        if (first := next(checkpoints, None)) is None:
            raise NothingLearnedError(
                f"group {group} has learned nothing: {state_topic_name(group)} has no state. "
                "Check --group, and that fit --group or transform --learn has run with it"
            )
        partition, head, learned = first
        # A source that is gone or recreated is no obstacle: freezing is how its state is saved.
        if (found := client.describe(source.topic)) is None or ids_differ(found.id, head.topic_id):
            log.warning("group %s learned from another topic than today's %s", group, source.topic)
        offsets = {str(partition): head.next_offset}
        # Only the first partition brings the warm start along.
        merged, profile = _mergeable(learned.scaler), learned.profile
        for partition, other, learned in checkpoints:
            if ids_differ(other.topic_id, head.topic_id) or other.settings != head.settings:
                raise StateError(
                    f"partition {partition} of group {group} was learned with other settings or "
                    "from another topic than the partitions before it, so they cannot be merged"
                )
            merged.merge(_mergeable(learned.scaler if learned.own is None else learned.own))
            if profile is not None and learned.profile is not None:
                profile.merge(learned.profile)
            offsets[str(partition)] = other.next_offset
        with suppress(KafkaError):  # Freezing needs neither the source nor the noted offsets.
            _tell_trail(client, source.topic, group, offsets)
    return merged.snapshot(profile=profile).with_metadata(
        source=str(source),
        group=group,
        topic_id=head.topic_id,
        offsets=offsets,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
    )


def freeze_every(
    interval: timedelta,
    source: Address,
    group: str,
    connection: Connection,
    deliver: Callable[[Snapshot], None],
    stop: threading.Event | None = None,
) -> None:
    """Freeze a group again and again until stopped, and deliver each snapshot that is new."""
    delivered = None
    with connection.open(source.servers) as client:
        require(client, source.topic)
    with stop_on_signals(stop) as stopping:
        while not stopping.is_set():
            try:
                snapshot = freeze_group(source, group, connection)
                if snapshot.id != delivered:
                    deliver(snapshot)
                    delivered = snapshot.id
            except (TransientError, NothingLearnedError) as error:
                log.warning("%s; trying again in %s", error, interval)
            stopping.wait(interval.total_seconds())


def _tell_trail(client: Client, topic: str, group: str, saved: Mapping[str, int]) -> None:
    origin = SourceTopic(client, topic)
    marks = Bookmarks(origin, group).read(origin.check())
    if behind := sum(
        m.next_offset > saved.get(str(p), 0) and not m.is_start for p, m in marks.items()
    ):
        log.info(
            "group %s has read past its checkpoints in %d of its partitions; it saves them all "
            "when it is stopped in good order",
            *(group, behind),
        )


def _mergeable(scaler: Scaler) -> Scaler:
    return scaler.without_forgetting() if scaler.forgets else scaler


def _checkpoints(client: Client, group: str) -> Iterator[tuple[int, Head, Learned]]:
    topic = state_topic_name(group)
    found = client.describe(topic)
    partitions = range(found.partitions if found else 0)
    for first in partitions[::_READ_TOGETHER]:
        for partition, store in load_all(
            client, topic, partitions[first:][:_READ_TOGETHER]
        ).items():
            head, parts = store.take()
            if head is not None and parts:
                yield partition, Head.from_bytes(head), Learned.restore(parts)
