"""Data and references for the drift tests."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

import stream_scale as ss

SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "heavy": lambda rng, size: rng.lognormal(0, 1.5, size),
    "zeros": lambda rng, size: rng.lognormal(size=size) * (rng.random(size) > 0.7),
    "discrete": lambda rng, size: rng.poisson(3, size).astype(float),
    "constant": lambda rng, size: np.full(size, 5.0),
    "nulls": lambda rng, size: np.where(rng.random(size) < 0.2, np.nan, rng.normal(size=size)),
}


def reference_of(**columns):
    profile = ss.Profile(columns)
    profile.learn_many(np.column_stack(list(columns.values())), columns=list(columns))
    return profile.snapshot()


HOUR, DAY = timedelta(hours=1), timedelta(days=1)
MONDAY = datetime(2026, 1, 5, tzinfo=UTC).timestamp()


def shop(days, seed, first_day=0, per_hour=60):
    """Sales whose level wanders, and whose volume and prices follow the day and the week."""
    rng = np.random.default_rng(seed)
    hours = np.arange(first_day * 24, (first_day + days) * 24)
    wave, weekend = np.sin(2 * np.pi * hours / 24), hours // 24 % 7 >= 5
    counts = rng.poisson(per_hour * (1 + 0.6 * wave) * np.where(weekend, 0.5, 1))
    level = 50 + 10 * wave + 8 * weekend + np.repeat(rng.normal(0, 0.5, days), 24)
    price = rng.normal(np.repeat(level, counts), 2)
    size = len(price)
    return pd.DataFrame(
        {
            "time": np.sort(MONDAY + 3600 * (np.repeat(hours, counts) + rng.random(size))),
            "price": price,
            "tax": price / 5 + rng.normal(0, 0.2, size),
            "wait": rng.lognormal(np.repeat(rng.normal(0, 0.2, len(hours)), counts), 1),
            "store": rng.choice(list("abcd"), size, p=[0.5, 0.3, 0.16, 0.04]),
        }
    )


def profile_of(frame, **options):
    options = {"watch": ["store"], "segment": ["store"]} | options
    profile = ss.Profile(["price", "tax", "wait"], **options)
    profile.learn_many(frame, frame["time"])
    return profile


def reports_on(reference, frame, window):
    monitor = ss.DriftMonitor(reference, window)
    return monitor.update_many(frame, frame["time"]) + monitor.flush()


def without_history(snapshot):
    """As the first release wrote it."""
    document = json.loads(snapshot.to_bytes())
    del document["history"]
    return ss.Snapshot.from_bytes(json.dumps(document).encode())


def check(before, now, **options):
    """The report on `now` as one window of feature x."""
    monitor = ss.DriftMonitor(reference_of(x=before), len(now), **options)
    (report,) = monitor.update_many(np.asarray(now)[:, None], columns=["x"])
    return report
