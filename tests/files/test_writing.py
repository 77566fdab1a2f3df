import csv
import gzip
import io
import json
import math
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stream_scale as ss
from stream_scale.records.files.columns import flattened
from stream_scale.records.files.csv_text import csv_rows
from stream_scale.records.files.json_rows import from_json, from_records
from stream_scale.records.files.json_text import to_json
from stream_scale.records.files.writer import open_writer
from stream_scale.records.json.grammar import MAX_BYTES
from stream_scale.records.spans import Spans
from tests.support.files import read

NAMES = ["out.csv", "out.tsv", "out.csv.gz", "out.parquet", "out.parquet.gz"]


def write(path, *pieces, verbatim=False, **options):
    formats, flat = (
        ss.Formats(**{"keep_formulas": verbatim, **options}),
        "parquet" not in str(path) + options.get("format", ""),
    )
    with open_writer(str(path), formats, is_live=False) as writer:
        for piece in pieces:
            table = piece if isinstance(piece, pa.Table) else from_json(Spans.of(piece), flat=flat)
            writer.write(flattened(table) if flat else table)
    return path


def stored(path):
    """Read a file with other code than ours: CSV as rows of text, Parquet as records."""
    data = path.read_bytes()
    data = gzip.decompress(data) if path.suffix == ".gz" else data
    if ".parquet" in path.suffixes:
        return pq.read_table(pa.BufferReader(data)).to_pylist()
    delimiter = "\t" if ".tsv" in path.suffixes else ","
    return list(csv.reader(io.StringIO(data.decode(), newline=""), delimiter=delimiter))


@pytest.mark.parametrize("kind", [np.float64, np.float32])
@pytest.mark.thorough
def test_floats_read_back_to_the_same_bits(tmp_path, kind):
    values = np.frombuffer(np.random.default_rng(0).bytes(4_000_000), kind)
    values = np.append(values[np.isfinite(values)], kind([0.0, -0.0, 1.0, 0.1]))
    path = write(tmp_path / "out.csv", pa.table({"x": values}))
    assert np.array(path.read_text().split()[1:], kind).tobytes() == values.tobytes()


def test_missing_values_are_empty_cells_but_never_an_empty_row(tmp_path):
    table = pa.table({"a": ["p", "q", None, "r"], "x": [None, math.nan, None, -math.inf]})
    path = write(tmp_path / "out.csv", table.slice(0, 3), table.slice(3))
    assert path.read_text() == "a,x\np,\nq,\n,NaN\nr,-inf\n"


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text('a,\t"\r\n é=', min_size=1), min_size=1), st.sampled_from(",\t"))
def test_any_text_survives(cells, delimiter):
    table = pa.table({"a": ["skipped", *cells], "b": ["skipped", *cells]}).slice(1)
    text = csv_rows(table, delimiter, guard=False).to_pybytes().decode()
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    assert list(rows) == [[cell, cell] for cell in cells]


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize("seed", range(10))
def test_runs_of_numbers_and_text_keep_their_columns(seed, delimiter):
    random = np.random.default_rng(seed)
    numbers = [None, None, 0.5, -3.0, 1e-300, 2**-20, math.pi * 1e5]
    words = [None, "a", "x" * 8, "y" * 15 + '"', "z" * 20 + ",\t", "é\n"]
    kinds = random.choice(["double", "float", "string"], 30, p=[0.7, 0.15, 0.15])
    columns = [pa.array(["id"] * 400)]
    columns += [pa.array(random.choice(words if k == "string" else numbers, 400), k) for k in kinds]
    text = csv_rows(pa.table(columns, list(map(str, range(31)))), delimiter, False).to_pybytes()
    rows = csv.reader(io.StringIO(text.decode(), newline=""), delimiter=delimiter)
    for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
        assert pa.array([cell or None for cell in cells]).cast(column.type) == column


