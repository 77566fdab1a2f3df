"""One record at a time"""

import json
import random
from collections import deque
from collections.abc import Iterator
from datetime import timedelta

import numpy as np
from river import compose, preprocessing

import stream_scale as ss
from benchmarks.harness import Row, race

UNIT = "ns a record"

# River has no rank or power scaler, so its robust one stands in.
PAIRS = {
    "standard": (ss.StandardScaler, preprocessing.StandardScaler, 10),
    "min-max": (ss.MinMaxScaler, preprocessing.MinMaxScaler, 6),
    "max-abs": (ss.MaxAbsScaler, preprocessing.MaxAbsScaler, 6),
    "robust": (ss.RobustScaler, preprocessing.RobustScaler, 6),
    "quantile": (ss.QuantileTransformer, preprocessing.RobustScaler, 5),
    "power": (ss.PowerTransformer, preprocessing.RobustScaler, 5),
}


def make_records(count: int, width: int = 16) -> list[dict]:
    names = [f"feature_{index}" for index in range(width)]
    values = np.random.default_rng(0).lognormal(size=(count, width)).tolist()
    return [dict(zip(names, row, strict=True)) for row in values]


def learn_and_transform(scaler, records: list[dict]) -> dict:
    learn, transform = scaler.learn_one, scaler.transform_one
    for record in records:
        learn(record)
        output = transform(record)
    return output


def check_same(ours: dict, theirs: dict, tolerance: float) -> None:
    names = [name for name, value in ours.items() if isinstance(value, float)]
    np.testing.assert_allclose(
        [ours[name] for name in names], [theirs[name] for name in names], tolerance, tolerance
    )


def check_against_batch(scaler, records: list[dict]) -> None:
    """Where River computes something else, check the record path against the batch path."""
    batch = scaler.clone()
    batch.learn_many(np.array([list(r.values()) for r in records]), columns=list(records[0]))
    check_same(learn_and_transform(scaler, records), batch.transform_one(records[-1]), 0.1)


def learning(work, ours, theirs, records, goal=None, tolerance=1e-9, peer="River") -> Row:
    """Both sides start empty in every round, so the cost of the first records is included."""
    if tolerance is None:
        check_against_batch(ours(), records)
    else:
        outputs = [learn_and_transform(make(), records) for make in (ours, theirs)]
        check_same(*outputs, tolerance)
    times = race(
        lambda: learn_and_transform(ours(), records),
        lambda: learn_and_transform(theirs(), records),
        lambda: deque(map(dict.copy, records), 0),
    )
    ours_ns, theirs_ns, floor = (1e9 * time / len(records) for time in times)
    return Row(work, UNIT, ours_ns, peer, theirs_ns, floor, goal)


def serving(work, ours, theirs, records, goal=None, tolerance=1e-9, peer="River") -> Row:
    for record in records[:20_000]:
        ours.learn_one(record)
        if hasattr(theirs, "learn_one"):
            theirs.learn_one(record)
    frozen = ours.freeze()
    reference = ours if tolerance is None else theirs
    check_same(
        frozen.transform_one(records[0]), reference.transform_one(records[0]), tolerance or 0.1
    )
    times = race(
        *(
            lambda call=call: deque(map(call, records), 0)
            for call in (frozen.transform_one, theirs.transform_one, dict.copy)
        )
    )
    ours_ns, theirs_ns, floor = (1e9 * time / len(records) for time in times)
    return Row(work, UNIT, ours_ns, peer, theirs_ns, floor, goal)


def each_scaler(records: list[dict]) -> Iterator[Row]:
    for run, label in ((learning, "Learn and transform"), (serving, "Frozen")):
        for name, (ours, theirs, goal) in PAIRS.items():
            stand_in = name in ("quantile", "power")
            options = {
                # River's quantiles are estimates too.
                "tolerance": None if stand_in else 0.1 if name == "robust" else 1e-9,
                "peer": "River, robust" if stand_in else "River",
            }
            if run is learning:
                yield learning(f"{label}: {name}", ours, theirs, records, goal, **options)
            else:
                goal = 4 if name == "standard" else None
                yield serving(f"{label}: {name}", ours(), theirs(), records, goal, **options)
    yield serving("Frozen: l2 norm", ss.Normalizer(), preprocessing.Normalizer(), records)


def varied_records(records: list[dict]) -> Iterator[Row]:
    shuffle = random.Random(0)
    some = records[: len(records) // 4]
    variants = {
        "1 feature": make_records(len(records), 1),
        "1,000 features": make_records(len(records) // 100, 1000),
        "10,000 features": make_records(len(records) // 1000, 10_000),
        "keys in changing order": [dict(shuffle.sample(list(r.items()), 16)) for r in some],
        "freshly parsed JSON": [json.loads(json.dumps(r)) for r in some],
        "integers with ties": [{k: int(10 * v) for k, v in r.items()} for r in some],
        "a tenth of the keys absent": [
            {k: v for k, v in r.items() if shuffle.random() > 0.1} for r in some
        ],
    }
    for name, variant in variants.items():
        yield learning(
            f"Standard, {name}", ss.StandardScaler, preprocessing.StandardScaler, variant
        )
    for name, tolerance in (("robust", 0.3), ("quantile", None), ("power", None)):
        ours, theirs, goal = PAIRS[name]
        for count, least in ((2000, None), (15_000, goal)):
            work = f"{name.capitalize()}, the first {count:,} records"
            yield learning(work, ours, theirs, records[:count], least, tolerance, "River, robust")


class TimedWindow:
    """Gives a window by time one record a second."""

    def __init__(self, seconds: int) -> None:
        self.scaler, self.now = ss.StandardScaler(window_size=timedelta(seconds=seconds)), 0.0
        self.transform_one = self.scaler.transform_one

    def learn_one(self, record: dict) -> None:
        self.now += 1
        self.scaler.learn_one(record, self.now)


def forgetting_and_groups(records: list[dict]) -> Iterator[Row]:
    for name in ("standard", "min-max", "max-abs"):
        ours, theirs, _ = PAIRS[name]
        yield learning(
            f"Window of 1,000: {name}",
            lambda ours=ours: ours(window_size=1000),
            lambda theirs=theirs: theirs(window_size=1000),
            records,
            tolerance=1e-6,
        )
    rolling = {"theirs": lambda: preprocessing.StandardScaler(window_size=1000), "records": records}
    stand_in = rolling | {"peer": "River, standard window"}
    yield learning("Window by time: standard", lambda: TimedWindow(1000), **rolling, tolerance=0.3)
    for name in ("robust", "quantile", "power"):
        ours = PAIRS[name][0]
        work = f"Window of 1,000: {name}"
        yield learning(work, lambda ours=ours: ours(window_size=1000), **stand_in, tolerance=None)
    yield learning(
        "Half-life of 1,000",
        lambda: ss.StandardScaler(half_life=1000),
        lambda: preprocessing.AdaptiveStandardScaler(fading_factor=1 - 0.5 ** (1 / 1000)),
        records,
        tolerance=0.01,
    )
    keyed = [record | {"key": f"sensor {index % 1000}"} for index, record in enumerate(records)]
    yield learning(
        "1,000 groups: standard",
        lambda: ss.GroupScaler(ss.StandardScaler(), by="key", min_count=1),
        lambda: compose.Grouper(compose.Discard("key") | preprocessing.StandardScaler(), by="key"),
        keyed,
    )


def rows(quick: bool) -> Iterator[Row]:
    records = make_records(20_000 if quick else 200_000)
    yield from each_scaler(records)
    yield from varied_records(records)
    yield from forgetting_and_groups(records[:50_000])
