"""Alarms on streams whose records are not independent, with default settings."""

import logging
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import stream_scale as ss
from benchmarks import drift_streams
from benchmarks.drift_trials import FAULTS, ORDINARY, Trial
from stream_scale.scalers.checkpoint import Checkpointer, restore_parts
from tests.support.drift import (
    DAY,
    HOUR,
    MONDAY,
    check,
    profile_of,
    reference_of,
    reports_on,
    shop,
    without_history,
)

pytestmark = [pytest.mark.filterwarnings("error::RuntimeWarning"), pytest.mark.thorough]
PAST, LIVE = shop(42, 0), shop(7, 1, first_day=42)
TODAY = LIVE[LIVE["time"] < MONDAY + 43 * 86_400]


@pytest.fixture(scope="module")
def reference():
    return profile_of(PAST).snapshot()


def every(frame, step):
    return np.arange(len(frame)) % step == 0


def names_in(reports, name):
    return np.mean([name in report.drifted for report in reports])


@pytest.mark.parametrize("window", [DAY, 6 * HOUR, 1.5 * HOUR, HOUR, HOUR / 3, 2000, 333])
def test_ordinary_windows_are_quiet(reference, window):
    reports = reports_on(reference, LIVE, window)
    assert np.mean([bool(report.drifted) for report in reports]) <= 0.02
    assert sum(report.records for report in reports) == len(LIVE)


def test_without_a_history_they_are_not_and_the_monitor_says_how_to_get_one(reference, caplog):
    with caplog.at_level(logging.WARNING):
        reports = reports_on(without_history(reference), LIVE, HOUR)
    assert names_in(reports, "price") > 0.9
    assert "run `stream-scale fit` again with --time-field" in caplog.text


@pytest.mark.parametrize(
    ("change", "name", "severity", "words"),
    [
        (lambda f: f.assign(wait=f.wait * 1000), "wait", "broken", "times larger"),
        (lambda f: f.assign(wait=f.wait * 3), "wait", "shifted", "the mean rose"),
        (lambda f: f.assign(wait=1.5), "wait", "broken", "stuck at 1.5"),
        (lambda f: f.assign(wait=f.wait.mask(every(f, 33), -1)), "wait", "broken", "far below"),
        (lambda f: f.assign(wait=f.wait.mask(every(f, 10))), "wait", "shifted", "missing in 10"),
        (lambda f: f.assign(wait=f.wait.mask(every(f, 10), 0)), "wait", "shifted", "values are 0"),
        (lambda f: f.rename(columns={"wait": "delay"}), "delay", "broken", "'wait' vanished"),
        (lambda f: f.rename(columns={"wait": "delay"}), "wait", "broken", "renamed to 'delay'"),
        (lambda f: f[every(f, 20)], "volume", "broken", "the volume fell"),
        (lambda f: f.loc[f.index.repeat(3)], "volume", "shifted", "the volume rose"),
        (
            lambda f: f.assign(store=f.store.mask(every(f, 30), "e")),
            "store",
            "shifted",
            "new category: 'e'",
        ),
        (
            lambda f: f.assign(store=f.store.replace("b", "a")),
            "store",
            "shifted",
            "mix has changed",
        ),
        (lambda f: f.drop(columns="store"), "store", "broken", "vanished"),
        (lambda f: f.assign(tax=f.tax.to_numpy()[::-1]), "price ~ tax", "shifted", "correlation"),
        (
            lambda f: f.assign(wait=f.wait.mask(f.store == "d", f.wait / 60)),
            "wait[store=d]",
            "broken",
            "smaller",
        ),
        (
            lambda f: f.assign(wait=f.wait.mask(f.store == "d", 1)),
            "wait[store=d]",
            "broken",
            "stuck",
        ),
        (
            lambda f: f.assign(wait=f.wait.mask(f.store == "d")),
            "wait[store=d]",
            "broken",
            "vanished",
        ),
    ],
)
def test_a_fault_is_named_with_its_reason(reference, change, name, severity, words):
    (report,) = reports_on(reference, change(TODAY), DAY)
    assert name in getattr(report, severity)
    assert words in report.features[name].reason
    assert len(report.drifted) <= 2
    assert report.to_dict()["features"][name]["severity"] == severity


