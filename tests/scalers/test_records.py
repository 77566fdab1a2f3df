"""What counts as a feature in a record, and what is refused."""

import math
from collections import ChainMap, OrderedDict, defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest

import stream_scale as ss
from tests.support.scalers import KINDS, SHAPES, bits, each, learned, reloaded, scaled


def max_abs(*patterns, **options):
    return ss.ColumnScaler(dict.fromkeys(patterns, ss.MaxAbsScaler()), **options)


@each("kind", [int, Decimal, Fraction, np.float16, np.float32, np.float64, np.uint8, np.int64])
def test_any_type_of_number(kind):
    (output,) = scaled(learned(ss.MaxAbsScaler(), [kind(8)]), [kind(2)])
    assert (output, type(output)) == (0.25, float)


@each("kind", [bool, np.bool_])
def test_booleans_count_as_0_and_1(kind):
    scaler = learned(ss.StandardScaler(), [kind(True), kind(False)])
    assert scaled(scaler, [kind(True), 0]) == [1, -1]


@each("value", [10**400, Decimal("NaN"), Decimal("sNaN"), Decimal("1e999"), np.float32("nan")])
def test_numbers_that_no_float_holds_are_missing(value):
    scaler = learned(ss.MaxAbsScaler(), [4, value])
    assert (scaler.describe()["x"]["count"], scaler.describe()["x"]["missing"]) == (1, 1)
    assert math.isnan(scaled(scaler, [value])[0])


def test_the_null_of_pandas_stays_as_it_is():
    assert scaled(learned(ss.MaxAbsScaler(), [4, pd.NA]), [pd.NA])[0] is pd.NA


@each("wrap", [OrderedDict, MappingProxyType, ChainMap, pd.Series, lambda x: defaultdict(int, x)])
def test_any_mapping_is_a_record(wrap):
    scaler = ss.MaxAbsScaler()
    scaler.learn_one(wrap({"x": 4.0}))
    assert scaler.transform_one(wrap({"x": 1.0})) == {"x": 0.25}


@each("record", [None, 3.0, "x", [1.0], [("x", 1.0)], np.ones(2)])
def test_anything_else_is_refused(record):
    for method in (ss.MaxAbsScaler().learn_one, ss.MaxAbsScaler().transform_one):
        with pytest.raises(ss.DataError, match="mapping"):
            method(record)


def test_other_values_pass_through_in_their_order():
    record = {"city": "Oslo", "x": 4, "tags": [1], "at": datetime(2026, 1, 1), "more": {"x": "a"}}
    scaler = ss.MaxAbsScaler()
    scaler.learn_one(record)
    scaler.learn_one(record | {"city": None})
    for user in (scaler, scaler.freeze()):
        assert list(user.transform_one(record).items()) == list((record | {"x": 1}).items())
        assert user.features == ["x"]
    assert record["x"] == 4


@each("keep", [lambda output: output, dict.copy, lambda output: {"y": output["y"]}, dict.items])
@each("is_frozen", [False, True])
def test_an_output_that_is_kept_or_edited_never_affects_another(keep, is_frozen):
    scaler = ss.MaxAbsScaler()
    scaler.learn_one({"x": 1.0, "y": 1.0})
    scaler = scaler.freeze() if is_frozen else scaler
    kept = []
    for step in range(300):
        record = {"x": step + 0.5, "note": str(step), "y": -step - 0.5}
        output = scaler.transform_one(record)
        assert list(output.items()) == list(record.items())
        if step % 3 == 0:
            kept.append((keep(output), keep(record)))
        elif step % 7 == 0:
            output["added"] = output.pop("x")
        del output
    assert all(output == record for output, record in kept)


def test_a_refusal_does_not_repeat_the_value():
    with pytest.raises(ss.DataError) as refusal:
        learned(max_abs("x"), ["a private note"])
    assert "private" not in str(refusal.value)


@each("shape", SHAPES)
def test_a_record_that_box_cox_refuses_changes_nothing(shape):
    scaler = SHAPES[shape](KINDS["box-cox"])
    before = scaler.snapshot().id
    record = {"x": 1.0, "key": "a", "y": 0.0}
    with pytest.raises(ss.DataError):
        scaler.learn_one(record, t=0)
    with pytest.raises(ss.DataError):
        scaler.learn_many(pd.DataFrame([record | {"y": 1.0}, record]), t=0)
    assert scaler.snapshot().id == before


def test_fields_may_come_and_go_in_any_order():
    rng, scaler, values = np.random.default_rng(0), ss.StandardScaler(), defaultdict(list)
    for _ in range(500):
        record = {f"f{n}": rng.normal(n) for n in rng.permutation(40)[: rng.integers(40)]}
        scaler.learn_one(record)
        for name, value in record.items():
            values[name].append(value)
    means = {name: row["mean"] for name, row in scaler.describe().items()}
    assert means == pytest.approx({name: np.mean(column) for name, column in values.items()})


