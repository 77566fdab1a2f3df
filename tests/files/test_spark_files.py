"""Parquet that Spark wrote, scaled, and read by Spark again."""

import os
import shutil
from datetime import date

import pytest
from pyspark.ml.functions import array_to_vector

import stream_scale as ss
from tests.support.spark import cluster

pytestmark = pytest.mark.spark
ROWS = """
SELECT n AS Qty, CAST(n AS decimal(9, 2)) AS price, named_struct('load', n, 'name', 'a') AS cpu,
    array(n, 2 * n) AS emb, array(1.5d) AS vec, map('k', n) AS tags, 'eu' AS region,
    TIMESTAMP '9999-12-31 00:00:00' AS ends, TIMESTAMP_NTZ '2026-01-31 09:30:00' AS local
FROM VALUES (1), (3) AS t(n)
"""


def test_spark_reads_the_sink_with_its_far_dates_and_raw_columns(tmp_path):
    if not shutil.which("java"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install Java 17 to run Spark")
    source, sink = str(tmp_path / "source"), str(tmp_path / "sink.parquet")
    features = dict.fromkeys(["qty", "price", "cpu.load", "emb"], ss.StandardScaler())
    with cluster(**{"spark.master": "local[1]"}) as spark:
        given = spark.sql(ROWS).withColumn("vec", array_to_vector("vec"))
        given.write.partitionBy("region").parquet(source)
        ss.transform(
            source, sink, ss.fit(source, ss.ColumnScaler(features, keep_raw=True)).freeze()
        )
        found = spark.read.parquet(sink)
        row = found.selectExpr("* EXCEPT (ends)", "date(ends) AS ends").orderBy("qty").first()
        for name in ("vec", "tags", "ends", "local"):
            assert (
                found.schema[name].dataType.simpleString()
                == given.schema[name].dataType.simpleString()
            )
    assert (row.qty, row.price, row.cpu.load, row.emb) == (-1, -1, -1, [-1, -1])
    assert (row.qty_raw, row.price_raw, row.cpu.load_raw, row.emb_raw) == (1, 1, 1, [1, 2])
    assert (row.ends, row.region, list(row.vec)) == (date(9999, 12, 31), "eu", [1.5])
