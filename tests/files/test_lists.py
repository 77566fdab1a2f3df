"""Lists of numbers and filled gaps, in Parquet and CSV."""

import csv
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.preprocessing import Normalizer, StandardScaler

import stream_scale as ss
from stream_scale.records.files.columns import flattened
from stream_scale.records.files.csv_text import csv_header, csv_rows
from stream_scale.records.files.json_rows import from_json
from stream_scale.records.spans import Spans
from tests.support.commands import write_lines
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


def test_a_learned_list_stays_one_in_a_file_that_has_none(saved):
    scaler = ss.ColumnScaler(dict.fromkeys(["x", "emb"], ss.StandardScaler()))
    frozen = ss.fit(saved("x,emb\n1,[1 2]\n2,[3 5]\n"), scaler).freeze()
    ss.transform(saved("x,emb\n1,\n"), "b.parquet", frozen)
    assert pq.read_table("b.parquet")["emb"].type == pa.list_(pa.float64())


def test_one_long_list_does_not_widen_the_others():
    pq.write_table(pa.table({"emb": [[1.0]] * 2000 + [[1.0] * 1000]}), "a.parquet")
    pieces = [piece for batch in batches("a.parquet", ["emb"]) for piece in batch.features()]
    assert sum(len(piece.rows) for piece in pieces) == 2001
    assert sum(piece.values.size for piece in pieces) < 200_000


WHOLE = [
    {"a": 1, "cpu": {"load": 2.0, "temp": 30.0}, "emb": [1.0, 2.0], "b": 5.0},
    {"a": 4, "cpu": {"load": 6.0, "temp": 50.0}, "emb": [3.0, 8.0], "b": 7.0},
    {"a": 9, "cpu": {"load": 7.0, "temp": 55.0}, "emb": [4.0, 9.0], "b": 1.0},
]


@pytest.mark.parametrize("source", ["gaps.parquet", "gaps.csv"])
@pytest.mark.parametrize(
    "gaps",
    [
        [{"a": None, "cpu": None, "emb": None}, {"a": 3, "cpu": {"load": 1.0}, "emb": [None]}],
        [{"a": 2}, {"a": None}],
    ],
)
def test_nulls_and_absent_columns_are_filled_as_they_are_by_record(source, gaps):
    pq.write_table(pa.Table.from_pylist(WHOLE), "a.parquet")
    features = dict.fromkeys(["a", "b", "cpu.*", "emb"], ss.StandardScaler())
    frozen = ss.fit("a.parquet", ss.ColumnScaler(features, fill="median")).freeze()
    table = pa.Table.from_pylist(gaps)
    pq.write_table(table, "gaps.parquet")
    Path("gaps.csv").write_bytes(
        bytes(csv_header(flattened(table).column_names, ",", False))
        + bytes(csv_rows(flattened(table), ",", False))
    )
    ss.transform(source, "out.parquet", frozen)
    found = flattened(pq.read_table("out.parquet")).to_pylist()
    expected = flattened(pa.Table.from_pylist(list(map(frozen.transform_one, gaps)))).to_pylist()
    assert found == expected
    assert set(found[0]) >= {"a", "b", "cpu.load", "cpu.temp"}


@pytest.mark.parametrize("sink", ["b.parquet", "b.csv"])
@pytest.mark.parametrize("odd", [{}, {"cpu": None}, {"cpu": {"load": 1, "id": 10**30}}])
def test_json_records_give_the_table_that_their_scaled_text_does(sink, odd):
    write_lines("a.jsonl", [*WHOLE, WHOLE[0] | odd, {"a": None, "b": 2}])
    features = dict.fromkeys(["a", "b", "cpu.load", "emb"], ss.StandardScaler())
    frozen = ss.fit("a.jsonl", ss.ColumnScaler(features, keep_raw=True)).freeze()
    for name in (sink, "b.jsonl"):
        ss.transform("a.jsonl", name, frozen)
    flat = sink.endswith("csv")
    expected = from_json(Spans.of(Path("b.jsonl").read_bytes().splitlines()), flat=flat)
    if flat:
        assert Path(sink).read_bytes().partition(b"\n")[2] == bytes(csv_rows(expected, ",", True))
    else:
        assert pq.read_table(sink).equals(expected)
