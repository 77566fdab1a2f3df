"""Puts new columns in their places in a frame's structs."""

from typing import Any

from pyspark.sql import Column, DataFrame, functions, types

from stream_scale.errors import DataError
from stream_scale.scalers.selection import RAW_SUFFIX
from stream_scale.spark.fields import FrameField, Path, quoted, unmarked

Changes = dict[Path, Column]  # New columns by their path.


def members(
    schema: types.StructType, parents: Path, changes: Changes, filled: set[Path]
) -> dict[str, Column]:
    """Return the members of a struct that change, and then those that are new."""
    depth = len(parents)
    own = {path[depth]: column for path, column in changes.items() if len(path) == depth + 1}
    holders = {path[depth] for path in changes if len(path) > depth + 1}
    for member in schema:
        if member.name in holders and isinstance(member.dataType, types.StructType):
            path = (*parents, member.name)
            inside = {key: column for key, column in changes.items() if key[: depth + 1] == path}
            own[member.name] = struct(member.dataType, path, inside, filled)
    return own


def struct(schema: types.StructType, path: Path, changes: Changes, filled: set[Path]) -> Column:
    """Build it anew: a `withField` for each member nests, and hundreds overflow Spark's stack."""
    column = functions.col(quoted(path))
    kept = {
        each.name: column[each.name].alias(each.name, metadata=each.metadata) for each in schema
    }
    changed = {
        name: each.alias(name) for name, each in members(schema, path, changes, filled).items()
    }
    # A null struct stays null, unless a fill has put something in it.
    rebuilt = functions.struct(*(kept | changed).values())
    return rebuilt if path in filled else functions.when(column.isNotNull(), rebuilt)


def free_raw_path(df: DataFrame, field: FrameField) -> Path:
    holder: Any = df.schema
    for parent in field.path[:-1]:
        holder = holder[parent].dataType
    name = unmarked(field.path[-1]) + RAW_SUFFIX
    if name.lower() in map(str.lower, holder.names):  # Spark ignores letter case.
        raise DataError(f"keep_raw would overwrite the column '{field.name}{RAW_SUFFIX}'")
    return (*field.path[:-1], name)
