import gzip
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stream_scale as ss
from tests.support.files import batches, read

TABLE = pa.table(
    {
        "id": ["00123", "00124"],
        "Count": pa.array([1, None], pa.int16()),
        "price": [Decimal("0.07"), Decimal("1234.56")],
        "device": [{"temp": 1.5, "name": "a"}, None],
    }
)


@pytest.fixture
def path(tmp_path):
    pq.write_table(TABLE, tmp_path / "a.parquet")
    return tmp_path / "a.parquet"


def test_other_columns_keep_their_types(path):
    content = read(path, ["count"])
    assert content.table.equals(TABLE.rename_columns({"Count": "count"}))
    assert content.size == path.stat().st_size


@pytest.mark.parametrize("features", [["count", "price", "device.temp"], ["count", "*e*"]])
def test_a_fit_gets_only_its_features_as_floats(path, features):
    [[found]] = [batch.features() for batch in batches(path, features, others=False)]
    columns = [[None if x != x else x for x in column] for column in found.values.T.tolist()]
    assert dict(zip(found.names, columns, strict=True)) == {
        "count": [1.0, None],
        "price": [0.07, 1234.56],
        "device.temp": [1.5, None],
    }


def test_text_in_a_named_feature_is_refused(path):
    with pytest.raises(
        ss.DataError, match="row 1: feature 'id' is not a number; its column holds text"
    ):
        read(path, ["id"])


def test_a_gzipped_file(path, saved):
    assert read(saved(gzip.compress(path.read_bytes()), "b.parquet.gz")).table.equals(TABLE)


def test_a_file_with_no_rows(tmp_path):
    pq.write_table(TABLE.slice(0, 0), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").table.equals(TABLE.slice(0, 0))


def test_a_damaged_file_is_refused(path, saved):
    with pytest.raises(ss.DataError, match=r"b\.parquet cannot be read as Parquet"):
        read(saved(path.read_bytes()[:-9], "b.parquet"))


def test_partition_folders_become_columns(tmp_path):
    table = pa.table({"x": [1.0, 2.0, 3.0], "region": ["a/b", "eu", None]})
    pq.write_to_dataset(table, tmp_path / "lake", ["region"])
    assert read(tmp_path / "lake", ["x"]).table.sort_by("x").equals(table)


def test_long_repeated_text_comes_in_small_batches(tmp_path):
    table = pa.table({"x": pa.repeat(1.0, 3000), "note": pa.repeat("a" * 10_000, 3000)})
    pq.write_table(table, tmp_path / "a.parquet")
    assert max(batch.unscaled.nbytes for batch in batches(tmp_path / "a.parquet")) < 5 << 20


def test_one_large_row_group_comes_in_small_batches(tmp_path):
    pq.write_table(pa.table({"x": pa.repeat(1.0, 500_000)}), tmp_path / "a.parquet")
    counts = [batch.unscaled.num_rows for batch in batches(tmp_path / "a.parquet")]
    assert sum(counts) == 500_000
    assert max(counts) < 100_000


def test_numbers_stored_as_text_under_a_glob_are_named_once(tmp_path, caplog):
    columns = {"x1": [1.0, 2.0], "x2": ["3", "4.5"], "x3": ["a", "b"], "x": [{"y": "7"}, None]}
    for name in ("a", "b"):
        pq.write_table(pa.table(columns | {"id": ["1", "2"]}), tmp_path / f"{name}.parquet")
    snapshot = ss.fit(tmp_path, ss.ColumnScaler({"x*": ss.StandardScaler()}))
    assert list(snapshot.describe()) == ["x1"]
    assert [text.split("'")[1] for text in caplog.messages] == ["x2", "x.y"]
