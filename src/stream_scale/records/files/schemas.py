"""Fits tables whose columns differ to one schema."""

from collections.abc import Sequence
from functools import reduce

import pyarrow as pa

from stream_scale.errors import DataError
from stream_scale.records.files.columns import is_text, plain
from stream_scale.records.files.json_text import as_text, python_values


def count_leaves(kind: pa.DataType) -> int:
    """Return the number of columns that Parquet stores for a type."""
    return sum(count_leaves(kind.field(at).type) for at in range(kind.num_fields)) or 1


def concatenated(tables: Sequence[pa.Table]) -> pa.Table:
    """One table with the rows and the columns of all."""
    schema = reduce(widened_schema, (table.schema for table in tables), pa.schema([]))
    return pa.concat_tables([schema.empty_table(), *(fitted(table, schema) for table in tables)])


def widened_schema(first: pa.Schema, second: pa.Schema) -> pa.Schema:
    old = {field.name: field for field in first}
    new = {field.name: field for field in second}
    fields = [
        _either(old[name], field) if name in old and name in new else field.with_nullable(True)
        for name, field in (old | new).items()
    ]
    return pa.schema(fields, first.metadata)


def fitted(table: pa.Table, schema: pa.Schema) -> pa.Table:
    if table.schema == schema:
        return table
    columns = arranged(table, schema.names).columns
    return pa.table(list(map(_converted, columns, schema)), schema=schema)


def arranged(table: pa.Table, names: list[str]) -> pa.Table:
    if table.column_names == names:
        return table
    columns = dict(zip(table.column_names, table.columns, strict=True))
    return pa.table({name: columns.get(name, pa.nulls(table.num_rows)) for name in names})


def _either(old: pa.Field, new: pa.Field) -> pa.Field:
    """Return a field that holds the values of both; text, if nothing else does."""
    schemas = [pa.schema([old]), pa.schema([new])]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").field(0)
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        return pa.field(old.name, pa.string())


def _converted(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray | pa.Array:
    if is_text(field.type) and not is_text(column.type):
        return as_text(python_values(field.name, plain(column))).cast(field.type)
    try:
        return column.cast(field.type)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise DataError(
            f"the column {field.name!r} holds both {column.type} and {field.type}, which one "
            f"Parquet column cannot without loss ({error}); write CSV or JSON Lines"
        ) from None
