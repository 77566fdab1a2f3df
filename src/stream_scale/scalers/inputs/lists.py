"""Columns whose cells are lists of numbers."""

from itertools import chain
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from stream_scale.errors import DataError
from stream_scale.scalers.core.columns import readable
from stream_scale.scalers.core.fields import as_list, is_list
from stream_scale.scalers.core.outputs import list_like
from stream_scale.scalers.inputs.cells import (
    Column,
    Series,
    as_arrow,
    from_arrow,
    is_null,
    numbers_in,
    of_arrow,
    with_numbers,
)
from stream_scale.scalers.inputs.nests import check_density
from stream_scale.scalers.inputs.table import output_type


def holds_lists(column: Column) -> bool:
    if isinstance(column, list):
        return any(map(is_list, column))
    return column.dtype in (nw.List, nw.Array)


class Lists:
    """`matrix` has a column for each position, with NaN where a list is short or null."""

    flat: Column | None = None  # None for vectors of NumPy, which hold no nulls.
    output: NDArray[Any] | None = None

    def __init__(self, name: Any, column: Column) -> None:
        self.column = column
        numbers = (
            self._of_objects(name, column) if isinstance(column, list) else self._of_arrow(column)
        )
        if numbers is None:
            raise DataError(f"feature {name!r} must be a list of numbers, but holds other values")
        shape = len(self.sizes), int(self.sizes.max(initial=0))
        check_density(name, shape[0] * shape[1], len(numbers))
        self.held = None
        if len(numbers) == shape[0] * shape[1]:
            self.matrix = numbers.reshape(shape)
        else:
            self.held = np.arange(shape[1]) < self.sizes[:, None]
            self.matrix = np.full(shape, np.nan, numbers.dtype if numbers.dtype == "f4" else "f8")
            self.matrix[self.held] = numbers

    def _of_objects(self, name: Any, cells: list[Any]) -> NDArray[Any] | None:
        if not all(is_list(cell) or is_null(cell) for cell in cells):
            raise DataError(f"feature {name!r} holds both lists and other values")
        self.sizes = np.array([len(cell) if is_list(cell) else 0 for cell in cells], np.int64)
        lists = list(filter(is_list, cells))
        if all(type(cell) is np.ndarray and cell.dtype.kind == "f" for cell in lists):
            return readable(np.concatenate(lists))
        self.flat = list(chain.from_iterable(map(as_list, lists)))
        return numbers_in(self.flat)

    def _of_arrow(self, series: Series) -> NDArray[Any] | None:
        import pyarrow.compute as pc

        self.array = as_arrow(series)
        self.sizes = pc.list_value_length(self.array).fill_null(0).to_numpy().astype(np.int64)
        self.flat = of_arrow(self.array.flatten())
        return numbers_in(self.flat)

    def target(self, position: int) -> NDArray[Any]:
        """Return where a position's scaled values go. The others keep theirs."""
        if self.output is None:
            self.output = self.matrix.astype(output_type(self.matrix.dtype))
        return self.output[:, position]

    def rebuilt(self) -> Column | None:
        """Return the column with its scaled values, or None if it has none."""
        if self.output is None:
            return None
        flat: Any = self.output.ravel() if self.held is None else self.output[self.held]
        flat = flat if self.flat is None else with_numbers(self.flat, flat)
        edges = np.concatenate([[0], self.sizes.cumsum()])
        if isinstance(self.column, list):
            spans = zip(self.column, edges[:-1].tolist(), edges[1:].tolist(), strict=True)
            if self.flat is None:
                return [flat[a:b] if a < b else cell for cell, a, b in spans]
            return [list_like(cell, flat[a:b]) if a < b else cell for cell, a, b in spans]
        import pyarrow as pa

        values, kind = as_arrow(flat), self.array.type
        lists = pa.LargeListArray.from_arrays(edges, values, mask=self.array.is_null())
        if not pa.types.is_large_list(kind):
            size = kind.list_size if pa.types.is_fixed_size_list(kind) else -1
            lists = lists.cast(pa.list_(kind.value_field.with_type(values.type), size))
        return from_arrow(self.column, lists)
