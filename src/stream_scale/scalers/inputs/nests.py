"""Columns whose cells are objects with fields of their own.

A *nest* has `members`, a column for each field, and `others`, the cells that are not objects.
`rebuilt` returns the column with some members `changed`, and with new fields that are `kept` copies
of others. `add_nulls` returns the column of a field that no cell has.
"""

from itertools import chain, filterfalse
from typing import Any

import narwhals as nw
import numpy as np

from stream_scale.errors import DataError
from stream_scale.scalers.core.fields import as_dict, is_object
from stream_scale.scalers.inputs.cells import (
    Column,
    Series,
    as_arrow,
    from_arrow,
    is_null,
    nulls_like,
    of_arrow,
)
from stream_scale.scalers.objects import reader_for

SPARSEST, FREE_PLACES = 50, 1 << 22


def check_density(name: Any, places: int, values: int) -> None:
    """A column is opened into one for each field or position, whichever rows have it."""
    if places > SPARSEST * values + FREE_PLACES:
        raise DataError(
            f"the rows of column {name!r} have too little in common to be scaled as a frame; "
            "scale them as records, or in smaller batches"
        )


class Structs:
    def __init__(self, series: Series) -> None:
        self.series, self.struct = series, as_arrow(series)
        self.others: list[Any] = []
        names = [field.name for field in self.struct.type]
        self.arrays = dict(zip(names, self.struct.flatten(), strict=True))
        if len(self.arrays) < len(names):
            raise DataError(f"the fields of column {series.name!r} repeat a name")
        self.members = {name: of_arrow(array) for name, array in self.arrays.items()}

    def add_nulls(self, key: str) -> Column:
        nulls = nulls_like(of_arrow(self.struct))
        self.arrays[key] = as_arrow(nulls)
        return nulls

    def rebuilt(self, changed: dict[Any, Any], kept: dict[Any, Any]) -> Column:
        import pyarrow

        new = {name: as_arrow(series) for name, series in changed.items()}
        gaps = np.asarray(self.struct.is_null())
        for array in new.values() if gaps.any() else ():
            gaps = gaps & np.asarray(array.is_null())
        arrays = self.arrays | new | {name: self.arrays[source] for name, source in kept.items()}
        struct = pyarrow.StructArray.from_arrays(
            list(arrays.values()), list(arrays), mask=pyarrow.array(gaps)
        )
        return from_arrow(self.series, struct)


class Dicts:
    def __init__(self, name: Any, cells: list[Any]) -> None:
        self.cells = cells
        self.rows = [as_dict(cell) if is_object(cell) else {} for cell in cells]
        self.others = list(filterfalse(is_object, cells))
        keys = dict.fromkeys(chain.from_iterable(self.rows))
        check_density(name, len(keys) * len(cells), sum(map(len, self.rows)))
        self.members = {key: [row.get(key) for row in self.rows] for key in keys}

    def add_nulls(self, key: str) -> Column:
        return [None] * len(self.rows)

    def rebuilt(self, changed: dict[Any, Any], kept: dict[Any, Any]) -> Any:
        cells = list(self.cells)
        for place, row in enumerate(self.rows):
            new = {
                key: column[place]
                for key, column in changed.items()
                if column[place] is not row.get(key)
            }
            new |= {key: row.get(old) for key, old in kept.items() if old in row or old in new}
            if new and (is_object(cells[place]) or is_null(cells[place])):
                cells[place] = {**row, **new}
        return cells


class Maps(Dicts):
    """Arrow's maps go through Python, as their keys differ from row to row."""

    def __init__(self, name: Any, series: Series) -> None:
        self.series, self.map = series, as_arrow(series)
        super().__init__(name, [pairs and dict(pairs) for pairs in self.map.to_pylist()])

    def rebuilt(self, changed: dict[Any, Any], kept: dict[Any, Any]) -> Any:
        import pyarrow

        cells = super().rebuilt(changed, kept)
        rows = [cell or {} for cell in cells]
        values = [value for row in rows for value in row.values()]
        is_flat = not pyarrow.types.is_nested(self.map.type.item_type)
        rebuilt = pyarrow.MapArray.from_arrays(
            pyarrow.array(np.cumsum([0, *map(len, rows)]), "int32"),
            pyarrow.array(chain.from_iterable(rows), self.map.type.key_type),
            pyarrow.array([v if v is None else float(v) for v in values] if is_flat else values),
            mask=pyarrow.array([cell is None for cell in cells]),
        )
        return from_arrow(self.series, rebuilt)


Nest = Structs | Dicts


def open_nest(name: Any, column: Column) -> Nest | None:
    if isinstance(column, list):
        has_objects = any(map(reader_for, set(map(type, column))))
        return Dicts(name, column) if has_objects else None
    dtype = column.dtype
    if dtype == nw.Struct:
        return Structs(column)
    return Maps(name, column) if dtype == nw.Map else None
