"""Drift on real streams, beside NannyML and Evidently.

We must name the fault. A peer need only raise some alarm, and sees a sample of the windows.
"""

import json
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.drift_streams import HELD_BACK, TUNED_ON
from benchmarks.drift_trials import FAULTS, ORDINARY, Trial
from benchmarks.harness import Row

HERE = Path(__file__).parent
# NannyML pins older releases of NumPy and pandas, so it has an environment of its own.
PEERS = {
    "NannyML": os.environ.get("NANNYML_PYTHON", str(HERE.parent / ".venv-peers/bin/python")),
    "Evidently": os.environ.get("EVIDENTLY_PYTHON", sys.executable),
}
OTHER_WINDOWS = {
    "Flights": [timedelta(hours=1), 2000],
    "Weather": [timedelta(hours=6), 200],
    "Glucose": [timedelta(hours=1)],
    "Bike hires": [100],
    "Solar": [100],
}


def peers_on(trial: Trial, ordinary: int, faulty: int) -> dict[str, dict[str, float]]:
    """For each peer and kind of window, the percentage with an alarm."""
    stream = trial.stream
    cases = [
        (kind, window)
        for kind in (ORDINARY, *FAULTS)
        for window, _ in trial.cases(kind, ordinary if kind == ORDINARY else faulty)
    ]
    kinds = pd.Series([kind for kind, _ in cases])
    columns = trial.reference.columns
    windows = [w.reindex(columns=columns).assign(window=n) for n, (_, w) in enumerate(cases)]
    as_floats, found = dict.fromkeys(stream.features, float), {}
    with tempfile.TemporaryDirectory() as folder:
        trial.reference.astype(as_floats).to_parquet(f"{folder}/reference.parquet", index=False)
        pd.concat(windows).astype(as_floats).to_parquet(f"{folder}/windows.parquet", index=False)
        fields = [stream.features, [stream.category] if stream.category else []]
        Path(folder, "fields.json").write_text(json.dumps(fields))
        for name, python in PEERS.items():
            command = [python, "-P", HERE / "drift_peers.py", name.lower(), folder]
            printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
            alarms = pd.Series(kinds.index.isin(json.loads(printed.splitlines()[-1])))
            found[name] = (100 * alarms.groupby(kinds).mean()).to_dict()
    return found


def rows_of(label: str, trial: Trial, most: int, peers: dict, *, has_goal: bool) -> Iterator[Row]:
    monitor = trial.monitor()
    for kind in (ORDINARY, *FAULTS):
        is_fault = kind != ORDINARY
        if alarms := trial.alarms(monitor, kind, most if is_fault else 10 * most):
            theirs = [f"{name} {shares[kind]:.0f}" for name, shares in peers.items()]
            yield Row(
                f"{label}: {kind}, {len(alarms)} windows",
                "% with an alarm",
                100 * np.mean(alarms),
                ", ".join(theirs),
                bound=(90 if is_fault else 3) if has_goal else None,
                higher_is_better=is_fault,
            )


def rows(quick: bool) -> Iterator[Row]:
    logging.getLogger("stream_scale.drift").setLevel(logging.ERROR)
    most = 10 if quick else 60
    streams = {name: load() for name, load in (TUNED_ON | HELD_BACK).items()}
    for name, stream in streams.items():
        trial = Trial(stream, timedelta(days=1))
        peers = {} if quick else peers_on(trial, ordinary=60, faulty=12)
        label = f"{name}{' (held back)' * (name in HELD_BACK)} by day"
        yield from rows_of(label, trial, most, peers, has_goal=True)
    for name, windows in OTHER_WINDOWS.items():
        for window in windows:
            trial = Trial(streams[name], window)
            yield from rows_of(f"{name} by {window}", trial, most, {}, has_goal=False)
