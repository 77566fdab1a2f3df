"""A frame's columns, as numbers and back. A column of Python objects is held as a list."""

from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from stream_scale.scalers.core.columns import readable
from stream_scale.scalers.core.values import is_nothing, to_floats
from stream_scale.scalers.inputs.table import Labels

Series = nw.Series[Any]
Column = Series | list[Any]

FEW_ROWS = 200  # Below this, Python numbers the keys sooner than Arrow is called.


def numbers_in(column: Column) -> NDArray[Any] | None:
    """Return a column's numbers, with NaN for nulls, or None for a column of other things."""
    if isinstance(column, list):
        return to_floats(column)
    dtype = column.dtype
    if dtype.is_float():
        return readable(column.to_numpy())
    if dtype.is_integer() or dtype == nw.Boolean:
        as_it_is = not (dtype in (nw.Int128, nw.UInt128) or column.null_count())
        if not as_it_is and dtype in (nw.Int64, nw.UInt64):  # Arrow refuses to round these.
            return readable(as_arrow(column).to_numpy(zero_copy_only=False))
        return readable((column if as_it_is else column.cast(nw.Float64)).to_numpy())
    boxed = dtype.is_decimal() or dtype == nw.Unknown  # Python rounds decimals correctly.
    if dtype in (nw.Categorical, nw.Enum):  # Dictionary encoding may hide numbers.
        boxed = to_floats(column.drop_nulls().head(1).to_list()) is not None
    if boxed:
        return to_floats(column.to_list())
    return np.full(len(column), np.nan) if column.null_count() == len(column) else None


def is_null(cell: Any) -> bool:
    """pandas marks a missing object with NaN."""
    return is_nothing(cell) or (isinstance(cell, float) and cell != cell)


def is_typed_as_numbers(column: Column) -> bool:
    return not isinstance(column, list) and column.dtype.is_numeric()


def labels_in(column: Column) -> Labels:
    if isinstance(column, list):
        return Labels.of(column)
    encodable = nw.String, nw.Categorical, nw.Int64, nw.Int32, nw.Int16, nw.Int8
    if len(column) < FEW_ROWS or column.dtype not in encodable:
        return Labels.of(column.to_list())
    import pyarrow

    try:
        encoded = as_arrow(column).dictionary_encode()
    except pyarrow.ArrowException:  # pandas lets text and other objects share a column.
        return Labels.of(column.to_list())
    codes = encoded.indices.cast("int64").fill_null(len(encoded.dictionary))
    return Labels(codes.to_numpy(), [*encoded.dictionary.to_pylist(), None])


def with_numbers(column: Column, values: NDArray[Any]) -> Column:
    """Return `values` as a column that stands in for this one. A null stays unless filled."""
    if isinstance(column, list):
        pairs = zip(column, values.tolist(), strict=True)
        return [old if new != new and is_nothing(old) else new for old, new in pairs]
    backend = column.implementation
    if backend.is_pandas_like():  # Where NaN is the null.
        return in_pandas(column, values)
    if not column.null_count():
        return nw.Series.from_numpy("scaled", values, backend=backend).alias(column.name)
    import pyarrow

    gaps = column.alias("scaled").is_null().to_numpy() & np.isnan(values)
    return from_arrow(column, pyarrow.array(values, mask=gaps))


def nulls_like(series: Series) -> Series:
    if series.implementation.is_pandas_like():
        return in_pandas(series, np.full(len(series), np.nan))
    import pyarrow

    return from_arrow(series, pyarrow.nulls(len(series), pyarrow.float64()))


def in_pandas(like: Series, values: Any, dtype: Any = None) -> Series:
    native = like.to_native()
    column = type(native)(values, index=native.index, name=native.name, dtype=dtype, copy=False)
    indexed: Series = nw.from_native(column, series_only=True)
    return indexed


def as_arrow(series: Series) -> Any:
    array = series.to_arrow()
    return array.combine_chunks() if hasattr(array, "chunks") else array


def of_arrow(array: Any) -> Series:
    import pyarrow

    series: Series = nw.from_native(pyarrow.chunked_array([array]), series_only=True)
    return series


def from_arrow(like: Series, array: Any) -> Series:
    """Return an Arrow array as a column of the same library and name as another."""
    backend = like.implementation
    if backend.is_pandas_like():
        return in_pandas(like, array, backend.to_native_namespace().ArrowDtype(array.type))
    if backend.is_pyarrow():
        return of_arrow(array).alias(like.name)
    native = backend.to_native_namespace().Series(like.name, array)
    series: Series = nw.from_native(native, series_only=True)
    return series


def from_objects(like: Series, values: list[Any]) -> Series:
    if like.implementation.is_pandas_like():
        return in_pandas(like, np.fromiter(values, object, len(values)), object)
    return nw.new_series(like.name, values, nw.Object, backend=like.implementation)
