"""Finds in a frame's schema the fields that a scaler's plan asks for."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, functions, types

from stream_scale.errors import ConfigError, DataError
from stream_scale.scalers.selection import Selection

NUMBERS = (types.NumericType, types.BooleanType, types.NullType)
Path = tuple[str, ...]
MARK = "\x1f"  # Parts a name from the number that `apart` gave it.


@dataclass(frozen=True)
class FrameField:
    """A column, or a field nested in one."""

    path: Path
    kind: types.DataType
    is_absent: bool = False

    @property
    def name(self) -> str:
        return ".".join(map(unmarked, self.path))

    @property
    def column(self) -> Column:
        return (
            functions.lit(None).cast(self.kind)
            if self.is_absent
            else functions.col(quoted(self.path))
        )

    @property
    def scaled_type(self) -> types.DataType:
        if isinstance(self.kind, types.MapType):
            return types.MapType(self.kind.keyType, types.DoubleType())
        if isinstance(self.kind, types.ArrayType):
            return types.ArrayType(FrameField(self.path, self.kind.elementType).scaled_type)
        return self.kind if isinstance(self.kind, types.FloatType) else types.DoubleType()


def apart(df: DataFrame, selection: Selection) -> DataFrame:
    """Number the wanted columns whose names differ only in case, which Spark takes for one."""
    counts = Counter(map(str.lower, df.columns))
    names = [
        f"{name}{MARK}{place}"
        if counts[name.lower()] > 1
        and (selection.feature_for(name), selection.label_for(name)) != (None, None)
        else name
        for place, name in enumerate(df.columns)
    ]
    return df if names == df.columns else df.toDF(*names)


def unmarked(name: str) -> str:
    return name.partition(MARK)[0]


def inputs(df: DataFrame, selection: Selection) -> tuple[list[FrameField], list[FrameField]]:
    """Return the fields that hold features (as numbers, lists or maps), and those with labels.

    A schema that cannot work is refused at once.
    """
    features, labels = [], []
    fields = list(leaves(df.schema, selection))
    names = {field.name for field in fields}
    for field in fields:
        name, kind = field.name, field.kind
        if isinstance(kind, types.MapType) and selection.reaches_into(name):
            if isinstance(kind.valueType, types.StructType | types.MapType):
                raise DataError(f"column {name!r} is a map of objects: make columns of its fields")
            if isinstance(kind.valueType, NUMBERS):
                features.append(field)
            elif selection.points_into(name):
                labels.append(field)
        elif is_feature(field, selection):
            features.append(field)
        elif selection.label_for(name) is not None:
            labels.append(field)
        elif selection.holds_numbers(name) and names.isdisjoint(selection.respelt(name)):
            raise DataError(f"feature {name!r} must be a number, not {kind.simpleString()}")
    given = {selection.label_for(field.name) for field in labels}
    maps = tuple(f"{field.name}." for field in fields if isinstance(field.kind, types.MapType))
    given |= {selection.label_for(field.name) for field in features}
    for key in selection.labels:
        if key not in given and not str(key).startswith(maps):
            role = "the groups' key" if key in selection.by else "the watched field"
            raise ConfigError(f"{role} {key!r} is no column; {columns_of(df)}")
    return features, labels


def is_feature(field: FrameField, selection: Selection) -> bool:
    if isinstance(field.kind, types.ArrayType):
        return selection.spreads(field.name)
    return isinstance(field.kind, NUMBERS) and selection.feature_for(field.name) is not None


def leaves(
    schema: types.StructType, selection: Selection, parents: Path = ()
) -> Iterator[FrameField]:
    for member in schema:
        field = FrameField((*parents, member.name), member.dataType)
        is_number = selection.holds_numbers(field.name) and not selection.points_into(field.name)
        if not isinstance(field.kind, types.StructType) or is_number:
            yield field
        elif selection.reaches_into(field.name):
            yield from leaves(field.kind, selection, field.path)


def all_leaves(schema: types.StructType, parents: Path = ()) -> Iterator[FrameField]:
    for member in schema:
        if isinstance(member.dataType, types.StructType):
            yield from all_leaves(member.dataType, (*parents, member.name))
        else:
            yield FrameField((*parents, member.name), member.dataType)


def absent(df: DataFrame, name: str) -> FrameField:
    """Place a feature that the frame lacks in the deepest struct on its path."""
    holder: types.StructType = df.schema
    *parents, last = name.split(".")
    for depth, parent in enumerate(parents):
        inner = holder[parent].dataType if parent in holder.names else None
        if not isinstance(inner, types.StructType):
            parents, last = parents[:depth], ".".join([*parents[depth:], last])
            break
        holder = inner
    return FrameField((*parents, last), types.DoubleType(), is_absent=True)


def quoted(path: Sequence[str]) -> str:
    return ".".join("`" + part.replace("`", "``") + "`" for part in path)


def columns_of(df: DataFrame) -> str:
    return textwrap.shorten(f"the frame has {', '.join(map(repr, map(unmarked, df.columns)))}", 300)
