"""pandas, Polars and Arrow frames as batches."""

from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import stream_scale as ss
from tests.support.scalers import each

LIBRARIES = {
    "pandas": lambda table: table.to_pandas(),
    "pandas on Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "arrow": lambda table: table,
    "arrow in chunks": lambda table: pa.concat_tables([table[:1], table[1:]]),
    "record batch": lambda table: pa.RecordBatch.from_pydict(
        {name: table[name].combine_chunks() for name in table.column_names}
    ),
}
OTHERS = {
    "id": [2**60 + 1, 2**60 + 2, 2**60 + 3],
    "code": ["00123", None, "é"],
    "at": [datetime(2026, 1, 1), None, datetime(2026, 1, 3)],
    "tags": [[1], [], None],
}


def rows(frame):
    is_pandas = isinstance(frame, pd.DataFrame)
    return (pa.Table.from_pandas(frame) if is_pandas else pa.table(frame)).to_pylist()


def fit_transform(frame, *patterns, **options):
    scaler = ss.ColumnScaler(dict.fromkeys(patterns or ["x"], ss.MaxAbsScaler()), **options)
    scaler.learn_many(frame)
    return scaler.freeze().transform_many(frame)


@each("library", LIBRARIES)
class TestEveryLibrary:
    @each("dtype", [pa.float64(), pa.float32(), pa.int64(), pa.uint8(), pa.decimal128(10, 2)])
    def test_the_same_kind_comes_back_with_all_else_as_it_was(self, library, dtype):
        table = pa.table(OTHERS).add_column(
            2, "x", pa.array([2, None, 8]).cast(pa.int8()).cast(dtype)
        )
        frame = LIBRARIES[library](table)
        outputs = fit_transform(frame)
        assert type(outputs) is type(frame)
        answer = [row | {"x": x} for row, x in zip(rows(frame), [0.25, None, 1], strict=True)]
        assert [list(row.items()) for row in rows(outputs)] == [list(r.items()) for r in answer]
        assert rows(frame) == table.to_pylist()
        assert np.asarray(outputs["x"]).dtype == ("f4" if dtype == pa.float32() else "f8")

    def test_booleans_with_nulls(self, library):
        outputs = fit_transform(LIBRARIES[library](pa.table({"x": [True, None, False]})))
        assert rows(outputs) == [{"x": 1}, {"x": None}, {"x": 0}]

    def test_a_glob_leaves_text_dates_and_lists_alone(self, library):
        frame = LIBRARIES[library](pa.table(OTHERS).drop_columns("id"))
        assert rows(fit_transform(frame, "*")) == rows(frame)

    @each("name", ["code", "at"])
    def test_a_named_column_of_other_things_is_refused(self, library, name):
        with pytest.raises(ss.DataError, match=name):
            fit_transform(LIBRARIES[library](pa.table(OTHERS)), name)

    def test_nested_records_and_keep_raw(self, library):
        nested = [{"x": 2, "unit": "m"}, None, {"x": None, "unit": "s"}, {"x": 8, "unit": None}]
        table = pa.table({"a": nested, "y": [1, 2, 4, None]})
        scaler = ss.ColumnScaler(dict.fromkeys(["a.x", "y"], ss.MaxAbsScaler()), keep_raw=True)
        scaler.learn_many(LIBRARIES[library](table))
        outputs = scaler.transform_many(LIBRARIES[library](table))
        assert rows(outputs) == [scaler.transform_one(row) for row in table.to_pylist()]
        assert rows(outputs)[0] == {
            "a": {"x": 0.25, "unit": "m", "x_raw": 2},
            "y": 0.25,
            "y_raw": 1,
        }

    def test_batches_without_rows_or_values(self, library):
        scaler = ss.MaxAbsScaler()
        scaler.learn_one({"x": 4})
        for column in (pa.array([], pa.float64()), pa.nulls(2), pa.nulls(2, pa.string())):
            frame = LIBRARIES[library](pa.table({"x": column}))
            scaler.learn_many(frame)
            assert rows(scaler.freeze().transform_many(frame)) == [{"x": None}] * len(column)
        assert scaler.describe()["x"]["missing"] == 4


@each("other", [[1.0, 2.0, 3.0], ["a", "b", "c"], pd.Categorical([1, 2, 1])])
@each("index", [[5, 5, 1], pd.MultiIndex.from_tuples([("b", 1), ("a", 2), ("a", 1)])])
def test_pandas_keeps_its_index(index, other):
    frame = pd.DataFrame({"other": other, "x": [2.0, 4.0, 8.0]}, index=index)
    frame.columns.name = "fields"
    pd.testing.assert_frame_equal(fit_transform(frame), frame.assign(x=[0.25, 0.5, 1]))


