"""Writes a table's values as JSON, or as text."""

import json
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream_scale.errors import DataError
from stream_scale.records.files.columns import characters, has_any, is_text, is_utf8, plain
from stream_scale.records.json.numbers import as_array
from stream_scale.records.spans import Spans

_TICKS_A_DAY = {"D": 1, "s": 86_400, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}
_DAYS_TO_1, _DAYS_TO_10000 = -719_162, 2_932_897

_encode = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode


def to_json(table: pa.Table) -> Spans:
    """Return a JSON object for each row. NaN and infinity become null.

    >>> to_json(pa.table({"id": ["00123"], "x": [0.1], "y": [float("nan")]})).tolist()
    [b'{"id":"00123","x":0.1,"y":null}']
    """
    if not (table.num_rows and table.num_columns):
        return Spans.repeat(b"{}", table.num_rows)
    _, offsets, text = _objects(table.column_names, map(plain, table.columns)).buffers()
    ends = np.frombuffer(offsets, np.int32, table.num_rows + 1)
    return Spans(text, ends[:-1], np.diff(ends))


def _objects(names: Sequence[str], columns: Iterable[pa.Array]) -> pa.Array:
    parts, before = [], "{"
    for name, column in zip(names, columns, strict=True):
        values, quote = _values(name, column)
        if quote and values.null_count:
            values, quote = pc.binary_join_element_wise(quote, values, quote, ""), ""
        parts += [f"{before}{_encode(name).decode()}:{quote}", values]
        before = f"{quote},"
    return pc.binary_join_element_wise(
        *parts, before[:-1] + "}", "", null_handling="replace", null_replacement="null"
    )


def _values(name: str, column: pa.Array) -> tuple[pa.Array, str]:
    """Return the cells as JSON, and the quote that they still need around them."""
    kind, types = column.type, pa.types
    if types.is_floating(kind):
        array = as_array(column.cast(pa.float64()).to_numpy(zero_copy_only=False))
        return pc.split_pattern(pa.array([array[1:-1]], pa.string()), ",").values, ""
    if types.is_integer(kind) or types.is_boolean(kind):
        return column.cast(pa.string()), ""
    if types.is_timestamp(kind) or types.is_date(kind):
        return iso_text(column), '"'
    if is_text(kind) and _is_printable(characters(text := column.cast(pa.string()))):
        for sign in '\\"':
            text = pc.replace_substring(text, sign, f"\\{sign}") if has_any(text, sign) else text
        return text, '"'
    return pa.array(list(map(_encode, python_values(name, column))), pa.string()), ""


def _is_printable(text: pa.Buffer) -> bool:
    return is_utf8(text) and np.frombuffer(text, np.uint8).min(initial=32) >= 32


def python_values(name: str, column: pa.Array) -> list[Any]:
    """Return a column's values, with dates and times as text."""
    maps = "lossy" if "map<" in str(column.type) else None  # Asking is seven times as slow.
    try:
        return list(_with_text_times(column).to_pylist(maps_as_pydicts=maps))
    except (ValueError, OverflowError, TypeError, pa.ArrowException):
        raise DataError(
            f"the column {name!r} has a value that is no valid {column.type}, or has no form as "
            "text; write Parquet"
        ) from None


def as_text(values: list[Any]) -> pa.Array:
    """Return strings as they are, and anything else as JSON."""
    return pa.array([None if value is None else _text(value) for value in values], pa.string())


def iso_text(column: pa.Array) -> pa.Array:
    """Return dates or timestamps in ISO 8601, to their full precision."""
    if pa.types.is_date(column.type):
        column = column.cast(pa.date32(), safe=False)
    unit, zone = getattr(column.type, "unit", "D"), getattr(column.type, "tz", None)
    ticks = column.view(pa.int32() if unit == "D" else pa.int64()).fill_null(0).to_numpy()
    days = ticks / _TICKS_A_DAY[unit]
    is_far = (days < _DAYS_TO_1) | (days >= _DAYS_TO_10000)
    if is_far.any():  # Arrow prints an error message in place of a distant year.
        far = (
            ticks[is_far].clip(-(2**63) + 1 if unit != "D" else None).astype(f"datetime64[{unit}]")
        )
        far = pa.array(np.datetime_as_string(far, timezone="UTC" if zone else "naive").tolist())
        return pc.replace_with_mask(iso_text(pc.if_else(is_far, None, column)), is_far, far)
    if zone == "UTC":  # Arrow takes ten times as long over a time with a zone.
        return pc.binary_join_element_wise(iso_text(column.view(pa.timestamp(unit))), "Z", "")
    try:
        text = column.cast(pa.string())
    except pa.ArrowInvalid:  # This machine does not know the time zone.
        text = column.cast(pa.timestamp(unit, "+00:00")).cast(pa.string())
    text = pc.replace_substring(text, " ", "T", max_replacements=1)
    return pc.replace_substring_regex(text, r"([-+]\d\d)(\d\d)$", r"\1:\2") if zone else text


def _with_text_times(column: pa.Array) -> pa.Array:
    """Python's own types hold neither nanoseconds nor the year 0."""
    kind, types = column.type, pa.types
    if types.is_timestamp(kind) or types.is_date(kind):
        return iso_text(column)
    if types.is_time(kind):
        column.validate(full=True)
        return column.cast(pa.string())
    if types.is_duration(kind) and kind.unit == "ns":
        ticks = column.view(pa.int64()).to_pylist()
        if not any(tick and tick % 1000 for tick in ticks):
            return column.cast(pa.duration("us"))
        return pa.array(
            [t if t is None else f"{'-' * (t < 0)}PT{Decimal(abs(t)).scaleb(-9):f}S" for t in ticks]
        )
    if not types.is_nested(kind) or not any(word in str(kind) for word in ("time", "date", "dura")):
        return column
    if types.is_struct(kind):
        children = list(map(_with_text_times, column.flatten()))
        return pa.StructArray.from_arrays(
            children, [field.name for field in kind], mask=column.is_null()
        )
    if types.is_map(kind):
        column = pa.concat_arrays([column])  # With a mask, offsets must not be a slice.
        keys, items = map(_with_text_times, (column.keys, column.items))
        return pa.MapArray.from_arrays(column.offsets, keys, items, mask=column.is_null())
    column = pa.concat_arrays([column.cast(pa.large_list(kind.value_field))])
    return pa.LargeListArray.from_arrays(
        column.offsets, _with_text_times(column.values), mask=column.is_null()
    )


def _text(value: object) -> str:
    """Half of a surrogate pair has no form in UTF-8, so it keeps JSON's escape."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    try:
        text = _encode(value).decode()
    except UnicodeError:
        text = json.dumps(value, separators=(",", ":"), default=str)
    return text[1:-1] if text.startswith('"') else text  # Bytes and dates are JSON strings.