def test_a_change_of_shape_alone_is_seen():
    rng = np.random.default_rng(0)
    levels = np.repeat(rng.normal(0, 0.5, 50), 1000)
    past = levels + rng.normal(size=50_000)
    assert (
        "two peaks"
        in check(past, rng.choice([-1, 1], 1000) + rng.normal(0, 0.2, 1000)).features["x"].reason
    )
    assert check(past, 0.4 + rng.normal(size=1000)).drifted == []


def test_like_hours_are_compared_with_like(reference):
    """The price swings by 28 over the week, and a shift of 5 shows at every hour."""
    assert names_in(reports_on(reference, LIVE.assign(price=LIVE.price + 5), HOUR), "price") > 0.9
    weekend = shop(2, 2, first_day=47)
    as_weekdays = reports_on(reference, weekend.assign(time=weekend.time + 2 * 86_400), DAY)
    assert all({"price", "volume"} <= set(report.drifted) for report in as_weekdays)


def test_a_few_bad_days_do_not_blind_the_monitor():
    day = (PAST.time - MONDAY) // 86_400
    past = PAST.assign(
        price=PAST.price.mask(day.isin([3, 17, 30]) & every(PAST, 33), -9999),
        tax=PAST.tax.mask(day.isin([8, 9, 22])),
        wait=PAST.wait.mask(day.isin([2, 15, 37]), 1.5),
    )[~day.isin([10, 24]) | every(PAST, 20)]
    reference = profile_of(past).snapshot()
    assert not any(report.drifted for report in reports_on(reference, LIVE, DAY))
    faulty = TODAY.assign(
        price=TODAY.price.mask(every(TODAY, 33), -9999),
        tax=TODAY.tax.mask(every(TODAY, 2)),
        wait=1.5,
    )
    assert {"price", "tax", "wait"} <= set(reports_on(reference, faulty, DAY)[0].broken)
    assert reports_on(reference, TODAY[every(TODAY, 20)], DAY)[0].broken == ["volume"]


@pytest.mark.parametrize("is_calibrated", [False, True])
@pytest.mark.slow
def test_broken_data_alarms_among_many_wandering_features(is_calibrated):
    rng = np.random.default_rng(0)
    past = rng.normal(size=(2400, 200)).cumsum(axis=0)
    profile = ss.Profile()
    profile.learn_many(past)
    monitor = ss.DriftMonitor(profile.snapshot(), 24)
    if is_calibrated:
        monitor.calibrate(past)
    live = past[1200:1224].copy()
    live[:, 0], live[:, 1], live[3, 2] = np.nan, live[0, 1], 1e5
    live[:, 3] += past[:, 3].max() - live[:, 3].min() + 0.01
    assert sorted(monitor.update_many(live)[0].broken) == [0, 1, 2, 3]


def test_a_feature_that_usually_rests_or_is_absent_is_not_broken():
    rng = np.random.default_rng(0)
    wet = np.repeat(rng.random(100) < 0.4, 24)
    for rest in (0, np.nan):
        past = np.where(wet, rng.exponential(size=2400), rest)
        assert check(past, np.full(24, rest)).drifted == []
        assert check(past, np.full(24, 0.7)).broken == ["x"]


def test_a_feature_that_comes_in_rare_bursts_may_do_so_again():
    rng = np.random.default_rng(0)
    wet = np.repeat(np.isin(np.arange(100), [10, 11, 12, 50, 51, 80]), 24)
    past = wet * rng.exponential(5, 2400) * (rng.random(2400) < 0.5)
    shower = rng.exponential(0.3, 24) * (np.arange(24) % 3 == 0)
    assert check(past, shower).drifted == check(past, past[240:264][::-1]).drifted == []
    assert check(past, past[240:264] * 1000).broken == ["x"]


def test_a_level_that_passes_zero_is_no_change_of_unit():
    rng = np.random.default_rng(0)
    past = np.repeat(rng.uniform(5, 60, 200), 100) + rng.normal(size=20_000)
    past[:300] -= past[:300].mean()
    assert check(past, rng.normal(size=100)).drifted == []
    assert check(past, past[-100:] / 60).broken == ["x"]


