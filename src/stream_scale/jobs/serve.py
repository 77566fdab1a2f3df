"""Serves a snapshot from wherever the user keeps it: a file, or a topic."""

import os
import threading
from dataclasses import dataclass

from stream_scale import Snapshot
from stream_scale.errors import ConfigError
from stream_scale.jobs.source import Source
from stream_scale.jobs.transform import Route
from stream_scale.kafka.address import Address, is_address, is_topic_name
from stream_scale.kafka.observer import Observer, Totals
from stream_scale.scalers.base import OnUnknown


@dataclass(frozen=True)
class SnapshotChoice:
    """A file; or with `id` or `follows`, a topic: an address, or a name on the source's cluster."""

    place: str
    id: str | None = None
    follows: bool = False

    def __post_init__(self) -> None:
        if self.id is not None and self.follows:
            raise ConfigError("--id pins one snapshot and --follow takes the active one: give one")
        if is_address(self.place) and self.id is None and not self.follows:
            raise ConfigError(
                "say which snapshot of the topic to serve: pin one with --id, or --follow the "
                "active one, which changes the scaling under a trained model"
            )

    def topic(self, source: str) -> str:
        if is_address(source):
            return str(Address.parse(source).sibling(self.place))
        if not is_address(self.place):
            raise ConfigError("--id and --follow take a topic: --snapshot kafka://HOST:PORT/NAME")
        return self.place

    def load(self, source: Source) -> Snapshot:
        if self.follows:
            raise ConfigError("a worker that learns starts from one snapshot: pin it with --id")
        if self.id is None:
            if source.address and is_topic_name(self.place) and not os.path.exists(self.place):
                raise ConfigError(
                    f"there is no file {self.place}: for a topic, add --id or --follow"
                )
            return Snapshot.load(self.place)
        from stream_scale.kafka.snapshots.topic import load_published

        client, properties = source.connection.client, source.connection.properties
        return load_published(
            self.topic(source.name), self.id, client=client, properties=properties
        )


def serve(
    route: Route,
    choice: SnapshotChoice,
    on_unknown: OnUnknown,
    observer: Observer,
    stop: threading.Event | None,
) -> Totals:
    """Scale by the chosen snapshot."""
    if not choice.follows:
        snapshot = choice.load(route.source)
        observer.loaded(snapshot)
        frozen = snapshot.freeze(on_unknown=on_unknown)
        return route.serve(lambda: frozen, observer, stop)
    from stream_scale.kafka.snapshots.follower import follow

    with follow(
        choice.topic(route.source.name),
        on_unknown=on_unknown,
        client=route.source.connection.client,
        properties=route.source.connection.properties,
        observer=observer,
    ) as current:
        return route.serve(current, observer, stop)
