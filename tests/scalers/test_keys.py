"""Every spelling of one value is one group, and different values stay apart."""

import itertools
import uuid
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import stream_scale as ss
from stream_scale.scalers.core.keys import spell
from tests.support.paths import FRAMES, serve, teach
from tests.support.scalers import each

ID = uuid.UUID("f81d4fae-7dec-11d0-a765-00a0c91e6bf6")
OSLO = timezone(timedelta(hours=1))
# Each row is one key.
KEYS = [
    [7, 7.0, "7", "7.0", "7.", "+7", "7e0", Decimal("7.00"), np.float32(7), np.uint8(7), b"7"],
    [0, -0.0, "-0", "0.00", Decimal("-0E+3")],
    [0.1, "0.10", ".1", "1e-1", Decimal("0.10"), np.float32(0.1), float(np.float32(0.1))],
    [59.913868, np.float32(59.913868)],
    [1e-7, "1E-07", "0.0000001", Decimal("1e-7")],
    [2**60, float(2**60), "1.152921504606847e+18"],
    [12345678901234567890, "12345678901234567890", Decimal("12345678901234567890.0")],
    [12345678901234567891, "12345678901234567891.0"],
    ["0.12345678901234567891"],
    ["0.12345678901234567892"],
    [True, np.True_, "true", "True", "TRUE"],
    [1, "1.0"],
    ["007"],
    ["12e3"],
    [12000],
    ["0e12"],
    ["1e999"],
    ["NA"],
    ["Oslo", b"Oslo", np.str_("Oslo")],
    ["oslo"],
    ["\u00e9", "e\u0301"],
    [date(2026, 3, 1), "2026-03-01", pd.Timestamp("2026-03-01"), np.datetime64("2026-03-01")],
    [
        datetime(2026, 3, 1, 12, 30),
        datetime(2026, 3, 1, 12, 30, tzinfo=UTC),
        datetime(2026, 3, 1, 13, 30, tzinfo=OSLO),
        np.datetime64("2026-03-01T12:30", "ns"),
        "2026-03-01T12:30:00.000Z",
        "2026-03-01 12:30:00 UTC",
        "2026-03-01T13:30+01:00",
    ],
    [pd.Timestamp("2026-03-01 12:30:00.000000001")],
    ["2026-13-01 12:30"],
    [ID, str(ID), str(ID).upper(), ID.bytes],
    [b"\xff\x00"],
    ["\ud800", "\\ud800"],
]


def test_each_row_is_one_key_and_no_two_rows_share_one():
    spelled = [{spell(value) for value in row} for row in KEYS]
    assert [keys for keys in spelled if len(keys) > 1 or None in keys] == []
    assert len(set().union(*spelled)) == len(KEYS)


def test_a_key_spells_itself():
    keys = [spell(row[0]) for row in KEYS]
    assert list(map(spell, keys)) == keys


@each("value", ["", b"", None, float("nan"), pd.NaT, np.datetime64("NaT"), Decimal("NaN")])
def test_what_is_no_key(value):
    assert spell(value) is None


@each("way", FRAMES)
@each("rows", [1, 150])
@each(
    "keys",
    [
        ["7.0", "8"],
        [7, 8],
        [0.1, 0.2],
        [True, False],
        [date(2026, 3, 1), date(2026, 3, 2)],
        [datetime(2026, 3, 1, 1, tzinfo=OSLO), datetime(2026, 3, 1, 2, tzinfo=OSLO)],
    ],
)
def test_a_frame_teaches_the_groups_that_text_finds(way, rows, keys):
    records = [{"k": k, "x": x} for k, x in zip([*keys, None], [2, 4, 8], strict=True)] * rows
    scaler = teach(ss.GroupScaler(ss.MaxAbsScaler(), by="k", min_count=1), records, way)
    as_text = [{"k": "" if key is None else str(key), "x": 1} for key in [*keys, None]] * rows
    for path in ("records", way):
        assert [row["x"] for row in serve(scaler, as_text, path)] == [0.5, 0.25, 0.125] * rows


@pytest.mark.parametrize("kind", [pa.float32(), pa.dictionary(pa.int8(), pa.string())])
def test_narrow_and_encoded_key_columns(kind):
    keys = pa.array(list(itertools.islice(itertools.cycle(["0.1", "0.7", None]), 300))).cast(kind)
    scaler = ss.GroupScaler(ss.MaxAbsScaler(), by="k")
    scaler.learn_many(pa.table({"k": keys, "x": np.ones(300)}))
    assert scaler.groups == ["0.1", "0.7"]