def test_losing_half_of_the_values_is_an_alarm_unless_usual_windows_do():
    rng = np.random.default_rng(0)

    def gappy(shares):
        return np.concatenate(
            [np.where(rng.permutation(100) < 100 * p, np.nan, rng.normal(size=100)) for p in shares]
        )

    shares = rng.permutation(np.linspace(0, 1, 200) ** 4)
    assert check(gappy(0.5 * shares), gappy([0.55])).broken == ["x"]
    assert check(gappy(0.8 * shares), gappy([0.55])).drifted == []


def test_a_collapse_of_a_small_steady_volume_is_seen_despite_outages():
    rng, times = np.random.default_rng(0), MONDAY + 300.0 * np.arange(30_000)
    is_on = np.repeat(rng.random(1000) > 0.15, 30)
    profile = ss.Profile()
    profile.learn_many(rng.normal(size=(is_on.sum(), 1)), times[is_on], columns=["x"])
    live = pd.DataFrame({"time": times[:60], "x": rng.normal(size=60)}).drop(range(25, 36))
    reports = reports_on(profile.snapshot(), live, HOUR)
    assert [report.drifted for report in reports] == [[], [], ["volume"], [], []]


def test_a_segment_of_two_records_is_named_if_it_alone_explains_an_alarm(reference):
    hour = TODAY[TODAY.time < MONDAY + 42 * 86_400 + 3600].assign(
        store=lambda f: f.store.replace("d", "a")
    )
    hour.iloc[:2, hour.columns.get_indexer(["store", "price"])] = "d", 3000.0
    assert "price[store=d]" in reports_on(reference, hour, HOUR)[0].broken


def test_checkpoints_of_many_small_partitions_still_give_quiet_hours():
    """Most of their hours have too few records for their figures to be stored."""
    merged = profile_of(PAST[:0])
    for _, part in PAST.groupby(np.random.default_rng(0).integers(8, size=len(PAST))):
        merged.merge(restore_parts(Checkpointer(profile_of(part)).changes()))
    reference = merged.snapshot()
    assert np.mean([bool(r.drifted) for r in reports_on(reference, LIVE, HOUR)]) <= 0.02
    assert names_in(reports_on(reference, LIVE.assign(wait=LIVE.wait * 60), HOUR), "wait") > 0.9


def test_windows_of_a_second_watch_segments_and_correlations_too():
    def fast(frame):
        return frame.assign(time=MONDAY + (frame.time - MONDAY) / 21_600)

    reference, live = profile_of(fast(PAST)).snapshot(), fast(LIVE)
    second = timedelta(seconds=1)
    assert sum(bool(report.drifted) for report in reports_on(reference, live, second)) <= 1
    faulty = live.assign(wait=live.wait.mask(live.store == "c", live.wait / 60))
    assert names_in(reports_on(reference, faulty, second), "wait[store=c]") > 0.9


def test_one_of_100_metrics_that_changes_its_unit_is_named():
    rng = np.random.default_rng(0)
    sizes = 10 ** rng.uniform(-2, 6, 100)

    def metrics(count):
        which = rng.integers(100, size=count)
        return pd.DataFrame(
            {"name": [f"m{i}" for i in which], "value": sizes[which] * rng.lognormal(0, 0.3, count)}
        )

    scaler, past = ss.GroupScaler(ss.StandardScaler(), by="name"), metrics(60_000)
    profile = ss.Profile.like(scaler)
    profile.learn_many(past)
    live, small = metrics(40_000), f"m{sizes.argsort()[20]}"
    live.loc[(live.index >= 20_000) & (live.name == small), "value"] *= 1000
    found = [report.drifted for report in ss.DriftMonitor(profile.snapshot()).update_many(live)]
    assert found == [[]] * 10 + [[f"value[name={small}]"]] * 10


@pytest.mark.slow
def test_a_correlation_among_1000_features_is_followed():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2500, 1000))
    values[:, 900] = 0.9 * values[:, 17] + 0.436 * values[:, 900]
    profile = ss.Profile()
    profile.learn_many(values[:2000])
    assert len(profile.history.pairs.columns) < 1000
    values[2250:, 900] = rng.permutation(values[2250:, 900])
    reports = ss.DriftMonitor(profile.snapshot(), 250).update_many(values[2000:])
    assert [report.drifted for report in reports] == [[], ["17 ~ 900"]]


