"""Keeping snapshots on a topic: publishing them, listing them, and choosing the active one."""

import logging
import random
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from stream_scale import FrozenScaler, Snapshot
from stream_scale.errors import SnapshotError, listed
from stream_scale.kafka.address import Address
from stream_scale.kafka.clients.connection import CLIENTS, Connection
from stream_scale.kafka.clients.protocol import Outgoing
from stream_scale.kafka.commit import Committer
from stream_scale.kafka.errors import TransientError
from stream_scale.kafka.snapshots.catalog import (
    FORMAT,
    PARTITION,
    Catalog,
    Message,
    Pointer,
    Publication,
    pointer_message,
    snapshot_messages,
)
from stream_scale.kafka.topics import ensure_compacted
from stream_scale.kafka.versioned import NewerFormatError
from stream_scale.records.batch import Messages

log = logging.getLogger(__name__)

Properties = Mapping[str, object] | None
_ROLLBACK_DEPTH = 100
_RETRY_SECONDS = 30


@dataclass(frozen=True)
class Publications:
    """A topic's snapshots, the latest first, and which of them is active, if any."""

    entries: list[Publication]
    active: Pointer | None


def publish(
    snapshot: Snapshot,
    topic: str,
    *,
    activate: bool = False,
    client: str = CLIENTS[0],
    properties: Properties = None,
) -> None:
    """Store a snapshot on `topic`, a kafka:// address, whole or not at all.

    A missing topic is created. With `activate`, the workers that follow the topic swap to it.
    """
    frozen = snapshot.freeze() if activate else None
    stored = snapshot_messages(snapshot, _now())

    def messages() -> list[Message]:
        if frozen is None:
            return stored
        return [*stored, pointer_message(_activate(catalog, frozen, going_back=False))]

    with open_catalog(topic, client, properties) as catalog:
        _write(catalog, messages)


def rollback(
    topic: str, id: str | None = None, *, client: str = CLIENTS[0], properties: Properties = None
) -> str:
    """Activate the snapshot with this id, or the one that was active before. Returns its id."""
    with open_catalog(topic, client, properties) as catalog:
        # Chosen once, so that trying again after a commit in doubt does not go back twice.
        frozen = catalog.load(_previous(catalog) if id is None else id).freeze()
        _write(catalog, lambda: [pointer_message(_activate(catalog, frozen, going_back=True))])
    return frozen.id


def history(
    topic: str, *, last: int | None = None, client: str = CLIENTS[0], properties: Properties = None
) -> Publications:
    """List the snapshots on `topic`, or only the `last` so many. Damage is logged and skipped."""
    entries: list[Publication] = []
    with open_catalog(topic, client, properties) as catalog, closing(catalog.entries()) as found:
        for entry in found:
            if isinstance(entry, SnapshotError):
                log.warning("%s", entry)
                continue
            entries.append(entry)
            if len(entries) == last:
                break
        return Publications(entries, _readable_pointer(catalog))


def load_published(
    topic: str, id: str | None = None, *, client: str = CLIENTS[0], properties: Properties = None
) -> Snapshot:
    """Read the snapshot with this id from `topic`, or the active one."""
    with open_catalog(topic, client, properties) as catalog:
        return catalog.load(catalog.require_active().id if id is None else id)


@contextmanager
def open_catalog(topic: str, client: str, properties: Properties) -> Iterator[Catalog]:
    address = Address.parse(topic)
    with Connection(client, properties or {}).open(address.servers) as opened:
        catalog = Catalog(opened, address.topic)
        catalog.refuse_other_use()
        yield catalog


def shortfall(old: FrozenScaler, new: FrozenScaler) -> str | None:
    """What readers of `old`'s output would lose if `new` took over, or None."""
    if lost := sorted(map(str, {*old.features} - {*new.features})):
        return f"it does not scale {listed(lost)}, as {old.id} does"
    if old.selection.keep_raw and not new.selection.keep_raw:
        return f"it does not keep raw values, as {old.id} does"
    return None


def _previous(catalog: Catalog) -> str:
    active = catalog.require_active()
    if not active.previous:
        raise SnapshotError(
            f"no snapshot was active on topic {catalog.topic} before {active.id}: give an id"
        )
    return active.previous[0]


def _activate(catalog: Catalog, frozen: FrozenScaler, *, going_back: bool) -> Pointer:
    active = _readable_pointer(catalog)
    chain = () if active is None else (active.id, *active.previous)
    if active is not None and not going_back:
        with suppress(SnapshotError):
            if cause := shortfall(catalog.load(active.id).freeze(), frozen):
                log.warning("followers will refuse %s until they restart: %s", frozen.id, cause)
    if going_back and frozen.id in chain:
        # What was rolled back from must not return with the next rollback.
        chain = chain[chain.index(frozen.id) :]
    previous = tuple(each for each in chain if each != frozen.id)
    return Pointer(FORMAT, frozen.id, _now(), previous[:_ROLLBACK_DEPTH])


def _readable_pointer(catalog: Catalog) -> Pointer | None:
    try:
        return catalog.active()
    except SnapshotError as error:
        if isinstance(error.__cause__, NewerFormatError):
            raise
        log.warning("%s", error)
        return None


def _write(catalog: Catalog, messages: Callable[[], list[Message]]) -> None:
    """All writers share one transactional id, so of two that overlap one fails and reads again."""
    topic, deadline = catalog.topic, time.monotonic() + _RETRY_SECONDS
    with closing(Committer(catalog.client, f"{topic}.publisher")) as committer:
        while True:
            try:
                ensure_compacted(catalog.client, topic, 1)
                committer.open()
                keys, values = zip(*messages(), strict=True)
                records = Messages.of(values, keys=keys)
                committer.commit([Outgoing(topic, PARTITION, records)], topic, {}, None)
                return
            except TransientError as error:
                if time.monotonic() > deadline:
                    raise
                log.debug("%s; trying again", error)
                time.sleep(random.uniform(0.1, 1.5))


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
