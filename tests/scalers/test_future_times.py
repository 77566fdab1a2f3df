"""A record from the future spoils only itself, and a true jump in time is followed."""

import json
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stream_scale as ss
from stream_scale.scalers.checkpoint import Checkpointer, restore_parts
from tests.support.scalers import KINDS, bits, each, reloaded

pytestmark = pytest.mark.thorough

WINDOW = timedelta(minutes=5)
START = 1.7e9


def stream(length, start=START, level=10):
    values = np.random.default_rng(length).normal(level, 1, length)
    return list(zip((start + np.arange(length)).tolist(), values.tolist(), strict=True))


def by_record(scaler, rows, reopen=None):
    outputs = []
    for time, value in rows:
        scaler.learn_one({"x": value, "key": "a"}, t=time)
        outputs.append(scaler.transform_one({"x": value, "key": "a"})["x"])
        scaler = reopen(scaler) if reopen else scaler
    return outputs


def by_rows(scaler, rows, size=37):
    outputs = []
    for start in range(0, len(rows), size):
        times, values = np.array(rows[start : start + size]).T
        frame = pl.DataFrame({"x": values}).with_columns(key=pl.lit("a"))
        outputs += scaler.learn_rows(frame, t=times, transform=True)["x"].to_list()
    return outputs


def from_checkpoint(scaler):
    return restore_parts(Checkpointer(scaler).changes())


def windowed(kind, grouped=False):
    scaler = KINDS[kind](window_size=WINDOW)
    return ss.GroupScaler(scaler, by="key", min_count=1) if grouped else scaler


@each("kind", ["standard", "minmax", "robust", "quantile"])
@each("grouped", [False, True])
@each("run", [by_record, by_rows])
@each(
    ("before", "leads"),
    [
        (400, [3000]),
        (400, [301.5]),
        (400, [3e9]),
        (400, [3000] * 6),
        (400, [3000] * 16),
        (400, [1e3, 1e4, 1e5, 1e6, 1e7, 1e8]),
        (400, [1e8, 1e4, 1e6]),
        (2, [3000] * 6),
        (1, [3000]),
        (0, [3000]),
    ],
)
def test_from_the_second_record_on_it_is_as_if_it_had_not_come(kind, grouped, run, before, leads):
    rows = stream(before + 350)
    future = [(START + before + lead, 1e6) for lead in leads]
    scaler = windowed(kind, grouped)
    outputs = run(scaler, [*rows[:before], *future, *rows[before:]])
    answer = by_record(windowed(kind, grouped), rows)
    assert bits(outputs[before + len(leads) + 1 :]) == bits(answer[before + 1 :])
    assert scaler.tally.future == len(leads) or len(set(leads)) > 1
    assert scaler.tally.late <= len(set(leads))


@each("kind", ["standard", "yeo-johnson"])
@each("reopen", [from_checkpoint, lambda scaler: reloaded(scaler).restore()])
@each("before", [0, 20])
def test_it_is_undone_across_restarts(kind, reopen, before):
    rows = stream(40)
    spoiled = [*rows[:before], (START + 3000, 1e6), *rows[before:]]
    outputs = by_record(windowed(kind, grouped=True), spoiled, reopen)
    assert bits(outputs[before + 2 :]) == bits(by_record(windowed(kind), rows)[before + 1 :])


def learn_batch(scaler, rows):
    times, values = np.array(rows).T
    scaler.learn_many(pl.DataFrame({"x": values}).with_columns(key=pl.lit("a")), t=times)


def served(scaler):
    probes = [{"x": x, "key": "a"} for x in (8.0, 10.5, None)]
    return [scaler.transform_one(probe) for probe in probes]


@each("kind", ["standard", "minmax", "quantile"])
@each("grouped", [False, True])
@each("run", [by_record, learn_batch])
@each(
    ("before", "leads"),
    [(400, [3e9]), (400, [3000] * 16), (400, [1e3, 1e4, 1e5, 1e6, 1e7]), (3, [3000])],
)
def test_the_last_records_do_not_spoil_a_snapshot(kind, grouped, run, before, leads):
    columns = ss.ColumnScaler({"x": windowed(kind)}, fill="mean")
    clean = ss.GroupScaler(columns, by="key", min_count=1) if grouped else columns
    spoiled, rows = clean.clone(), stream(before)
    run(clean, rows)
    run(spoiled, rows + [(START + before + lead, 1e6) for lead in leads])
    answer = served(clean.freeze())
    for scaler in (spoiled, from_checkpoint(spoiled), spoiled.without_forgetting()):
        assert served(reloaded(scaler).freeze()) == answer
    assert spoiled.describe()["x"]["count"] == clean.describe()["x"]["count"]


@each("grouped", [False, True])
@each("reopen", [lambda scaler: scaler, from_checkpoint, lambda s: reloaded(s).restore()])
def test_the_last_row_does_not_spoil_its_batch(grouped, reopen):
    clean, spoiled = windowed("standard", grouped), windowed("standard", grouped)
    evening, morning = stream(400), stream(30, START + 40_000)
    learn_batch(clean, evening)
    learn_batch(spoiled, evening + morning[:1])
    spoiled = reopen(spoiled)
    assert served(spoiled) == served(clean)
    assert by_record(spoiled, morning[1:]) == by_record(clean.clone(), morning)[1:]


@each(("step", "resumed"), [(1, 17), (100, 5), (1000, 2)])
def test_a_snapshot_follows_a_stream_that_has_resumed(step, resumed):
    """It takes 17 records, or as many as the old window held."""
    rows = [(START + step * at, 1000.0 + at) for at in range(400)]
    later = [(START + 1e7 + step * at, 10.0 + at) for at in range(resumed)]
    scaler, fresh = windowed("maxabs"), windowed("maxabs")
    by_record(scaler, rows + later)
    by_record(fresh, later)
    assert served(scaler.freeze()) == served(fresh.freeze())


