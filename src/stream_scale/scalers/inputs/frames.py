"""pandas, Polars and Arrow frames as batches, through Narwhals."""

import json
from collections.abc import Container, Hashable, Iterator, Sequence
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import get_pyarrow, is_pandas_dataframe
from numpy.typing import NDArray

from stream_scale.errors import DataError
from stream_scale.scalers.core.banks import Engine
from stream_scale.scalers.core.columns import Columns, readable
from stream_scale.scalers.core.slots import Slot
from stream_scale.scalers.core.values import to_floats
from stream_scale.scalers.inputs.arrays import ArrayTable
from stream_scale.scalers.inputs.table import Table, check_raw_names, output_type

Frame = nw.DataFrame[Any]
Series = nw.Series[Any]


def open_frame(engine: Engine, native: Any) -> Table:
    if is_pandas_dataframe(native) and not engine.slots.selection.keep_raw:
        dtypes = set(native.dtypes.tolist())
        if dtypes in ({np.dtype("float64")}, {np.dtype("float32")}) and native.columns.is_unique:
            return PandasMatrix(engine, native)
    return FrameTable(engine, native)


class PandasMatrix(ArrayTable):
    """A pandas frame of one float type is a matrix, which is far cheaper than its columns."""

    def __init__(self, engine: Engine, frame: Any) -> None:
        super().__init__(engine, frame.to_numpy(), frame.columns.tolist())
        self.frame = frame

    def result(self) -> Any:
        frame = self.frame
        scaled = type(frame)(self.output, index=frame.index, columns=frame.columns, copy=False)
        return scaled.__finalize__(frame)  # Keeps its `attrs`.


class FrameTable(Table):
    def __init__(self, engine: Engine, native: Any) -> None:
        self.engine = engine
        pyarrow = get_pyarrow()
        self.is_record_batch = pyarrow is not None and isinstance(native, pyarrow.RecordBatch)
        try:
            wrapped = nw.from_native(
                pyarrow.table(native) if self.is_record_batch else native,
                eager_only=True,
                allow_series=True,
            )
        except TypeError:
            raise DataError(
                f"a batch is an array or an eager frame, not a {type(native).__name__}"
            ) from None
        except nw.exceptions.DuplicateError as error:
            raise DataError(f"the frame's column names repeat: {error}") from None
        self.series_name = [wrapped.name] if isinstance(wrapped, nw.Series) else []
        self.frame: Frame = wrapped.to_frame() if isinstance(wrapped, nw.Series) else wrapped
        self.rows = len(self.frame)
        self.fields = dict(self._leaves(self.frame, None))
        self.slots, self.arrays = [], []
        for name, series in self.fields.items():
            slot = engine.slots.top(name)
            numbers = None if slot.rule is None else self._numbers(slot, series)
            if numbers is not None:
                self.slots.append(slot)
                self.arrays.append(numbers)

    def column(self, place: int) -> NDArray[Any]:
        return self.arrays[place]

    def field(self, name: Hashable) -> list[Any] | None:
        return self.fields[name].to_list() if name in self.fields else None

    def read(self, places: Sequence[int]) -> Columns:
        return Columns(self.rows, [(self.arrays[place], (0,)) for place in places])

    def prepare(self, scaled: Sequence[int], *, keep_raw: bool) -> None:
        self.keep_raw = keep_raw
        if keep_raw:
            check_raw_names(self.pick(scaled), list(self.fields))
        types = [output_type(self.arrays[place].dtype) for place in scaled]
        # One block for each type, since the system hands over large blocks fastest.
        blocks = {kind: iter(np.empty((types.count(kind), self.rows), kind)) for kind in set(types)}
        pairs = zip(self.pick(scaled), types, strict=True)
        self.outputs = {slot.name: next(blocks[kind]) for slot, kind in pairs}

    def write(self, places: Sequence[int]) -> Columns:
        return Columns(self.rows, [(self.outputs[slot.name], (0,)) for slot in self.pick(places)])

    def result(self) -> Any:
        frame = self._rebuild(self.frame, None)
        if self.series_name and not self.keep_raw:
            return frame.get_column(frame.columns[0]).alias(self.series_name[0]).to_native()
        native = frame.to_native()
        if frame.implementation.is_pyarrow():
            native = without_pandas_types(native, self.outputs)
        if self.is_record_batch:
            columns = [column.combine_chunks() for column in native.columns]
            return get_pyarrow().RecordBatch.from_arrays(columns, schema=native.schema)
        return native

    def _descends(self, name: Hashable, series: Series) -> bool:
        """Whether this column holds nested records with a feature or a group's key in them."""
        wanted = self.engine.slots.selection.reaches_into(name) or any(
            str(key).startswith(f"{name}.") for key in self.engine.by
        )
        if wanted and series.dtype == nw.Object:
            return any(isinstance(value, dict) for value in series.to_list())
        return wanted and series.dtype == nw.Struct

    def _leaves(self, frame: Frame, parent: Any) -> Iterator[tuple[Hashable, Series]]:
        for series in frame.iter_columns():
            name = series.name if parent is None else f"{parent}.{series.name}"
            if self._descends(name, series):
                yield from self._leaves(members(series), name)
            else:
                yield name, series

    def _numbers(self, slot: Slot, series: Series) -> NDArray[Any] | None:
        """Return a column's numbers, with NaN for nulls, or None for a column of other things."""
        dtype = series.dtype
        boxed = dtype in (nw.Object, nw.Unknown)
        if dtype in (nw.Categorical, nw.Enum):  # Dictionary encoding may hide numbers.
            boxed = to_floats(series.drop_nulls().head(1).to_list()) is not None
        if boxed or dtype.is_decimal():  # Python rounds decimals correctly.
            numbers = to_floats(series.to_list())
        elif dtype.is_numeric() or dtype == nw.Boolean:
            wide = dtype in (nw.Int128, nw.UInt128)
            as_it_is = dtype.is_float() or not (wide or series.null_count())
            numbers = (series if as_it_is else series.cast(nw.Float64)).to_numpy()
        else:
            numbers = np.full(self.rows, np.nan) if series.null_count() == self.rows else None
        if numbers is None:
            self.engine.refuse_column(slot, series.to_list() if boxed else [])
            return None
        if not (
            dtype.is_numeric() or self.engine.holds_numbers(slot) or np.isfinite(numbers).any()
        ):
            return None  # So far it may as well be text.
        return readable(numbers)

    def _rebuild(self, frame: Frame, parent: Any) -> Frame:
        changed: list[Series] = []
        kept: list[Series] = []
        for series in frame.iter_columns():
            name = series.name if parent is None else f"{parent}.{series.name}"
            if self._descends(name, series):
                changed.append(with_members(series, self._rebuild(members(series), name)))
            elif name in self.outputs:
                changed.append(like(series, self.outputs[name]))
                kept += [series.alias(f"{series.name}_raw")] if self.keep_raw else []
        return frame.with_columns(changed + kept) if changed else frame


