"""Data and references for the drift tests."""

import json

import numpy as np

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