@each(
    "column",
    [
        pd.array([2, None, 8], "Int64"),
        pd.array([2, None, 8], "Float32"),
        np.array([2, None, Decimal(8)], object),
        np.array([2, pd.NA, 8.0], object),
        pd.arrays.SparseArray([2, np.nan, 8]),
    ],
)
def test_other_pandas_columns_of_numbers(column):
    outputs = fit_transform(pd.DataFrame({"x": column, "code": list("abc")}))
    np.testing.assert_array_equal(outputs["x"], [0.25, np.nan, 1])


def test_an_arrow_table_from_pandas_goes_back_to_pandas():
    frame = pd.DataFrame({"x": [1, 2], "n": [3, None]}, index=[9, 4], dtype="Int64")
    outputs = fit_transform(pa.Table.from_pandas(frame)).to_pandas()
    pd.testing.assert_frame_equal(outputs, frame.assign(x=[0.5, 1]))


def test_the_widest_integers_of_polars():
    frame = pl.DataFrame({"x": pl.Series([2**99, 2**100], dtype=pl.Int128)})
    assert fit_transform(frame)["x"].to_list() == [0.5, 1]


def test_pandas_columns_may_be_numbered():
    outputs = fit_transform(pd.DataFrame([["a", 2], ["b", 4]]), 1)
    pd.testing.assert_frame_equal(outputs, pd.DataFrame([["a", 0.5], ["b", 1]]))


def test_the_output_shares_no_memory_with_the_input():
    frame = pd.DataFrame({"x": [2.0, 4.0], "other": [1.0, 1.0]})
    outputs = fit_transform(frame)
    outputs.iloc[0] = 9
    assert frame.to_numpy().tolist() == [[2, 1], [4, 1]]


@each("series", [pd.Series([2, 4], name="x", index=[7, 3]), pl.Series("x", [2, 4])])
def test_a_series_is_one_feature(series):
    outputs = fit_transform(series)
    assert (type(outputs), outputs.name, outputs.to_list()) == (type(series), "x", [0.5, 1])


@each("name", ["^x$", "*", "a b", ""])
def test_a_polars_name_is_never_read_as_an_expression(name):
    scaler, frame = ss.MaxAbsScaler(), pl.DataFrame({name: [2, None, 4], "x": [1, 8, 8]})
    scaler.learn_many(frame)
    assert scaler.transform_many(frame).rows() == [(0.5, 0.125), (None, 1), (1, 1)]


@each(
    "frame",
    [
        pl.LazyFrame({"x": [1.0]}),
        pd.DataFrame([[1.0, 2.0]], columns=["x", "x"]),
        pd.DataFrame({"x": [1.0, "high"]}),
    ],
)
def test_frames_that_are_refused(frame):
    with pytest.raises(ss.DataError):
        ss.StandardScaler().learn_many(frame)


def test_dictionary_encoded_numbers_are_scaled_and_text_is_not():
    columns = {"x": [2, None, 8], "city": ["a", "b", None]}
    table = pa.table({name: pa.array(cells).dictionary_encode() for name, cells in columns.items()})
    scaler = ss.MaxAbsScaler()
    scaler.learn_many(table)
    assert scaler.transform_many(table).to_pydict() == columns | {"x": [0.25, None, 1.0]}
    frame = scaler.transform_many(pd.DataFrame(columns).astype("category"))
    np.testing.assert_array_equal(frame["x"], [0.25, np.nan, 1.0])


def test_a_pandas_frame_keeps_its_attrs():
    frame = pd.DataFrame({"x": [1.0]})
    frame.attrs["unit"] = "ms"
    assert ss.MaxAbsScaler().transform_many(frame).attrs == {"unit": "ms"}


def test_a_large_output_outlives_the_next_one(monkeypatch):
    monkeypatch.setattr("stream_scale.scalers.inputs.frames.POOLED_FROM", 1)
    frame, scaler = pl.DataFrame({"a": [1.0, 4.0], "b": [2.0, 1.0]}), ss.MaxAbsScaler()
    scaler.learn_many(frame)
    outputs = [scaler.transform_many(frame * factor) for factor in (1, 2)]
    assert [output.rows() for output in outputs] == [[(0.25, 1), (1, 0.5)], [(0.5, 2), (2, 1)]]