class TestColumns:
    def test_only_matches_are_scaled(self):
        scaler = max_abs("sensor_*", "load")
        record = {"id": 10**20, "sensor_a": 4, "sensor_name": "a", "load": 2, "loads": 5}
        scaler.learn_one(record)
        assert scaler.transform_one(record) == record | {"sensor_a": 1, "load": 1}

    def test_an_exact_name_beats_globs(self):
        rating = ss.MinMaxScaler(bounds=(0, 10))
        scaler = ss.ColumnScaler({"*": ss.MaxAbsScaler(), "x*": ss.MaxAbsScaler(), "x": rating})
        assert scaled(learned(scaler, [5]), [5]) == [0.5]

    def test_two_globs_on_one_feature_are_an_error(self):
        scaler = max_abs("a*", "*b")
        with pytest.raises(ss.Error, match=r"'ab'.*'a\*'.*'\*b'"):
            scaler.learn_one({"a": 1, "ab": 1})
        assert scaler.records == 0

    def test_a_name_with_brackets_is_matched_as_it_stands(self):
        scaler = max_abs("speed [km/h]")
        with pytest.raises(ss.SnapshotError, match="speed"):
            scaler.freeze()
        scaler.learn_one({"speed [km/h]": 8, "speed k": 8})
        assert scaler.features == ["speed [km/h]"]

    def test_a_dotted_name_reaches_into_nested_records(self):
        scaler = max_abs("a.b.x", "c.*")
        record = {"a": {"b": {"x": 4, "y": 4}}, "c": {"u": 2, "v": "text"}, "x": 9}
        scaler.learn_one(record)
        scaler.learn_one({"a": None, "c": {}})
        output = scaler.freeze().transform_one(record)
        assert output == {"a": {"b": {"x": 1, "y": 4}}, "c": {"u": 1, "v": "text"}, "x": 9}
        assert scaler.inverse_transform_one(output) == record
        assert scaler.transform_one({"a.b.x": 2}) == {"a.b.x": 0.5}

    def test_keep_raw_shows_what_a_rank_clamps(self):
        scaler = learned(ss.ColumnScaler({"*": ss.QuantileTransformer()}, keep_raw=True), [1, 2])
        output = scaler.freeze().transform_one({"x": 900})
        assert output == {"x": 0.75, "x_raw": 900}
        assert scaler.freeze().inverse_transform_one(output) == {"x": 2, "x_raw": 900}
        assert scaler.transform_one({"x": None}) == {"x": None, "x_raw": None}

    def test_keep_raw_never_overwrites_a_field(self):
        with pytest.raises(ss.DataError, match="x_raw"):
            learned(max_abs("x", keep_raw=True), [1]).transform_one({"x": 1, "x_raw": "mine"})

    def test_one_scaler_may_stand_for_several_names(self):
        scaler = max_abs("a", "b")
        scaler.learn_one({"a": 2, "b": 4})
        assert scaler.transform_one({"a": 1, "b": 1}) == {"a": 0.5, "b": 0.25}

    def test_a_scaler_that_has_learned_is_refused(self):
        with pytest.raises(ss.ConfigError, match="clone"):
            ss.ColumnScaler({"x": learned(ss.MaxAbsScaler(), [1])})


class TestFrozen:
    @each("kind", KINDS)
    def test_an_unlearned_feature_raises_or_passes_on_request(self, kind):
        scaler = ss.ColumnScaler({"s*": KINDS[kind]()})
        scaler.learn_one({"s1": 1, "s2": None})
        for name in ("s2", "s3"):
            with pytest.raises(ss.UnknownFeatureError, match=name):
                scaler.freeze().transform_one({name: 5})
            with pytest.raises(ss.UnknownFeatureError, match=name):
                scaler.freeze().transform_many(pd.DataFrame({name: [None, 5.0]}))
            lenient = reloaded(scaler).freeze(on_unknown="pass")
            assert lenient.transform_one({name: 5}) == {name: 5}
            assert lenient.transform_many(pd.DataFrame({name: [5]}))[name].tolist() == [5]
        harmless = {"s3": None, "s4": "text", "other": 5}
        assert scaler.freeze().transform_one(harmless) == harmless

    @each("values", [[], [None, math.nan]])
    def test_a_named_feature_without_values_cannot_be_frozen(self, values):
        with pytest.raises(ss.Error, match="'x'"):
            learned(max_abs("x"), values).freeze()

    def test_bounds_need_no_learning(self):
        frozen = ss.ColumnScaler({"x": ss.MinMaxScaler(bounds=(0, 10))}).freeze()
        assert scaled(reloaded(frozen).freeze(), [7]) == [0.7]

    def test_it_cannot_be_changed(self):
        frozen = learned(ss.MaxAbsScaler(), [4]).freeze()
        with pytest.raises(AttributeError):
            frozen.on_unknown = "pass"
        with pytest.raises(ss.ConfigError):
            ss.MaxAbsScaler().merge(frozen)

    def test_threads_may_share_it(self):
        rng = np.random.default_rng(0)
        scaler = ss.ColumnScaler({f"{kind}*": make() for kind, make in list(KINDS.items())[:5]})
        names = [f"{pattern[:-1]} {n}" for pattern in scaler.columns for n in range(3)]
        records = [{str(n): rng.normal() for n in rng.permutation(names)} for _ in range(2000)]
        for record in records:
            scaler.learn_one(record)
        frozen = scaler.freeze()

        def serve(_):
            return bits([list(frozen.transform_one(record).values()) for record in records])

        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(serve, range(4))) == [serve(0)] * 4
