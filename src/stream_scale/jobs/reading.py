"""The raw features of any source, for those who only look: monitors and profiles."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from datetime import datetime
from functools import partial

import numpy as np

from stream_scale.jobs.formats import Formats
from stream_scale.jobs.rejects import Rejects, rejecting
from stream_scale.jobs.source import Place, Source
from stream_scale.kafka.clients.connection import CLIENTS, Connection
from stream_scale.records.feature_batch import FeatureBatch
from stream_scale.records.needs import Needs
from stream_scale.scalers.selection import Selection


def read_features(
    source: Place,
    selection: Selection,
    *,
    formats: Formats | None = None,
    client: str = CLIENTS[0],
    properties: Mapping[str, object] | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    timed: bool = False,
    dead_letters: str | None = None,
    progress: bool = False,
) -> Generator[FeatureBatch, None, None]:
    """Read a source to its end. `timed` asks for the records' times.

    Unless `dead_letters` names a place, a bad record in a file raises DataError, and those of a
    topic are logged and left out.
    """
    connection = Connection(client, properties or {})
    opened = Source(source, formats, connection, since=since, until=until, progress=progress)
    opened.protect_from(dead_letters)
    if timed:
        opened.require_times("a window of time")
    with rejecting(dead_letters, connection, skip=opened.address is not None) as rejects:
        read = _of_tables if opened.has_tables else _of_messages
        yield from (batch for batch in read(opened, selection, rejects) if len(batch.values))
        rejects.judge_end()


def _of_messages(source: Source, selection: Selection, rejects: Rejects) -> Iterator[FeatureBatch]:
    with closing(source.messages()) as stream:
        for messages in stream:
            read = partial(source.codec.read, selection, messages.values, messages.times)
            outcome = source.patiently(
                partial(read, headers=messages.headers, period=source.period)
            )
            rejects.add(len(messages.values), messages.rejects(outcome))
            yield from outcome.feature_batches()


def _of_tables(source: Source, selection: Selection, rejects: Rejects) -> Iterator[FeatureBatch]:
    from stream_scale.jobs.tables import Features

    for batch in source.features(selection, rejects):
        features = Features(batch.table, Needs(selection))
        yield FeatureBatch(
            features.names, features.matrix(), batch.times, np.arange(len(batch.table))
        )
