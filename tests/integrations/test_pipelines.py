"""from_sklearn on pipelines and ColumnTransformers."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
from sklearn import decomposition, linear_model
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)

import stream_scale as ss
import stream_scale.sklearn as adapters
from stream_scale.export import to_onnx, to_sql
from stream_scale.sklearn import from_sklearn
from tests.support.databases import on_duckdb
from tests.support.exports import run_onnx
from tests.support.flights import flights, trained_pipeline
from tests.support.scalers import each, reloaded

NAMES = ["distance", "air_time", "dep_delay", "hour"]
ROWS = flights()[NAMES].assign(dep_delay=flights().dep_delay / 100, flat=3.0)  # From -0.19.
TRAIN, TEST = ROWS[:1500], ROWS[1500:3000].assign(flat=np.resize([2.0, 3.0, 4.0], 1500))
LOG1P = FunctionTransformer(np.log1p)
STEPS = {
    "log1p, also below zero": make_pipeline(LOG1P, StandardScaler()),
    "log": make_column_transformer((FunctionTransformer(np.log), ["distance"])),
    "log1p alone": LOG1P,
    "an imputer alone": SimpleImputer(strategy="most_frequent"),
    "an imputer first": make_pipeline(SimpleImputer(strategy="median"), RobustScaler()),
    "an imputer last": make_pipeline(StandardScaler(), SimpleImputer(strategy="constant")),
    "an imputer between": make_pipeline(LOG1P, SimpleImputer(), MinMaxScaler(clip=True)),
    "a power after a shift": make_pipeline(MinMaxScaler(), PowerTransformer(standardize=False)),
    "box-cox, then more": make_column_transformer(
        (make_pipeline(PowerTransformer("box-cox"), MinMaxScaler()), ["air_time"])
    ),
    "ranks": QuantileTransformer(),
    "few ranks": QuantileTransformer(n_quantiles=7),
    "normal scores": QuantileTransformer(output_distribution="normal"),
    "ranks, then an imputer": make_column_transformer(
        (
            make_pipeline(QuantileTransformer(), SimpleImputer(fill_value=0, strategy="constant")),
            NAMES,
        )
    ),
    "steps that are off": Pipeline([("a", "passthrough"), ("b", StandardScaler()), ("c", None)]),
    "our estimators": make_pipeline(SimpleImputer(), adapters.QuantileTransformer()),
    "every way to pick columns": ColumnTransformer(
        [
            ("by name", StandardScaler(), ["hour"]),
            ("none", RobustScaler(), []),
            ("by mask", "drop", [True, False, False, False, False]),
            ("by rule", LOG1P, make_column_selector("air")),
        ],
        remainder="passthrough",
        transformer_weights={"by rule": -2.5},
    ),
    "a branch that is switched off by its weight": ColumnTransformer(
        [("on", StandardScaler(), [0, 1]), ("off", MinMaxScaler(), [2])],
        transformer_weights={"off": 0},
    ),
    "one ColumnTransformer after another": make_pipeline(
        make_column_transformer((SimpleImputer(), [3, 1]), remainder=MinMaxScaler()),
        make_column_transformer((StandardScaler(), slice(2, 4)), (LOG1P, [0])),
    ),
}


def outputs_of(frozen, rows):
    return frozen.transform_many(rows)[frozen.order].to_numpy()


@pytest.mark.slow
@each("name", STEPS)
def test_the_outputs_and_their_order_are_the_same_on_every_runtime(name):
    fitted = STEPS[name].fit(TRAIN)
    frozen, answer = reloaded(from_sklearn(fitted)).freeze(), fitted.transform(TEST)
    table = pa.Table.from_pandas(TEST)
    for outputs in (
        outputs_of(frozen, TEST),
        run_onnx(to_onnx(frozen), TEST[frozen.order])[0],
        np.array(list(on_duckdb(table, to_sql(frozen)).values()), float).T,
    ):
        np.testing.assert_allclose(outputs, answer, 1e-9, 1e-9)


@each("name", ["log1p, also below zero", "ranks", "normal scores", "a power after a shift"])
def test_the_inverse(name):
    frozen = from_sklearn(STEPS[name].fit(TRAIN))
    restored = frozen.inverse_transform_many(frozen.transform_many(TRAIN))
    # scikit-learn clips normal scores, and its steep powers round the extremes together.
    np.testing.assert_allclose(
        restored, TRAIN, 1e-9 if "log" in name or name == "ranks" else 1e-4, 1e-6
    )


def test_a_pipeline_that_was_fitted_on_an_array():
    fitted = make_column_transformer((LOG1P, [3]), (SimpleImputer(), [1])).fit(TRAIN.to_numpy())
    frozen, answer = from_sklearn(fitted, TRAIN.to_numpy()), fitted.transform(TEST.to_numpy())
    assert frozen.order == [3, 1]
    np.testing.assert_allclose(frozen.matrix(TEST.to_numpy()), answer)
    np.testing.assert_allclose(from_sklearn(fitted, columns=list(TRAIN)).matrix(TEST), answer)


@pytest.mark.filterwarnings("ignore:Skipping features")
@each("keep", [False, True])
def test_a_column_without_values_goes_as_in_scikit_learn(keep):
    train = TRAIN.assign(air_time=np.nan)
    fitted = make_pipeline(SimpleImputer(keep_empty_features=keep), StandardScaler()).fit(train)
    np.testing.assert_allclose(from_sklearn(fitted).matrix(TEST), fitted.transform(TEST), atol=1e-9)


def test_a_dropped_column_does_not_stand_in_for_one_that_it_seems_to_respell():
    rows = TRAIN.assign(AirTime=1.0)
    fitted = make_column_transformer((SimpleImputer(), ["air_time"])).fit(rows)
    for frozen in from_sklearn(fitted), from_sklearn(fitted, rows):
        np.testing.assert_allclose(frozen.matrix(rows), fitted.transform(rows))
    assert not frozen.expects_features  # Some flights had no air time, and are filled in a job too.


def test_with_the_training_data_it_is_a_drift_reference():
    train = flights()[:4000]
    frozen = pickle.loads(pickle.dumps(from_sklearn(trained_pipeline(train), train)))
    snapshot = reloaded(frozen)
    assert snapshot.profile()["dep_delay"].missing == train.dep_delay.isna().sum() > 0
    assert snapshot.profile()["distance"].moments.mean == pytest.approx(train.distance.mean())
    with pytest.raises(ss.DataError, match="no values of feature 'hour'"):
        from_sklearn(trained_pipeline(train), train.drop(columns="hour"))


@pytest.mark.parametrize(
    ("step", "columns", "cause"),
    [
        (OneHotEncoder(), ["carrier"], "'odd' .OneHotEncoder."),
        (make_pipeline(SimpleImputer(), decomposition.PCA()), ["air_time"], "'odd__pca' .PCA."),
        (Normalizer(), ["day"], "Normalizer"),
        (FunctionTransformer(np.sqrt), ["day"], "other than numpy.log1p"),
        (SimpleImputer(add_indicator=True), ["air_time"], "mark the gaps"),
        (SimpleImputer(missing_values=-1), ["day"], "-1 for missing"),
        (SimpleImputer(strategy="most_frequent"), ["carrier"], "text"),
        (make_pipeline(LOG1P, PowerTransformer("box-cox")), ["distance"], "Box-Cox"),
        (
            make_pipeline(
                MinMaxScaler(clip=True), SimpleImputer(strategy="constant", fill_value=-1)
            ),
            ["air_time"],
            "never give",
        ),
        (type("Mine", (StandardScaler,), {})(), ["day"], "Mine"),
        (LOG1P, ["hour"], "second output of 'hour'"),
    ],
)
def test_a_step_is_refused_by_name_and_its_branch_can_be_left_out(step, columns, cause):
    branches = [("plain", StandardScaler(), ["hour"]), ("odd", step, columns)]
    fitted = ColumnTransformer(branches, sparse_threshold=0).fit(flights())
    with pytest.raises(ss.ConfigError, match=rf"{cause}.*leave_out=\['odd'\]"):
        from_sklearn(fitted)
    outputs = from_sklearn(fitted, leave_out=["odd"]).matrix(flights())
    np.testing.assert_allclose(outputs, fitted.transform(flights())[:, :1].astype(float))


def test_other_refusals():
    for fitted, options, cause in [
        (make_pipeline(StandardScaler()), {}, "not fitted"),
        (make_column_transformer((StandardScaler(), [0])), {}, "not fitted"),
        (make_pipeline(linear_model.Ridge()), {}, "no step before"),
        (StandardScaler().fit(TRAIN), {"leave_out": ["x"]}, "no ColumnTransformer's branch"),
        ("scaler.pkl", {}, "nothing to convert"),
    ]:
        with pytest.raises(ss.ConfigError, match=cause):
            from_sklearn(fitted, **options)


@each("as_array", [False, True])
@each("output", ["normal", "uniform"])
def test_ranks_that_were_trained_on_float32_keep_the_outputs_of_their_extremes(output, as_array):
    rows = ROWS[:1500].assign(hour=ROWS.hour.clip(7, 15), sign=ROWS.dep_delay > 0).astype("f4")
    rows = rows.to_numpy() if as_array else rows
    fitted = make_pipeline(SimpleImputer(), QuantileTransformer(output_distribution=output))
    expected = fitted.fit(rows).transform(rows)
    found = from_sklearn(fitted, rows).matrix(rows)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@each("dtype", ["f8", "f4"])
@each("output", ["normal", "uniform"])
@each("first", [MinMaxScaler(), StandardScaler(), PowerTransformer(), SimpleImputer(), LOG1P])
@pytest.mark.thorough
def test_ranks_after_another_step_find_their_ties(first, output, dtype):
    rows = ROWS[NAMES][:3000].assign(air_time=ROWS.air_time.mask(ROWS.hour < 9)).astype(dtype)
    fitted = make_pipeline(clone(first), QuantileTransformer(output_distribution=output))
    expected = fitted.fit(rows[:1500]).transform(rows)
    frozen = from_sklearn(fitted, rows[:1500])
    found = frozen.matrix(rows, gaps="nan")
    np.testing.assert_allclose(found, expected, atol=1e-8 if dtype == "f8" else 1e-3)
    np.testing.assert_allclose(run_onnx(to_onnx(frozen), rows)[0], found, atol=1e-9)
