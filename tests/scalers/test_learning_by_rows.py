"""`learn_rows` takes whole runs of a column at a time, and still gives the bits of `learn_one`."""

import gc
import tracemalloc
from datetime import timedelta
from functools import partial

import numpy as np
import pytest

import stream_scale as ss
from tests.support.scalers import KINDS, bits, each, reloaded

ROWS = 9000
SCALERS = {
    "standard": ss.StandardScaler,
    "minmax": ss.MinMaxScaler,
    "bounds": partial(ss.MinMaxScaler, bounds=(0, 3)),
    "maxabs": ss.MaxAbsScaler,
    "profile": ss.Profile,
    "robust": ss.RobustScaler,
    "quantile": ss.QuantileTransformer,
    "half-life": partial(ss.StandardScaler, half_life=40),
    "window of 1": partial(ss.StandardScaler, window_size=1),
    "window of 32": partial(ss.MaxAbsScaler, window_size=32),
    "window of 1,000": partial(ss.StandardScaler, window_size=1000),
    "panes": partial(ss.RobustScaler, window_size=1003),
    "timed": partial(ss.StandardScaler, window_size=timedelta(seconds=3001)),
    "timed minmax": partial(ss.MinMaxScaler, window_size=timedelta(seconds=90)),
    "timed robust": partial(ss.RobustScaler, window_size=timedelta(seconds=3001)),
}


