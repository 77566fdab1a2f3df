"""Scales the columns of a batch or streaming frame."""

import math
import operator
import uuid
from collections import Counter
from collections.abc import Callable
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types
from pyspark.sql.pandas.types import to_arrow_type

from stream_scale.errors import DataError
from stream_scale.export import formulas
from stream_scale.export.model_inputs import require_frozen
from stream_scale.export.terms import Term
from stream_scale.scalers import FrozenScaler
from stream_scale.scalers.selection import list_of
from stream_scale.spark.fields import (
    NUMBERS,
    FrameField,
    absent,
    apart,
    columns_of,
    inputs,
    unmarked,
)
from stream_scale.spark.structs import Changes, free_raw_path, members

OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "<=": operator.le,
    "abs": functions.abs,
    "greatest": functions.greatest,
    "least": functions.least,
    "shared": lambda x: x,
    "where": lambda condition, then, otherwise: functions.when(condition, then).otherwise(
        otherwise
    ),
}


def transform(df: DataFrame, frozen: FrozenScaler) -> DataFrame:
    """Return the frame, batch or streaming, with its features scaled and all else as it was."""
    selection = require_frozen(frozen).selection
    df = apart(df, selection)
    features, labels = inputs(df, selection)
    scaled = [field for field in features if not is_unknown(frozen, field)]
    context = labels + [field for field in features if is_unknown(frozen, field)]
    if not scaled:
        sought = [*frozen.order, *selection.patterns][0]
        raise DataError(
            f"none of the scaler's features, such as {sought!r}, is there; {columns_of(df)}"
        )
    scaled += to_be_filled(df, frozen, features)
    # Groups are looked up in Python, and a value of an unknown feature is refused there.
    changes = {} if context or selection.by else in_sql(frozen, scaled)
    scratch = f"stream_scale_{uuid.uuid4().hex}"
    wider = df
    if rest := [field for field in scaled if field.path not in changes]:
        wider = df.withColumn(scratch, in_python(frozen, rest, context))
        changes |= {field.path: wider[scratch][str(place)] for place, field in enumerate(rest)}
    for field in scaled if selection.keep_raw else ():
        if not isinstance(field.kind, types.MapType):  # A map holds its raw values itself.
            changes[free_raw_path(df, field)] = field.column
    fills = set(frozen.filled)
    paths = [field.path for field in scaled if selection.feature_for(field.name) in fills]
    filled = {path[:end] for path in paths for end in range(1, len(path))}
    result = wider.withColumns(members(df.schema, (), changes, filled)).drop(scratch)
    names = list(map(unmarked, result.columns))
    return result if names == result.columns else result.toDF(*names)


def is_unknown(frozen: FrozenScaler, field: FrameField) -> bool:
    selection = frozen.selection
    if not isinstance(field.kind, NUMBERS) or selection.holds_numbers(field.name):
        return False
    rule = selection.rule_for(selection.feature_for(field.name))
    return rule is not None and rule.needs_values


def to_be_filled(
    df: DataFrame, frozen: FrozenScaler, features: list[FrameField]
) -> list[FrameField]:
    """Return the features that have a fill and no field. A list or a map gets its own filled."""
    selection = frozen.selection
    given = {name for field in features for name in (field.name, *selection.respelt(field.name))}
    maps = tuple(f"{field.name}." for field in features if isinstance(field.kind, types.MapType))
    return [
        absent(df, name)
        for name in map(str, frozen.filled)
        if given.isdisjoint([name, list_of(name)]) and not name.startswith(maps)
    ]


def in_sql(frozen: FrozenScaler, fields: list[FrameField]) -> Changes:
    """Scale the affine features inside Spark: the trip to Python costs far more than the sums.

    The JVM rounds each step as C does, so the bits are the same. Its logarithms would differ.
    """
    if any(isinstance(field.kind, types.MapType) for field in fields):
        return {}  # A key of a map may spell any feature.
    states, fills = frozen.mappings(), frozen.fill_values()
    features = [frozen.selection.feature_for(field.name) for field in fields]
    spellings, changes = Counter(features), {}
    for field, feature in zip(fields, features, strict=True):
        state = states.get(feature)
        is_plain = isinstance(field.kind, NUMBERS) and len(frozen.selection.respelt(field.name)) < 2
        if state and state["kind"] == "affine" and is_plain and spellings[feature] == 1:
            x = Term("input", value=field.column.cast("double"))
            x = formulas.filled(x, [fills.get(feature, math.nan)])
            y = rendered(formulas.mapped(x, [state])) + 0.0  # A scaler never gives -0.0.
            changes[field.path] = y.cast(field.scaled_type)
    return changes


def rendered(term: Term) -> Column:
    if term.operation == "input":
        column: Column = term.value
    elif term.operation == "constant":
        column = functions.lit(term.value.item())
    else:
        column = OPERATIONS[term.operation](*map(rendered, term.arguments))
    return column


def in_python(frozen: FrozenScaler, fields: list[FrameField], context: list[FrameField]) -> Column:
    """Scale over Arrow batches. Unlike `mapInArrow`, a UDF keeps other columns and watermarks."""
    names = [field.name for field in fields + context]
    schema = types.StructType(
        [types.StructField(str(n), f.scaled_type) for n, f in enumerate(fields)]
    )
    wanted = list(to_arrow_type(schema))

    def stream_scale(*columns: pa.Array) -> pa.Array:
        batch = frozen.transform_many(pa.record_batch(list(columns), names))
        outputs = [batch[n].cast(field.type, safe=False) for n, field in enumerate(wanted)]
        return pa.StructArray.from_arrays(outputs, fields=wanted)

    udf = functions.arrow_udf(stream_scale, schema)  # type: ignore[attr-defined]
    outputs: Column = udf(*[field.column for field in fields + context])
    return outputs
