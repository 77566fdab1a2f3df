"""Partitions back into time order, with no broker."""

import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_scale.kafka.drift.interleave import Interleaver, Readings


def merged(partitions, fetch, room):
    """Fetch from each partition in turn while it has room, as `WholeTopic` does."""
    whole = {p: readings_at(p, times) for p, times in enumerate(partitions)}
    interleaver, read, out = Interleaver(), dict.fromkeys(whole, 0), []
    for _ in range(10_000):
        for p, readings in whole.items():
            if interleaver.held(p) < room // 2:
                interleaver.add(p, readings[read[p] : read[p] + fetch])
                read[p] += fetch
            assert interleaver.held(p) < room + fetch
            unread = {q: left for q in whole if (left := len(whole[q]) - read[q]) > 0}
            crowded = {q for q in unread if interleaver.held(q) >= room // 2}
            if (due := interleaver.release(unread, crowded)) is not None:
                out.append(due)
            if not unread:
                return Readings.join(out)
    raise AssertionError("stuck")


partitions = st.lists(st.lists(st.integers(0, 30), min_size=1, max_size=80), min_size=1, max_size=4)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(partitions, st.integers(1, 30), st.integers(2, 40), st.booleans())
def test_every_record_comes_once_and_in_its_partitions_order(times, fetch, room, rising):
    times = [sorted(own) for own in times] if rising else times
    out = merged(times, fetch, room)
    for p, own in enumerate(times):
        assert out.offsets[out.partitions == p].tolist() == list(range(len(own)))
    if rising:
        assert (np.diff(out.times) >= 0).all()


def worst_share_error(out, share):
    return np.abs((out.partitions == 0).reshape(-1, 200).mean(axis=1) - share).max()


@pytest.mark.parametrize("ties", [50, 500, 2500, 10_000])
def test_records_of_one_time_are_spread_evenly_even_if_they_do_not_fit(ties):
    times = [np.arange(30_000) // (3 * ties), np.arange(10_000) // ties]
    assert worst_share_error(merged(times, 700, 6000), 0.75) < 0.02


def test_wrong_clocks_hold_nothing_up():
    times = [np.arange(10_000.0), np.arange(10_000.0)]
    times[0][[699, 3000]], times[1][[1399, 5000]] = 4e9, 0
    out = merged(times, 700, 4000)
    assert worst_share_error(out, 0.5) < 0.02
    assert out.times.max() == 9999


def readings_at(partition, times):
    count = len(times)
    columns = np.full(count, partition), np.arange(count), np.zeros(count, bool)
    return Readings(
        np.zeros((count, 1)), np.array(times, float), *columns, np.zeros((count, 0), object)
    )


@pytest.mark.parametrize("run", [6, 400])
def test_a_run_of_wrong_clocks_at_the_end_of_a_fetch_lets_no_partition_run_ahead(run):
    times = [np.arange(10_000.0), np.arange(10_000.0)]
    times[0][1400 - run : 1400] = 4e9
    out = merged(times, 700, 4000)
    assert np.abs(np.cumsum(2 * out.partitions - 1)).max() <= run + 2


@pytest.mark.parametrize("run", [6, 5000])
def test_records_from_the_future_do_not_wait_for_the_clock(run):
    interleaver, now = Interleaver(), time.time()
    interleaver.add(0, readings_at(0, [now - 9] * 5 + [now + 3000] * run))
    interleaver.add(1, readings_at(1, now - np.arange(10.0)[::-1]))
    due = interleaver.release({0: 0, 1: 0}, ())
    assert (interleaver.held(0), due.times.max() < now) == (0, True)


def test_a_backlog_that_runs_on_into_the_future_keeps_its_times():
    times = [time.time() - 500 + np.arange(5000.0)] * 2
    assert merged(times, 700, 4000).times.tolist() == np.repeat(times[0], 2).tolist()
