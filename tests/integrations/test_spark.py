import os
import re
import shutil
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.errors import PythonException
from pyspark.sql import functions
from scipy import stats
from sklearn import preprocessing

import stream_scale as ss
from stream_scale.spark import fit, transform
from stream_scale.spark.partitions import BRANCHES
from tests.support import sql_checks
from tests.support.databases import on_spark
from tests.support.exports import case, fitted, samples
from tests.support.scalers import KINDS, bits, each, learned
from tests.support.spark import cluster

pytestmark = pytest.mark.spark
ROWS = 20_000
EVERY_KIND = ss.ColumnScaler({kind: make() for kind, make in KINDS.items()})


@pytest.fixture(scope="module")
def spark():
    if not shutil.which("java"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install Java 17 to run Spark")
    with cluster(**{"spark.sql.execution.arrow.maxRecordsPerBatch": 700}) as session:
        yield session


@pytest.fixture(scope="module")
def table():
    rng, start = np.random.default_rng(0), datetime(2026, 1, 1, tzinfo=UTC)
    columns = {"id": np.arange(ROWS), "key": rng.choice(["a", "b", None], ROWS).tolist()}
    columns["at"] = [start + timedelta(seconds=second) for second in range(ROWS)]
    for kind in KINDS:
        values = np.where(rng.random(ROWS) < 0.01, np.nan, rng.lognormal(size=ROWS))
        columns[kind] = pa.array(values, mask=rng.random(ROWS) < 0.01)
    return pa.table(columns)


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("history")
    for start in range(0, ROWS, ROWS // 4):
        pq.write_table(table.slice(start, ROWS // 4), path / f"{start}.parquet")
    return str(path)


@pytest.fixture(scope="module")
def history(spark, folder):
    return spark.read.parquet(folder)


@pytest.fixture(scope="module")
def snapshot(history):
    return fit(history, EVERY_KIND)


def assert_same_bits(got, answer):
    got = got.sort_by("id")
    assert got.column_names == answer.column_names
    for name in got.column_names:
        if name in KINDS:
            assert bits(got[name].to_pylist()) == bits(answer[name].to_pylist())
            assert got[name].is_null().equals(answer[name].is_null())
        else:
            assert got[name].to_pylist() == answer[name].to_pylist()


def test_a_fit_agrees_with_scikit_learn_and_exact_ranks(snapshot, table):
    outputs = snapshot.freeze().transform_many(table)
    for kind, theirs, tolerance in [
        ("standard", preprocessing.StandardScaler(), 1e-9),
        ("minmax", preprocessing.MinMaxScaler(), 1e-9),
        ("maxabs", preprocessing.MaxAbsScaler(), 1e-9),
        ("robust", preprocessing.RobustScaler(), 0.01),
        ("yeo-johnson", preprocessing.PowerTransformer(), 0.01),
    ]:
        answer = theirs.fit_transform(table[kind].to_numpy()[:, None])[:, 0]
        np.testing.assert_allclose(outputs[kind], answer, tolerance, tolerance)
    values = table["quantile"].to_numpy()
    ranks = (stats.rankdata(values, nan_policy="omit") - 0.5) / np.isfinite(values).sum()
    np.testing.assert_allclose(outputs["quantile"], ranks, atol=0.003)
    assert snapshot.profile()["quantile"].missing == np.isnan(values).sum()
    assert (snapshot.metadata["records"], EVERY_KIND.records) == (ROWS, 0)


def test_the_same_frame_gives_the_same_snapshot_with_a_history_beside_it(snapshot, history):
    gaps = history.withColumn("at", functions.when(history.id % 100 > 0, history["at"]))
    timed = fit(gaps, EVERY_KIND, time_field="At", watch=["key"])
    assert timed.id == snapshot.id
    notes = [ss.DriftMonitor(each, timedelta(minutes=5)).note for each in (timed, snapshot)]
    assert list(map(bool, notes)) == [False, True]
    assert timed.profile().selection.watched == ("key",)
    for options in {"time_field": "absent"}, {"watch": ["absent"]}, {"segment": ["absent"]}:
        with pytest.raises(ss.ConfigError, match="'absent' is no column"):
            fit(history, EVERY_KIND, **options)


def test_more_partitions_than_branches_and_some_empty(spark):
    numbers = spark.range(0, 400, numPartitions=BRANCHES + 4).where("id >= 30")
    row = fit(numbers, ss.StandardScaler(), profile=False).describe()["id"]
    assert (row["count"], row["mean"]) == (370, pytest.approx(214.5))
    assert row["std"] == pytest.approx(np.arange(30, 400).std())


def test_a_batch_gets_the_bits_of_records(snapshot, history, table):
    frozen = snapshot.freeze()
    answer = pa.Table.from_pylist([frozen.transform_one(row) for row in table.to_pylist()])
    assert_same_bits(transform(history, frozen).toArrow(), answer)


def test_a_stream_gets_the_same_bits_and_keeps_its_watermark(
    spark, snapshot, history, folder, table, tmp_path
):
    source = spark.readStream.schema(history.schema).option("maxFilesPerTrigger", 2).parquet(folder)
    scaled = transform(source.withWatermark("at", "1 day"), snapshot.freeze())
    once = scaled.dropDuplicatesWithinWatermark(["id"])  # Refused without a watermark.
    writer = once.writeStream.option("checkpointLocation", str(tmp_path / "checkpoint"))
    writer.trigger(availableNow=True).start(str(tmp_path / "out"), "parquet").awaitTermination()
    got = spark.read.parquet(str(tmp_path / "out")).toArrow()
    assert_same_bits(got, snapshot.freeze().transform_many(table))
    with pytest.raises(ss.ConfigError, match=r"spark\.read"):
        fit(source, EVERY_KIND)


def test_affine_scalers_run_inside_spark_with_the_same_bits(spark):
    scalers = {
        "plain": (ss.StandardScaler(), [0.1, 0.7, 3]),
        "clipped": (ss.RobustScaler(clip=2), [0.1, 0.7, 3]),
        "ranged": (ss.MinMaxScaler(feature_range=(-0.3, 0.1), clip=True), [0, 49]),
        "huge": (ss.MinMaxScaler(), [-1e308, 1e308]),
        "tiny": (ss.MaxAbsScaler(), [3e-320]),
        "constant": (ss.StandardScaler(), [5]),
        "single": (ss.StandardScaler(), [0.1, 0.7, 3]),
    }
    scaler = ss.ColumnScaler({name: template for name, (template, _) in scalers.items()})
    for name, (_, values) in scalers.items():
        learned(scaler, values, name)
    rng = np.random.default_rng(0)
    probes = [None, np.nan, np.inf, -np.inf, 0.0, -0.0, 49.0, 5e-324, -1.79e308, 1.79e308]
    probes += [*rng.normal(size=500), *rng.normal(size=500) * 10 ** rng.uniform(-320, 300, 500)]
    columns = dict.fromkeys(scalers, pa.array(probes))
    table = pa.table(columns | {"single": pa.array(probes, pa.float32())})
    scaled = transform(spark.createDataFrame(table), scaler.freeze())
    got, answer = scaled.toArrow(), scaler.transform_many(table)
    for name in scalers:
        assert bits(got[name].to_pylist()) == bits(answer[name].to_pylist())
        assert (got[name].type, got[name].null_count) == (table[name].type, 1)
    assert "stream_scale(" not in scaled._jdf.queryExecution().toString()


def test_groups(history, table):
    scaler = ss.GroupScaler(ss.ColumnScaler({"minmax": ss.MinMaxScaler()}), by="key")
    frozen = fit(history, scaler, profile=False).freeze()
    scaler.learn_many(table)
    assert_same_bits(transform(history, frozen).toArrow(), scaler.transform_many(table))


@each("kind", ["maxabs", "quantile"])
def test_every_type_of_number_nested_fields_and_odd_names(spark, kind):
    schema = (
        "`a.b` float, `s``` short, `s d` decimal(30, 20), sb boolean, stext string, "
        "tags array<int>, deep struct<unit: string, inner: struct<x: long, y: long>>"
    )
    rows = [
        (1.0, 7, Decimal("0.1"), True, "00123", [1], ("m", (3, 5))),
        (4.0, None, None, None, None, None, None),
        (None, 3, Decimal("0.30000000000000000001"), False, "é", [], ("s", (7, None))),
    ]
    frame = spark.createDataFrame(rows, schema)
    patterns = dict.fromkeys(["a.b", "s*", "deep.inner.x"], KINDS[kind]())
    frozen = fit(frame, ss.ColumnScaler(patterns, keep_raw=True)).freeze()
    assert frozen.features == ["a.b", "deep.inner.x", "s d", "s`", "sb"]
    scaled = transform(frame, frozen)
    assert [row.asDict(recursive=True) for row in scaled.collect()] == [
        frozen.transform_one(row.asDict(recursive=True)) for row in frame.collect()
    ]
    assert [dtype for _, dtype in scaled.dtypes[:5]] == ["float", *["double"] * 3, "string"]


def assert_as_records(frame, frozen):
    assert [row.asDict(recursive=True) for row in transform(frame, frozen).collect()] == [
        frozen.transform_one(row.asDict(recursive=True)) for row in frame.collect()
    ]


def fitted_as_records(frame, scaler):
    frozen = fit(frame, scaler, profile=False).freeze()
    twin = scaler.clone()
    for row in frame.collect():
        twin.learn_one(row.asDict(recursive=True))
    assert (frozen.order, frozen.describe()) == (twin.freeze().order, twin.freeze().describe())
    return frozen


def test_hundreds_of_fields_in_a_struct(spark):
    values = {f"{name}{place}": [1.0, 5.0 + place] for name in "ab" for place in range(200)}
    members = pa.table(values | {"note": ["x", "y"]}).to_struct_array().combine_chunks()
    frame = spark.createDataFrame(pa.table({"s": members})).coalesce(1)
    scaler = ss.ColumnScaler({"s.a*": ss.MaxAbsScaler(), "s.b*": ss.QuantileTransformer()})
    assert_as_records(frame, fitted_as_records(frame, scaler))


def test_names_nests_maps_and_keys_mean_what_they_do_in_records(spark):
    schema = (
        "Day timestamp, line double, loadMs long, load_ms long, Income long, "
        "cpu struct<core: struct<heat: long>, model: string>, disks map<string, long>"
    )
    noon = datetime(2026, 3, 1, 12, tzinfo=UTC)
    rows = [
        (noon, 7.0, 4, None, 10, ((3,), "m"), {"a": 1, "b": 8}),
        (noon, 8.0, None, 16, 40, ((6,), None), {"a": 4}),
        (None, 7.0, None, 2, 20, None, None),
    ]
    frame = spark.createDataFrame(rows, schema).coalesce(1)
    columns = dict.fromkeys(["load_ms", "income", "cpu.*", "disks.*"], ss.MaxAbsScaler())
    scaler = ss.GroupScaler(ss.ColumnScaler(columns), by=["day", "line"], min_count=1)
    frozen = fit(frame, scaler, profile=False).freeze()
    assert frozen.order == ["load_ms", "income", "cpu.core.heat", "disks.a", "disks.b"]
    record = {"day": "2026-03-01T13:00:00+01:00", "line": 7, "income": 5}
    assert frozen.transform_one(record)["income"] == 0.5
    assert transform(frame, frozen).toArrow().equals(frozen.transform_many(frame.toArrow()))
    del columns["disks.*"]
    assert_as_records(frame, fitted_as_records(frame, ss.ColumnScaler(columns)))


def test_lists(spark):
    rows = [([3.0, 4.0], [1, 10]), ([0.0, 2.0], [4, None]), (None, None)]
    frame = spark.createDataFrame(rows, "emb array<double>, pair array<int>").coalesce(1)
    scaler = ss.ColumnScaler({"emb": ss.Normalizer(), "pair": ss.MaxAbsScaler()}, keep_raw=True)
    frozen = fitted_as_records(frame, scaler)
    assert transform(frame, frozen).first()[:2] == ([0.6, 0.8], [0.25, 1])
    assert_as_records(frame, frozen)


def test_fill_winsorize_and_a_fixed_lambda(history, table):
    columns = {
        "standard": ss.StandardScaler(winsorize=(5, 95)),
        "minmax": ss.MinMaxScaler(winsorize=(0, 90)),
        "box-cox": ss.PowerTransformer(lmbda=0, clip=2),
    }
    frozen = fit(history, ss.ColumnScaler(columns, fill="median"), profile=False).freeze()
    got = transform(history, frozen).toArrow()
    assert_same_bits(got, frozen.transform_many(table))
    values = table["minmax"].to_numpy()
    low, median, high = np.nanpercentile(values, [0, 50, 90])
    answer = (np.nan_to_num(values, nan=median).clip(low, high) - low) / (high - low)
    np.testing.assert_allclose(got.sort_by("id")["minmax"], answer, atol=0.01)


@each("kind", ["maxabs", "quantile"])
def test_a_fill_makes_the_columns_and_structs_that_are_absent(spark, kind):
    scaler = ss.ColumnScaler(dict.fromkeys(["x", "s.y", "s.z", "t.w"], KINDS[kind]()), fill=1)
    scaler.learn_one({"x": 2, "s": {"y": 4, "z": 8}, "t": {"w": 10}})
    frame = spark.createDataFrame([((2.0, "a"),), (None,)], "s struct<y: double, note: string>")
    got = transform(frame.coalesce(1), scaler.freeze()).toArrow()
    assert got.to_pylist() == scaler.freeze().transform_many(frame.toArrow()).to_pylist()
    assert got.flatten().drop_columns("s.note").to_pandas().notna().sum().tolist() == [2] * 4


class TestExportedSql:
    @pytest.fixture
    def engine(self, spark):
        return "spark", partial(on_spark, spark)

    def test_every_kind(self, engine):
        data = {"tied": samples(40)["tied"]}
        sql_checks.check(engine, *fitted({kind: make() for kind, make in KINDS.items()}, data))

    @each("name", ["large digests", "norms", "fill"])
    def test_more(self, engine, name):
        sql_checks.check(engine, *case(name))

    def test_names_and_groups(self, engine):
        sql_checks.check_names(engine)
        sql_checks.check_keys(engine)
        sql_checks.check_groups(engine)


def test_a_feature_that_was_never_learned(spark):
    frame = spark.range(1, 2, numPartitions=1).withColumn("x", functions.lit(1))
    scaler = learned(ss.MaxAbsScaler(), [4])
    assert transform(frame, scaler.freeze(on_unknown="pass")).first() == (1, 0.25)
    with pytest.raises(PythonException, match="'id' should be scaled, but was never learned"):
        transform(frame, scaler.freeze()).collect()


@pytest.mark.parametrize(
    ("scaler", "cause"),
    [
        (ss.ColumnScaler({"robst": ss.RobustScaler()}), "matches 'robst'.*'robust'"),
        (ss.ColumnScaler({"key": ss.RobustScaler()}), "'key' must be a number, not string"),
        (ss.GroupScaler(ss.StandardScaler(), by="sensor"), "'sensor' is no column"),
        (ss.StandardScaler(window_size=10), "no common order"),
        (learned(ss.StandardScaler(), [1]), "clone"),
    ],
)
def test_a_fit_that_cannot_work_is_refused_before_it_starts(history, scaler, cause):
    with pytest.raises(ss.Error, match=cause):
        fit(history, scaler)


def test_an_empty_frame_is_refused(history):
    with pytest.raises(ss.DataError, match="no rows"):
        fit(history.where("id < 0"), EVERY_KIND)


@each("name", ["absent", "key"])
def test_a_transform_that_cannot_work_is_refused_before_it_starts(history, name):
    scaler = learned(ss.ColumnScaler({name: ss.MaxAbsScaler()}), [1], name)
    with pytest.raises(ss.Error, match="'key'"):
        transform(history, scaler.freeze())
    with pytest.raises(ss.ConfigError, match="freeze"):
        transform(history, scaler)


def test_keep_raw_never_overwrites_a_column(history):
    scaler = learned(ss.ColumnScaler({"id": ss.MaxAbsScaler()}, keep_raw=True), [1], "id")
    with pytest.raises(ss.DataError, match="id_raw"):
        transform(history.withColumnRenamed("key", "ID_RAW"), scaler.freeze())


def test_the_example_in_the_docs(spark, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "spark.md").read_text(encoding="utf-8")
    days = ["2026-02-01", "2026-02-02", "2026-03-05"]
    table = pa.table({"day": days, "load_ms": [10, 20, 30], "sensor_a": [1.0, 3.0, 5.0]})
    pq.write_to_dataset(table, tmp_path / "lake")
    monkeypatch.chdir(tmp_path)
    names = {"spark": spark, "lake": str(tmp_path / "lake")}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert names["scaled"].collect()[-1] == ("2026-03-05", 0.75, 3.0)
    assert names["live"].isStreaming
