"""Parquet as pandas, Spark and others write it, and files that are not whole."""

import json
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stream_scale as ss
from tests.support.commands import read_lines, refusal, run, write_lines
from tests.support.files import batches

FIT = "fit", "a.parquet", "--scale", "*=standard", "-o", "s.json"


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scaled(sink, scale="*=standard", source="a.parquet"):
    run("fit", source, "--scale", scale, "-o", "s.json")
    run("transform", source, sink, "--snapshot", "s.json")
    return Path(sink)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([3, 8, 9]),
        pd.Index([3, 8, 9], name="Order ID"),
        pd.MultiIndex.from_arrays([[1, 1, 2], [0.5, 1.5, 2.5]], names=["site", None]),
    ],
)
def test_a_glob_leaves_a_pandas_index_alone(index):
    pd.DataFrame({"x": [1, 1, 2]}, index).to_parquet("a.parquet")
    output = pd.read_parquet(scaled("b.parquet", "*=maxabs"))
    pd.testing.assert_frame_equal(output, pd.DataFrame({"x": [0.5, 0.5, 1]}, index))
    assert list(ss.Snapshot.load("s.json").describe()) == ["x"]


def test_a_glob_leaves_periods_alone():
    months = pd.period_range("2026-01", periods=2, freq="M")
    pd.DataFrame({"x": [1, 3], "month": months}).to_parquet("a.parquet")
    assert pd.read_parquet(scaled("b.parquet"))["month"].tolist() == list(months)


@pytest.mark.parametrize("note", [b"{", b"[]", b'{"columns": 1}', b"\xff"])
def test_a_note_that_cannot_be_read_stops_nothing(note):
    notes = {b"pandas": note, b"org.apache.spark.sql.parquet.row.metadata": note}
    pq.write_table(pa.table({"x": [1, 3]}, metadata=notes), "a.parquet")
    assert pq.ParquetFile(scaled("b.parquet")).read()["x"].to_pylist() == [-1, 1]


def test_an_avro_schema_that_no_longer_holds_is_dropped():
    notes = {b"parquet.avro.schema": b"{}", b"owner": b"ann"}
    pq.write_table(pa.table({"x": [1, 3]}, metadata=notes), "a.parquet")
    assert pq.read_schema(scaled("b.parquet")).metadata == {b"owner": b"ann"}