def like(original: Series, values: NDArray[Any]) -> Series:
    """Return `values` as a column that stands in for `original`, with its nulls."""
    backend = original.implementation
    if backend.is_pandas_like():  # Where NaN is the null.
        native = original.to_native()
        column = type(native)(values, index=native.index, name=native.name, copy=False)
        indexed: Series = nw.from_native(column, series_only=True)
        return indexed
    series = nw.Series.from_numpy("scaled", values, backend=backend)
    if original.null_count():
        blank = nw.new_series("scaled", [None], series.dtype, backend=backend)
        series = series.zip_with(
            ~original.alias("scaled").is_null(), blank[np.zeros(len(series), np.int64)]
        )
    return series.alias(original.name)


def without_pandas_types(table: Any, scaled: Container[Hashable]) -> Any:
    """Drop pandas' note of the scaled columns' old types, to which it would cast them back."""
    note = table.schema.pandas_metadata
    if note is None:
        return table
    note["columns"] = [
        column for column in note["columns"] if column.get("field_name") not in scaled
    ]
    return table.replace_schema_metadata(table.schema.metadata | {b"pandas": json.dumps(note)})


def as_struct(series: Series) -> Any:
    array = series.to_arrow()
    return array.combine_chunks() if hasattr(array, "chunks") else array


def members(series: Series) -> Frame:
    """Return the fields of a column of nested records, as an Arrow table."""
    import pyarrow

    struct = as_struct(series)
    table: Frame = nw.from_native(pyarrow.table(struct.flatten(), [f.name for f in struct.type]))
    return table


def with_members(series: Series, fields: Frame) -> Series:
    import pyarrow

    table = fields.to_native()
    columns = [column.combine_chunks() for column in table.columns]
    nulls = as_struct(series).is_null()
    struct = pyarrow.StructArray.from_arrays(columns, table.column_names, mask=nulls)
    rebuilt = nw.from_arrow(pyarrow.table({series.name: struct}), backend=series.implementation)
    return rebuilt.get_column(series.name)