def test_it_does_not_count_when_the_stream_reaches_its_time():
    rows = stream(900)
    outputs = by_rows(windowed("maxabs"), [*rows[:50], (START + 500, 1e6), *rows[50:]])
    assert outputs[52:] == by_rows(windowed("maxabs"), rows)[51:]


@each("every", [2, 3, 10])
def test_one_device_with_a_wrong_clock_spoils_no_other(every):
    rows, mixed = stream(1200), []
    for place, (time, value) in enumerate(rows):
        mixed += [(time, value), *[(time + 3000, 1e6)] * (place > 5 and place % every == 0)]
    outputs = by_rows(windowed("standard"), mixed)
    kept = [output for output, (_, value) in zip(outputs, mixed, strict=True) if value < 1e6]
    assert kept == by_rows(windowed("standard"), rows)


def test_a_long_burst_is_outvoted():
    rows = stream(700)
    burst = [(START + 3000 + place, 1e6) for place in range(100)]
    outputs = by_rows(windowed("standard"), [*rows[:400], *burst, *rows[400:]])
    assert outputs[600:] == by_rows(windowed("standard"), rows)[500:]


@each("kind", ["standard", "robust"])
@each("stragglers", [[], [1], [5], [20, 21], [40, 41, 42, 43]])
def test_a_quiet_night_is_followed_at_once(kind, stragglers):
    evening, morning = stream(400, level=1000), stream(100, START + 40_000)
    rows = list(morning)
    for place in stragglers:
        rows.insert(place, evening[-1])
    outputs = by_record(scaler := windowed(kind), evening + rows)[400:]
    kept = [output for output, row in zip(outputs, rows, strict=True) if row != evening[-1]]
    assert kept == by_record(windowed(kind), morning)
    assert scaler.describe()["x"]["count"] == 100


def test_stragglers_at_dawn_cost_one_output_and_no_value():
    evening, morning = stream(400, level=1000), stream(100, START + 40_000)
    rows = [*evening, *morning[:3], *evening[-2:], *morning[3:]]
    assert (
        by_record(windowed("standard"), rows)[406:] == by_record(windowed("standard"), morning)[4:]
    )


def test_any_number_of_late_records_stay_late():
    scaler = windowed("maxabs")
    by_rows(scaler, stream(400) + stream(2000, START - 50_000, level=1000))
    assert (scaler.tally.late, scaler.describe()["x"]["late"]) == (2000, 2000)
    assert scaler.describe()["x"]["max"] < 20


def test_a_group_is_judged_by_its_own_time():
    scaler = windowed("maxabs", grouped=True)
    for time, value in stream(50):
        scaler.learn_one({"key": "ahead", "x": value}, t=time + 9000)
    for time, value in stream(50):
        scaler.learn_one({"key": "behind", "x": value}, t=time)
    assert (scaler.tally.late, scaler.tally.future) == (0, 0)


def test_each_length_of_window_judges_for_itself():
    def make():
        lengths = {"x": WINDOW, "y": 100 * WINDOW}
        return ss.ColumnScaler({k: ss.MaxAbsScaler(window_size=v) for k, v in lengths.items()})

    scaler = make()
    for time, value in [(0, 1), (1, 2), (3000, 50), (2, 3), (3, 4)]:
        scaler.learn_one({"x": value, "y": value}, t=time)
    assert reloaded(scaler).freeze().transform_one({"x": 1, "y": 1}) == {"x": 0.25, "y": 0.02}


# As the first release stored a window of 5 minutes after 400 records, one from 50 minutes ahead,
# and 30 more that it took for late.
POISONED = {
    "version": 1,
    "scaler": {"class": "MaxAbsScaler", "clip": False, "window_size": {"seconds": 300.0}},
    "overall": {
        "records": 431,
        "features": [
            {
                "name": "x",
                "seen": 431,
                "learned": {
                    "panes": [[45333424.0, {"count": 1, "min": 1e6, "max": 1e6}]],
                    "late": 30,
                },
            }
        ],
        "latest": START + 3400,
    },
}


def test_a_released_state_that_is_already_spoiled_recovers():
    scaler, rows = restore_parts({"scaler": json.dumps(POISONED).encode()}), stream(50, START + 430)
    assert by_record(scaler, rows)[1:] == by_record(windowed("maxabs"), rows)[1:]


@pytest.mark.slow
@each("kind", ["standard", "minmax", "quantile"])
@settings(max_examples=25, derandomize=True, database=None, deadline=None)
@given(st.integers(0, 2**32), st.integers(1, 60), st.sampled_from([0.02, 0.4]))
def test_wild_times_give_the_same_bits_on_every_path(kind, seed, size, wild):
    rng = np.random.default_rng(seed)
    leaps = rng.choice([-9000, -400, -200, 310, 700, 9000], 150) * (rng.random(150) < wild)
    times = START + rng.exponential(rng.choice([1, 200]), 150).cumsum() + leaps
    values = np.where(rng.random(150) < 0.2, np.nan, rng.normal(size=150))
    rows = list(zip(times.tolist(), values.tolist(), strict=True))
    one, batched, unread = (windowed(kind) for _ in range(3))
    answer = by_record(one, rows)
    assert bits(by_rows(batched, rows, size)) == bits(answer)
    assert bits(by_record(windowed(kind), rows, from_checkpoint)) == bits(answer)
    unread.learn_rows(values, t=times, columns=["x"])
    assert one.snapshot().id == batched.snapshot().id == unread.snapshot().id
    assert one.tally == batched.tally == unread.tally
