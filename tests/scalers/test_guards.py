"""Subclasses and threads cannot make a scaler wrong."""

import gc
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import stream_scale as ss
from stream_scale.scalers.core import outputs
from tests.support.scalers import each, learned, scaled


class Logarithmic(ss.StandardScaler):
    def transform_one(self, x):
        return super().transform_one({name: np.log(value) for name, value in x.items()})


class Clipped(ss.StandardScaler):
    def __init__(self):
        super().__init__(clip=1)


@each(
    "use",
    [
        lambda scaler: scaler.freeze(),
        lambda scaler: scaler.snapshot(),
        lambda scaler: ss.ColumnScaler({"x": scaler}),
        lambda scaler: ss.GroupScaler(scaler, by="key"),
    ],
)
def test_a_subclass_with_its_own_behaviour_is_refused_where_that_would_be_lost(use):
    with pytest.raises(ss.ConfigError, match="Logarithmic has its own transform_one"):
        use(Logarithmic())


def test_such_a_subclass_still_pickles_and_merges():
    scaler = pickle.loads(pickle.dumps(learned(Logarithmic(), [-1])))
    scaler.merge(learned(Logarithmic(), [1]))
    assert scaled(scaler, [1]) == [0]


def test_a_subclass_that_only_sets_parameters_freezes():
    assert scaled(learned(Clipped(), [0, 2]).freeze(), [9]) == [1]


@pytest.fixture
def restless_threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@each("make", [ss.QuantileTransformer, lambda: ss.GroupScaler(ss.RobustScaler(), by=1)])
def test_threads_take_turns_in_every_method(make, restless_threads):
    rng, scaler = np.random.default_rng(0), make()
    batch = np.column_stack([rng.normal(size=5000), rng.integers(5, size=5000)])
    other = make()
    other.learn_many(batch)

    def work(_):
        for _ in range(5):
            scaler.learn_many(batch)
            scaler.learn_rows(batch[:100], transform=True)
            scaler.learn_one({0: 0.5, 1: 1})
            scaler.merge(other)
            assert np.isfinite(scaler.transform_many(batch)).all()
            assert scaler.snapshot().restore().describe()[0]["missing"] == 0

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert scaler.records == scaler.describe()[0]["count"] == 20 * 10_101


def test_two_scalers_may_merge_each_other_at_once(restless_threads):
    first, second = learned(ss.MaxAbsScaler(), [1]), learned(ss.MaxAbsScaler(), [2])
    with ThreadPoolExecutor(2) as pool:
        pairs = [(first, second), (second, first)] * 15
        list(pool.map(lambda pair: pair[0].merge(pair[1]), pairs, timeout=60))
    assert scaled(first, [1]) == scaled(second, [1]) == [0.5]


def test_this_interpreter_shows_who_holds_a_float():
    """Otherwise outputs would be right, and slower."""
    assert outputs.count_when_unshared() > 0


def test_a_scaler_that_was_never_initialised_is_refused():
    hollow = ss.StandardScaler.__new__(ss.StandardScaler)
    for method in (hollow.learn_one, hollow.transform_one, hollow.inverse_transform_one):
        with pytest.raises(TypeError, match="__init__"):
            method({"x": 1})


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_every_pickle_protocol(protocol):
    scaler = ss.MaxAbsScaler()
    scaler.learn_one({"x": 4})
    for user in (scaler, scaler.freeze()):
        assert pickle.loads(pickle.dumps(user, protocol)).transform_one({"x": 1}) == {"x": 0.25}


@pytest.mark.parametrize("enabled", [False, True])
def test_snapshots_leave_the_cycle_collector_as_they_found_it(enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        data = ss.MaxAbsScaler().snapshot().to_bytes()
        with pytest.raises(ss.SnapshotError):
            ss.Snapshot.from_bytes(data.replace(b'"clip":false', b'"clip":true'))
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
