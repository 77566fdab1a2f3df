"""Fetches of several partitions, given out a poll at a time."""

import pytest

from stream_scale.kafka.clients.batches.buffer import FetchBuffer
from stream_scale.kafka.clients.batches.fetch import Fetch
from tests.support.batches import plain, rows_of, stored


def filled(counts, codec="none"):
    """Each partition's records come in two fetches."""
    buffer = FetchBuffer()
    for partition, count in enumerate(counts):
        buffer.start(partition, 0)
        for part in (range(count - 1), [count - 1]):
            buffer.add(Fetch("readings", partition, part[0], stored(plain(*part), codec)))
    return buffer


def test_partitions_share_a_poll_and_take_what_a_small_one_leaves():
    pieces = filled([100, 5, 100]).take(44, 1 << 20)
    assert {piece.partition: len(piece) for piece in pieces} == {0: 20, 1: 4, 2: 20}


@pytest.mark.parametrize("codec", ["none", "lz4"])
@pytest.mark.parametrize(("limit", "size"), [(1, 1 << 20), (7, 1 << 20), (1000, 1), (1000, 300)])
def test_every_record_comes_once_and_in_order_whatever_the_limits(codec, limit, size):
    counts = [40, 2, 25]
    buffer, rows = filled(counts, codec), [[], [], []]
    while buffer:
        pieces = buffer.take(limit, size)
        assert 0 < sum(map(len, pieces)) <= limit
        for piece in pieces:
            rows[piece.partition] += rows_of(piece)
        assert buffer.positions == dict(enumerate(map(len, rows)))
    assert rows == [plain(*range(count)) for count in counts]
