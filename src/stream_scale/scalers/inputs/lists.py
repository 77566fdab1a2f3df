"""Columns whose cells are lists of numbers."""

from itertools import chain
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from stream_scale.errors import DataError
from stream_scale.scalers.core.fields import as_list, is_list
from stream_scale.scalers.core.outputs import list_like
from stream_scale.scalers.inputs.cells import (
    Column,
    as_arrow,
    from_arrow,
    is_null,
    numbers_in,
    of_arrow,
    with_numbers,
)
from stream_scale.scalers.inputs.nests import check_density


def holds_lists(column: Column) -> bool:
    if isinstance(column, list):
        return any(map(is_list, column))
    return column.dtype in (nw.List, nw.Array)


class Lists:
    """`matrix` has a column for each position, with NaN where a list is short or null."""

    flat: Column

    def __init__(self, name: Any, column: Column) -> None:
        self.column = column
        if isinstance(column, list):
            if not all(is_list(cell) or is_null(cell) for cell in column):
                raise DataError(f"feature {name!r} holds both lists and other values")
            self.sizes = np.array([len(cell) if is_list(cell) else 0 for cell in column], np.int64)
            self.flat = list(chain.from_iterable(map(as_list, filter(is_list, column))))
        else:
            self.array = as_arrow(column)
            self.flat = of_arrow(self.array.flatten())
            import pyarrow.compute as pc

            self.sizes = pc.list_value_length(self.array).fill_null(0).to_numpy().astype(np.int64)
        numbers = numbers_in(self.flat)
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

    def rebuilt(self, scaled: NDArray[Any]) -> Column:
        """Return the column with the numbers of a matrix like `matrix`."""
        flat = with_numbers(self.flat, scaled.ravel() if self.held is None else scaled[self.held])
        edges = np.concatenate([[0], self.sizes.cumsum()])
        if isinstance(self.column, list):
            spans = zip(self.column, edges[:-1].tolist(), edges[1:].tolist(), strict=True)
            return [list_like(cell, list(flat[a:b])) if a < b else cell for cell, a, b in spans]
        import pyarrow as pa

        assert not isinstance(flat, list)
        values, kind = as_arrow(flat), self.array.type
        lists = pa.LargeListArray.from_arrays(edges, values, mask=self.array.is_null())
        if not pa.types.is_large_list(kind):
            size = kind.list_size if pa.types.is_fixed_size_list(kind) else -1
            lists = lists.cast(pa.list_(kind.value_field.with_type(values.type), size))
        return from_arrow(self.column, lists)
