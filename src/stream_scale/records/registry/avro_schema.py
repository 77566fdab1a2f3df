"""Finds the features in an Avro schema."""

from dataclasses import dataclass, field, replace
from typing import Any

import fastavro

from stream_scale.errors import ConfigError
from stream_scale.records.registry.client import Registered
from stream_scale.scalers.selection import Selection

_NUMBERS = ("boolean", "int", "long", "float", "double")
_NAMED = ("record", "error", "enum", "fixed")


@dataclass(eq=False)
class Type:
    """An Avro type with its names resolved. Types may form cycles.

    `parts` are a record's fields, a union's branches, or the items of an array or a map. A field
    that a job needs has a copy of its type, which carries the field's dotted `name` and its roles.
    A field that `is_other` is selected, but can hold no number.
    """

    kind: str
    schema: dict[str, Any]
    parts: list["Type"] = field(default_factory=list)
    name: str = ""
    is_scaled: bool = False
    is_other: bool = False
    label: str | None = None
    is_time: bool = False

    @property
    def is_number(self) -> bool:
        """Decimals are numbers; dates, times and timestamps are not."""
        logical = self.schema.get("logicalType", "")
        if self.kind in ("bytes", "fixed"):
            return bool(logical == "decimal")
        return self.kind in _NUMBERS and "time" not in logical and logical != "date"

    @property
    def branches(self) -> list["Type"]:
        return self.parts if self.kind == "union" else [self]


def resolve(registered: Registered) -> Type:
    """A registered schema as a tree of types."""
    definitions: dict[str, Any] = {}
    types: dict[str, Type] = {}

    def build(schema: Any) -> Type:
        if isinstance(schema, list):
            return Type("union", {}, [build(branch) for branch in schema])
        if isinstance(schema, str):
            schema = definitions.get(schema, {"type": schema})
        kind = schema["type"]
        if kind in _NAMED and schema["name"] in types:
            return types[schema["name"]]
        built = Type("record" if kind == "error" else kind, schema)
        if kind in _NAMED:
            types[schema["name"]] = built
        inner = {"array": "items", "map": "values"}.get(kind)
        parts = [schema[inner]] if inner else [each["type"] for each in schema.get("fields", ())]
        built.parts = [build(part) for part in parts]
        return built

    try:
        for document in registered.referenced.values():
            fastavro.parse_schema(document, definitions)
        return build(fastavro.parse_schema(registered.document, definitions))
    except (fastavro.schema.SchemaParseException, ValueError, KeyError, TypeError) as error:
        raise ConfigError(f"cannot read the records' Avro schema: {error}") from None


def mark(given: Type, selection: Selection, name: str = "", around: tuple[Type, ...] = ()) -> Type:
    """A copy of a type in which the fields that may be needed carry their names and roles."""
    if given.kind == "union":
        return replace(
            given, parts=[mark(branch, selection, name, around) for branch in given.parts]
        )
    if given.kind == "record" and given not in around:
        prefix = f"{name}." if name else ""
        parts = [
            _mark_field(part, selection, prefix + each["name"], (*around, given))
            for each, part in zip(given.schema["fields"], given.parts, strict=True)
        ]
        return replace(given, parts=parts)
    if given.kind in ("map", "record") and selection.points_into(name):
        kind = "an Avro map" if given.kind == "map" else "a record inside one of its own type"
        raise ConfigError(f"cannot reach into {name!r}, which is {kind}")
    return given


def _mark_field(given: Type, selection: Selection, name: str, around: tuple[Type, ...]) -> Type:
    is_feature = selection.feature_for(name) is not None
    is_scaled = is_feature and any(branch.is_number for branch in given.branches)
    if not is_scaled and selection.reaches_into(name):
        given = mark(given, selection, name, around)
        is_feature &= all(branch.kind != "record" for branch in given.branches)
    return replace(
        given,
        name=name,
        is_scaled=is_scaled,
        is_other=is_feature and not is_scaled,
        label=selection.label_for(name),
        is_time=selection.is_time(name),
    )
