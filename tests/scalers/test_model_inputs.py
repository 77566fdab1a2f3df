"""`fill`, `order`, `vector` and `matrix`."""

import copy
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import impute

import stream_scale as ss
from stream_scale.scalers.checkpoint import Checkpointer, restore_parts
from stream_scale.scalers.frozen import frozen_from
from stream_scale.scalers.inputs.matrix import Matrix
from tests.support.commands import write_lines
from tests.support.paths import WAYS, as_batch, max_abs, rows_of, serve, teach
from tests.support.scalers import KINDS, bits, each, reloaded

TRAINING = [{"z": 1, "a": 10}, {"z": 2, "a": None}, {"z": 9, "a": 40}, {"a": 20}]


def gappy(count=60):
    rng = np.random.default_rng(0)
    values = np.where(rng.random((count, 2)) < 0.3, np.nan, rng.lognormal(size=(count, 2)))
    rows = [[None if math.isnan(v) else v for v in row] for row in values.tolist()]
    return values, [{"x": x, "y": y, "k": i % 3} for i, (x, y) in enumerate(rows)]


@each("way", WAYS)
class TestFill:
    @each("fill", ["median", "mean", 0.5])
    @each("kind", ["standard", "quantile", "box-cox"])
    def test_a_gap_is_scaled_as_the_value_that_scikit_learn_imputes(self, way, kind, fill):
        values, records = gappy()
        columns = dict.fromkeys("xy", KINDS[kind]())
        plain = teach(ss.ColumnScaler(columns), records, way)
        scaler, other = (ss.ColumnScaler(columns, fill=fill) for _ in range(2))
        teach(scaler, records[:25], way).merge(teach(other, records[25:], way))
        strategy = (
            {"strategy": "constant", "fill_value": 0.5} if fill == 0.5 else {"strategy": fill}
        )
        imputed = impute.SimpleImputer(**strategy).fit_transform(values)
        answer = plain.transform_many(imputed, columns=["x", "y"])
        for user in (scaler, reloaded(scaler).restore(), reloaded(scaler.freeze()).freeze()):
            outputs = [[row["x"], row["y"]] for row in serve(user, records, way)]
            np.testing.assert_allclose(outputs, answer, atol=1e-4 if kind == "box-cox" else 1e-12)
            assert bits(user.matrix(as_batch(records, way))) == bits(outputs)
        assert scaler.describe()["x"]["missing"] == np.isnan(values[:, 0]).sum()

    def test_absent_fields_are_added_where_they_belong(self, way):
        scaler = max_abs("x", "y", "cpu.*", fill=2, keep_raw=True)
        frozen = teach(scaler, [{"x": 4, "y": 8, "cpu": {"a": 4, "b": 16}}]).freeze()
        records = [{"x": math.nan, "cpu": {"a": 1}}, {"x": 1, "cpu": None}]
        assert serve(frozen, records, way) == [
            {"x": 0.5, "y": 0.25, "cpu": {"a": 0.25, "a_raw": 1, "b": 0.125}},
            {"x": 0.25, "x_raw": 1, "y": 0.25, "cpu": {"a": 0.5, "b": 0.125}},
        ]
        assert records[0]["cpu"] == {"a": 1}

    def test_by_name_for_some_features_only(self, way):
        scaler = max_abs("*", fill={"z": "median", "a": 4})
        frozen = reloaded(teach(scaler, [*TRAINING, {"b": 1}], way)).freeze()
        assert frozen.fill_values() == {"z": 2, "a": 4}
        gaps = [{"z": None, "a": None, "b": None}, {"z": 9, "a": 4, "b": 1}]
        assert serve(frozen, gaps, way)[0] == {"z": 2 / 9, "a": 0.1}

    def test_each_group_has_its_own(self, way):
        values, records = gappy()
        scaler = ss.GroupScaler(max_abs("x", fill="median"), by="k", min_count=1)
        frozen = teach(scaler, records, way).freeze()
        gaps = [{"k": key, "x": math.nan} for key in (0, 1, 2, 3)]
        groups = [*(values[key::3, 0] for key in range(3)), values[:, 0]]
        answer = [np.nanmedian(group) / np.nanmax(group) for group in groups]
        assert [row["x"] for row in serve(frozen, gaps, way)] == pytest.approx(answer)
        assert frozen.fill_values(1) == {"x": np.nanmedian(groups[1])}

    def test_a_respelling_is_not_a_gap(self, way):
        frozen = teach(max_abs("load_ms", fill=8), [{"load_ms": 8}]).freeze()
        assert serve(frozen, [{"loadMs": 2}], way) == [{"loadMs": 0.25}]
        records = [{"load_ms": None, "loadMs": 2}, {"load_ms": None}, {"load_ms": 4}]
        assert frozen.matrix(as_batch(records, way)).tolist() == [[0.25], [1], [0.5]]
        assert serve(frozen, records, way) == [{"loadMs": 0.25}, {"load_ms": 1}, {"load_ms": 0.5}]

    def test_a_normalizer_takes_a_number(self, way):
        scaler = ss.ColumnScaler({"v?": ss.Normalizer()}, fill=3)
        frozen = reloaded(teach(scaler, [{"v1": 1, "v2": 1}], way)).freeze()
        assert serve(frozen, [{"v1": 4}], way) == [{"v1": 0.8, "v2": 0.6}]

    def test_learning_row_by_row_fills_as_records_do(self, way):
        records = [{"x": row["x"], "k": row["k"]} for row in gappy()[1]]
        one = teach(max_abs("x", "y", fill="median"), [{"y": 2}])
        scaler = one.clone(include_attributes=True)
        answer = [teach(one, [record]).transform_one(record) for record in records]
        frame = as_batch(records, "pandas" if way == "records" else way)
        assert rows_of(scaler.learn_rows(frame, transform=True)) == rows_of(answer)


