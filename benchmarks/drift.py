"""Drift, beside Evidently's default test.

Evidently is slow, so it sees only the first few windows of each run; its row says how many.
"""

import logging
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
from scipy import stats

import stream_scale as ss
from benchmarks.drift_streams import flights
from benchmarks.harness import Row, race
from stream_scale.panes.history import PaneHistory

Shape = Callable[[np.random.Generator, int], np.ndarray]

SHAPES: dict[str, Shape] = {
    "normal": lambda rng, size: rng.normal(size=size),
    "heavy-tailed": lambda rng, size: rng.lognormal(0, 1.5, size),
    "zero-inflated": lambda rng, size: rng.lognormal(size=size) * (rng.random(size) > 0.7),
    "discrete": lambda rng, size: rng.poisson(3, size).astype(float),
    "constant": lambda rng, size: np.full(size, 5.0),
    "partly null": lambda rng, size: np.where(
        rng.random(size) < 0.2, np.nan, rng.normal(size=size)
    ),
}
CHANGES: dict[str, Callable[[pd.Series, pd.Series], pd.Series]] = {
    "a shift of 0.25 sd": lambda now, before: now + 0.25 * before.std(),
    "1.5 times the spread": lambda now, before: (now - before.mean()) * 1.5 + before.mean(),
    "10% new nulls": lambda now, _: now.mask(np.arange(len(now)) % 10 == 0),
}
REFERENCE = 10_000


def draw(rng: np.random.Generator, shapes: Sequence[str], features: int, rows: int) -> pd.DataFrame:
    """The features take the shapes in turn."""
    columns = {f"f{i}": SHAPES[shapes[i % len(shapes)]](rng, rows) for i in range(features)}
    return pd.DataFrame(columns, copy=False)


def monitor_of(reference: pd.DataFrame, window: int | timedelta) -> ss.DriftMonitor:
    profile = ss.Profile()
    profile.learn_many(reference)
    return ss.DriftMonitor(profile.snapshot(), window)


def evidently(reference: pd.DataFrame, window: pd.DataFrame) -> list[str]:
    """The features that its default test flags, without the slower report around it."""
    from evidently.legacy.calculations.stattests import get_stattest
    from evidently.legacy.core import ColumnType

    flagged = []
    with warnings.catch_warnings(action="ignore"):
        for name in window:
            sides = reference[name].dropna(), window[name].dropna(), ColumnType.Numerical, None
            if get_stattest(*sides)(*sides).drifted:
                flagged.append(name)
    return flagged


def speed() -> Iterator[Row]:
    from evidently import DataDefinition, Dataset, Report
    from evidently.metrics import ValueDrift

    rng = np.random.default_rng(0)
    reference, window = draw(rng, ["normal"], 8, 50_000), draw(rng, ["normal"], 8, 5000)
    window["f3"] += 0.3
    monitor = monitor_of(reference, len(window))
    definition = DataDefinition(numerical_columns=list(window))
    prepared = Dataset.from_pandas(reference, definition)

    def report() -> list[dict]:
        metrics = Report([ValueDrift(column=name) for name in window])
        return metrics.run(Dataset.from_pandas(window, definition), prepared).dict()["metrics"]

    (ours,) = monitor.update_many(window)
    assert ours.drifted == evidently(reference, window) == ["f3"]
    for name, metric in zip(window, report(), strict=True):
        distance = ours.features[name].wasserstein / reference[name].std(ddof=0)
        assert abs(distance - metric["value"]) < 0.002

    def checks() -> None:
        for _ in range(50):
            monitor.update_many(window)

    fifty, whole, bare = race(checks, report, partial(evidently, reference, window))
    work = "Drift check, 8 features, window 5,000, reference 50,000"
    yield Row(work, "ms", fifty * 20, "Evidently, ValueDrift report", whole * 1000, goal=100)
    yield Row(work, "ms", fifty * 20, "Evidently, its test alone", bare * 1000)


def alarm_rate(
    shapes: Sequence[str],
    features: int,
    window: int,
    *,
    references: int,
    windows: int,
    theirs: int,
    change: str | None = None,
) -> Row:
    """Over several references: the share of windows with any alarm, or naming a changed feature."""
    rng = np.random.default_rng([features, window])
    ours, peer = [], []
    for turn in range(references):
        reference = draw(rng, shapes, features, REFERENCE)
        monitor = monitor_of(reference, window)
        # Each shape that has a spread takes its turn to change.
        varying = [name for name in list(reference)[: len(shapes)] if reference[name].std()]
        changed = varying[turn % len(varying)] if change else None
        for index in range(windows):
            live = draw(rng, shapes, features, window)
            if change:
                live[changed] = CHANGES[change](live[changed], reference[changed])
            (report,) = monitor.update_many(live)
            ours.append(changed in report.drifted if change else bool(report.drifted))
            if index < theirs:
                peer.append(bool(evidently(reference, live[[changed]] if change else live)))
    kind = shapes[0] if len(shapes) == 1 else "mixed"
    return Row(
        f"{f'Caught: {change}' if change else 'False alarms'}, {features} {kind} features, "
        f"{len(ours):,} windows of {window:,}",
        "% of windows",
        100 * np.mean(ours),
        f"Evidently, {len(peer)} of them",
        100 * np.mean(peer),
        bound=95 if change else 1,
        higher_is_better=bool(change),
    )


