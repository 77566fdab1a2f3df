"""What an exported query must do on every engine. `engine` is a dialect and a way to run it."""

import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa

import stream_scale as ss
from stream_scale.export import to_sql
from tests.support.exports import assert_agree
from tests.support.scalers import KINDS

HOSTILE = ["it's", 'a "b"', "a`b", "back\\", "x'); DROP TABLE records; --", "é 50%s", "a\nb", "a.b"]
ID = str(uuid.UUID(int=0xABC))
NOON = datetime(2026, 3, 1, 12, 30, 0, 500_000)
KEYS = [
    *HOSTILE,
    "${spark.master}",
    7,
    2.5,
    0.1,
    10**7,
    "007",
    2**60 + 1,
    True,
    ID,
    NOON,
    NOON.date(),
]
SPELLED = [
    pa.array([*map(str, KEYS), "7.0", "+7", "7e0", "07", " 7", "2.50", "TRUE", "IT'S", "", None]),
    pa.array([ID.upper(), str(2**60), "1e999", "2026-03-01T00:00:00Z", "70e-1", "e\u0301 50%s"]),
    pa.array([7, 8, 10**7, 2**60 + 1, 2**60, None]),
    pa.array([7.0, 2.5, 0.1, float(np.float32(0.1)), 1e7, np.nan, np.inf]),
    pa.array([7.0, 0.1], pa.float32()),
    pa.array([Decimal("7.00"), Decimal("2.50")]),
    pa.array([True, False]),
    pa.array([date(2026, 3, 1), date(2026, 3, 2)]),
    pa.array([NOON.replace(tzinfo=UTC), datetime(2026, 3, 1, tzinfo=UTC)]),
]


def check(engine, frozen, table):
    dialect, run = engine
    numbered = table.append_column("row id", pa.array(range(len(table))))
    outputs = run(numbered, to_sql(frozen, dialect=dialect, keep=["row id"]))
    assert list(outputs) == ["row id", *frozen.order]
    assert outputs.pop("row id") == list(range(len(table)))
    assert_agree(outputs, frozen, table, has_nan=dialect != "sqlite")


def check_names(engine):
    table = pa.table(
        {
            name: [1.0, 5.0, place + 9.0]
            for place, name in enumerate([*HOSTILE, "c0", "t", "select"])
        }
    )
    for kind in ("standard", "quantile-normal"):
        scaler = KINDS[kind]()
        scaler.learn_many(table)
        check(engine, scaler.freeze(), table)


def check_keys(engine):
    scaler = ss.GroupScaler(ss.MaxAbsScaler(), by="k", min_count=1)
    for place, key in enumerate([*KEYS, "other"], 1):
        scaler.learn_one({"k": key, "x": place})
    for keys in SPELLED:
        check(engine, scaler.freeze(), pa.table({"k": keys, "x": np.ones(len(keys))}))


def check_groups(engine, **options):
    """Two keys, every kind, and groups that are small or lack a feature."""
    rng, size = np.random.default_rng(0), 150
    keys = {"site": rng.choice(["a", "b", None], size, p=[0.6, 0.3, 0.1]).tolist()}
    keys["line"] = rng.choice([1, 2, 3], size, p=[0.6, 0.35, 0.05])
    values = {
        kind: pa.array(rng.lognormal(keys["line"]).round(1) + 0.1, mask=rng.random(size) < 0.2)
        for kind in KINDS
    }
    columns = ss.ColumnScaler({kind: make() for kind, make in KINDS.items()}, **options)
    scaler = ss.GroupScaler(columns, by=["site", "line"], min_count=12)
    table = pa.table(keys | values)
    scaler.learn_many(table[:120])
    check(engine, scaler.freeze(), table)
