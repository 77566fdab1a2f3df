"""What is stored of different features cannot be read side by side as rows."""

import base64
import json
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import stream_scale as ss
from stream_scale.scalers.checkpoint import Checkpointer, restore_parts
from tests.support.scalers import bits, each, reloaded

SCALERS = {
    "profile": ss.Profile(),
    "robust": ss.RobustScaler(),
    "winsorized": ss.StandardScaler(winsorize=(1, 99)),
    "count window": ss.QuantileTransformer(window_size=2000),
    "time window": ss.PowerTransformer(window_size=timedelta(seconds=2000)),
    "groups": ss.GroupScaler(ss.QuantileTransformer(), by="key"),
}


def table(rows):
    values = np.random.default_rng(rows).normal(size=(rows, 2))
    return pl.DataFrame(values, ["a", "b"], orient="row").with_columns(key=pl.lit("k"))


def packed_arrays(stored):
    if isinstance(stored, dict):
        for key, value in stored.items():
            if key in ("buffer", "values"):
                yield np.frombuffer(base64.b64decode(value), "<f8")
            else:
                yield from packed_arrays(value)
    elif isinstance(stored, list):
        for value in stored:
            yield from packed_arrays(value)


@each("rows", [200, 3000, 5000])
@each("name", SCALERS)
def test_no_more_rows_are_rebuilt_than_by_chance(name, rows):
    scaler, frame = SCALERS[name].clone() if name != "profile" else ss.Profile(), table(rows)
    scaler.learn_rows(frame, t=np.arange(rows))
    parts = Checkpointer(scaler).changes()
    banks = [data for part, data in parts.items() if not part.startswith("history")]
    for texts in ([scaler.snapshot().to_bytes()], banks):
        arrays = list(packed_arrays([json.loads(text) for text in texts]))
        assert sum(map(len, arrays)) >= 400
        pairs = {pair for a in arrays for b in arrays for pair in zip(a, b, strict=False)}
        assert len(pairs & set(frame.select("a", "b").rows())) <= 25


@each("name", [name for name in SCALERS if name != "profile"])
def test_sorted_state_goes_on_with_the_same_bits(name):
    scaler, frame, times = SCALERS[name].clone(), table(9000), np.arange(9000)
    scaler.learn_rows(frame[:3000], t=times[:3000])
    twins = reloaded(scaler).restore(), restore_parts(Checkpointer(scaler).changes())
    answer = scaler.learn_rows(frame[3000:], t=times[3000:], transform=True)
    for twin in twins:
        outputs = twin.learn_rows(frame[3000:], t=times[3000:], transform=True)
        assert bits(outputs["a"]) == bits(answer["a"])
        assert twin.snapshot().id == scaler.snapshot().id


@pytest.mark.parametrize("rows", [3000, 5000])
def test_a_merge_does_not_depend_on_the_order_of_a_buffer(rows):
    other, ids = ss.RobustScaler(), set()
    other.learn_rows(table(rows))
    for source in (other, reloaded(other).restore()):
        scaler = ss.RobustScaler()
        scaler.learn_rows(table(3500))
        scaler.merge(source)
        ids.add(scaler.snapshot().id)
    assert len(ids) == 1
