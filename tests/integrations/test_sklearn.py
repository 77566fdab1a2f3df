import inspect
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import compose, datasets, linear_model, model_selection, pipeline, preprocessing, tree
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks

import stream_scale as ss
import stream_scale.sklearn as adapters
from stream_scale.sklearn import from_sklearn
from tests.support.scalers import bits, each, reloaded

NAMES = [
    name for name in adapters.__all__ if name not in ("ColumnScaler", "Frozen", "from_sklearn")
]
WINE, CULTIVARS = datasets.load_wine(return_X_y=True, as_frame=True)


@each(
    "estimator",
    [
        *[getattr(adapters, name)() for name in NAMES],
        adapters.StandardScaler(with_mean=False),
        adapters.StandardScaler(half_life=50, clip=3),
        adapters.RobustScaler(with_centering=False),
        adapters.MaxAbsScaler(window_size=1000),
        adapters.QuantileTransformer(output_distribution="normal"),
    ],
)
@pytest.mark.thorough
def test_scikit_learns_own_checks(estimator):
    estimator_checks.check_estimator(estimator, on_skip=None)


@each("name", NAMES)
class TestEveryAdapter:
    @pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
    @each(
        "check",
        [
            "check_set_output_transform",
            "check_set_output_transform_pandas",
            "check_set_output_transform_polars",
            "check_global_output_transform_pandas",
            "check_transformer_get_feature_names_out_pandas",
            "check_dataframe_column_names_consistency",
        ],
    )
    def test_names_and_set_output(self, name, check):
        getattr(estimator_checks, check)(name, getattr(adapters, name)())

    def test_the_parameters_are_the_scalers(self, name):
        signature = inspect.signature(getattr(ss, name)).parameters
        assert getattr(adapters, name)().get_params() == {
            key: parameter.default for key, parameter in signature.items()
        }

    def test_partial_fits_add_up_and_fit_starts_afresh(self, name):
        estimator = getattr(adapters, name)().fit(WINE * 100).fit(WINE[:50])
        estimator.partial_fit(WINE[50:])
        outputs = estimator.transform(WINE)
        whole = getattr(adapters, name)().fit_transform(WINE)
        np.testing.assert_allclose(outputs, whole, atol=1e-9)
        np.testing.assert_allclose(estimator.inverse_transform(outputs), WINE)

    def test_what_it_learned_serves_records_with_the_same_bits(self, name):
        estimator = getattr(adapters, name)().fit(pl.from_pandas(WINE))
        served = reloaded(estimator.scaler_).freeze().transform_one(WINE.iloc[0])
        assert bits(list(served.values())) == bits(estimator.transform(WINE[:1]))


@pytest.mark.slow
def test_in_a_searched_pipeline_it_scores_as_scikit_learns_scaler():
    scores = []
    for scaler in (adapters.RobustScaler(), preprocessing.RobustScaler()):
        steps = compose.make_column_transformer((scaler, list(WINE)[:6]))
        model = pipeline.make_pipeline(steps, linear_model.LogisticRegression())
        grid = {"columntransformer__robustscaler__quantile_range": [(25, 75), (1, 99)]}
        search = model_selection.GridSearchCV(model, grid, cv=3, scoring="neg_log_loss")
        scores.append(search.fit(WINE, CULTIVARS).cv_results_["mean_test_score"])
    np.testing.assert_allclose(*scores, rtol=1e-6)


def test_a_window_by_time():
    estimator = adapters.MaxAbsScaler(window_size=timedelta(minutes=1))
    assert estimator.fit([[100], [4]], t=[0, 1000]).transform([[1]]).tolist() == [[0.25]]


def test_a_refused_fit_leaves_it_unfitted():
    estimator = adapters.PowerTransformer("box-cox").fit([[1], [2]])
    with pytest.raises(ValueError, match="Yeo-Johnson"):
        estimator.fit([[1], [0]])
    with pytest.raises(NotFittedError):
        estimator.transform([[1]])


@each("rows", [WINE.iloc[:, ::-1], np.ones((1, 3)), np.ones((1, 30))])
def test_an_inverse_of_other_columns_is_refused(rows):
    with pytest.raises(ValueError, match="feature"):
        adapters.StandardScaler().fit(WINE).inverse_transform(rows)


GAPS = {
    "masked": np.ma.masked_equal([[1.0], [-999], [3]], -999),
    "masked integers": np.ma.masked_equal([[1], [-999], [3]], -999),
    "pandas' NA among objects": pd.DataFrame({"a": [1, pd.NA, 3]}),
    "pandas' NaT among objects": pd.DataFrame({"a": [1, pd.NaT, 3]}),
    "nullable": pd.DataFrame({"a": pd.array([1, None, 3])}),
    "polars": pl.DataFrame({"a": [1, None, 3]}),
    "None": [[1], [None], [3]],
    "NA in a list": [[1], [pd.NA], [3]],
    "infinity": [[1], [-np.inf], [3]],
    "beyond the floats": [[1], [10**400], [3]],
}


