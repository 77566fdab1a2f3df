"""What holds for every scaler on any stream, each stated once."""

import copy
import math
import pickle
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import stream_scale as ss
from tests.support.answers import center_and_scale, expected, present
from tests.support.scalers import (
    KINDS,
    PATHS,
    POWER,
    SHAPES,
    bits,
    close,
    each_pair,
    fit,
    reloaded,
)

quick = settings(
    max_examples=10,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.differing_executors],
)
MISSING = [None, math.nan, math.inf, -math.inf]
SCHEMA = {"x": pl.Float64, "y": pl.Float64, "key": pl.String, "note": pl.String}


def streams():
    """Records with ties, tails and gaps. Hypothesis picks the shape, and NumPy fills it in."""
    return st.builds(
        stream,
        seed=st.integers(0, 2**32),
        length=st.sampled_from([3, 12, 50, 330]),
        unit=st.sampled_from([1e-9, 1.0, 1e150]),
        tail=st.floats(0.1, 4),
        has_ties=st.booleans(),
        gaps=st.sampled_from([0, 0.3]),
    ).map(lambda records: list(map(dict, records)))


@cache  # Every kind and shape of scaler gets the same streams.
def stream(seed, length, unit, tail, has_ties, gaps):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(0, tail, (length, 2))
    values = (np.ceil(values) if has_ties else values) * unit
    records = []
    for place, (x, y) in enumerate(values.tolist()):
        record = {"x": x, "y": y, "key": ["a", "a", "b", "c", None][rng.integers(5)], "note": "n"}
        if place == length - 1:  # A scaler whose records have no key cannot be frozen.
            record["key"] = "a"
        if place < length - 1 and rng.random() < gaps:
            record["xy"[rng.integers(2)]] = MISSING[rng.integers(4)]
        records.append({name: record[name] for name in rng.permutation(list(record)).tolist()})
    return records


def taught(scaler, records, start=0):
    for second, record in enumerate(records, start):
        scaler.learn_one(record, t=second)
    return scaler


def features(records):
    return bits([[record["x"], record["y"]] for record in records])


def outputs(scaler, records):
    return features(map(scaler.transform_one, records))


def table(records):
    return pl.DataFrame(records, schema=SCHEMA)


def read_in_every_way(scaler, record):
    scaler.transform_one(record | {"y new": 1.0})
    scaler.inverse_transform_one(record)
    scaler.transform_many(table([record]))
    scaler.describe()
    scaler.without_forgetting()
    scaler.snapshot().to_bytes()
    pickle.dumps(scaler)