def test_formulas_stay_text(tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1", "\t1+1", '=HYPERLINK("a","b")']
    harmless = ["-5", "+1.5e3", "-", "a=b", "ann@example.com"]
    table = pa.table({"=name": formulas + harmless})
    guarded = ["'" + cell for cell in ["=name", *formulas]] + harmless
    assert stored(write(tmp_path / "a.csv", table)) == [[cell] for cell in guarded]
    as_given = [[cell] for cell in ["=name", *formulas, *harmless]]
    assert stored(write(tmp_path / "b.csv", table, verbatim=True)) == as_given
    assert stored(write(tmp_path / "c.csv", table, keep_formulas=True)) == as_given


TYPED = pa.table(
    {
        "at": pa.array([1_700_000_000_123_456_789], pa.timestamp("ns", "+01:00")),
        "day": [datetime(2026, 1, 31, tzinfo=UTC).date()],
        "price": [Decimal("1234567890.123456789012345")],
        "ok": [True],
        "blob": [b"\xff\x00"],
        "kind": pa.array(["a"]).dictionary_encode(),
        "tags": [["a", "b"]],
        "labels": pa.array([{"k": 1}], pa.map_(pa.string(), pa.int8())),
        "device": [{"temp": 1.5}],
    }
)


def test_typed_columns_as_csv(tmp_path):
    assert dict(zip(*stored(write(tmp_path / "out.csv", TYPED)), strict=True)) == {
        "at": "2023-11-14T23:13:20.123456789+01:00",
        "day": "2026-01-31",
        "price": "1234567890.123456789012345",
        "ok": "true",
        "blob": "/wA=",
        "kind": "a",
        "tags": '["a","b"]',
        "labels": '{"k":1}',
        "device.temp": "1.5",
    }


def test_typed_columns_as_json():
    assert json.loads(to_json(TYPED)[0], parse_float=Decimal) == {
        "at": "2023-11-14T23:13:20.123456789+01:00",
        "day": "2026-01-31",
        "price": Decimal("1234567890.123456789012345"),
        "ok": True,
        "blob": "/wA=",
        "kind": "a",
        "tags": ["a", "b"],
        "labels": {"k": 1},
        "device": {"temp": 1.5},
    }


@st.composite
def tables(draw):
    text = st.text('a"\\/ é\u2028') | st.text('a"\n\0')
    kinds = {
        pa.float64(): st.floats(),
        pa.float32(): st.floats(width=32),
        pa.uint64(): st.integers(0, 2**64 - 1),
        pa.bool_(): st.booleans(),
        pa.string(): text,
        pa.large_string(): text,
        pa.null(): st.none(),
        pa.list_(pa.string()): st.lists(text, max_size=2),
    }
    rows, columns = draw(st.integers(1, 4)), {}
    for name in draw(st.lists(text, min_size=1, max_size=4)):
        kind = draw(st.sampled_from(list(kinds)))
        cells = st.lists(kinds[kind] | st.none(), min_size=rows, max_size=rows)
        columns[name] = pa.array(draw(cells), kind)
    return pa.table(columns).slice(draw(st.integers(0, 1)))


@settings(derandomize=True, deadline=None)
@given(tables())
def test_any_table_reads_back_from_json(table):
    def finite(value):
        return None if isinstance(value, float) and not math.isfinite(value) else value

    expected = [{name: finite(value) for name, value in row.items()} for row in table.to_pylist()]
    assert repr(list(map(json.loads, to_json(table)))) == repr(expected)


@pytest.mark.parametrize("unit", ["s", "us", "ns"])
def test_a_time_in_utc_ends_in_z(unit):
    times = pa.array([None, datetime(2026, 1, 31, 5, tzinfo=UTC)], pa.timestamp(unit, "UTC"))
    missing, known = (json.loads(row)["at"] for row in to_json(pa.table({"at": times})))
    assert (missing, known[-1], datetime.fromisoformat(known)) == (None, "Z", times[1].as_py())


MEMBERS = [
    st.integers(-9, 9) | st.integers(2**53 - 2, 2**53 + 2) | st.integers(),
    st.floats(allow_nan=False, allow_infinity=False) | st.integers(-9, 2**54),
    st.text("an1 "),
    st.text('a1"é'),
    st.booleans() | st.just(1),
    st.dictionaries(st.sampled_from("xy"), st.integers(0, 9)) | st.lists(st.text("a"), max_size=2),
]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.data(), st.booleans(), st.sampled_from([(",", ":"), (" , ", " : ")]))
@pytest.mark.thorough
def test_json_text_gives_the_columns_that_its_parsed_records_do(data, flat, separators):
    names = ["a", "é", "", "after"]
    fields = {name: data.draw(st.sampled_from(MEMBERS)) | st.none() for name in names}
    rows = data.draw(st.lists(st.fixed_dictionaries({}, optional=fields), max_size=4))
    texts = Spans.of([json.dumps(row, separators=separators).encode() for row in rows])
    table, expected = from_json(texts, flat=flat), from_records(rows, flat=flat)
    table.validate(full=True)
    assert (table.num_rows, table) == (len(rows), expected)


