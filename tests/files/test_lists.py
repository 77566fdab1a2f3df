"""Lists of numbers in Parquet and CSV."""

import csv
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.preprocessing import Normalizer, StandardScaler

import stream_scale as ss
from tests.support.files import batches

VALUES = np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32).astype(np.float64)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def through(source, sink, scaler, **options):
    frozen = ss.fit(source, ss.ColumnScaler({"emb": scaler}, **options)).freeze()
    ss.transform(source, sink, frozen)
    return frozen


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float64()), pa.large_list(pa.float64()), pa.list_(pa.float32(), 4)]
)
@pytest.mark.parametrize(
    ("ours", "theirs"), [(ss.StandardScaler(), StandardScaler()), (ss.Normalizer(), Normalizer())]
)
def test_a_parquet_list_keeps_its_type_and_equals_scikit_learn(kind, ours, theirs):
    pq.write_table(pa.table({"emb": pa.array(VALUES.tolist(), kind)}), "a.parquet")
    through("a.parquet", "b.parquet", ours, keep_raw=True)
    output = pq.read_table("b.parquet")
    assert output["emb"].type == kind
    assert output["emb_raw"].to_pylist() == VALUES.tolist()
    np.testing.assert_allclose(output["emb"].to_pylist(), theirs.fit_transform(VALUES), atol=1e-6)


RAGGED = [[1, 2, 3], None, [], [4, None], [7, 8, 9]]


def test_ragged_lists_come_out_as_they_do_by_record():
    pq.write_table(pa.table({"n": list("abcde"), "emb": RAGGED}), "a.parquet")
    frozen = through("a.parquet", "b.parquet", ss.StandardScaler())
    expected = [frozen.transform_one({"emb": each})["emb"] for each in RAGGED]
    assert pq.read_table("b.parquet")["emb"].to_pylist() == expected


def test_a_csv_cell_may_hold_a_list(saved):
    saved('id,emb\na,"[1, 2, 3]"\nb,\nc,[]\nd,"[4,null]"\ne,[7. 8.  9.]\n', "a.csv")
    frozen = through("a.csv", "b.csv", ss.StandardScaler())
    with open("b.csv") as file:
        found = [json.loads(row["emb"] or "null") for row in csv.DictReader(file)]
    assert found == [frozen.transform_one({"emb": each})["emb"] for each in RAGGED]


@pytest.mark.parametrize("cell", ["5", "[1 two]", "[[1]]"])
def test_a_cell_that_is_no_list_of_numbers_is_a_bad_row(saved, cell):
    with pytest.raises(ss.DataError, match="line 3: feature 'emb' is not a list of numbers"):
        through(saved(f"emb,id\n[1 2],a\n{cell},b\n"), "b.csv", ss.StandardScaler())


def test_one_long_list_does_not_widen_the_others():
    pq.write_table(pa.table({"emb": [[1.0]] * 2000 + [[1.0] * 1000]}), "a.parquet")
    pieces = [piece for batch in batches("a.parquet", ["emb"]) for piece in batch.features()]
    assert sum(len(piece.rows) for piece in pieces) == 2001
    assert sum(piece.values.size for piece in pieces) < 200_000
