"""Makes a topic with gigabytes in it in a second, by writing its log before the broker opens it.

A producer would need minutes for millions of batches of one record.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.topics.cases import Case
from stream_scale.kafka.clients.batches.packer import pack
from stream_scale.kafka.clients.protocol import BATCH_BYTES
from stream_scale.records.batch import Messages
from tests.support.broker import Broker
from tests.support.topics import Topics

PARTITIONS = 4
_INDEX_INTERVAL = 4096


@dataclass(frozen=True)
class Backlog:
    topic: str
    count: int


@contextmanager
def backlog(broker: Broker, case: Case, values: Sequence[bytes], size: int) -> Iterator[Backlog]:
    """Each partition repeats `values`, until the topic has about `size` bytes of them."""
    topics = Topics(broker.servers)
    topic = topics.name()
    repeats = max(size // PARTITIONS // sum(map(len, values)), 1)
    batches = _batches(case, values)
    for partition in range(PARTITIONS):
        _write_log(broker.folder / "data" / f"{topic}-{partition}", batches, repeats)
    topics.create(PARTITIONS, {"retention.ms": "-1"}, topic)
    count = PARTITIONS * repeats * len(values)
    assert sum(topics.ends(topic).values()) == count, "the broker did not take up the log"
    yield Backlog(topic, count)
    topics.delete(topic)


def _batches(case: Case, values: Sequence[bytes]) -> list[tuple[bytearray, int]]:
    keys = headers = None
    if case.keyed:
        keys = [b"device-%d" % (number * 7919 % 5000) for number in range(len(values))]
        trace = (b"%032x" % (number * 0x9E3779B97F4A7C15) for number in range(len(values)))
        headers = [[("trace-id", each), ("origin", b"gateway")] for each in trace]
    messages = Messages.of(values, keys=keys, headers=headers)
    parts = (messages.take(slice(at, at + case.batch)) for at in range(0, len(values), case.batch))
    packed = (batch for part in parts for batch in pack([part], BATCH_BYTES, case.codec))
    return [(batch.seal(), batch.count) for batch in packed]


def _write_log(folder: Path, batches: list[tuple[bytearray, int]], repeats: int) -> None:
    """One segment, and its index of (last offset, position) pairs."""
    block = np.frombuffer(bytearray().join(data for data, _ in batches), np.uint8)
    sizes, counts = np.array([(len(data), count) for data, count in batches]).T
    positions, offsets = np.cumsum(sizes) - sizes, np.cumsum(counts) - counts
    indexed = np.flatnonzero(np.diff(positions // _INDEX_INTERVAL)) + 1
    block[positions[:, None] + np.arange(12, 16)] = 0  # The leader's epoch.
    folder.mkdir()
    stem = folder / ("0" * 20)
    with stem.with_suffix(".log").open("wb") as log, stem.with_suffix(".index").open("wb") as index:
        for repeat in range(repeats):
            bases = offsets + repeat * counts.sum()
            block[positions[:, None] + np.arange(8)] = bases.astype(">i8")[:, None].view(np.uint8)
            entries = np.column_stack([bases + counts - 1, positions + repeat * len(block)])
            index.write(entries[indexed].astype(">i4").tobytes())
            log.write(block)
