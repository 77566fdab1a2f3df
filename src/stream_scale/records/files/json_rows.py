"""Converts between tables and JSON records."""

import json
import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from stream_scale.errors import DataError
from stream_scale.records.files.columns import plain

MAX_COLUMNS = 20_000
_FLOAT_DIGITS = 17

_encode = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode


def _exact(text: str) -> float | Decimal:
    """Read a JSON fraction as a float, unless it has more digits than a float can hold."""
    number = float(text)
    if len(text) <= _FLOAT_DIGITS + 1 and math.isfinite(number):
        return number
    digits = text.lower().partition("e")[0].replace(".", "").strip("-0")
    return number if len(digits) <= _FLOAT_DIGITS and math.isfinite(number) else Decimal(text)


_decode = msgspec.json.Decoder(float_hook=_exact).decode


def to_json(table: pa.Table) -> list[bytes]:
    """Return a JSON object for each row. NaN and infinity become null.

    >>> to_json(pa.table({"id": ["00123"], "x": [0.1], "y": [float("nan")]}))
    [b'{"id":"00123","x":0.1,"y":null}']
    """
    names = table.column_names
    rows = zip(*(_values(plain(column)) for column in table.columns), strict=True)
    return [_encode(dict(zip(names, row, strict=True))) for row in rows]


def json_text(column: pa.Array) -> pa.Array:
    """Return each value as text: strings as they are, and anything else as JSON."""
    return _as_text(_values(column))


def iso_text(column: pa.Array) -> pa.Array:
    """Return timestamps in ISO 8601, to their full precision."""
    text = pc.replace_substring(column.cast(pa.string()), " ", "T", max_replacements=1)
    return pc.replace_substring_regex(text, r"([-+]\d\d)(\d\d)$", r"\1:\2")


def from_json(records: Sequence[bytes], *, flat: bool) -> pa.Table:
    return from_records([_parse(record) for record in records], flat=flat)


def from_records(rows: list[Any], *, flat: bool) -> pa.Table:
    """Return a column for each field, in order of appearance.

    A column that no Arrow type holds without loss, such as 20-digit ids or a mix of numbers and
    words, becomes text. With `flat`, nested objects become columns with dotted names.

    >>> from_json([b'{"a":{"b":1}}', b'{"id":12345678901234567890123}'], flat=True).to_pydict()
    {'a.b': [1, None], 'id': [None, '12345678901234567890123']}
    """
    columns = _columns(rows, "", flat)
    if len(dict(columns)) < len(columns):
        raise DataError("a field with a dot in its name and a nested field would share a column")
    if not columns:
        return pa.table({"": pa.nulls(len(rows))}).select([])
    return pa.table({name: _array(values, flat) for name, values in columns})


def _values(column: pa.Array) -> list[Any]:
    if pa.types.is_timestamp(column.type):
        column = iso_text(column)
    elif pa.types.is_time(column.type):
        column = column.cast(pa.string())
    return list(column.to_pylist(maps_as_pydicts="lossy"))


def _parse(record: bytes) -> Any:
    try:
        return _decode(record)
    except msgspec.DecodeError:
        return json.loads(record, parse_float=_exact)  # Python's own JSON may hold NaN.


def _columns(rows: list[Any], prefix: str, flat: bool) -> list[tuple[str, list[Any]]]:
    fields: dict[str, Any] = {}
    for row in rows:
        fields.update(row)
    if len(fields) > MAX_COLUMNS:
        raise DataError(f"the records have over {MAX_COLUMNS:,} different fields; write JSON Lines")
    columns = []
    for name in fields:
        values = [row.get(name) for row in rows]
        if flat and dict in map(type, values):
            nested = [value if type(value) is dict else {} for value in values]
            values = [None if type(value) is dict else value for value in values]
            columns += _columns(nested, f"{prefix}{name}.", flat)
            if values.count(None) == len(values):
                continue
        columns.append((prefix + name, values))
    return columns


def _array(values: list[Any], flat: bool) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if Decimal in kinds or (len(kinds) > 1 and kinds != {int, float}) or (flat and list in kinds):
        return _as_text(values)
    try:
        array = pa.array(values)
    except (pa.ArrowException, OverflowError):
        return _as_text(values)
    # Parquet has no form for an object without fields.
    return _as_text(values) if "struct<>" in str(array.type) else array


def _as_text(values: list[Any]) -> pa.Array:
    return pa.array([None if value is None else _text(value) for value in values], pa.string())


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    text = _encode(value).decode()
    return text[1:-1] if text.startswith('"') else text  # Bytes and dates are JSON strings.
