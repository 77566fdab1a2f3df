import json

import numpy as np
import onnx
import pyarrow as pa
import pytest
from onnx import TensorProto, helper
from skl2onnx import to_onnx as sklearn_to_onnx
from sklearn import datasets, ensemble, linear_model

import stream_scale as ss
from stream_scale.export import join_onnx, to_onnx
from tests.support.exports import CASES, assert_agree, case, fitted, run_onnx, samples
from tests.support.scalers import KINDS, each, learned

WINE, CULTIVARS = datasets.load_wine(return_X_y=True, as_frame=True)


def check(frozen, table):
    model = to_onnx(frozen)
    onnx.checker.check_model(model, full_check=True)
    [outputs] = run_onnx(model, np.column_stack([table[name] for name in frozen.order]))
    assert_agree(dict(zip(frozen.order, outputs.T, strict=True)), frozen, table, has_nan=False)


@each("name", CASES)
def test_onnxruntime_agrees_with_the_frozen_scaler(name):
    check(*case(name))


def test_every_kind_in_one_model():
    check(*fitted({kind: make() for kind, make in KINDS.items()}, samples(60)))


@each("values", [[-1 - 2e-8, 1 + 2e-8], [1e-60, 3e-60]])
def test_constants_that_onnxruntime_would_round_away(values):
    check(learned(ss.StandardScaler(), values).freeze(), pa.table({"x": [*values, 9.0]}))


def test_a_glob_that_has_met_no_feature_is_refused():
    with pytest.raises(ss.ConfigError, match="needs to know its columns"):
        to_onnx(ss.Normalizer().freeze())


def test_the_model_says_what_it_takes():
    frozen, _ = case("standard")
    model = to_onnx(frozen)
    [given], [_] = model.graph.input, model.graph.output
    assert helper.printable_value_info(given) == "%X[DOUBLE, rowsx7]"
    notes = {note.key: note.value for note in model.metadata_props}
    assert json.loads(notes["stream_scale.order"]) == frozen.order
    assert notes["stream_scale.snapshot"] == frozen.id


@each("name", ["quantile-normal", "yeo-johnson", "options"])
def test_no_rows(name):
    frozen, table = case(name)
    assert run_onnx(to_onnx(frozen), np.empty((0, table.num_columns)))[0].shape[0] == 0


def test_what_box_cox_refuses_gives_nan():
    frozen = learned(KINDS["box-cox"](), [1, 2, 9]).freeze()
    assert np.isnan(run_onnx(to_onnx(frozen), [[0], [-1], [2]])[0]).tolist() == [[1], [1], [0]]


def test_groups_are_refused():
    scaler = ss.GroupScaler(ss.StandardScaler(), by="site")
    scaler.learn_many(pa.table({"site": ["a", "b"], "x": [1, 2]}))
    with pytest.raises(ss.ConfigError, match="groups as SQL"):
        to_onnx(scaler.freeze())
    with pytest.raises(ss.ConfigError, match="freeze"):
        to_onnx(scaler)


@pytest.mark.slow
class TestJoin:
    scaler = ss.ColumnScaler({"*": ss.RobustScaler(), "hue": KINDS["quantile-normal"]()})
    scaler.learn_many(WINE)
    frozen = scaler.freeze()

    @each("opset", [9, 15, None])
    @each("dtype", ["f4", "f8"])
    def test_a_regression_of_any_precision_and_age(self, dtype, opset):
        rows = self.frozen.matrix(WINE)
        model = linear_model.Ridge().fit(rows, CULTIVARS)
        theirs = sklearn_to_onnx(model, rows[:1].astype(dtype), target_opset=opset)
        before = theirs.SerializeToString()
        joined = join_onnx(self.frozen, theirs)
        onnx.checker.check_model(joined, full_check=True)
        [outputs] = run_onnx(joined, WINE[self.frozen.order])
        tolerance = 1e-5 if dtype == "f4" else 1e-9
        np.testing.assert_allclose(outputs[:, 0], model.predict(rows), tolerance, tolerance)
        assert theirs.SerializeToString() == before

    def test_a_classifier_keeps_its_outputs(self):
        rows = self.frozen.matrix(WINE)
        model = ensemble.RandomForestClassifier(5, random_state=0).fit(rows, CULTIVARS)
        joined = join_onnx(self.frozen, sklearn_to_onnx(model, rows[:1].astype("f4")))
        assert [each.name for each in joined.graph.output] == ["output_label", "output_probability"]
        assert run_onnx(joined, WINE[self.frozen.order])[0].tolist() == model.predict(rows).tolist()

    @each(
        "inputs",
        [
            [(TensorProto.FLOAT, [None, 12])],
            [(TensorProto.INT64, [None, 13])],
            [(TensorProto.FLOAT, [None, 13])] * 2,
        ],
    )
    def test_a_model_of_other_inputs_is_refused(self, inputs):
        given = [helper.make_tensor_value_info(f"in{n}", *kind) for n, kind in enumerate(inputs)]
        node = helper.make_node("Identity", ["in0"], ["out"])
        output = helper.make_tensor_value_info("out", *inputs[0])
        model = helper.make_model(helper.make_graph([node], "model", given, [output]))
        with pytest.raises(ss.ConfigError, match=r"one input.*\[rows, 13\], but has in0"):
            join_onnx(self.frozen, model)
