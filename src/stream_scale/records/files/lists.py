"""Columns that hold a list of numbers in each row, with a feature at each position."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream_scale.records.batch import Floats, Mask
from stream_scale.records.files.columns import doubles, is_numeric
from stream_scale.records.spans import Indices

# A piece has at most this many places for each item, beyond a few that any piece may have.
_SPARSEST = 8
_FREE_PLACES = 1 << 16


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def holds_lists_of_numbers(kind: pa.DataType) -> bool:
    return is_list(kind) and is_numeric(kind.value_type)


def dense_pieces(rows: Indices, columns: Iterable[pa.Array]) -> Iterator[Indices]:
    """Cut rows into runs, so that one long list does not widen the matrix of all the others."""
    lengths = list(map(_lengths, columns))
    waiting = [rows] if len(rows) else []
    while waiting:
        rows = waiting.pop()
        places = sum(len(rows) * each[rows].max() for each in lengths)
        if places > _SPARSEST * sum(each[rows].sum() for each in lengths) + _FREE_PLACES:
            waiting += [rows[len(rows) // 2 :], rows[: len(rows) // 2]]
        else:
            yield rows


def as_matrix(column: pa.Array, least_width: int = 0) -> tuple[Floats, Mask]:
    """Return a row for each list, and which of its places hold an item."""
    lengths = _lengths(column)
    has_item = np.arange(lengths.max(initial=least_width)) < lengths[:, None]
    values = np.full(has_item.shape, np.nan)
    values[has_item] = doubles(column.flatten()).to_numpy(zero_copy_only=False)
    return values, has_item


def with_items(
    column: pa.Array | None, places: list[int], scaled: Floats, changed: Mask
) -> pa.Array:
    """Return the lists with `scaled` at these places. A list grows to hold what is `changed`."""
    column = pa.nulls(len(scaled), pa.list_(pa.float64())) if column is None else column
    values, _ = as_matrix(column, max(places, default=-1) + 1)
    values[:, places] = scaled
    grown = (changed * (np.array(places, np.intp) + 1)).max(axis=1, initial=0)
    lengths = np.maximum(_lengths(column), grown)
    items = values[np.arange(values.shape[1]) < lengths[:, None]]
    offsets = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
    is_null = pc.and_(column.is_null(), pa.array(lengths == 0))
    lists = pa.ListArray.from_arrays(
        offsets, pa.array(items, mask=~np.isfinite(items)), mask=is_null
    )
    kind = column.type
    item = kind.value_field.with_nullable(True)
    item = item if item.type == pa.float32() else item.with_type(pa.float64())
    if isinstance(kind, pa.FixedSizeListType) and grown.max(initial=0) <= kind.list_size:
        return lists.cast(pa.list_(item, kind.list_size))
    return lists.cast(pa.large_list(item) if isinstance(kind, pa.LargeListType) else pa.list_(item))


def _lengths(column: pa.Array) -> Indices:
    return np.asarray(pc.list_value_length(column).fill_null(0).to_numpy(), np.intp)
