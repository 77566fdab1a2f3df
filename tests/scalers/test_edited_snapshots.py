"""Snapshots that people and other programs have been at."""

import copy
import json
import random
import re
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stream_scale as ss
from stream_scale.scalers.checkpoint import Checkpointer, restore_parts
from stream_scale.scalers.snapshots.document import Fingerprint
from tests.support.scalers import each

STORED = Path(__file__).parents[1] / "stored"
NAMES = ["a", "b", "c", "d", "e", "f"]
ODD = [None, [], {}, "", "AAAA", "AAAAAAAA+H8=", -1, 0, 2**40, 2**70, 0.5, 1e308, True, [[]], ["a"]]


def sample():
    scalers = [
        ss.StandardScaler(half_life=5),
        ss.MinMaxScaler(window_size=4),
        ss.MaxAbsScaler(window_size=timedelta(seconds=4)),
        ss.QuantileTransformer(),
        ss.RobustScaler(window_size=8),
        ss.PowerTransformer(),
    ]
    columns = ss.ColumnScaler(dict(zip(NAMES[::-1], scalers, strict=True)), fill={"a": "median"})
    scaler = ss.GroupScaler(columns, by="k", min_count=2)
    for time in range(6):
        scaler.learn_one(dict.fromkeys(NAMES, time / 2) | {"k": time % 2}, t=time)
    return scaler


def with_new_id(document):
    parts = [[document[key] for key in ("restorable", "scaler", "profile")], *document["banks"]]
    fingerprint = Fingerprint()
    for part in parts:
        fingerprint.add(part)
    return json.dumps(document | {"id": fingerprint.id()}).encode()


def places_in(part):
    for key in part if isinstance(part, dict) else range(len(part)):
        yield part, key
        if isinstance(part[key], dict | list):
            yield from places_in(part[key])


def edit(part, rng):
    holder, key = rng.choice(list(places_in(part)))
    if rng.random() < 0.15:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(rng.choice(ODD))


def use(scaler):
    record = dict.fromkeys(NAMES, 1.5) | {"k": 1}
    scaler.learn_one(record, t=7)
    scaler.learn_many(pd.DataFrame([record, record]), t=8)
    scaler.inverse_transform_one(scaler.transform_one(record))
    scaler.transform_many(pd.DataFrame([record]))
    scaler.describe()
    scaler.snapshot()


@each(
    "change",
    [
        lambda banks: banks[1].update(key=[]),
        lambda banks: banks[1].update(key=["0", "1"]),
        lambda banks: banks[1].update(key=[7]),
        lambda banks: banks[0].update(key=["7"], stamp=1),
        lambda banks: banks[1].pop("key"),
        lambda banks: banks.append(banks[1]),
        lambda banks: banks.clear(),
        lambda banks: banks[0].update(records=-1),
        lambda banks: banks[0]["features"].append(banks[0]["features"][0]),
        lambda banks: banks[2]["features"][0].update(name="unknown"),
        lambda banks: banks[2]["features"][0].update(learned={}),
        lambda banks: banks[2]["features"][0]["mapping"].update(kind="other"),
    ],
)
def test_a_wrong_structure_is_refused_at_load(change):
    document = json.loads(sample().snapshot().to_bytes())
    assert ss.Snapshot.from_bytes(with_new_id(document)) == sample().snapshot()
    change(document["banks"])
    with pytest.raises(ss.SnapshotError, match="damaged"):
        ss.Snapshot.from_bytes(with_new_id(document))


def test_an_edited_order_is_refused():
    document = json.loads(sample().snapshot().to_bytes())
    document["order"].reverse()
    with pytest.raises(ss.SnapshotError, match="damaged"):
        ss.Snapshot.from_bytes(with_new_id(document))


@each("stored", ["snapshot", "checkpoint"])
@pytest.mark.slow
def test_any_edit_is_refused_or_leaves_a_scaler_that_works(stored):
    rng, refused = random.Random(0), 0
    whole = sample().snapshot().to_bytes()
    parts = Checkpointer(sample()).changes()
    for _ in range(600):
        try:
            if stored == "snapshot":
                document = json.loads(whole)
                edit(document["banks" if rng.random() < 0.9 else "scaler"], rng)
                snapshot = ss.Snapshot.from_bytes(with_new_id(document))
                use(snapshot.restore())
                use(snapshot.freeze())
            else:
                name = rng.choice(list(parts))
                edit(part := json.loads(parts[name]), rng)
                use(restore_parts(parts | {name: json.dumps(part).encode()}))
        except ss.Error:
            refused += 1
    assert 300 < refused < 600


def as_javascript(token):
    number = float(token[0])
    return format(Decimal(repr(number + 0.0)).normalize(), "f") if abs(number) < 1e21 else token[0]


def as_go(token):
    return "-0" if token[0] == "-0.0" else as_javascript(token)


def as_gson(token):
    return repr(float(token[0]))


@each("writer", [as_javascript, as_go, as_gson])
@each("path", sorted(STORED.glob("version-*/[cgz]*.json")))
@pytest.mark.thorough
def test_it_survives_the_json_library_of_another_language(writer, path):
    original = ss.Snapshot.load(path)
    text = json.dumps(json.loads(path.read_text()), sort_keys=True, indent=1)
    rewritten = re.sub(r"(?<= )-?\d[\d.e+-]*(?=,?$)", writer, text, flags=re.MULTILINE)
    assert rewritten != text
    snapshot = ss.Snapshot.from_bytes(ss.Snapshot.from_bytes(rewritten.encode()).to_bytes())
    assert snapshot.id == original.id
    record = dict.fromkeys(original.freeze().features, 0.7) | {"site": "a"}
    assert snapshot.freeze().transform_one(record) == original.freeze().transform_one(record)
    if original.restorable:
        assert snapshot.restore().snapshot().id == original.restore().snapshot().id


def test_metadata_may_hold_the_numbers_of_numpy():
    notes = {"auc": np.float32(0.5), "rows": np.int64(3), "more": {"folds": np.arange(2)}}
    snapshot = sample().snapshot().with_metadata(**notes, best=np.True_)
    assert snapshot.metadata == {"auc": 0.5, "rows": 3, "more": {"folds": [0, 1]}, "best": True}
    with pytest.raises(ss.ConfigError, match="metadata"):
        snapshot.with_metadata(model=object())


@each("moment", [pd.Timestamp("2026-03-01 09:30"), np.datetime64("2026-03-01T09:30", "ns")])
def test_metadata_may_hold_the_times_of_pandas_and_numpy(moment):
    snapshot = sample().snapshot().with_metadata(until=moment)
    assert snapshot.metadata["until"].startswith("2026-03-01T09:30:00")
