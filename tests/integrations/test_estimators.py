"""The estimators that pick features by name."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import compose, impute, linear_model, model_selection, pipeline, preprocessing
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks

import stream_scale as ss
import stream_scale.sklearn as adapters
from stream_scale.sklearn import ColumnScaler, Frozen
from tests.support.flights import flights
from tests.support.scalers import bits, each, reloaded

TRAIN, TEST = flights()[:2000], flights()[2000:3000]
LATE = TRAIN.arr_delay > 15
COLUMNS = {"hour": ss.MinMaxScaler(), "air_time": adapters.StandardScaler()}


def first_column():
    scaler = ss.ColumnScaler({0: ss.StandardScaler()})
    scaler.learn_many(np.array([[1.0], [3.0]]))
    return scaler.snapshot()


@each(
    "estimator",
    [
        ColumnScaler({"*": ss.StandardScaler()}),
        ColumnScaler({0: adapters.RobustScaler(), "*": ss.QuantileTransformer()}, fill="median"),
        Frozen(first_column()),
    ],
)
def test_scikit_learns_own_checks(estimator):
    estimator_checks.check_estimator(estimator, on_skip=None)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@each(
    "check",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_dataframe_column_names_consistency",
    ],
)
def test_names_and_set_output(check):
    getattr(estimator_checks, check)("ColumnScaler", ColumnScaler({"*": ss.StandardScaler()}))


@pytest.mark.parametrize("pattern", ["*", 1])
def test_after_a_fit_on_an_array_a_frames_columns_count_by_position(pattern):
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [2.0, 8.0]})
    fitted = ColumnScaler({pattern: ss.MaxAbsScaler()}).fit(frame.to_numpy())
    with pytest.warns(UserWarning, match="fitted without feature names"):
        assert fitted.transform(frame)[:, -1].tolist() == [0.25, 1]


def test_it_is_a_column_transformer_whose_snapshot_serves_the_same_bits():
    mean = pipeline.make_pipeline(preprocessing.StandardScaler(), impute.SimpleImputer())
    theirs = compose.make_column_transformer(
        (preprocessing.MinMaxScaler(), ["hour"]), (mean, ["air_time"])
    )
    ours = ColumnScaler(COLUMNS, fill="mean").fit(TRAIN)
    np.testing.assert_allclose(ours.transform(TEST), theirs.fit(TRAIN).transform(TEST), atol=1e-9)
    assert ours.get_feature_names_out().tolist() == ["hour", "air_time"]
    frozen = reloaded(ours.scaler_).freeze()
    assert bits([*map(frozen.vector, TEST.to_dict("records"))]) == bits(ours.transform(TEST))


def test_a_gap_without_a_fill_stays():
    outputs = ColumnScaler(COLUMNS).fit_transform(pl.from_pandas(TRAIN))
    assert np.isnan(outputs).sum(axis=0).tolist() == [0, TRAIN.air_time.isna().sum()]


def test_a_name_that_finds_nothing_is_refused():
    estimator = ColumnScaler(COLUMNS | {"miles": ss.StandardScaler()})
    with pytest.raises(ss.Error, match="'miles'"):
        estimator.fit(TRAIN)
    with pytest.raises(NotFittedError):
        estimator.transform(TRAIN)


class TestFrozen:
    @pytest.fixture
    def frozen(self):
        return ColumnScaler(COLUMNS, fill={"air_time": 100}).fit(TEST).scaler_.freeze()

    def test_it_stands_still_in_a_search_and_outlives_its_file(self, frozen, tmp_path):
        frozen.snapshot().save(tmp_path / "scaler.json")
        model = pipeline.make_pipeline(
            Frozen(tmp_path / "scaler.json"), linear_model.RidgeClassifier()
        )
        search = model_selection.GridSearchCV(model, {"ridgeclassifier__alpha": [1, 9]}, cv=2)
        saved = pickle.dumps(search.fit(TRAIN, LATE).best_estimator_)
        (tmp_path / "scaler.json").unlink()
        assert bits(pickle.loads(saved)[0].transform(TEST)) == bits(frozen.matrix(TEST))

    def test_it_needs_no_fit_and_takes_arrays_in_its_order(self, frozen):
        for rows in TEST, TEST[frozen.order].to_numpy():
            assert bits(Frozen(frozen).transform(rows)) == bits(frozen.matrix(TEST))

    def test_an_absent_column_is_filled_or_refused(self, frozen):
        assert np.isfinite(Frozen(frozen).transform(TEST.drop(columns="air_time"))).all()
        with pytest.raises(ss.DataError, match="'hour'"):
            Frozen(frozen).transform(TEST.drop(columns="hour"))
        with pytest.raises(ss.ConfigError, match="frozen scaler"):
            Frozen(ss.StandardScaler()).fit(TEST)

    def test_groups_and_lists(self):
        frame = pd.DataFrame({"k": ["a", "b"], "Pair": [[1, 2], [4, 8]]})
        scaler = ss.GroupScaler(ss.ColumnScaler({"pair": ss.MaxAbsScaler()}), "k", min_count=1)
        scaler.learn_many(frame)
        outputs = Frozen(scaler.snapshot()).set_output(transform="pandas").fit_transform(frame)
        assert outputs.to_dict("list") == {"pair[0]": [1, 1], "pair[1]": [1, 1]}