def steady(quick: bool) -> Iterator[Row]:
    references = 1 if quick else 10
    for shape in SHAPES:
        for window in (100, 2000):
            yield alarm_rate([shape], 8, window, references=references, windows=100, theirs=4)
    mixed = list(SHAPES)
    yield alarm_rate(["normal"], 8, 200, references=references, windows=100, theirs=6)
    for window in (100, 2000):
        yield alarm_rate(mixed, 100, window, references=references, windows=50, theirs=1)
    if not quick:
        yield alarm_rate(mixed, 100, 50_000, references=4, windows=25, theirs=1)
        yield alarm_rate(mixed, 8, 500_000, references=4, windows=25, theirs=1)
        yield alarm_rate(mixed, 100, 500_000, references=1, windows=5, theirs=1)


def changes(quick: bool) -> Iterator[Row]:
    sizes = {"references": 1 if quick else 10, "theirs": 4}
    for change in CHANGES:
        yield alarm_rate(["normal"], 8, 2000, windows=50, change=change, **sizes)
        yield alarm_rate(["normal"], 100, 2000, windows=20, change=change, **sizes)
        yield alarm_rate(list(SHAPES), 8, 2000, windows=50, change=change, **sizes)


def ks_error(quick: bool) -> Iterator[Row]:
    rng, errors = np.random.default_rng(0), []
    reference = draw(rng, list(SHAPES), len(SHAPES), 50_000)
    for size in (100, 5000) if quick else (100, 5000, 500_000):
        for factor in (1, 1.2):
            window = draw(rng, list(SHAPES), len(SHAPES), size) * factor
            (report,) = monitor_of(reference, size).update_many(window)
            for name, feature in report.features.items():
                exact = stats.ks_2samp(
                    reference[name].dropna(), window[name].dropna(), method="asymp"
                )
                errors.append(abs(feature.ks - exact.statistic))
    yield Row(
        "KS against SciPy's on the raw data, all shapes", "largest gap", max(errors), bound=0.005
    )


def hard_cases() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    normal, uniform = rng.normal(size=(2, 500_000)), rng.random((2, 10_000))
    cases = {
        "a shift of 0.02 sd, 200,000 each": (
            normal[0, :200_000],
            normal[1, :200_000] + 0.02,
            False,
        ),
        "two steady samples of 500,000": (*normal, False),
        "an empty top quarter": (uniform[0], uniform[1] * 0.75, True),
        "5s against 5s": (np.full(2000, 5.0), np.full(2000, 5.0), False),
        "only nulls against no nulls": (uniform[0], np.full(2000, np.nan), True),
    }
    for case, (before, now, is_drift) in cases.items():
        reference, window = pd.DataFrame({"x": before}), pd.DataFrame({"x": now})
        (report,) = monitor_of(reference, len(now)).update_many(window)
        assert not report.features["x"].count or np.isfinite(report.features["x"].psi)
        try:
            peer, peer_name = float(bool(evidently(reference, window)) != is_drift), "Evidently"
        except ValueError:
            peer, peer_name = None, "Evidently raises"
        wrong = float(bool(report.drifted) != is_drift)
        work = f"{'Alarm' if is_drift else 'No alarm'} on {case}"
        yield Row(work, "wrong verdicts", wrong, peer_name, peer, bound=0)


def history_cost(quick: bool) -> Iterator[Row]:
    """`fit` as it is, beside the same fit with a history that takes in nothing."""
    rng, count = np.random.default_rng(0), 300_000 if quick else 3_000_000
    frame = draw(rng, ["normal"], 16, count)
    frame["time"] = pd.to_datetime(1.8e9 + np.arange(count), unit="s")
    frame["site"] = pd.Categorical.from_codes(
        rng.integers(16, size=count), list("abcdefghijklmnop")
    )
    timed = ss.Formats(time_field="time")
    options = {
        "by count": {},
        "by time too": {"formats": timed},
        "with --watch and --segment": {"formats": timed, "watch": ["site"], "segment": ["site"]},
    }
    with tempfile.TemporaryDirectory() as folder:
        frame.to_parquet(path := f"{folder}/history.parquet")
        for label, given in options.items():
            fit = partial(ss.fit, path, ss.ColumnScaler({"f*": ss.StandardScaler()}), **given)

            def bare(fit: Callable[[], object] = fit) -> None:
                # A mock would keep every batch alive.
                with mock.patch.object(PaneHistory, "add", lambda *_: None):  # noqa: PT008
                    fit()

            whole, without = race(fit, bare, patience=10)
            work = f"What the history adds to a fit of {count:,} Parquet rows, {label}"
            yield Row(work, "%", 100 * (whole / without - 1), bound=20)


def history_cost_of_command() -> Iterator[Row]:
    """The whole command on a year of flights, likewise."""
    options = "--scale *_delay=standard --time-field time --watch carrier --segment carrier"
    no_history = (
        f"from {PaneHistory.__module__} import PaneHistory; PaneHistory.add = lambda *_: None"
    )
    with tempfile.TemporaryDirectory() as folder:
        flights().frame.to_parquet(f"{folder}/flights.parquet")

        def fit(first: str) -> None:
            code = f"{first}; from stream_scale.__main__ import run; run()"
            words = f"fit {folder}/flights.parquet {options} -o {folder}/scaler.json".split()
            subprocess.run([sys.executable, "-c", code, *words], check=True, capture_output=True)

        whole, without = race(partial(fit, "pass"), partial(fit, no_history), patience=10)
    work = "What the history adds to the fit command on the flights, with --watch and --segment"
    yield Row(work, "%", 100 * (whole / without - 1), bound=20)


def rows(quick: bool) -> Iterator[Row]:
    os.environ["DO_NOT_TRACK"] = "1"  # Evidently's telemetry.
    logging.getLogger("stream_scale.drift").setLevel(logging.ERROR)
    yield from speed()
    yield from history_cost(quick)
    yield from history_cost_of_command()
    yield from steady(quick)
    yield from changes(quick)
    yield from ks_error(quick)
    yield from hard_cases()