@each("gap", GAPS)
def test_an_adapter_and_its_scaler_agree_on_what_is_missing(gap):
    estimator, scaler = adapters.StandardScaler(), ss.StandardScaler()
    np.testing.assert_array_equal(estimator.fit_transform(GAPS[gap]), [[-1], [np.nan], [1]])
    np.testing.assert_array_equal(estimator.inverse_transform(GAPS[gap]), [[3], [np.nan], [5]])
    scaler.learn_many(GAPS[gap])
    assert estimator.scaler_.describe() == scaler.describe()


@each(
    "rows",
    [
        pd.DataFrame({"a": pd.to_datetime(["2026-01-01", None])}),
        pl.DataFrame({"a": [timedelta(1), None], "b": [1, 2]}),
        np.array([["2026-01-01"], ["NaT"]], "M8[ns]"),
        [["1"], ["nan"]],
    ],
)
def test_times_and_text_are_no_numbers_to_an_adapter_either(rows):
    with pytest.raises(ss.DataError, match="numbers"):
        adapters.StandardScaler().fit(rows)


@pytest.mark.filterwarnings("error")
@each("output", ["default", "pandas"])
@each("name", ["StandardScaler", "PowerTransformer", "QuantileTransformer"])
def test_an_adapter_scales_a_regressions_target(name, output):
    transformer = getattr(adapters, name)().set_output(transform=output)
    model = compose.TransformedTargetRegressor(
        tree.DecisionTreeRegressor(), transformer=transformer
    )
    np.testing.assert_allclose(model.fit(WINE, WINE.proline).predict(WINE), WINE.proline)


class TestFromSklearn:
    train = WINE[:120].assign(flat=5.0, holes=WINE.hue.where(CULTIVARS == 0))
    test = WINE[120:].assign(flat=7.0, holes=WINE.hue.where(CULTIVARS == 2))

    @each(
        "theirs",
        [
            preprocessing.StandardScaler(),
            preprocessing.StandardScaler(with_mean=False),
            preprocessing.StandardScaler(with_std=False),
            preprocessing.StandardScaler(with_mean=False, with_std=False),
            preprocessing.MinMaxScaler(),
            preprocessing.MinMaxScaler((-2, 3), clip=True),
            preprocessing.MaxAbsScaler(),
            preprocessing.MaxAbsScaler(clip=True),
            preprocessing.RobustScaler(),
            preprocessing.RobustScaler(quantile_range=(5, 95), unit_variance=True),
            preprocessing.RobustScaler(with_centering=False, with_scaling=False),
            preprocessing.PowerTransformer(),
            preprocessing.PowerTransformer(standardize=False),
            preprocessing.PowerTransformer("box-cox"),
        ],
    )
    def test_the_outputs_are_the_same(self, theirs):
        train, test = self.train, self.test
        if getattr(theirs, "method", "") == "box-cox":
            train, test = train.drop(columns="flat"), test.drop(columns="flat")
        else:
            train, test = (rows.assign(signed=rows.hue - 1) for rows in (train, test))
        converted = from_sklearn(theirs.fit(train))
        frozen = reloaded(converted).freeze()
        assert frozen.id == converted.id
        outputs = frozen.transform_many(test.assign(id=17))
        np.testing.assert_allclose(outputs[list(test)], theirs.transform(test), 1e-9, 1e-9)
        assert set(outputs.id) == {17}
        restored = frozen.inverse_transform_many(frozen.transform_many(train))
        pd.testing.assert_frame_equal(restored, train, rtol=1e-7)

    @each("kind", ["StandardScaler", "MinMaxScaler", "RobustScaler", "PowerTransformer"])
    def test_a_scaler_that_was_fitted_on_an_array(self, kind):
        theirs = getattr(preprocessing, kind)().fit(WINE.to_numpy())
        outputs = reloaded(from_sklearn(theirs)).freeze().transform_many(WINE.to_numpy())
        np.testing.assert_allclose(outputs, theirs.transform(WINE.to_numpy()), 1e-9, 1e-9)

    def test_columns_are_numbered_unless_named(self):
        theirs = preprocessing.MaxAbsScaler().fit(np.array([[2, 4]], "f4"))
        assert from_sklearn(theirs).transform_many(np.ones((1, 2))).tolist() == [[0.5, 0.25]]
        named = from_sklearn(theirs, columns=["b", "a"])
        assert named.transform_one({"a": 1, "b": 1}) == {"a": 0.25, "b": 0.5}
        for columns in (["a"], ["a", "a"]):
            with pytest.raises(ss.ConfigError, match="2 different names"):
                from_sklearn(theirs, columns=columns)

    @pytest.mark.filterwarnings("ignore:All-NaN")
    @pytest.mark.parametrize(
        ("estimator", "rows", "cause"),
        [
            (preprocessing.StandardScaler(), None, "not fitted"),
            (preprocessing.Binarizer(), [[1]], "convert Binarizer"),
            (preprocessing.MinMaxScaler(), [[1, np.nan]], "feature 1 that is NaN"),
            (adapters.ColumnScaler({0: ss.MaxAbsScaler()}), [[1]], "scaler_"),
        ],
    )
    def test_what_cannot_be_converted_is_refused(self, estimator, rows, cause):
        fitted = estimator if rows is None else estimator.fit(rows)
        with pytest.raises(ss.ConfigError, match=cause):
            from_sklearn(fitted)
