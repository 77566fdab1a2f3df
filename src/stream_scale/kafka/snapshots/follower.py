"""Serving whichever snapshot is active on a topic."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from stream_scale import FrozenScaler, Snapshot
from stream_scale.errors import Error, SnapshotError
from stream_scale.kafka.clients.connection import CLIENTS
from stream_scale.kafka.observer import Observer
from stream_scale.kafka.snapshots.catalog import Catalog
from stream_scale.kafka.snapshots.topic import Properties, open_catalog, shortfall
from stream_scale.scalers.base import OnUnknown

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.5
_RETRY_SECONDS = 3
_LEAVE_SECONDS = 2


@contextmanager
def follow(
    topic: str,
    *,
    on_unknown: OnUnknown = "raise",
    client: str = CLIENTS[0],
    properties: Properties = None,
    observer: Observer | None = None,
) -> Iterator[Callable[[], FrozenScaler]]:
    """Yield a function that returns the active snapshot's scaler at once, for `transform`.

    A thread watches `topic`, a kafka:// address. A snapshot that is damaged, too new, or lacks a
    feature of the one being served is refused, and the old one stays.
    """
    with open_catalog(topic, client, properties) as catalog:
        follower = _Follower(catalog, on_unknown, observer or Observer())
        stop = threading.Event()
        watcher = threading.Thread(target=follower.watch, args=[stop], daemon=True)
        watcher.start()
        try:
            yield follower
        finally:
            stop.set()
            watcher.join(_LEAVE_SECONDS)


class _Follower:
    def __init__(self, catalog: Catalog, on_unknown: OnUnknown, observer: Observer) -> None:
        self._catalog = catalog
        self._on_unknown: OnUnknown = on_unknown
        self._observer = observer
        self._refusal = ""
        self._crash: Exception | None = None
        self._unfit: dict[str, str] = {}  # Why the sink refused these snapshots.
        self._turn = threading.Lock()
        self._revision = catalog.revision()
        self._start()

    def __call__(self) -> FrozenScaler:
        if self._crash is not None:
            raise self._crash
        return self._frozen

    def refuse(self, frozen: FrozenScaler, cause: Error) -> bool:
        """The sink does not take this scaler's output. Return whether another one is now served."""
        with self._turn:
            self._unfit[frozen.id] = f"snapshot {frozen.id} does not fit the sink: {cause}"
            with suppress(SnapshotError):
                self._start()
        return self._frozen.id != frozen.id

    def watch(self, stop: threading.Event) -> None:
        lost = False
        while not stop.wait(_RETRY_SECONDS if lost else _LOOK_SECONDS):
            try:
                with self._turn:
                    if (revision := self._catalog.revision()) != self._revision:
                        self._update()
                        self._revision = revision
                if lost:
                    log.info("following topic %s again", self._catalog.topic)
                lost = False
            except Error as error:
                if not (lost or stop.is_set()):
                    self._warn(f"cannot follow topic {self._catalog.topic}: {error}")
                lost = True
            except Exception as error:
                self._crash = error  # A worker must not go on as if it were still following.
                return

    def _start(self) -> None:
        """Past a damaged snapshot, take what the workers that were running have kept serving."""
        active = self._catalog.require_active()
        refusals = []
        for snapshot_id in (active.id, *active.previous):
            try:
                self._serve(*self._load(snapshot_id))
                break
            except SnapshotError as error:
                refusals.append(error)
        else:
            raise refusals[0]
        if refusals:
            self._refuse(refusals[0])

    def _update(self) -> None:
        try:
            active = self._catalog.require_active()
            if active.id != self._frozen.id:
                snapshot, frozen = self._load(active.id)
                if cause := shortfall(self._frozen, frozen):
                    raise SnapshotError(f"snapshot {active.id} needs a restart: {cause}")
                self._serve(snapshot, frozen)
            self._refusal = ""
        except SnapshotError as error:
            self._refuse(error)

    def _load(self, snapshot_id: str) -> tuple[Snapshot, FrozenScaler]:
        if snapshot_id in self._unfit:
            raise SnapshotError(self._unfit[snapshot_id])
        snapshot = self._catalog.load(snapshot_id)
        return snapshot, snapshot.freeze(on_unknown=self._on_unknown)

    def _serve(self, snapshot: Snapshot, frozen: FrozenScaler) -> None:
        self._observer.loaded(snapshot)
        self._frozen = frozen
        log.info("serving snapshot %s from topic %s", snapshot.id, self._catalog.topic)

    def _refuse(self, error: SnapshotError) -> None:
        if str(error) != self._refusal:
            self._refusal = str(error)
            self._warn(f"refused the active snapshot: {error}")
            self._observer.refused(self._refusal)

    def _warn(self, text: str) -> None:
        log.warning("%s; still serving %s", text, self._frozen.id)