@pytest.mark.parametrize(
    "times",
    [
        pa.array([datetime(9999, 12, 31), None, datetime(1, 1, 1)], pa.timestamp("us")),
        pa.array([1_700_000_000_123_456_789, None, 0], pa.timestamp("ns")),
    ],
)
def test_int96_times_keep_their_years_and_their_digits(times):
    table = pa.table({"x": [1, 2, 3], "at": times})
    pq.write_table(table, "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert pq.read_table(scaled("b.parquet"))["at"].chunk(0) == times


def test_a_flipped_bit_is_refused_in_a_source_and_in_our_output():
    options = {"write_page_checksum": True, "compression": "none", "use_dictionary": False}
    pq.write_table(pa.table({"x": np.random.default_rng(0).random(500)}), "a.parquet", **options)
    for path in (scaled("b.parquet"), Path("a.parquet")):
        data = bytearray(path.read_bytes())
        data[2000] ^= 1
        Path("a.parquet").write_bytes(data)
        assert "checksum" in refusal(*FIT)
        pq.write_table(pa.table({"x": np.arange(500.0)}), "a.parquet", **options)


def test_files_joined_end_to_end_are_refused():
    pq.write_table(pa.table({"x": [1.0, 3.0]}), "a.parquet")
    Path("a.parquet").write_bytes(Path("a.parquet").read_bytes() * 2)
    assert "joined end to end" in refusal(*FIT)


def with_counts(footer, group):
    """Write 37 rows, and change the counts that Thrift stores as 0x16 and twice the number."""
    pq.write_table(pa.table({"x": np.arange(37.0)}), "a.parquet", store_schema=False)
    data = bytearray(Path("a.parquet").read_bytes())
    start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    data[data.index(b"\x16\x4a", start) + 1] = 2 * footer
    data[data.rindex(b"\x16\x4a") + 1] = 2 * group
    Path("a.parquet").write_bytes(data)
    metadata = pq.read_metadata("a.parquet")
    assert (metadata.num_rows, metadata.row_group(0).num_rows) == (footer, group)


def test_a_footer_that_counts_no_rows():
    with_counts(0, 37)
    assert pq.read_table(scaled("b.parquet")).num_rows == 37


@pytest.mark.parametrize("counts", [(50, 37), (50, 50), (20, 20), (0, 0)])
def test_a_footer_that_miscounts_is_refused(counts):
    with_counts(*counts)
    assert "footer counts" in refusal(*FIT)


@pytest.mark.parametrize(
    ("column", "text"),
    [
        (pa.array([-719_528], pa.date32()), "0000-01-01"),
        (pa.array([2_932_897], pa.date32()), "10000-01-01"),
        (pa.array([2**31 - 1], pa.date32()), "5881580-07-11"),
        (pa.array([2**63 - 1], pa.timestamp("us", "UTC")), "294247-01-10T04:00:54.775807Z"),
        (pa.array([0], pa.timestamp("ms", "Mars/Olympus")), "1970-01-01T00:00:00.000+00:00"),
        (pa.array([1_000_000_001], pa.duration("ns")), "PT1.000000001S"),
    ],
)
def test_far_times_are_written_as_they_are(column, text):
    inside = pa.ListArray.from_arrays([0, 1], pa.StructArray.from_arrays([column], ["t"]))
    keyed = pa.MapArray.from_arrays([0, 1], pa.array(["k"]), column)
    pq.write_table(pa.table({"x": [1], "t": column, "in": inside, "by": keyed}), "a.parquet")
    expected = {"x": 0, "t": text, "in": [{"t": text}], "by": {"k": text}}
    assert read_lines(scaled("b.jsonl")) == [expected]
    assert scaled("b.csv").read_text().splitlines()[1].split(",")[1] == text
    run(*FIT, "--by", "t")


@pytest.mark.parametrize("sink", ["b.csv", "b.jsonl"])
@pytest.mark.parametrize(
    "column",
    [pa.array([b"\xff"]).view(pa.string()), pa.array([10**9], pa.int32()).view(pa.time32("ms"))],
)
def test_a_value_with_no_form_as_text_is_refused(sink, column):
    pq.write_table(pa.table({"x": [1], "odd": column}), "a.parquet")
    run(*FIT)
    assert "'odd'" in refusal("transform", "a.parquet", sink, "--snapshot", "s.json")


@pytest.mark.parametrize("dictionary", [True, False])
@pytest.mark.parametrize("nested", [False, True])
def test_text_that_is_null_at_first_comes_in_small_batches(dictionary, nested):
    notes = pa.array(["a" * 20_000]).take(pa.array([None] * 20_000 + [0] * 1000))
    notes = pa.StructArray.from_arrays([notes], ["note"]) if nested else notes
    table = pa.table({"x": np.ones(len(notes)), "about": notes})
    pq.write_table(table, "a.parquet", use_dictionary=dictionary)
    sizes = [batch.unscaled.nbytes for batch in batches("a.parquet")]
    assert max(sizes) < 7 << 20
    assert len(sizes) < 20


@pytest.mark.parametrize("sink", ["b.csv", "b.parquet"])
@pytest.mark.parametrize("wrap", [lambda keyed: keyed, lambda keyed: {"inner": keyed}])
def test_a_map_keyed_by_ids_is_refused_by_name(sink, wrap):
    write_lines("a.jsonl", ({"x": at, "seen": wrap({f"u{at}": "a"})} for at in range(10_000)))
    run("fit", "a.jsonl", "--scale", "x=standard", "-o", "s.json")
    assert "the field 'seen" in refusal("transform", "a.jsonl", sink, "--snapshot", "s.json")


@pytest.mark.parametrize("sink", ["b.csv", "b.parquet"])
def test_an_integer_of_any_length_reaches_a_table(sink):
    digits = "7" * 5000
    Path("a.jsonl").write_text(f'{{"x":1,"id":{digits},"ids":[{digits}]}}\n')
    scaled(sink, "x=standard", "a.jsonl")
    [row] = csv_or_parquet(sink)
    assert (row["id"], json.loads(row["ids"], parse_int=str)) == (digits, [digits])


@pytest.mark.parametrize("sink", ["b.csv", "b.parquet"])
def test_half_a_surrogate_pair_keeps_its_escape_in_a_table(sink):
    Path("a.jsonl").write_text('{"x":1,"s":"\\ud800","\\udfff":["\\ud800"]}\n')
    scaled(sink, "x=standard", "a.jsonl")
    [row] = csv_or_parquet(sink)
    assert (row["s"], row["\\udfff"]) == ("\\ud800", '["\\ud800"]')


def csv_or_parquet(name):
    frame = pd.read_csv(name, dtype=str) if name.endswith("csv") else pd.read_parquet(name)
    return frame.to_dict("records")