def test_fill_in_arrays_and_not_in_the_inverse():
    frozen = teach(max_abs("x", "y", fill=2), [{"x": 4, "y": 8}]).freeze()
    gap = np.array([[np.nan, 4]])
    for batch in (gap, sparse.csr_array(gap), np.ma.masked_invalid(gap)):
        output = frozen.transform_many(batch, columns=["x", "y"])
        assert [output[0, 0], output[0, 1]] == [0.5, 0.5]
    assert frozen.transform_many(Matrix(["x", "y"], gap, {})).tolist() == [[0.5, 0.5]]
    assert frozen.inverse_transform_one({"x": None}) == {"x": None}
    assert frozen.filled == ("x", "y")


def test_a_null_in_a_field_of_text_is_not_filled():
    scaler = teach(max_abs("*", fill=0), [{"x": 1, "note": None}])
    for user in (scaler, scaler.freeze()):
        assert user.transform_one({"note": None}) == {"note": None, "x": 0}


@each("fill", ["mode", math.nan, True, {"x": "mode"}, {"other": 1}, {"row": "mean"}, {"box": 0}])
def test_a_fill_that_cannot_be_used(fill):
    columns = {"x": ss.MaxAbsScaler(), "row": ss.Normalizer(), "box": KINDS["box-cox"]()}
    with pytest.raises(ss.ConfigError, match="fill"):
        ss.ColumnScaler(columns, fill=fill)


@each("way", WAYS)
def test_the_order_is_that_of_the_names_and_within_a_glob_that_of_the_fields(way):
    records = [{"s9": 1, "a": 1, "s1": 1, "z": 1, "note": "n"}]
    scaler = teach(max_abs("z", "s*", "a"), records, way)
    merged = scaler.clone()
    merged.merge(reloaded(scaler).restore())
    frozen = reloaded(scaler.freeze()).freeze()
    refitted = teach(reloaded(scaler).restore().clone(), records, way)
    for user in (
        scaler,
        merged,
        refitted,
        frozen,
        pickle.loads(pickle.dumps(frozen)),
        frozen.clone(),
    ):
        assert user.order == ["z", "s9", "s1", "a"]
    assert teach(ss.MaxAbsScaler(), records, way).freeze().order == ["s9", "a", "s1", "z"]


@each("blank", [ss.MaxAbsScaler(), ss.ColumnScaler({"*": ss.Normalizer()})])
@each("cut", [1, 2, 3])
@each("way", WAYS)
def test_a_field_keeps_its_place_while_it_is_null(way, cut, blank):
    records = [{"c": None, "a": 1, "b": None}] * 2 + [{"c": None, "a": 1, "b": 2}]
    records.append({"c": 3, "a": 1, "b": 2})
    scaler = teach(teach(blank.clone(), records[:cut], way), records[cut:], way)
    assert scaler.order == reloaded(scaler).freeze().order == ["c", "a", "b"]


def from_checkpoint(scaler):
    return restore_parts(Checkpointer(scaler).changes())


def merged_into_blank(scaler):
    blank = scaler.clone()
    blank.merge(scaler)
    return blank


@each("way", WAYS)
@each("early", [None, "n/a"])
@each("kind", [ss.MaxAbsScaler, ss.Normalizer])
@each("pause", [lambda s: reloaded(s).restore(), copy.deepcopy, from_checkpoint, merged_into_blank])
def test_a_field_with_no_number_yet_keeps_its_place_across_a_restore(way, early, kind, pause):
    first = [{"z": 1, "xc": early, "xa": 1, "xb": early}]
    later = [{"xd": 4, "xb": 2, "xa": 1, "xc": 3, "z": 1}]
    blank = ss.ColumnScaler({"z": ss.MaxAbsScaler(), "x*": kind()})
    resumed = pause(pause(teach(blank.clone(), first, way)))
    assert resumed.order == ["z", "xa"]
    unbroken = teach(teach(blank, first, way), later, way)
    assert teach(resumed, later, way).order == unbroken.order == ["z", "xc", "xa", "xb", "xd"]
    assert resumed.snapshot().to_bytes() == unbroken.snapshot().to_bytes()