@pytest.mark.parametrize(
    "number", ["0.123456789012345678", "-1.23456789012345678e-9", "9007199254740993", "1e999"]
)
def test_a_number_that_a_float_would_round_makes_its_column_text(number):
    table = from_json(Spans.of([b'{"x":0.5}', b'{"x":%b}' % number.encode()]), flat=True)
    assert list(map(Decimal, table["x"].to_pylist())) == [Decimal("0.5"), Decimal(number)]


def test_a_record_that_grew_past_the_limit_of_json_keeps_its_fields():
    record = b'{"x":1,"long":"%b"}' % (b"a" * MAX_BYTES)
    assert from_json(Spans.of([record]), flat=True).to_pylist() == [json.loads(record)]


def test_json_values_reach_a_file_without_loss(tmp_path):
    record = (
        b'{"id":12345678901234567890,"d":0.1234567890123456789012345,"n":{"a":"\xc3\xa9"},"e":{}}'
    )
    exact = {"id": "12345678901234567890", "d": "0.1234567890123456789012345"}
    assert stored(write(tmp_path / "a.parquet", [record])) == [exact | {"n": {"a": "é"}, "e": "{}"}]
    assert stored(write(tmp_path / "a.csv", [record])) == [[*exact, "n.a"], [*exact.values(), "é"]]


@pytest.mark.parametrize("name", NAMES)
def test_fields_may_appear_and_change_late(tmp_path, name):
    pieces = (
        [b'{"x":1,"a":null,"b":7}'],
        [b'{"b":"two\\n\\"lines","x":2.5}'],
        [b'{"x":3,"a":true,"c":{"d":1}}'],
        [b'{"x":4,"c":{"e":"f"}}'],
    )
    found = stored(write(tmp_path / name, *pieces))
    assert found == (
        [
            {"x": 1.0, "a": None, "b": "7", "c": None},
            {"x": 2.5, "a": None, "b": 'two\n"lines', "c": None},
            {"x": 3.0, "a": True, "b": None, "c": {"d": 1, "e": None}},
            {"x": 4.0, "a": None, "b": None, "c": {"d": None, "e": "f"}},
        ]
        if "parquet" in name
        else [
            ["x", "a", "b", "c.d", "c.e"],
            ["1", "", "7", "", ""],
            ["2.5", "", 'two\n"lines', "", ""],
            ["3", "true", "", "1", ""],
            ["4", "", "", "", "f"],
        ]
    )
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_standard_output_waits_for_its_columns_and_then_cannot_change_them(capsysbinary):
    write("-", [b"{}"], [b'{"a":1}'], [b'{"b":2}'], format="csv")
    assert capsysbinary.readouterr().out == b"a,b\nNA,\n1,\n,2\n"
    with pytest.raises(ss.DataError, match=r"'b' appeared .* write to a file"):
        write("-", [b'{"a":1}'] * 10_000, [b'{"b":2}'], format="csv")
    assert capsysbinary.readouterr().out == b"a\n" + b"1\n" * 10_000


def test_parquet_does_not_round_a_large_id_to_fit_a_float_column(tmp_path):
    with pytest.raises(ss.DataError, match="'id' holds both"):
        write(tmp_path / "out.parquet", [b'{"id":9007199254740993}'], [b'{"id":0.5}'])


@pytest.mark.parametrize("name", NAMES)
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, name):
    def fail():
        with open_writer(str(tmp_path / name), ss.Formats(), is_live=False) as writer:
            writer.write(pa.table({"x": [1.0]}))
            writer.write(pa.table({"y": [1.0]}))
            raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        fail()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", NAMES)
def test_no_rows_give_a_file_with_the_columns(tmp_path, name):
    path = write(tmp_path / name, pa.table({"x": pa.array([], pa.float64())}))
    assert read(path, ["x"]).columns == {"x": []}
