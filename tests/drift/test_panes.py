"""The history that a profile keeps: its sums, its bits, its bounds and what it gives away."""

import json
import pickle
from itertools import pairwise, permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import stream_scale as ss
from stream_scale.panes import stored
from stream_scale.panes.figures import blur, figures_of
from stream_scale.scalers.checkpoint import Checkpointer, restore_parts
from tests.support.drift import DAY, HOUR, MONDAY, profile_of, reports_on, shop

pytestmark = [pytest.mark.filterwarnings("error::RuntimeWarning"), pytest.mark.thorough]
SALES = shop(21, 0, per_hour=30)
SALES.loc[::7, "wait"] = np.nan
SALES.loc[:3000, "tax"] = np.nan
SAMPLE = Path(__file__).with_name("history-v1.json")


def panes_of(table, seconds):
    level = next(each for each in table.levels if each.rung.by_time and each.rung.length == seconds)
    order = level.numbers.argsort()
    return level.numbers[order], level.panes[order]


def figures_in(profile):
    """Of every pane of the features, in order."""
    levels = profile.snapshot().profile().history.numbers.levels
    return figures_of(np.concatenate([level.panes[:, 0] for level in levels]))


def through_checkpoint(profile):
    return restore_parts(Checkpointer(profile).changes())