def test_a_field_of_text_is_named_only_where_learning_can_go_on():
    scaler = teach(ss.MaxAbsScaler(), [{"note": "a", "\ud800": "b", (1, 2): "c", "x": 1}])
    assert reloaded(scaler) == teach(ss.MaxAbsScaler(), [{"x": 1}]).snapshot()
    assert b"note" not in reloaded(scaler).freeze().snapshot().to_bytes()


@each("early", [None, "n/a"])
@each("wait", [1, 40, 20_000])
def test_the_order_of_a_fit_does_not_depend_on_its_batches(early, wait, tmp_path):
    records = [{"c": early, "a": 1, "n": {"b": early}}] * wait + [{"n": {"b": 2}, "a": 1, "c": 3}]
    source = write_lines(tmp_path / "in.jsonl", records)
    fitted, learned = ss.fit(source, ss.MaxAbsScaler()), teach(ss.MaxAbsScaler(), records)
    assert fitted.freeze().order == learned.order == ["c", "a", "n.b"]


class TestVector:
    frozen = teach(max_abs("z", "a"), TRAINING).freeze()

    def test_it_follows_the_order_and_leaves_out_other_fields(self):
        for record in ({"a": 10, "id": 7, "z": 9}, {"Z": 9, "A": 10}):
            vector = self.frozen.vector(record)
            assert (vector.tolist(), vector.dtype) == ([1, 0.25], np.float64)

    @each("way", WAYS)
    @each("gap", [{}, {"a": None}, {"a": math.nan}, {"a": math.inf}, {"renamed": 1}])
    def test_a_gap_with_no_fill_raises(self, way, gap):
        with pytest.raises(ss.DataError, match="'a' has no value"):
            self.frozen.matrix(as_batch([{"z": 1} | gap], way))
        kept = self.frozen.matrix(as_batch([{"z": 9} | gap], way), gaps="nan")
        np.testing.assert_array_equal(kept, [[1, np.nan]])

    def test_arrays_and_frames_in_another_order(self):
        values = np.array([[10, 0, 9], [40, 0, 0]], np.float32)
        for batch in (values, sparse.csr_array(values)):
            matrix = self.frozen.matrix(batch, columns=["a", "id", "z"])
            assert (matrix.tolist(), matrix.dtype) == ([[1, 0.25], [0, 1]], np.float64)
        assert self.frozen.matrix(pd.DataFrame({"a": [], "z": []})).shape == (0, 2)
        assert self.frozen.matrix([]).shape == (0, 2)
        assert self.frozen.transform_many([]) == []

    def test_a_short_or_absent_list_is_a_gap(self):
        training = [{"v": [2, 4], "x": 1}]
        with pytest.raises(ss.DataError, match=r"'v\[1\]' has no value"):
            teach(max_abs("v"), training).freeze().vector({"v": [1]})
        scaler = teach(max_abs("v", "x", fill=1), training)
        frozen = scaler.freeze()
        assert scaler.transform_one({"v": None}) == {"v": None, "x": 1}
        assert frozen.matrix([{"v": [2]}, {"x": 1}]).tolist() == [[1, 0.25, 1], [0.5, 0.25, 1]]

    def test_bounds_need_no_learning_and_unknown_features_are_no_input(self):
        columns = {"r": ss.MinMaxScaler(bounds=(0, 10)), "s*": ss.MaxAbsScaler()}
        scaler = teach(ss.ColumnScaler(columns), [{"s1": 2}])
        record = {"s2": 5, "s1": 1, "r": 7}
        assert scaler.freeze(on_unknown="pass").vector(record).tolist() == [0.7, 0.5]
        assert scaler.freeze(on_unknown="pass").matrix(pd.DataFrame([record])).tolist() == [
            [0.7, 0.5]
        ]
        with pytest.raises(ss.UnknownFeatureError):
            scaler.freeze().vector(record)


def test_a_frozen_scaler_is_made_from_given_mappings():
    source = teach(max_abs("z", "a"), TRAINING).freeze()
    profile = teach(ss.Profile(), TRAINING)
    frozen = frozen_from(max_abs("a", "z", fill={"a": 4}), source.mappings(), profile=profile)
    assert (frozen.order, frozen.vector({"z": 9}).tolist()) == (["z", "a"], [1, 0.1])
    snapshot = reloaded(pickle.loads(pickle.dumps(frozen)))
    assert (snapshot.id, snapshot.profile().records) == (frozen.id, 4)
