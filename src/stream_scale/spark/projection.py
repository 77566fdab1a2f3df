"""Scales the columns of a batch or streaming frame."""

import math
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions

from stream_scale.errors import ConfigError, DataError
from stream_scale.scalers import FrozenScaler
from stream_scale.scalers.selection import RAW_SUFFIX
from stream_scale.spark.fields import Field, columns_of, fields_of, inputs, quoted

Changes = dict[tuple[str, ...], Column]  # New columns by their path.


def transform(df: DataFrame, frozen: FrozenScaler) -> DataFrame:
    """Return the frame, batch or streaming, with its features scaled and all else as it was."""
    if not isinstance(frozen, FrozenScaler):
        raise ConfigError("transform takes a frozen scaler: call freeze() on a scaler or snapshot")
    selection, known = frozen.selection, set(frozen.features)
    features, keys = inputs(df, selection, known)
    scaled: list[Field] = []
    unknown: list[Field] = []
    for field in features:
        rule = selection.rules[selection.pattern_for(field.name)]
        if field.name in known or not rule.needs_values:
            scaled.append(field)
        elif frozen.on_unknown == "raise":
            unknown.append(field)
    if not scaled:
        raise ConfigError(f"the frame has none of the scaler's features; {columns_of(df)}")
    # Groups are looked up in Python, and a value of an unknown feature is refused there.
    changes = {} if keys or unknown else in_sql(frozen, scaled)
    if rest := [field for field in scaled if field.path not in changes]:
        changes |= in_python(frozen, rest, keys + unknown)
    if selection.keep_raw:
        changes |= raw_copies(df, scaled)
    replaced: dict[str, Column] = {}
    for (top, *inner), column in changes.items():
        parent = replaced.get(top, functions.col(quoted([top])))
        replaced[top] = parent.withField(quoted(inner), column) if inner else column
    return df.withColumns(replaced)


def in_sql(frozen: FrozenScaler, fields: list[Field]) -> Changes:
    """Scale the affine features inside Spark: the trip to Python costs far more than the sums."""
    (bank,) = frozen.saved_banks(mappings=True)
    mappings = {entry["name"]: entry["mapping"] for entry in bank["features"]}
    return {
        field.path: affine(field.column.cast("double"), mapping).cast(field.scaled_type)
        for field in fields
        if (mapping := mappings.get(field.name)) and mapping["kind"] == "affine"
    }


def affine(x: Column, mapping: dict[str, Any]) -> Column:
    """The steps of `Affine.apply`. The JVM rounds each as C does, so the bits are the same."""
    y: Column = (x * mapping["shrink"] - mapping["center"]) / mapping.get("divisor", math.inf)
    y = y * mapping["width"] + mapping["offset"]
    if "floor" in mapping:
        y = functions.greatest(y, functions.lit(mapping["floor"]))
    if "ceiling" in mapping:
        y = functions.least(y, functions.lit(mapping["ceiling"]))
    return y + (x - x)


def in_python(frozen: FrozenScaler, fields: list[Field], context: list[Field]) -> Changes:
    """Scale over Arrow batches. Unlike `mapInArrow`, a UDF keeps other columns and watermarks."""
    names = [field.name for field in fields + context]
    places = [str(place) for place in range(len(fields))]

    def stream_scale(*columns: pa.Array) -> pa.Array:
        batch = frozen.transform_many(pa.record_batch(list(columns), names))
        return pa.StructArray.from_arrays(batch.columns[: len(places)], places)

    schema = ", ".join(f"`{place}` {field.scaled_type}" for place, field in enumerate(fields))
    udf = functions.arrow_udf(stream_scale, schema)  # type: ignore[attr-defined]
    outputs = udf(*[field.column for field in fields + context])
    return {field.path: outputs[str(place)] for place, field in enumerate(fields)}


def raw_copies(df: DataFrame, scaled: list[Field]) -> Changes:
    taken = {field.name.lower() for field in fields_of(df.schema)}  # Spark ignores letter case.
    for field in scaled:
        if f"{field.name}{RAW_SUFFIX}".lower() in taken:
            raise DataError(f"keep_raw would overwrite the column '{field.name}{RAW_SUFFIX}'")
    return {(*field.path[:-1], field.path[-1] + RAW_SUFFIX): field.column for field in scaled}
