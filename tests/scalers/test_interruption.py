"""A batch or a merge that is interrupted is learned whole, or not at all."""

import contextlib
import itertools
import signal
import sys
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
import scipy.sparse

import stream_scale as ss
from stream_scale.scalers.checkpoint import Checkpointer, restore_parts
from tests.support.scalers import bits, each

pytestmark = pytest.mark.thorough


def every_feature():
    return ss.ColumnScaler(
        {
            "a": ss.StandardScaler(half_life=50),
            "b": ss.MinMaxScaler(window_size=70),
            "c": ss.RobustScaler(window_size=900),
            "d": ss.StandardScaler(window_size=timedelta(seconds=500)),
            "[e-z]": ss.QuantileTransformer(),
        }
    )


SCALERS = {
    "standard": ss.StandardScaler,
    "profile": ss.Profile,
    "robust": ss.RobustScaler,
    "window": lambda: ss.StandardScaler(window_size=300),
    "forgetting": every_feature,
    "groups": lambda: ss.GroupScaler(ss.RobustScaler(), by="key", min_count=2),
    "evicting": lambda: ss.GroupScaler(ss.RobustScaler(), by="key", max_groups=8),
    "forgetting groups": lambda: ss.GroupScaler(every_feature(), by="key", max_groups=8),
}


def batch(rows, names, keys, start):
    rng = np.random.default_rng(rows)
    frame = pl.DataFrame(rng.normal(size=(rows, len(names))), list(names), orient="row")
    labels = pl.Series(np.sort(rng.choice(keys, rows))).cast(pl.String)
    times = start + np.arange(rows) + 9000.0 * (np.arange(rows) % 1000 == 500)
    return frame.with_columns(key=labels), times


def started(name):
    scaler = SCALERS[name]()
    scaler.learn_rows(*batch(700, "abcde", range(8), 0))
    return scaler


def change_for(name, method):
    frame, times = batch(4500, "abcdef", range(5, 12), 700)
    if method != "merge":
        return lambda scaler: getattr(scaler, method)(frame, times)
    other = SCALERS[name]()
    other.learn_many(frame)
    return lambda scaler: scaler.merge(other)


@contextlib.contextmanager
def memory_for(arrays):
    """Let NumPy make this many arrays for compiled code, and then fail."""
    real, left = np.empty, iter(range(arrays))

    def empty(*arguments, **options):
        if next(left, None) is None:
            raise MemoryError
        return real(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(np, "empty", empty)
        yield


@each(
    ("name", "method"),
    [(name, method) for name in SCALERS for method in ("learn_many", "learn_rows")]
    + [(name, "merge") for name in ("profile", "robust", "groups", "evicting")],
)
def test_running_out_of_memory_changes_nothing(name, method):
    scaler, undisturbed, change = started(name), started(name), change_for(name, method)
    checkpointer = Checkpointer(scaler)
    parts, before, tally = checkpointer.changes(), scaler.snapshot().id, scaler.tally
    arrays = 0
    while True:
        with contextlib.suppress(MemoryError), memory_for(arrays):
            change(scaler)
        if scaler.records > 700:
            break
        assert (scaler.snapshot().id, scaler.tally) == (before, tally)
        arrays += 1 + arrays // 2
    assert arrays > 0
    change(undisturbed)
    assert scaler.snapshot().id == undisturbed.snapshot().id
    parts = {part: data for part, data in (parts | checkpointer.changes()).items() if data}
    assert restore_parts(parts).snapshot().id == undisturbed.snapshot().id
    frame, times = batch(300, "abcdef", range(12), 5200)
    outputs = [user.learn_rows(frame, times, transform=True) for user in (scaler, undisturbed)]
    assert bits(outputs[0].drop("key")) == bits(outputs[1].drop("key"))


def test_a_sparse_batch_is_all_or_nothing():
    matrix, scaler = scipy.sparse.random_array((9000, 6), density=0.5, rng=0), ss.RobustScaler()
    with pytest.raises(MemoryError), memory_for(3):
        scaler.learn_many(matrix)
    assert scaler.snapshot().id == ss.RobustScaler().snapshot().id


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
@each("method", ["learn_many", "learn_rows"])
@each("make", [ss.StandardScaler, ss.QuantileTransformer])
def test_ctrl_c_among_threads_leaves_all_or_nothing(make, method, monkeypatch):
    monkeypatch.setenv("STREAM_SCALE_THREADS", "3")
    data, whole = np.random.default_rng(0).normal(size=(300_000, 8)), make()
    getattr(whole, method)(data)
    earlier = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for delay in (0.0001, 0.001, 0.004, 0.008):
            scaler = make()
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, delay)
                getattr(scaler, method)(data)
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            except KeyboardInterrupt:
                assert scaler.snapshot().id in (whole.snapshot().id, make().snapshot().id)
            else:
                assert scaler.snapshot().id == whole.snapshot().id
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)


@each("method", ["learn_many", "learn_rows"])
@each("learned", [0, 100, 6000])
def test_a_profile_that_is_interrupted_anywhere_keeps_its_history_in_step(method, learned):
    def rows(count, names, keys, start):
        frame, times = batch(count, names, keys, start)
        shuffled = np.random.default_rng(0).permuted(times[:200])  # Back into earlier panes.
        codes = pl.Series(np.arange(count) % len(keys) * 40 + np.arange(count) % 40)
        return frame.with_columns(code=codes), np.append(shuffled - 900, times[200:]) * 30

    def fresh():
        profile = ss.Profile(["[a-f]"], watch=["key", "code"], segment=["key"])
        profile.learn_many(*rows(learned, "abc", range(4), 0))
        return profile

    def strike_at(step):
        steps = itertools.count()

        def trace(frame, event, _):
            if "stream_scale" in frame.f_code.co_filename and next(steps) == step:
                raise KeyboardInterrupt

        return trace

    more, profile, undisturbed = rows(3000, "abcf", range(2, 20), learned), fresh(), fresh()
    before, step = profile.snapshot().to_bytes(), 0
    while profile.records == learned:
        assert profile.snapshot().to_bytes() == before
        sys.settrace(strike_at(step := step + 1 + step // 3))
        with contextlib.suppress(KeyboardInterrupt):
            getattr(profile, method)(*more)
        sys.settrace(None)
    assert step > 100
    getattr(undisturbed, method)(*more)
    assert profile.snapshot().to_bytes() == undisturbed.snapshot().to_bytes()