def test_a_panes_figures_are_those_of_its_records():
    history = profile_of(SALES).history
    table = history.numbers.arranged([], ["price", "wait"])
    numbers, panes = panes_of(table, 86_400)
    found = figures_of(panes[:, 0])
    for place, (day, rows) in enumerate(SALES.groupby(SALES["time"] // 86_400)):
        assert (numbers[place], panes[place, 0, 0]) == (day, len(rows))
        for column, name in enumerate(["price", "wait"]):
            x = rows[name].dropna()
            expected = len(x), x.mean(), x.std(ddof=0), stats.skew(x), stats.kurtosis(x) + 3
            np.testing.assert_allclose(found[:5, place, column], expected, rtol=1e-9)
            assert found[5, place, column] == pytest.approx(np.log2(x).mean(), abs=0.09)


def test_a_windows_correlation_and_segments_are_those_of_its_records():
    sales = shop(1, 0)[:500]
    window = profile_of(sales).snapshot().profile().for_window(["price", "tax", "wait"])
    window.learn_many(sales)
    sums = window.history
    pair = sums.pairs.columns["price", "tax"]
    correlation = figures_of(sums.pairs.total()[0], paired=True)[5, pair]
    assert correlation == pytest.approx(sales["price"].corr(sales["tax"]), rel=1e-12)
    table = sums.segments["store",].table
    means = figures_of(table.total())[1, : len(table.keys), table.columns["wait"]]
    np.testing.assert_allclose(means, sales.groupby("store")["wait"].mean()[list(table.keys)])


@pytest.mark.parametrize("size", [1, 37, 256, 5000])
def test_the_bits_do_not_depend_on_the_batches_or_the_order_of_fields(size):
    sales, profile = SALES[:9000], profile_of(SALES[:0])
    turned = sales[sales.columns[::-1]]
    if size == 1:
        for record in turned.to_dict("records"):
            profile.learn_one({k: v for k, v in record.items() if v == v}, record["time"])
    for start in range(0, len(sales) * (size > 1), size):
        profile.learn_many(turned[start : start + size], sales["time"][start : start + size])
    ours, whole = profile.history, profile_of(sales).history
    assert stored.save(ours) == stored.save(whole)
    exact = (each.numbers.arranged([], ["price", "tax", "wait"]).whole for each in (ours, whole))
    np.testing.assert_array_equal(*exact)


CUTS = pytest.mark.parametrize("cuts", [[100, 180, 9000], [5000, 5001]])
CODED, WATCH = SALES.assign(code=np.arange(len(SALES)) % 700), ["store", "code"]


@CUTS
def test_a_pickle_goes_on_as_if_never_stopped(cuts):
    profile = profile_of(CODED[:0], watch=WATCH)
    for start, stop in pairwise([0, *cuts, len(CODED)]):
        profile.learn_rows(CODED[start : stop - 1], CODED["time"][start : stop - 1])
        profile.learn_one(CODED.iloc[stop - 1].to_dict(), CODED["time"][stop - 1])
        profile = pickle.loads(pickle.dumps(profile))
    assert profile.saved_history() == profile_of(CODED, watch=WATCH).saved_history()


@CUTS
@pytest.mark.parametrize("restarts", [False, True])
def test_checkpoints_hold_what_a_snapshot_would(cuts, restarts):
    profile, parts = profile_of(CODED[:0], watch=WATCH), {}
    checkpointer = Checkpointer(profile)
    for start, stop in pairwise([0, *cuts, len(CODED)]):
        profile.learn_rows(CODED[start:stop], CODED["time"][start:stop])
        changes = checkpointer.changes()
        parts = {name: data for name, data in (parts | changes).items() if data is not None}
        assert restore_parts(parts).saved_history() == profile.saved_history()
        if restarts:
            profile = restore_parts(parts)
            checkpointer = Checkpointer(profile, saved=True)
    unbroken = profile_of(CODED, watch=WATCH)
    found, (count, mean, spread, *_) = figures_in(profile), figures_in(unbroken)
    np.testing.assert_array_equal(found[0], count)
    assert np.mean(np.isnan(found[1]) != np.isnan(mean)) < 0.01
    assert np.nanmax(np.abs(found[1] - mean) / spread * np.sqrt(count)) < 3
    profile.learn_rows(CODED[-1:], CODED["time"][-1:])
    assert len(checkpointer.changes()) < 60 < len(parts)


def test_partitions_merge_into_the_history_of_the_whole():
    merged = profile_of(SALES[:0])
    for _, part in SALES.groupby("store"):
        merged.merge(profile_of(part))
    whole = profile_of(SALES).history
    for seconds in (300, 3600, 86_400):
        (ours, panes), (theirs, expected) = (
            panes_of(each.numbers.arranged([], ["price", "wait"]), seconds)
            for each in (merged.history, whole)
        )
        np.testing.assert_array_equal(ours, theirs)
        found, expected = (figures_of(each)[:3] for each in (panes, expected))
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-7)
    live = shop(7, 1, 21, per_hour=30)
    live.loc[::7, "wait"] = np.nan
    for window in (DAY, 500):
        assert not any(report.drifted for report in reports_on(merged.snapshot(), live, window))


def test_the_order_of_the_records_does_not_change_the_panes_of_time():
    """Thinning and skipping ahead must keep the same panes, also before 1970."""
    sales = SALES.assign(time=SALES.time - MONDAY - 10 * 86_400)[["time", "price"]]
    found = []
    for frame in (sales, sales[::-1], sales.sample(frac=1, random_state=0)):
        profile = ss.Profile(["price"])
        profile.learn_many(frame, frame["time"])
        found.append(profile.history.numbers.arranged([], ["price"]))
    for seconds in (1, 10, 60, 300, 900, 3600):
        counts = sales.groupby(sales["time"] // seconds).size()
        for table in found:
            numbers, panes = panes_of(table, seconds)
            assert np.array_equal(numbers, panes_of(found[0], seconds)[0])
            assert np.array_equal(panes[:, 0, 0], counts[numbers])
            assert len(numbers) > 30


def test_single_records_of_any_shape_give_the_history_of_their_columns():
    options = {"watch": ["at.site"], "segment": ["at.site"]}
    one, many = (ss.Profile(["m.*", "v"], **options) for _ in range(2))
    rng, rows = np.random.default_rng(0), []
    for row in range(5000):
        record = {"m": {f"x{n}": rng.normal() for n in range(1 + row // 1500)}, "v": row % 7}
        one.learn_one(record | {"at": {"site": row % 3}}, float(row))
        rows.append(
            {f"m.{k}": v for k, v in record["m"].items()} | {"v": row % 7, "at.site": row % 3}
        )
    many.learn_many(pd.DataFrame(rows), np.arange(5000.0))
    ours, theirs = one.saved_history(), many.saved_history()
    assert (ours["tables"], ours["fields"]) == (theirs["tables"], theirs["fields"])


def test_profiles_that_watch_other_fields_do_not_merge():
    with pytest.raises(ss.ConfigError, match="different fields"):
        profile_of(SALES[:9]).merge(profile_of(SALES[:9], watch=[]))


def test_times_and_watched_fields_leave_the_id_alone():
    plain = ss.Profile(["price", "tax", "wait"])
    plain.learn_many(SALES)
    assert plain.snapshot().id == profile_of(SALES).snapshot().id


def test_a_snapshots_history_survives_being_restored_and_saved():
    snapshot = profile_of(SALES).snapshot()
    assert (
        ss.Snapshot.from_bytes(snapshot.to_bytes()).restore().snapshot().to_bytes()
        == snapshot.to_bytes()
    )


@pytest.mark.slow
def test_the_size_is_bounded_in_records_time_and_distinct_values():
    rng, profile = np.random.default_rng(0), ss.Profile(["x"], watch=["id"], segment=["id"])
    for turn in range(5):
        rows = np.arange(turn * 20_000, (turn + 1) * 20_000)
        frame = pd.DataFrame({"x": rng.normal(size=20_000), "id": [f"u{row}" for row in rows]})
        profile.learn_many(frame, rows * 3000.0)
    history = profile.history
    for table in history.tables():
        assert all(len(level.places) <= level.rung.most for level in table.levels)
        assert len(table.keys) <= 1024
    assert history.categories["id"].hashed
    assert len(profile.snapshot().to_bytes()) < 1_000_000


@pytest.mark.slow
def test_more_than_2000_features_keep_no_history_and_the_monitor_says_so():
    profile = ss.Profile()
    profile.learn_many(np.random.default_rng(0).normal(size=(300, 2001)))
    assert "more than 2,000 features" in ss.DriftMonitor(profile.snapshot(), 10).note


@pytest.mark.parametrize("count", [1, 7, 200, 257, 3001])
@pytest.mark.parametrize("seconds_apart", [0.3, 61, 86_400])
def test_no_value_can_be_read_from_a_stored_history(count, seconds_apart):
    rows = np.random.default_rng(0).normal(size=(count, 3))
    frame = pd.DataFrame(rows, columns=list("abc")).assign(key=np.arange(count) % 50)
    profile = ss.Profile(list("abc"), watch=["key"], segment=["key"])
    profile.learn_many(frame, MONDAY + seconds_apart * np.arange(count))
    parts = Checkpointer(profile).changes()
    assert set(json.loads(parts["history"])) == set(profile.saved_history())
    for restored in (profile.snapshot().profile(), restore_parts(parts)):
        for table in restored.history.tables():
            panes = np.concatenate([table.whole[None], *(level.panes for level in table.levels)])
            assert not np.isin(panes, rows).any()
            values, mean = figures_of(panes, paired=table.paired)[:2]
            assert np.isnan(mean[values < 8]).all()


def test_a_small_fits_correlation_does_not_tell_how_its_values_pair_up():
    """The digests have each feature's values, so every order of them can be tried."""
    orders = np.array(list(permutations(range(8))))
    for seed in range(5):
        rows = np.random.default_rng(seed).normal(size=(8, 2))
        profile = ss.Profile()
        profile.learn_many(rows)
        pairs = profile.snapshot().profile().history.pairs
        x, y = stats.zscore(rows).T
        gaps = np.abs(y[orders] @ x / 8 - figures_of(pairs.whole[0], paired=True)[5, 0])
        assert gaps[0] <= 0.25
        candidates = np.zeros((len(orders), 10))
        candidates[:, [0, 1]], candidates[:, [6, 7]], candidates[:, 8] = 8, 8, y[orders] @ x
        blur(candidates, paired=True)
        assert np.mean(candidates[:, 6] == candidates[0, 6]) > 0.02


def test_two_panes_that_differ_by_a_record_do_not_give_it():
    rows = np.random.default_rng(0).normal(size=(3001, 3))
    means = []
    for size in (10, 11):
        few = ss.Profile()
        few.learn_many(rows[: 200 * 11].reshape(11, 600)[:size])
        whole = few.snapshot().profile().history.numbers.whole
        means.append(figures_of(whole[0])[1])
    errors = 11 * means[1] - 10 * means[0] - rows[: 200 * 11].reshape(11, 600)[10]
    assert errors.std() > 0.5


@pytest.mark.parametrize(
    ("change", "words"),
    [({"version": 2}, "upgrade"), ({"too_wide": True}, "checksum"), ({"tables": 1}, "damaged")],
)
def test_a_newer_or_damaged_history_is_refused_by_the_monitor(change, words):
    document = json.loads(profile_of(SALES[:500]).snapshot().to_bytes())
    document["history"] |= change
    with pytest.raises(ss.SnapshotError, match=words):
        ss.DriftMonitor(ss.Snapshot.from_bytes(json.dumps(document).encode()))


def test_the_stored_sample_still_opens():
    """It is `profile_of(shop(21, 0, per_hour=12))`, and must never be made again."""
    live = shop(2, 1, 21, per_hour=12)
    live.loc[live["time"] > MONDAY + 22 * 86_400, "store"] = "z"
    reports = reports_on(ss.Snapshot.load(SAMPLE), live, 24 * HOUR)
    assert [report.drifted for report in reports] == [[], ["store"]]


def test_late_features_leave_room_for_the_first_segments():
    for count, kept in ((5, 5), (200, 80)):
        profile, keys = ss.Profile(segment=["key"], ignore=["key"]), np.arange(300) % count
        profile.learn_many(np.column_stack([keys, keys]), columns=["key", "first"])
        profile.learn_many(np.ones((300, 50)), columns=[f"x{n}" for n in range(50)])
        table = profile.history.segments["key",].table
        assert (list(table.keys), len(table.columns)) == (list(map(str, range(kept))), 51)
