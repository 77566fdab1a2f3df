"""The notes in which pandas, Spark and others describe a Parquet file's columns."""

import json
import re
from contextlib import suppress
from typing import Any

import pyarrow as pa

from stream_scale.records.files.lists import is_list
from stream_scale.scalers.inputs.pandas_note import without_stale_types
from stream_scale.scalers.selection import RAW_SUFFIX

SPARK = b"org.apache.spark.sql.parquet.row.metadata"
# Schemas that their readers would trust over the file's own. Without one, they read the file's.
_FOREIGN = (b"parquet.avro.", b"avro.", b"parquet.proto.", b"iceberg.schema", b"huggingface")
_SPARK_TYPES = {
    pa.float64(): "double",
    pa.float32(): "float",
    pa.int64(): "long",
    pa.int32(): "integer",
    pa.int16(): "short",
    pa.int8(): "byte",
    pa.bool_(): "boolean",
    pa.string(): "string",
    pa.binary(): "binary",
    pa.date32(): "date",
}
_TYPE = re.compile(r'[tT]ype": "(\w+)"')
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError)


def index_columns(notes: dict[bytes, bytes] | None) -> set[str]:
    """Return the columns that hold a pandas frame's index."""
    with suppress(*_UNREADABLE):
        indexes = json.loads((notes or {})[b"pandas"])["index_columns"]
        return {name for name in indexes if isinstance(name, str)}
    return set()


def with_true_notes(schema: pa.Schema) -> pa.Schema:
    """Rewrite the notes of the source, so that they describe the columns that are written."""
    notes = {
        key: note for key, note in (schema.metadata or {}).items() if not key.startswith(_FOREIGN)
    }
    indexes = index_columns(notes)
    floats = {field.name for field in schema if pa.types.is_floating(field.type)}
    notes = without_stale_types(notes, floats - indexes) or {}
    if spark := notes.pop(SPARK, None):
        with suppress(*_UNREADABLE):  # Spark then goes by the file's own types.
            notes[SPARK] = json.dumps(_spark_type(pa.struct(schema), json.loads(spark))).encode()
    return schema.with_metadata(notes)


def _spark_type(kind: pa.DataType, old: Any) -> Any:
    """`old` is what the source's note says in this place. It knows vectors and kinds of time."""
    known = old if isinstance(old, dict) else {}
    if known.get("type") == "udt":
        stored = _spark_type(kind, known["sqlType"])
        return (
            old
            if _TYPE.findall(json.dumps(stored)) == _TYPE.findall(json.dumps(known["sqlType"]))
            else stored
        )
    if pa.types.is_struct(kind):
        before = {field["name"]: field for field in known.get("fields", ())}
        fields = []
        for field in kind:
            own = before.get(field.name) or {"metadata": {}}
            like = before.get(field.name) or before.get(field.name.removesuffix(RAW_SUFFIX)) or {}
            described = {"name": field.name, "type": _spark_type(field.type, like.get("type"))}
            fields.append(own | described | {"nullable": field.nullable})
        return {"type": "struct", "fields": fields}
    if is_list(kind):
        item = _spark_type(kind.value_type, known.get("elementType"))
        return {"type": "array", "elementType": item, "containsNull": kind.value_field.nullable}
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision},{kind.scale})"
    if (
        old is not None
        and (kind not in _SPARK_TYPES or str(old).startswith("interval"))
        and not pa.types.is_floating(kind)
    ):
        return old
    return _SPARK_TYPES[kind]
