"""The schema that Kafka Connect's JsonConverter puts into each message."""

import base64
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from stream_scale.records.debezium import TIMES, VARIABLE_DECIMAL
from stream_scale.scalers.selection import RAW_SUFFIX, Selection

Schema = dict[str, Any]

DECIMAL = "org.apache.kafka.connect.data.Decimal"
_NUMBERS = ("int8", "int16", "int32", "int64", "float", "double", "boolean")
# These tell of the values as they were.
_STALE = ("name", "version", "parameters", "default", "fields")


class ConnectSchema:
    """`decimals` and `times` have the fields of those logical types, by their dotted names."""

    def __init__(self, document: Schema) -> None:
        self.document = document
        fields = dict(_fields(document, "payload"))
        self.decimals = {name: each for name, each in fields.items() if _is_decimal(each)}
        self.times = [name for name, each in fields.items() if _is_time(each)]


@lru_cache(maxsize=32)
def connect_schema(text: bytes | None) -> ConnectSchema | None:
    """None unless the text, which is valid JSON, is the schema of a struct."""
    try:
        document = json.loads(text or b"{}")
    except ValueError:  # An integer too long for Python.
        return None
    return ConnectSchema(document) if _members(document) else None


def decimal_value(schema: Schema, value: Any) -> float:
    """Raise ValueError unless the value is what the schema says: Base64, with a scale."""
    try:
        is_variable = schema["name"] == VARIABLE_DECIMAL
        scale = int((value if is_variable else schema["parameters"])["scale"])
        digits = base64.b64decode(value["value"] if is_variable else value, validate=True)
    except (LookupError, TypeError, OverflowError) as error:
        raise ValueError("not a decimal") from error
    return float(f"{int.from_bytes(digits, signed=True)}e{-scale}")


@dataclass(frozen=True)
class Rewriter:
    """Makes each scaled field an optional double, whatever value one record has in it.

    `meant` gives the name that a field is scaled under, or None. `also` has the fields that got a
    number though their schema has text, or does not list them.
    """

    selection: Selection
    meant: Callable[[str], str | None]
    also: frozenset[str]

    def text(self, schema: ConnectSchema) -> bytes:
        rewritten = self._rewritten(schema.document, "payload")
        return json.dumps(rewritten, separators=(",", ":")).encode()

    def _rewritten(self, schema: Any, name: str) -> Any:
        if not isinstance(schema, dict):
            return schema
        if self._is_scaled(schema, name):
            kept = {key: value for key, value in schema.items() if key not in _STALE}
            return kept | {"type": "double", "optional": True}
        if members := _members(schema):
            return schema | {"fields": list(self._struct(members, f"{name}."))}
        meant = self.meant(name)
        if "items" in schema and meant and self.selection.spreads(meant):
            return schema | {"items": self._rewritten(schema["items"], f"{name}[0]")}
        if "values" in schema and meant and self.selection.reaches_into(meant):
            values = schema["values"]  # One schema serves all of a map's keys.
            for key in self._keys_under(meant):
                values = self._rewritten(values, f"{name}.{key}")
            return schema | {"values": values}
        return schema

    def _struct(self, members: list[Schema], prefix: str) -> Iterator[Schema]:
        keys = {member["field"] for member in members}
        added = (name.removeprefix(prefix) for name in self.also if name.startswith(prefix))
        more = [{"field": key} for key in sorted(added) if key not in keys and "." not in key]
        for member in members + more:
            key = member["field"]
            yield (new := self._rewritten(member, prefix + key))
            is_copied = new != member and (new["type"] == "double" or "items" in new)
            is_copied |= member.get("type") == "double" and self._is_scaled(member, prefix + key)
            if self.selection.keep_raw and is_copied and key + RAW_SUFFIX not in keys:
                copy = {"type": "double"} | member | {"field": key + RAW_SUFFIX, "optional": True}
                yield {part: value for part, value in copy.items() if part != "default"}

    def _is_scaled(self, schema: Schema, name: str) -> bool:
        meant = self.meant(name)
        if meant is None or self.selection.feature_for(meant) is None:
            return False
        if _is_time(schema):
            return self.selection.holds_numbers(meant)
        return schema.get("type") in _NUMBERS or _is_decimal(schema) or meant in self.also

    def _keys_under(self, name: str) -> list[str]:
        """The keys of a map that the selection knows, and `*` for any other."""
        known = map(str, (*self.selection.patterns, *self.selection.learned))
        inside = (each.removeprefix(f"{name}.") for each in known if each.startswith(f"{name}."))
        return sorted({"*", *(each.partition(".")[0] for each in inside)})


def _members(schema: Any) -> list[Schema]:
    fields = schema.get("fields") if isinstance(schema, dict) else None
    if not isinstance(fields, list) or schema.get("type") != "struct":
        return []
    is_whole = all(isinstance(each, dict) and isinstance(each.get("field"), str) for each in fields)
    return fields if is_whole else []


def _fields(schema: Schema, name: str) -> Iterator[tuple[str, Schema]]:
    items = schema.get("items")
    yield name, items if isinstance(items, dict) else schema
    for member in _members(schema):
        yield from _fields(member, f"{name}.{member['field']}")


def _is_decimal(schema: Schema) -> bool:
    return schema.get("name") in (DECIMAL, VARIABLE_DECIMAL)


def _is_time(schema: Schema) -> bool:
    return str(schema.get("name")).startswith(TIMES)
