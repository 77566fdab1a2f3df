"""Compiled code trusts its state, so an edited one is refused as it is loaded, or else works."""

import base64
import contextlib
import copy
import math
from datetime import timedelta

import numpy as np
import pytest

import stream_scale as ss
from stream_scale.mappings import load_mapping
from stream_scale.mappings.chain import applied, inverted
from stream_scale.scalers.core import bank_state
from tests.support.scalers import each

REFUSALS = (ValueError, TypeError, LookupError, OverflowError)
SCALERS = {
    "standard": ss.StandardScaler(),
    "fading": ss.StandardScaler(half_life=9),
    "exact window": ss.MinMaxScaler(window_size=9),
    "panes": ss.QuantileTransformer(window_size=16),
    "time window": ss.StandardScaler(window_size=timedelta(seconds=8)),
    "filled": ss.ColumnScaler({"x": ss.PowerTransformer(clip=3)}, fill="median"),
    "groups": ss.GroupScaler(ss.MaxAbsScaler(), by="key", min_count=1, max_groups=2),
}


def packed(*values):
    return base64.b64encode(np.array(values, "<f8").tobytes()).decode()


ODD = [None, -1, 0, 0.5, 2**62, 1e300, "", "x", [], [[]], {}, True]
ODD += [packed(math.nan), packed(3, 1), packed(-1, 1e18), packed(*range(5000))]


def teach(scaler, seconds):
    for second in seconds:
        record = {"x": None if second % 5 == 0 else 1 + second % 7 / 3, "key": str(second % 3)}
        scaler.learn_one(record, t=second + 900 * (second == 18))
        scaler.transform_one(record)
    return scaler


def edits(stored):
    """Yield copies with one value replaced, or one key left out."""
    keys = list(stored) if isinstance(stored, dict) else range(min(len(stored), 3))
    for key in keys:
        inner = edits(stored[key]) if isinstance(stored[key], dict | list) else ()
        for value in (*ODD, *inner):
            edited = copy.copy(stored)
            edited[key] = value
            yield edited
        edited = copy.copy(stored)
        del edited[key]
        yield edited


@each("name", SCALERS)
def test_an_edited_bank_is_refused_or_goes_on(name):
    banks = list(teach(SCALERS[name].clone(), range(20)).saved_banks(mappings=False))
    del banks[0]["fields"]  # What lies around the features is in test_edited_snapshots.py.
    refused = 0
    for edited in edits(banks):
        scaler = SCALERS[name].clone()
        try:
            overall, *groups = edited
            bank_state.load_overall(scaler._engine, overall)
            for group in groups:
                bank_state.load_group(scaler._engine, group)
        except REFUSALS:
            refused += 1
            continue
        teach(scaler, range(20, 32)).learn_rows([[1.0], [2.0]], t=40, columns=["x"], transform=True)
        scaler.describe()
        with contextlib.suppress(ss.SnapshotError):
            scaler.snapshot()
    assert refused > 100


@each("name", ["standard", "panes", "filled"])
def test_an_edited_mapping_is_refused_or_serves(name):
    snapshot = teach(SCALERS[name].clone(), range(18)).snapshot()
    refused = 0
    for edited in edits(next(snapshot.banks())["features"][0]["mapping"]):
        try:
            mapping = load_mapping(edited)
        except REFUSALS:
            refused += 1
            continue
        assert inverted(mapping, applied(mapping, np.arange(20.0))).shape == (20,)
    assert refused > 40


@each(
    ("name", "change"),
    [
        ("exact window", {"runs": packed(0, 5)}),
        ("exact window", {"values": packed(*[math.inf] * 8)}),
        ("fading", {"last": 21}),
        ("standard", {"sketch": {"count": 2, "mean": 0, "residue": 0, "squares": -1, "factor": 1}}),
        ("standard", {"sketch": {"count": 2, "mean": 0, "residue": 0, "squares": 1, "factor": 0}}),
        ("groups", {"sketch": {"count": 2, "min": 3, "max": 1}}),
        ("time window", {"aside": []}),
    ],
)
def test_state_that_cannot_be_is_refused(name, change):
    banks = list(teach(SCALERS[name].clone(), range(20)).saved_banks(mappings=False))
    banks[0]["features"][0]["learned"] |= change
    with pytest.raises(ValueError, match=r"\w"):
        SCALERS[name].clone().load_banks(banks)
