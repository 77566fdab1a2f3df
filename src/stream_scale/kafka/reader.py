"""Reading a topic outside any consumer group."""

import logging
import math
import time
from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from contextlib import closing
from datetime import UTC, datetime

from stream_scale.errors import ConfigError, counted
from stream_scale.kafka.address import Address
from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.clients.protocol import Client, Mark, Reader
from stream_scale.kafka.errors import OutOfRangeError, TransientError
from stream_scale.kafka.topics import require
from stream_scale.records.batch import Messages

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1
POLL_LIMIT = 10_000
_MARKER_SECONDS = 1
_WINDOW_GROWTH = 16
_PATIENCE_SECONDS = 30  # Longer than a dead writer's transaction stays open.

KeepAlive = Callable[[], None] | None


def read_topic(
    address: Address,
    connection: Connection,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Iterator[Messages]:
    """Yield the records that a topic holds now, one partition after another.

    Only those with `since <= timestamp < until` are kept. `progress` hears of the offsets done and
    their total.
    """
    first = -math.inf if since is None else milliseconds(since)
    last = math.inf if until is None else milliseconds(until)
    if first >= last:
        raise ConfigError(f"since ({since}) must come before until ({until})")
    topic = address.topic
    with connection.open(address.servers) as client, closing(client.reader(topic)) as reader:
        ends = stable_ends(client, topic)
        # Timestamps need not rise with offsets, so `until` cannot shorten the read.
        starts = client.offsets(topic, ends, "earliest" if since is None else int(first))
        spans = {p: range(start, ends[p]) for p, start in sorted(starts.items())}
        done, total = 0, sum(map(len, spans.values()))
        for partition, span in spans.items():
            for batch in _read(reader, {partition: span}, None):
                if progress:
                    progress(done + int(batch.offsets[-1]) + 1 - span.start, total)
                is_kept = (first <= batch.timestamps) & (batch.timestamps < last)
                if is_kept.any():
                    yield batch if is_kept.all() else batch.take(is_kept)
            done += len(span)
        if progress:
            progress(total, total)


def held_spans(
    client: Client, topic: str, partitions: Collection[int], end: Mark = "latest"
) -> dict[int, range]:
    """The offsets that each partition holds."""
    starts, ends = (client.offsets(topic, partitions, at) for at in ("earliest", end))
    return {p: range(starts[p], ends[p]) for p in partitions}


def read_spans(
    client: Client, topic: str, spans: Mapping[int, range], keep_alive: KeepAlive = None
) -> Iterator[Messages]:
    """Yield the committed records in each partition's span. `keep_alive` runs before each poll."""
    if any(spans.values()):
        with closing(client.reader(topic)) as reader:
            yield from _read(reader, spans, keep_alive)


def _read(reader: Reader, spans: Mapping[int, range], keep_alive: KeepAlive) -> Iterator[Messages]:
    """Only the position shows the end: markers, aborted records and compaction all leave gaps."""
    positions = {partition: span.start for partition, span in spans.items() if span}
    if positions:
        reader.start(positions)
    moved = time.monotonic()
    while positions:
        if keep_alive:
            keep_alive()
        partition, position = next(iter(positions.items()))
        try:
            batches = reader.poll(POLL_LIMIT, POLL_SECONDS)
        except OutOfRangeError:
            raise OutOfRangeError(
                f"partition {partition} lost offset {position} while it was being read: retention "
                "deleted it, or the topic was recreated. Run again, or read a later period"
            ) from None
        yield from filter(None, (before(batch, spans[batch.partition].stop) for batch in batches))
        if (reached := {p: reader.position(p) for p in positions}) != positions:
            positions = {p: at for p, at in reached.items() if at < spans[p].stop}
            reader.pause(reached.keys() - positions.keys())
            moved = time.monotonic()
        elif time.monotonic() - moved > _PATIENCE_SECONDS:
            raise TransientError(
                f"partition {partition} has been stuck at offset {position} of "
                f"{spans[partition].stop} for {_PATIENCE_SECONDS} s: its broker is down, or a "
                "transaction is still open"
            )


def read_backwards(
    client: Client,
    topic: str,
    partition: int,
    most: int = 128,
    keep_alive: KeepAlive = None,
    end: Mark = "latest",
) -> Generator[Messages, None, None]:
    """Yield a partition's records, the newest first, in windows that grow to `most` offsets."""
    if not (left := held_spans(client, topic, [partition], end)[partition]):
        return
    window = max(most // _WINDOW_GROWTH, 1)
    with closing(client.reader(topic)) as reader:
        while left:
            batches = list(_read(reader, {partition: left[-window:]}, keep_alive))
            yield from (batch.take(slice(None, None, -1)) for batch in reversed(batches))
            left, window = left[:-window], min(2 * window, most)


def present_values(
    newest_first: Generator[Messages, None, None],
) -> Generator[tuple[bytes, bytes], None, None]:
    """Each key once with its last value, as compaction would leave them."""
    seen: set[bytes] = set()
    with closing(newest_first):
        for batch in newest_first:
            for key, value in zip(batch.keys, batch.values, strict=True):
                if key is not None and key not in seen:
                    seen.add(key)
                    if value is not None:
                        yield key, value


def stable_ends(client: Client, topic: str) -> dict[int, int]:
    """Where each partition ends for a read_committed reader."""
    stable, hidden = await_markers(client, topic)
    if hidden:
        log.warning(
            "an open transaction hides the last %s of topic %s", counted(hidden, "offset"), topic
        )
    return stable


def await_markers(client: Client, topic: str) -> tuple[dict[int, int], int]:
    """The stable ends, and how many offsets lie behind transactions that have stayed open."""
    partitions = range(require(client, topic).partitions)
    latest = client.offsets(topic, partitions, "latest")
    # A commit returns before its markers are written: give one that has just ended time to show.
    deadline = time.monotonic() + _MARKER_SECONDS
    while True:
        stable = client.offsets(topic, partitions, "stable")
        hidden = sum(max(latest[p] - stable[p], 0) for p in partitions)
        if not hidden or time.monotonic() > deadline:
            return stable, hidden
        time.sleep(0.02)


def before(batch: Messages, end: int) -> Messages | None:
    """The part of a batch that lies before an offset, if any."""
    count = int(batch.offsets.searchsorted(end))
    if count == len(batch):
        return batch
    return batch.take(slice(count)) if count else None


def milliseconds(moment: datetime) -> int:
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return math.ceil(round(aware.timestamp() * 1000, 3))