def test_watch_takes_numbers_codes_and_any_number_of_values():
    rng = np.random.default_rng(0)

    def frame(count):
        users = [f"u{n}" for n in rng.integers(10**9, size=count)]
        numbers = {"x": rng.random(count), "size": rng.normal(9, 1, count)}
        return pd.DataFrame({**numbers, "status": rng.choice([200, 404], count), "user": users})

    profile = ss.Profile(["x"], watch=["size", "status", "user"])
    profile.learn_many(frame(20_000))
    monitor, live = ss.DriftMonitor(profile.snapshot(), 1000), frame(1000)
    assert monitor.update_many(live)[0].drifted == []
    live = live.assign(
        size=live["size"] + 1,
        status=live.status.mask(every(live, 20), 500),
        user=live.user.mask(every(live, 8), "bot"),
    )
    (report,) = monitor.update_many(live)
    assert sorted(report.drifted) == ["size", "status", "user"]
    assert "the mean rose" in report.features["size"].reason
    assert "new category: '500'" in report.features["status"].reason


def test_a_gap_is_reported_and_a_usual_night_is_not():
    def by_day(frame):
        return frame[(frame.time % 86_400).between(8 * 3600, 20 * 3600)]

    reference, live = profile_of(by_day(PAST)).snapshot(), by_day(LIVE)
    assert all(report.records for report in reports_on(reference, live, HOUR))
    outage = (live.time - MONDAY).between(43 * 86_400 + 10 * 3600, 43 * 86_400 + 13 * 3600)
    (silence,) = [r for r in reports_on(reference, live[~outage], HOUR) if not r.records]
    assert (silence.broken, silence.start.hour, silence.end.hour) == (["volume"], 10, 13)


@pytest.mark.parametrize("window", [HOUR, 100])
def test_a_stream_that_stops_is_reported_for_each_window(reference, window):
    monitor, last = ss.DriftMonitor(reference, window), TODAY.time.max()
    monitor.update_many(TODAY, TODAY.time)
    assert not any(report.drifted for report in monitor.advance(last + 600))
    for hours in (4, 8):
        (report,) = monitor.advance(last + hours * 3600)
        assert (report.records, report.broken) == (0, ["volume"])
        assert report.features["volume"].reason.startswith("silent: no records for")
        assert monitor.advance(last + hours * 3600 + 1) == []


@pytest.mark.parametrize("hours", [(0, 5), (9, 24), (13, 16)])
def test_part_of_a_day_is_compared_with_that_part_of_other_days(reference, hours):
    part = TODAY[((TODAY.time - MONDAY) / 3600 % 24).between(*hours)]
    (report,) = reports_on(reference, part, DAY)
    assert (report.partial, report.drifted) == (True, [])
    assert "volume" in reports_on(reference, part[every(part, 20)], DAY)[0].drifted


@pytest.mark.parametrize(
    ("days", "window", "words"),
    [
        (42, DAY, ""),
        (10, DAY, "holds 10 of the 20 windows of 1 day that it should, so its bands are"),
        (2, DAY, "volume is not watched"),
        (2, 2000, "taken to be independent"),
    ],
)
def test_a_short_history_is_named_with_what_is_done_instead(days, window, words):
    note = ss.DriftMonitor(profile_of(shop(days, 0)).snapshot(), window).note
    assert (words in note, bool(note)) == (True, bool(words))


def test_a_history_without_times_serves_windows_of_time():
    monitor = ss.DriftMonitor(reference_of(price=PAST.price), timedelta(hours=2))
    assert "no times" in monitor.note
    assert names_in(monitor.update_many(LIVE, LIVE.time), "price") <= 0.02


@pytest.mark.parametrize("stream", [drift_streams.weather, drift_streams.water_flow])
@pytest.mark.slow
def test_real_days_are_quiet_and_their_faults_are_named(stream):
    trial = Trial(stream(), DAY)
    monitor = trial.monitor()
    assert np.mean(trial.alarms(monitor, ORDINARY, 200)) <= 0.03
    for fault in FAULTS.keys() - {"50% new nulls"}:
        assert all(trial.alarms(monitor, fault, 8)), fault
    # The pressure lacks half of its values on some ordinary days.
    assert np.mean(trial.alarms(monitor, "50% new nulls", 60)) >= 0.9
