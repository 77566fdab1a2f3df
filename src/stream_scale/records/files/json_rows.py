"""Makes a table of JSON records."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import msgspec
import pyarrow as pa

from stream_scale.errors import DataError, counted
from stream_scale.records.files.json_text import as_text

MAX_COLUMNS = 20_000
# A batch may have this many empty cells, and beyond them this many for each filled one.
_FREE_CELLS, _SPARSEST = 10_000_000, 20
_FLOAT_DIGITS = 17


def _exact(text: str) -> float | Decimal:
    """Read a JSON fraction as a float, unless it has more digits than a float can hold."""
    number = float(text)
    if len(text) <= _FLOAT_DIGITS + 1 and math.isfinite(number):
        return number
    digits = text.lower().partition("e")[0].replace(".", "").strip("-0")
    return number if len(digits) <= _FLOAT_DIGITS and math.isfinite(number) else Decimal(text)


def _whole(text: str) -> int | Decimal:
    return int(text) if len(text) <= 20 else Decimal(text)  # `int` refuses thousands of digits.


_decode = msgspec.json.Decoder(float_hook=_exact).decode


def from_json(records: Sequence[bytes], *, flat: bool) -> pa.Table:
    return from_records([_parse(record) for record in records], flat=flat)


def from_records(rows: list[Any], *, flat: bool) -> pa.Table:
    """Return a column for each field, in order of appearance.

    A column that no Arrow type holds without loss, such as 20-digit ids or a mix of numbers and
    words, becomes text. With `flat`, nested objects become columns with dotted names.

    >>> from_json([b'{"a":{"b":1}}', b'{"id":12345678901234567890123}'], flat=True).to_pydict()
    {'a.b': [1, None], 'id': [None, '12345678901234567890123']}
    """
    _check_size(rows, flat)
    columns = _columns(rows, "", flat)
    if len(dict(columns)) < len(columns):
        raise DataError("a field with a dot in its name and a nested field would share a column")
    if not columns:
        return pa.table({"": pa.nulls(len(rows))}).select([])
    return pa.table(dict(columns))


def _parse(record: bytes) -> Any:
    try:
        return _decode(record)
    except (msgspec.DecodeError, ValueError):  # Python's own JSON may hold NaN.
        return json.loads(record, parse_float=_exact, parse_int=_whole)


def _check_size(rows: list[Any], flat: bool) -> None:
    """Each key of a map such as `{"u17": 1}` would be a column, empty in nearly every row."""
    cells = filled = columns = 0
    widest, most = "", 0
    waiting = [("", rows, len(rows))]
    while waiting:
        name, values, places = waiting.pop()
        cells, filled, columns = cells + places, filled + len(values), columns + 1
        kinds = set(map(type, values))
        if list in kinds and not flat:
            items = [item for value in values if type(value) is list for item in value]
            waiting.append((name, items, len(items)))
        if dict in kinds:
            fields = defaultdict(list)
            for value in values:
                for key, item in value.items() if type(value) is dict else ():
                    fields[key].append(item)
            waiting += [(f"{name}.{key}", items, places) for key, items in fields.items()]
            widest, most = (name, len(fields)) if len(fields) > most else (widest, most)
    if columns > MAX_COLUMNS + 1 or cells > _FREE_CELLS + _SPARSEST * filled:
        holder = f"the field {widest[1:]!r} has" if widest else "the records have"
        raise DataError(
            f"{holder} {most:,} different keys in {counted(len(rows), 'record')}, too many to "
            "give each a column; write JSON Lines"
        )


def _columns(rows: list[Any], prefix: str, flat: bool) -> list[tuple[str, pa.Array]]:
    fields: dict[str, Any] = {}
    for row in rows:
        fields.update(row)
    columns = []
    for key in fields:
        name = prefix + key.encode(errors="backslashreplace").decode()
        values = [row.get(key) for row in rows]
        if flat and dict in map(type, values):
            nested = [value if type(value) is dict else {} for value in values]
            values = [None if type(value) is dict else value for value in values]
            columns += _columns(nested, f"{name}.", flat)
            if values.count(None) == len(values):
                continue
        columns.append((name, _array(values, flat)))
    return columns


def _array(values: list[Any], flat: bool) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if Decimal in kinds or (len(kinds) > 1 and kinds != {int, float}) or (flat and list in kinds):
        return as_text(values)
    try:
        array = pa.array(values)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return as_text(values)
    # Parquet has no form for an object without fields.
    return as_text(values) if "struct<>" in str(array.type) else array
