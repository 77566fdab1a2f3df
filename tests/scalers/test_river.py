"""Our scalers where River's would stand."""

import copy
import math
import pickle

import pandas as pd
import pytest
from river import checks, compose, datasets, evaluate, linear_model, metrics, preprocessing

import stream_scale as ss
from tests.support.scalers import KINDS, each, learned, scaled

STREAM = list(datasets.Phishing())


def trained(scaler):
    for x, _ in STREAM:
        scaler.learn_one(x)
    return scaler


def accuracy(scaler):
    model = scaler | linear_model.LogisticRegression()
    return evaluate.progressive_val_score(STREAM, model, metrics.Accuracy()).get()


@each(
    "scaler",
    [
        *[make() for make in KINDS.values()],
        ss.StandardScaler(half_life=10, clip=3),
        ss.MinMaxScaler(window_size=10),
        ss.RobustScaler(window_size=10),
        ss.Normalizer(),
        ss.ColumnScaler({"gallup": ss.StandardScaler(), "*o*": ss.MinMaxScaler()}),
        ss.GroupScaler(ss.StandardScaler(), by="pollster"),
        ss.Normalizer().freeze(),
    ],
)
@pytest.mark.thorough
def test_rivers_own_checks(scaler):
    checks.check_estimator(scaler)


@each("name", ["StandardScaler", "MaxAbsScaler", "MinMaxScaler"])
def test_the_outputs_are_rivers(name):
    ours, theirs = getattr(ss, name)(), getattr(preprocessing, name)()
    for x, _ in STREAM:
        ours.learn_one(x)
        theirs.learn_one(x)
        assert ours.transform_one(x) == pytest.approx(theirs.transform_one(x), abs=1e-9)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (preprocessing.StandardScaler(window_size=40), ss.StandardScaler(window_size=40)),
        (preprocessing.MinMaxScaler(window_size=40), ss.MinMaxScaler(window_size=40)),
        (
            preprocessing.AdaptiveStandardScaler(fading_factor=0.1),
            ss.StandardScaler(half_life=-1 / math.log2(1 - 0.1)),
        ),
    ],
)
def test_the_docs_map_of_parameters(theirs, ours):
    last, _ = STREAM[-1]
    assert trained(ours).transform_one(last) == pytest.approx(trained(theirs).transform_one(last))


@pytest.mark.parametrize(("order", "norm"), [(1, "l1"), (2, "l2"), (math.inf, "max")])
def test_the_docs_map_of_norms(order, norm):
    record = {"a": 3, "b": -4}
    answer = preprocessing.Normalizer(order=order).transform_one(record)
    assert ss.Normalizer(norm=norm).transform_one(record) == pytest.approx(answer)


def test_progressive_validation_scores_as_with_rivers_scaler():
    assert accuracy(ss.StandardScaler()) == accuracy(preprocessing.StandardScaler())


@each("kind", ["robust", "quantile-normal", "yeo-johnson"])
def test_a_pipeline_learns_around_a_learning_or_a_frozen_scaler(kind):
    scaler = KINDS[kind]()
    assert accuracy(scaler) > 0.8
    assert scaler.snapshot().id == trained(KINDS[kind]()).snapshot().id
    frozen = scaler.freeze()
    before = frozen.snapshot().id
    assert accuracy(frozen) > 0.8
    assert frozen.snapshot().id == before


def test_a_pipeline_sees_a_merge_made_after_it_was_built():
    scaler = ss.MaxAbsScaler()
    pipeline = compose.Select("x") | scaler
    pipeline.learn_one({"x": 2})
    scaler.merge(learned(ss.MaxAbsScaler(), [8]))
    for user in (pipeline, pickle.loads(pickle.dumps(pipeline)), copy.deepcopy(pipeline)):
        assert scaled(user, [2]) == [0.25]
    assert scaled(learned(copy.deepcopy(pipeline), [16]), [2]) == [0.125]
    assert scaled(pipeline, [2]) == [0.25]


def test_plus_is_a_union():
    frozen = learned(ss.MaxAbsScaler(), [8], "b").freeze()
    union = (compose.Select("a") | ss.MaxAbsScaler()) + (compose.Select("b") | frozen)
    union.learn_one({"a": 4, "b": 100})
    assert union.transform_one({"a": 2, "b": 2}) == {"a": 0.5, "b": 0.25}
    assert isinstance(frozen + ss.MaxAbsScaler(), compose.TransformerUnion)


def test_a_pipeline_of_mini_batches():
    frame, labels = pd.DataFrame([x for x, _ in STREAM]), pd.Series([y for _, y in STREAM])
    shares = []
    for scaler in (ss.StandardScaler(), preprocessing.StandardScaler()):
        model = scaler | linear_model.LogisticRegression()
        model.learn_many(frame, labels)
        shares.append(model.predict_proba_many(frame))
    pd.testing.assert_frame_equal(*shares, atol=1e-6)


def test_a_pipeline_hands_on_the_time():
    scaler = ss.MaxAbsScaler(window_size=pd.Timedelta("1min"))
    model = scaler | linear_model.LinearRegression()
    model.learn_one({"x": 100}, 1, t=0)
    model.learn_one({"x": 4}, 1, t=1000)
    assert scaled(scaler, [1]) == [0.25]


@each(
    "scaler",
    [
        ss.StandardScaler(clip=2),
        ss.ColumnScaler({"x": ss.StandardScaler(clip=2)}, keep_raw=True),
        ss.GroupScaler(ss.ColumnScaler({"x": ss.RobustScaler()}), by="key", min_count=3),
    ],
)
def test_a_clone_is_unlearned_and_a_frozen_clone_keeps_its_mappings(scaler):
    unlearned, scaler = scaler.snapshot().id, learned(scaler.clone(), [1, 3])
    scaler.learn_one({"key": "a"})
    assert scaler.clone().snapshot().id == unlearned
    assert (scaler | linear_model.LinearRegression()).clone()[0].snapshot().id == unlearned
    assert scaler.clone(include_attributes=True).snapshot().id == scaler.snapshot().id
    frozen = scaler.freeze()
    for twin in (frozen.clone(), (frozen | linear_model.LinearRegression()).clone()[0]):
        assert (scaled(twin, [3]), twin.id) == ([1], frozen.id)


def test_a_clone_takes_new_parameters():
    assert ss.StandardScaler(clip=2).clone({"with_mean": False}).config() == (
        ss.StandardScaler(clip=2, with_mean=False).config()
    )
    grouped = ss.GroupScaler(ss.StandardScaler(), by="key")
    assert grouped.clone({"scaler": (ss.StandardScaler, {"clip": 3})}).scaler.clip == 3
