"""Puts scaled values in the places of a table's columns, at any depth."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream_scale.errors import DataError
from stream_scale.records.batch import Floats
from stream_scale.records.files.columns import plain
from stream_scale.scalers.selection import RAW_SUFFIX

_DOUBLE, _SINGLE = pa.float64(), pa.float32()


def float_columns(values: Floats, *, keeps_infinite: bool = False) -> list[pa.Array]:
    """Return a matrix's columns, with null for NaN and, as a rule, for infinities."""
    rows, flat = len(values), values.ravel(order="F")
    is_valid = ~np.isnan(flat) if keeps_infinite else np.isfinite(flat)
    valid = None if is_valid.all() else pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    whole = pa.Array.from_buffers(_DOUBLE, len(flat), [valid, pa.py_buffer(flat)])
    return [whole.slice(at * rows, rows) for at in range(values.shape[1])]


def with_scaled(table: pa.Table, arrays: dict[str, pa.Array], keep_raw: bool) -> pa.Table:
    """`arrays` go by dotted names, and are used up. Those that the table lacks are added."""
    fields, columns = _replaced(table.schema, table.columns, "", arrays, keep_raw)
    return pa.Table.from_arrays(columns, schema=pa.schema(fields, table.schema.metadata))


def _replaced(
    fields: Iterable[pa.Field],
    columns: Sequence[Any],
    prefix: str,
    arrays: dict[str, pa.Array],
    keep_raw: bool,
) -> tuple[list[pa.Field], list[Any]]:
    """Return the fields and columns of a table, or of the struct that `prefix` leads into."""
    pairs = list(zip(fields, columns, strict=True))
    # An array that belongs to a flat column with a dot in its name is not for a struct to take.
    own = {f.name: arrays.pop(prefix + f.name) for f, _ in pairs if prefix + f.name in arrays}
    for at, (field, column) in enumerate(pairs if arrays else ()):
        inside = f"{prefix}{field.name}."
        if pa.types.is_struct(field.type) and any(name.startswith(inside) for name in arrays):
            struct = plain(column) if isinstance(column, pa.ChunkedArray) else column
            scaled = [array for name, array in arrays.items() if name.startswith(inside)]
            is_null = struct.is_null()
            for array in scaled if struct.null_count else ():
                is_null = pc.and_(is_null, array.is_null())  # A filled value needs its parent.
            inner, children = _replaced(field.type, struct.flatten(), inside, arrays, keep_raw)
            inner = [each.with_nullable(True) for each in inner] if field.nullable else inner
            rebuilt = pa.StructArray.from_arrays(children, fields=inner, mask=is_null)
            pairs[at] = field.with_type(rebuilt.type), rebuilt
    for name in [name for name in arrays if name.startswith(prefix)]:
        own[short := name.removeprefix(prefix)] = array = arrays.pop(name)
        pairs.append((pa.field(short, array.type), pa.nulls(len(array), array.type)))
    taken = {field.name for field, _ in pairs} if keep_raw else set()
    new_fields, new_columns = [], []
    for field, column in pairs:
        if (array := own.get(field.name)) is None:
            new_fields.append(field)
            new_columns.append(column)
            continue
        if field.type == _SINGLE:
            array = array.cast(_SINGLE)
        is_same = field.nullable and field.type == array.type
        new_fields.append(field if is_same else _retyped(field, array.type))
        new_columns.append(array)
        if keep_raw:
            if (raw := field.name + RAW_SUFFIX) in taken:
                raise DataError(f"keep_raw would overwrite the column {prefix + raw!r}")
            new_fields.append(pa.field(raw, field.type, field.nullable))
            new_columns.append(column)
    return new_fields, new_columns


def _retyped(field: pa.Field, kind: pa.DataType) -> pa.Field:
    """Of a field's notes only its id still holds: others, as Polars' are, describe the old type."""
    notes = {
        key: note for key, note in (field.metadata or {}).items() if key == b"PARQUET:field_id"
    }
    return pa.field(field.name, kind, metadata=notes or None)