def awkward_columns():
    rng, rows = np.random.default_rng(0), np.arange(ROWS)
    plain = rng.lognormal(size=ROWS)
    columns = [
        plain,
        np.where(rng.random(ROWS) < 0.3, np.nan, plain + 1e9),
        np.where(rng.random(ROWS) < 0.99, np.inf, plain),
        np.where(rows // 1100 % 2, plain, np.nan),
        np.where(rows == 5003, 8.0, 3.0),
        plain * 10.0 ** rng.choice([-200, 0, 200], ROWS // 500).repeat(500),
    ]
    return np.column_stack(columns), rows + rng.normal(size=ROWS) * 20 * (rows > 6000)


@each("name", SCALERS)
@pytest.mark.thorough
def test_any_cut_and_layout_gives_the_bits_of_records(name, monkeypatch):
    data, times = awkward_columns()
    by_record, answer = SCALERS[name](), []
    for row, time in zip(data.tolist(), times.tolist(), strict=True):
        by_record.learn_one(record := dict(enumerate(row)), t=time)
        if name != "profile":
            answer += by_record.transform_one(record).values()
    for cuts, order in [([], "C"), ([], "F"), ([1, 2, 255, 1000, 4095, 4097, 5003, 5004], "C")]:
        scaling, unread, outputs = SCALERS[name](), SCALERS[name](), []
        for rows in np.split(np.arange(ROWS), cuts):
            part = np.asarray(data[rows], order=order)
            outputs.append(scaling.learn_rows(part, times[rows], transform=True))
            unread.learn_rows(part, times[rows])
            scaling = reloaded(scaling).restore() if len(rows) > 100 else scaling
        assert name == "profile" or bits(np.vstack(outputs)) == bits(answer)
        assert scaling.snapshot().id == unread.snapshot().id == by_record.snapshot().id


@each("name", ["standard", "quantile", "window of 1,000", "panes"])
@each("grouped", [False, True])
def test_threads_do_not_change_the_bits(name, grouped, monkeypatch):
    rng, results = np.random.default_rng(0), set()
    data = np.column_stack([rng.integers(7, size=40_000), rng.normal(size=(40_000, 5))])
    for threads in ("1", "3"):
        monkeypatch.setenv("STREAM_SCALE_THREADS", threads)
        scaler = ss.GroupScaler(SCALERS[name](), by=0) if grouped else SCALERS[name]()
        scaler.learn_rows(data)
        outputs = scaler.transform_many(data), scaler.learn_rows(data[:20_000], transform=True)
        results.add((scaler.snapshot().id, *(output.tobytes() for output in outputs)))
    assert len(results) == 1


@each("name", ["standard", "half-life", "window of 32", "panes"])
def test_groups_learn_a_batch_as_they_would_its_records(name):
    data = awkward_columns()[0][:1500]
    data[:, 0] = np.random.default_rng(0).integers(5, size=1500)
    by_record, by_rows = (ss.GroupScaler(SCALERS[name](), by=0) for _ in range(2))
    for row in data.tolist():
        by_record.learn_one(dict(enumerate(row)))
    for part in np.split(data, [3, 800]):
        by_rows.learn_rows(part)
    assert by_rows.snapshot().id == by_record.snapshot().id


def bytes_held(scaler, records):
    tracemalloc.start()
    try:
        for record in records:
            scaler.learn_one(record)
            scaler.transform_one(record)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
class TestMemoryFollowsTheData:
    def test_new_names_under_a_long_window(self):
        scaler = ss.StandardScaler(window_size=100_000)
        assert bytes_held(scaler, ({f"f{n}": 1.0} for n in range(10_000))) < 20e6
        assert len(scaler.snapshot().to_bytes()) < 4e6

    def test_groups_with_a_feature_each(self):
        scaler = ss.GroupScaler(ss.StandardScaler(), by="key", min_count=1)
        assert bytes_held(scaler, ({"key": n, f"f{n}": 1.0} for n in range(20_000))) < 40e6
        for key in (0, 19_999):
            scaler.learn_one({"key": key, "f19999": 3.0 if key else 7.0})
        twin = scaler.clone()
        twin.merge(reloaded(scaler).restore())
        assert twin.transform_one({"key": 19_999, "f19999": 4.0})["f19999"] == pytest.approx(2)

    def test_a_full_window_takes_about_10_bytes_a_record(self):
        records = ({"x": float(n)} for n in range(70_000))
        assert bytes_held(ss.StandardScaler(window_size=30_000), records) < 11 * 30_000


@each("dtype", [np.float64, np.float32])
@each("template", [ss.PowerTransformer(), ss.ColumnScaler({0: ss.MaxAbsScaler()}, fill="median")])
def test_one_long_column_is_sorted_on_threads_with_the_same_bits(template, dtype, monkeypatch):
    values, ids = np.random.default_rng(0).lognormal(size=300_123).astype(dtype), set()
    values[40_000:40_100] = [np.nan, np.inf, -np.inf, -0.0] * 25
    for threads in ("1", "3"):
        monkeypatch.setenv("STREAM_SCALE_THREADS", threads)
        scaler = template.clone()
        scaler.learn_many(values[:77])
        scaler.learn_many(values[77:])
        ids.add(scaler.snapshot().id)
    assert len(ids) == 1


@each("name", ["robust", "quantile"])
def test_a_refit_does_not_depend_on_when_it_is_asked_for(name):
    # After a shift, the settled values do not fold into the centroids from before it.
    values = np.random.default_rng(0).normal(size=7000).round(3) + 9 * (np.arange(7000) > 4096)
    asked, unasked = SCALERS[name](), SCALERS[name]()
    asked.learn_rows(values, transform=True)
    unasked.learn_rows(values)
    assert bits(asked.transform_many(values)) == bits(unasked.transform_many(values))


@each("window_size", [None, 1003])
def test_a_digests_mapping_lags_by_at_most_an_eighth(window_size):
    """On a rising stream, the greatest value that the mapping knows is the last that it took in."""
    scaler = ss.QuantileTransformer(window_size=window_size)
    for count in range(1, 10_000):
        scaler.learn_one({"x": count})
        known = scaler.inverse_transform_one({"x": 1.0})["x"]
        held = min(known, 9 / 8 * (window_size or known))
        assert count - known <= (held / 8 if count > 256 else 0)


@each("rises", [False, True])
@each(("kind", "lag"), [("robust", 1 / 8), ("quantile", 1 / 4), ("yeo-johnson", 1 / 2)])
def test_a_refit_waits_longer_only_while_no_value_is_a_new_extreme(kind, lag, rises):
    rng = np.random.default_rng(0)
    values = np.arange(3000.0) if rises else np.append([0, 1], rng.random(3000))
    scaler, last, known = KINDS[kind](), None, 0
    for count, value in enumerate(values.tolist(), 1):
        scaler.learn_one({"x": value})
        scaler = reloaded(scaler).restore() if count % 700 == 0 else scaler
        if (output := scaler.transform_one({"x": 0.5})) != last:
            last, known = output, count
        assert count - known <= known * (1 / 8 if rises else lag) + 3
    unread = KINDS[kind]()
    unread.learn_rows(values, columns=["x"])
    assert unread.snapshot().id == scaler.snapshot().id


@each("width", [2, 5, 16, 37, 150])
@each("kinds", [["standard"], ["maxabs"], ["quantile-normal"], ["yeo-johnson"], list(KINDS)])
def test_the_features_of_a_wide_record_get_the_bits_that_each_would_alone(kinds, width):
    rng = np.random.default_rng(width)
    rows = rng.lognormal(size=(40, width)).round(1) + 0.1
    rows[rng.random(rows.shape) < 0.1] = np.nan
    rows -= "box-cox" not in kinds
    alone = [KINDS[kinds[column // 3 % len(kinds)]]() for column in range(width)]
    scaler = alone[0].clone() if len(kinds) == 1 else ss.ColumnScaler(dict(enumerate(alone)))
    outputs = []
    for row in rows.tolist():
        scaler.learn_one(record := {"note": "n"} | dict(enumerate(row)))
        outputs.append(list(scaler.transform_one(record).values())[1:])
    answer = [each.learn_rows(rows[:, at], transform=True) for at, each in enumerate(alone)]
    assert bits(outputs) == bits(np.column_stack(answer))


@each("forgetting", [{"window_size": 7}, {"window_size": timedelta(seconds=9)}, {"half_life": 4}])
def test_a_wide_record_gets_the_bits_of_its_row_in_a_scaler_that_forgets(forgetting):
    rows = np.random.default_rng(0).normal(size=(60, 6))
    times = np.arange(60.0) + 500 * (np.arange(60) == 40)
    scaler, outputs = ss.StandardScaler(**forgetting), []
    for row, time in zip(rows.tolist(), times.tolist(), strict=True):
        scaler.learn_one(record := dict(enumerate(row)), t=time)
        outputs.append(list(scaler.transform_one(record).values()))
    assert bits(outputs) == bits(scaler.clone().learn_rows(rows, times, transform=True))
