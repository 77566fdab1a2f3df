"""Awkward records. Each case says the same thing plainly too, with answers that NumPy gives."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import numpy as np

import stream_scale as ss

COUNT = 60
X = np.random.default_rng(0).lognormal(0, 1, COUNT).round(3)


def standard(values, fitted=X):
    return (np.asarray(values, float) - np.nanmean(fitted)) / np.nanstd(fitted)


def numbered(records):
    return [{"id": number, **record} for number, record in enumerate(records)]


@dataclass
class Case:
    """`answers` has the scaled values of `served` by field. The `bad` records must be refused.

    Fitting on `awkward` must give the snapshot that fitting on `fitted` does.
    """

    scaler: ss.Scaler
    fitted: list
    answers: dict
    served: list = None
    awkward: list = None
    bad: dict = field(default_factory=dict)

    def __post_init__(self):
        self.fitted = numbered(self.fitted)
        self.served = numbered(self.served) if self.served else self.fitted
        self.awkward = numbered(self.awkward) if self.awkward else self.fitted


def columns(*names, **options):
    return ss.ColumnScaler(dict.fromkeys(names, ss.StandardScaler()), **options)


def nested():
    records = [{"cpu": {"load": x, "core": {"temp": -x}, "name": "a"}} for x in X.tolist()]
    answers = {"cpu.load": standard(X), "cpu.core.temp": -standard(X)}
    return Case(columns("c*"), records, answers)


def nested_nulls():
    values = np.where(np.arange(COUNT) % 5 == 4, np.nan, X)
    records = [{"m": {"v": x} if x == x else None, "w": 1.0} for x in values.tolist()]
    return Case(columns("m.v"), records, {"m.v": standard(values, values)})


def respelt_names():
    fitted = [{"load_ms": x, "income": -x, "cpu": {"user_time": x}} for x in X.tolist()]
    served = [{"loadMs": x, "Income": -x, "CPU": {"userTime": x}} for x in X.tolist()]
    answers = {"loadMs": standard(X), "Income": -standard(X), "CPU.userTime": standard(X)}
    return Case(columns("load_ms", "income", "cpu.user_time"), fitted, answers, served, served)


def a_respelling_beside_its_feature():
    records = [{"size": x, "Size": 7.0} for x in X.tolist()]
    return Case(columns("size"), records, {"size": standard(X), "Size": np.full(COUNT, 7.0)})


def nulls():
    values = X.copy()
    values[[3, 10, 17]] = np.nan
    fitted = [{"v": x if x == x else None, "w": 1.0} for x in values.tolist()]
    awkward = [dict(record) for record in fitted]
    awkward[3]["v"], awkward[10]["v"] = float("nan"), float("inf")
    del awkward[17]["v"]
    return Case(columns("v", "w"), fitted, {"v": standard(values, values)}, awkward, awkward)


def kinds_of_number():
    whole, flags = np.arange(COUNT) * 3, np.arange(COUNT) % 3 == 0
    fitted = [{"n": 3.0 * i, "b": float(i % 3 == 0), "d": x} for i, x in enumerate(X.tolist())]
    typed = [{"n": 3 * i, "b": i % 3 == 0, "d": Decimal(f"{x:.3f}")} for i, x in enumerate(X)]
    answers = {"n": standard(whole, whole), "b": standard(flags, flags), "d": standard(X)}
    return Case(columns("n", "b", "d"), fitted, answers, typed, typed)


def spellings_of_keys():
    """Each field spells its value in another way, and all of them make up the key."""

    def plain(n):
        texts = dict.fromkeys(["int", "float", "text", "decimal"], f"{n + 7}")
        texts |= dict.fromkeys(["flag", "word"], ["false", "true"][n])
        texts |= dict.fromkeys(["day", "midnight"], f"2026-03-0{n + 1}")
        return texts | {
            "moment": f"2026-03-01T12:3{n}:00",
            "half": f"{n}.1",
            "uuid": str(UUID(int=n + 10)),
        }

    def spelt(n):
        keys = {
            "int": n + 7,
            "float": n + 7.0,
            "text": f"{n + 7}.0",
            "decimal": Decimal(f"{n + 7}.00"),
        }
        keys |= {"flag": bool(n), "word": ["False", "TRUE"][n], "day": date(2026, 3, n + 1)}
        keys |= {"midnight": datetime(2026, 3, n + 1, tzinfo=UTC), "half": np.float32(n + 0.1)}
        keys |= {"moment": datetime(2026, 3, 1, 12, 30 + n, tzinfo=UTC)}
        return keys | {"uuid": str(UUID(int=n + 10)).upper()}

    values, answers = X + 100 * (np.arange(COUNT) % 2), np.empty(COUNT)
    for n in (0, 1):
        answers[n::2] = standard(values[n::2], values[n::2])
    fitted, served = (
        [{**keys(i % 2), "v": x} for i, x in enumerate(values.tolist())] for keys in (plain, spelt)
    )
    scaler = ss.GroupScaler(columns("v"), list(plain(0)), min_count=2)
    return Case(scaler, fitted, {"v": answers}, served, served)


def missing_and_new_keys():
    fitted = [{"site": "ab"[i % 2], "v": x} for i, x in enumerate(X.tolist())]
    served = [{"Site": site, "v": 1.0} for site in ("a", "b", "new", None, "")]
    answers = [standard(1, X[::2]), standard(1, X[1::2]), *[standard(1)] * 3]
    return Case(ss.GroupScaler(columns("v"), "site", min_count=2), fitted, {"v": answers}, served)


def float32_ties():
    fitted = [{"v": 0.1}] * 40 + [{"v": 0.2 + x} for x in X[:20].tolist()]
    scaler = ss.ColumnScaler({"v": ss.QuantileTransformer()})
    return Case(scaler, fitted, {"v": [20 / 60] * 3}, [{"v": np.float32(0.1)}] * 3)


def a_value_that_the_scaler_refuses():
    scaler = ss.ColumnScaler({"v": ss.PowerTransformer(method="box-cox", lmbda=0)})
    served = [{"v": x} for x in (1.0, -2.0, 3.0)]
    answers = {"v": standard(np.log([1, 1, 3]), np.log(X))}
    return Case(scaler, [{"v": x} for x in X.tolist()], answers, served, bad={1: "'v'"})


def text_in_a_feature():
    served = [{"v": 1.0}, {"v": "heavy"}, {"v": 3.0}]
    fitted = [{"v": x} for x in X.tolist()]
    return Case(columns("v"), fitted, {"v": standard([1, 1, 3])}, served, bad={1: "'v'"})


def raw_copies():
    records = [{"v": x, "note": "text"} for x in X.tolist()]
    return Case(columns("v", keep_raw=True), records, {"v": standard(X)})


def filled_gaps():
    fitted = [{"v": x, "m": {"v": -x}, "w": x} for x in X.tolist()]
    served = [
        {"v": 1.0, "m": {"v": None}, "w": 1.0},
        {"v": None, "m": None, "w": 1.0},
        {"m": {"v": -1.0}, "w": 1.0},
    ]
    middle = np.median(X)
    answers = {"v": standard([1, middle, middle]), "m.v": -standard([middle, middle, 1])}
    return Case(columns("v", "m.v", "w", fill="median"), fitted, answers, served)


def look_alike_names():
    """`t` is no respelling of `T`, even where that is null."""
    values = np.where(np.arange(COUNT) % 5 == 4, np.nan, X)
    records = [{"T": x if x == x else None, "t": 7.0} for x in values.tolist()]
    return Case(columns("T"), records, {"t": np.full(COUNT, 7.0)})


def spellings_that_take_turns():
    fitted = [{"load_ms": x} for x in X.tolist()]
    served = [{("load_ms", "LOAD_MS")[i % 2]: x} for i, x in enumerate(X.tolist())]
    answers = {"LOAD_MS": standard(X[1::2])}
    return Case(columns("load_ms"), fitted, answers, served[1::2], served)


def lists_of_numbers():
    records = [{"emb": [x, 1.0], "bands": [x, -x]} for x in X.tolist()]
    scaler = ss.ColumnScaler({"emb": ss.Normalizer(), "bands": ss.StandardScaler()})
    answers = {"emb[0]": X / np.hypot(X, 1), "bands[0]": standard(X), "bands[1]": -standard(X)}
    return Case(scaler, records, answers)


CASES = [
    nested,
    nested_nulls,
    respelt_names,
    a_respelling_beside_its_feature,
    nulls,
    kinds_of_number,
    spellings_of_keys,
    missing_and_new_keys,
    float32_ties,
    a_value_that_the_scaler_refuses,
    text_in_a_feature,
    raw_copies,
    filled_gaps,
    lists_of_numbers,
    look_alike_names,
    spellings_that_take_turns,
]
