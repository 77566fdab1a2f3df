"""Avro records as an Arrow table, with the types that their schema gives."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow as pa

from stream_scale.records.registry.avro.schema import Type
from stream_scale.records.registry.binary import to_json

_PLAIN = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    **dict.fromkeys(["string", "enum"], pa.string()),
    **dict.fromkeys(["bytes", "fixed"], pa.binary()),
}
_LOGICAL = {
    "date": pa.date32(),
    "time-millis": pa.time32("ms"),
    "time-micros": pa.time64("us"),
    **{
        f"{local}timestamp-{name}": pa.timestamp(unit, None if local else "UTC")
        for local in ("", "local-")
        for name, unit in {"millis": "ms", "micros": "us", "nanos": "ns"}.items()
    },
}


class Column(NamedTuple):
    """`convert` makes a value that is not null fit `type`. It is None where each does already."""

    type: pa.DataType
    convert: Callable[[Any], Any] | None = None

    def fit(self, value: Any) -> Any:
        return value if value is None or self.convert is None else self.convert(value)


def as_table(records: list[Any], root: Type) -> pa.Table:
    column = _column(root, ())
    rows = pa.array(list(map(column.fit, records)), column.type)
    if pa.types.is_struct(column.type):
        return pa.Table.from_struct_array(rows)
    return pa.table({"value": rows})


def _text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value).decode().strip('"')


def _column(given: Type, around: tuple[Type, ...]) -> Column:
    """What no Arrow type holds, such as a union of several or a cycle, becomes JSON text."""
    held = [branch for branch in given.branches if branch.kind != "null"] or given.branches
    own, logical = held[0], held[0].schema.get("logicalType", "")
    if len(held) > 1 or own in around or (own.kind == "record" and not own.parts):
        return Column(pa.string(), _text)
    if own.kind == "record":
        parts = {name: _column(part, (*around, own)) for name, part in own.fields.items()}
        kind = pa.struct([(name, part.type) for name, part in parts.items()])
        if not any(part.convert for part in parts.values()):
            return Column(kind)
        return Column(kind, lambda row: {name: part.fit(row[name]) for name, part in parts.items()})
    if own.kind in ("array", "map"):
        item = _column(own.parts[0], around)
        if own.kind == "array":
            return Column(pa.list_(item.type), item.convert and (lambda v: list(map(item.fit, v))))
        kind = pa.map_(pa.string(), item.type)
        return Column(kind, lambda pairs: [(key, item.fit(v)) for key, v in pairs.items()])
    if logical == "decimal" and own.is_number:
        digits, scale = own.schema["precision"], own.schema.get("scale", 0)
        return Column(pa.decimal128(digits, scale)) if digits <= 38 else Column(pa.string(), str)
    if logical == "uuid" and own.kind == "string":
        return Column(pa.string(), str)
    is_time = own.kind in ("int", "long") and logical in _LOGICAL
    return Column(_LOGICAL[logical] if is_time else _PLAIN[own.kind])
