"""Makes a table of JSON records."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import repeat
from typing import Any

import pyarrow as pa

from stream_scale.errors import DataError, counted
from stream_scale.records.files.json_members import Members, python_objects
from stream_scale.records.files.json_text import as_text
from stream_scale.records.json.fields import valid_text
from stream_scale.records.spans import Spans

MAX_COLUMNS = 20_000
# A batch may have this many empty cells, and beyond them this many for each filled one.
_FREE_CELLS, _SPARSEST = 10_000_000, 20

Column = tuple[str, pa.Array]


def from_json(records: Spans, *, flat: bool) -> pa.Table:
    """Return a column for each field, in order of appearance.

    A column that no Arrow type holds without loss, such as 20-digit ids or a mix of numbers and
    words, becomes text. With `flat`, nested objects become columns with dotted names.

    >>> records = Spans.of([b'{"a":{"b":1}}', b'{"id":12345678901234567890123}'])
    >>> from_json(records, flat=True).to_pydict()
    {'a.b': [1, None], 'id': [None, '12345678901234567890123']}
    """
    if not (members := Members(records)).are_whole:
        return from_records(python_objects(records), flat=flat)
    return _table([*_Columns(len(records), flat).of_members(members)], len(records))


def from_records(rows: list[Any], *, flat: bool) -> pa.Table:
    """As `from_json`, for records that are dicts."""
    return _table([*_Columns(len(rows), flat).of_objects(rows, "")], len(rows))


def _table(columns: list[Column], rows: int) -> pa.Table:
    if len(dict(columns)) < len(columns):
        raise DataError("a field with a dot in its name and a nested field would share a column")
    return pa.table(dict(columns)) if columns else pa.table({"": pa.nulls(rows)}).select([])


class _Columns:
    """Turns objects into columns, and counts the cells before it makes them.

    Each key of a map such as `{"u17": 1}` would be a column, empty in nearly every row.
    """

    def __init__(self, records: int, flat: bool) -> None:
        self._records, self._flat = records, flat
        self._columns, self._excess, self._widest = 0, 0, (0, "")

    def of_members(self, members: Members) -> Iterator[Column]:
        self._count("", len(members.names), self._records, members.filled)
        for name, column in members:
            is_plain = isinstance(column, pa.Array)
            yield from [(name, column)] if is_plain else self._of_values(name, column)

    def of_objects(self, rows: list[Any], prefix: str) -> Iterator[Column]:
        for field in self._fields(rows, prefix):
            yield from self._of_values(*field)

    def _of_values(self, name: str, values: list[Any]) -> Iterator[Column]:
        kinds = set(map(type, values)) - {type(None)}
        if self._flat and dict in kinds:
            yield from self.of_objects(_objects(values), f"{name}.")
            values = [None if type(value) is dict else value for value in values]
            if not (kinds := kinds - {dict}):
                return
        elif not self._flat and kinds & {dict, list}:
            self._count_inside(name, values)
        yield name, _array(values, kinds, self._flat)

    def _count_inside(self, name: str, values: list[Any]) -> None:
        kinds = set(map(type, values))
        if list in kinds:
            items = [item for value in values if type(value) is list for item in value]
            self._count(f"{name}.", 1, len(items), len(items))
            self._count_inside(name, items)
        for field in self._fields(_objects(values), f"{name}.") if dict in kinds else ():
            self._count_inside(*field)

    def _fields(self, rows: list[Any], prefix: str) -> Iterator[tuple[str, list[Any]]]:
        keys: dict[str, Any] = {}
        for row in rows:
            keys.update(row)
        self._count(prefix, len(keys), len(rows), sum(map(len, rows)))
        for key in keys:
            yield prefix + valid_text(key), list(map(dict.get, rows, repeat(key)))

    def _count(self, prefix: str, columns: int, rows: int, filled: int) -> None:
        self._columns += columns
        self._excess += columns * rows - _SPARSEST * filled
        most, widest = self._widest = max(self._widest, (columns, prefix))
        if self._columns > MAX_COLUMNS or self._excess > _FREE_CELLS:
            holder = f"the field {widest[:-1]!r} has" if widest else "the records have"
            raise DataError(
                f"{holder} {most:,} different keys in {counted(self._records, 'record')}, too many "
                "to give each a column; write JSON Lines"
            )


def _objects(values: list[Any]) -> list[Any]:
    return [value if type(value) is dict else {} for value in values]


def _array(values: list[Any], kinds: set[type], flat: bool) -> pa.Array:
    if Decimal in kinds or (len(kinds) > 1 and kinds != {int, float}) or (flat and list in kinds):
        return as_text(values)
    try:
        array = pa.array(values)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return as_text(values)
    # Parquet has no form for an object without fields.
    return as_text(values) if "struct<>" in str(array.type) else array