@each_pair("kind, shape", KINDS, SHAPES)
class TestEveryScaler:
    @quick
    @given(streams())
    def test_frozen_gives_the_same_bits_on_every_path(self, kind, shape, records):
        frozen = taught(SHAPES[shape](KINDS[kind]), records).freeze()
        answer = outputs(frozen, records)
        assert features(frozen.transform_many(table(records)).to_dicts()) == answer
        assert features(frozen.transform_many(table(records[::-1])).to_dicts()[::-1]) == answer
        assert features(frozen.transform_many(table(records[-1:])).to_dicts()) == answer[-2:]
        assert bits(frozen.transform_many(pd.DataFrame(records))[["x", "y"]]) == answer
        assert outputs(reloaded(frozen).freeze(), records) == answer
        assert outputs(pickle.loads(pickle.dumps(frozen)), records) == answer

    @quick
    @given(streams(), st.integers(1, 40))
    def test_reading_changes_nothing(self, kind, shape, records, stride):
        undisturbed = taught(SHAPES[shape](KINDS[kind]), records)
        scaler = undisturbed.clone()
        stride *= 1 + len(records) // 50
        for start in range(0, len(records), stride):
            read_in_every_way(scaler, records[start])
            taught(scaler, records[start : start + stride], start)
        assert outputs(scaler, records) == outputs(undisturbed, records)
        assert scaler.snapshot().id == undisturbed.snapshot().id

    @quick
    @given(streams(), st.floats(0, 1))
    def test_a_restored_scaler_goes_on_as_if_never_stopped(self, kind, shape, records, share):
        cut = int(share * len(records))
        scaler = taught(SHAPES[shape](KINDS[kind]), records[:cut])
        twins = [reloaded(scaler).restore(), pickle.loads(pickle.dumps(scaler))]
        twins.append(copy.deepcopy(scaler))
        for second, record in enumerate(records[cut : cut + 40], cut):
            answer = outputs(taught(scaler, [record], second), [record])
            for twin in twins:
                assert outputs(taught(twin, [record], second), [record]) == answer
        assert {twin.snapshot().id for twin in twins} == {scaler.snapshot().id}

    @quick
    @given(streams(), st.integers(3, 100))
    def test_learning_by_rows_does_not_depend_on_the_batches(self, kind, shape, records, size):
        one_by_one = SHAPES[shape](KINDS[kind])
        scaler, answer, got = one_by_one.clone(), [], []
        for second, record in enumerate(records):
            answer += outputs(taught(one_by_one, [record], second), [record])
        for start in range(0, len(records), size):
            batch = table(records[start : start + size])
            times = np.arange(start, start + len(batch))
            got += features(scaler.learn_rows(batch, t=times, transform=True).to_dicts())
        assert got == answer
        assert scaler.snapshot().id == one_by_one.snapshot().id

    @quick
    @given(streams(), streams())
    def test_nothing_moves_a_frozen_scaler(self, kind, shape, records, later):
        scaler = taught(SHAPES[shape](KINDS[kind]), records)
        frozen = scaler.freeze()
        before = outputs(frozen, later), frozen.snapshot().id
        taught(scaler, later, len(records))
        taught(frozen, later, len(records))
        frozen.learn_many(table(later))
        frozen.describe().clear()
        assert (outputs(frozen, later), frozen.snapshot().id) == before

    @quick
    @given(streams())
    def test_missing_values_are_counted_and_stay_missing(self, kind, shape, records):
        scaler = taught(SHAPES[shape](KINDS[kind]), [{"key": "a"}, *records])
        values = [record["x"] for record in records]
        assert scaler.describe()["x"]["missing"] == 1 + len(values) - len(present(values))
        for user in (scaler, scaler.freeze()):
            for direction in (user.transform_one, user.inverse_transform_one):
                assert direction({"key": "a"}) == {"key": "a"}
                assert direction({"x": None, "key": "a"})["x"] is None
                assert all(math.isnan(direction({"x": x, "key": "a"})["x"]) for x in MISSING[1:])
            column = user.transform_many(table([{"x": x, "key": "a"} for x in MISSING]))["x"]
            assert column.is_nan().to_list() == [None, True, True, True]

    @quick
    @given(streams(), st.sampled_from(["x", "", "1.5", b"1", [1.0], {"z": 1.0}, 1j]))
    def test_a_refused_record_changes_nothing(self, kind, shape, records, bad):
        scaler = taught(SHAPES[shape](KINDS[kind]), records)
        before = scaler.snapshot().id
        record = {"x": 4.0, "y new": 1.0, "key": "new", "y": bad}
        for refusing in (scaler.learn_one, scaler.learn_many, scaler.learn_rows):
            given = record if refusing == scaler.learn_one else pd.DataFrame([record])
            with pytest.raises(ss.DataError, match="'y'"):
                refusing(given, t=1e6)
        with pytest.raises(ss.DataError, match="'y'"):
            scaler.freeze(on_unknown="pass").transform_one(record)
        assert scaler.snapshot().id == before


@each_pair("kind, path", KINDS, PATHS)
@quick
@given(
    st.lists(
        st.lists(st.integers(1, 4000).map(lambda n: n / 8) | st.sampled_from(MISSING), max_size=12),
        min_size=2,
        max_size=4,
    )
)
def test_every_way_of_learning_gives_the_right_answer(kind, path, pieces):
    pieces = [[0.5, 20.0, 3.0], *pieces]
    values = present(value for piece in pieces for value in piece)
    assume(kind != "robust" or center_and_scale(kind, values)[1] > 0)
    fitted = fit(path, kind, *pieces)
    results = fitted.scale(values)
    assert results == close(kind, expected(kind, values, values))
    assert fitted.invert(results) == pytest.approx(values, rel=1e-6 if kind in POWER else 1e-10)
