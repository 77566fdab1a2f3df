"""Finds the features in an Avro schema."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import fastavro

from stream_scale.errors import ConfigError
from stream_scale.records.debezium import TIMES, VARIABLE_DECIMAL
from stream_scale.records.registry.client import Registered
from stream_scale.records.remarks import remark
from stream_scale.scalers.selection import MAX_DEPTH, RAW_SUFFIX, Selection

_NUMBERS = ("boolean", "int", "long", "float", "double")
_NAMED = ("record", "error", "enum", "fixed")
# Where `readable` keeps a precision that it had to raise.
_PRECISION = "stream-scale-precision"
_NO_SCALE = "it is a decimal with no fixed scale; set Debezium's decimal.handling.mode to double"


@dataclass(eq=False)
class Type:
    """An Avro type with its names resolved. Types may form cycles.

    `parts` are a record's fields, a union's branches, or the items of an array or a map. A field
    that a job needs has a copy of its type, which carries the field's dotted `name` and its roles.
    A field that `is_other` is selected, but can hold no number.

    To stay compatible with an earlier output, a field's type may get `added` branches, and its raw
    copy may become nullable: `raw_branches` then has the new place of each branch.
    """

    kind: str
    schema: dict[str, Any]
    parts: list["Type"] = field(default_factory=list)
    name: str = ""
    is_scaled: bool = False
    is_list: bool = False
    is_other: bool = False
    added: list["Type"] = field(default_factory=list)
    raw_branches: list[int] = field(default_factory=list)

    @property
    def is_number(self) -> bool:
        """Decimals are numbers; dates, times and timestamps are not."""
        logical = self.schema.get("logicalType", "")
        if self.kind in ("bytes", "fixed"):
            return bool(logical == "decimal")
        return self.kind in _NUMBERS and "time" not in logical and logical != "date"

    @property
    def holds_number(self) -> bool:
        return any(branch.is_number for branch in self.branches)

    @property
    def is_rewritten(self) -> bool:
        return self.is_scaled or self.is_list

    @property
    def branches(self) -> list["Type"]:
        return self.parts if self.kind == "union" else [self]

    @property
    def fields(self) -> dict[str, "Type"]:
        """Those of its first branch that is a record."""
        record = next((branch for branch in self.branches if branch.kind == "record"), None)
        if record is None:
            return {}
        return dict(
            zip((each["name"] for each in record.schema["fields"]), record.parts, strict=True)
        )

    def leaves(
        self, prefix: str = "", around: tuple["Type", ...] = ()
    ) -> Iterator[tuple[str, "Type"]]:
        """Every field at any depth, by its dotted name."""
        for key, part in self.fields.items():
            yield prefix + key, part
            if part not in around and len(around) < 4:
                yield from part.leaves(f"{prefix}{key}.", (*around, part))


def readable(schema: Any) -> Any:
    """Connect writes Oracle's NUMBER with a scale above its precision, which fastavro refuses."""
    if isinstance(schema, list):
        return list(map(readable, schema))
    if not isinstance(schema, dict):
        return schema
    inner = {
        key: readable(schema[key]) for key in ("type", "items", "values", "fields") if key in schema
    }
    if schema.get("logicalType") == "decimal" and schema.get("scale", 0) > schema.get(
        "precision", 0
    ):
        inner |= {"precision": schema["scale"], _PRECISION: schema.get("precision")}
    return schema | inner


def as_written(schema: dict[str, Any]) -> dict[str, Any]:
    """One type's own attributes, without what `readable` and fastavro have added."""
    own = {key: value for key, value in schema.items() if not key.startswith("__")}
    if _PRECISION in own:
        own["precision"] = own.pop(_PRECISION)
    return own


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
        for referenced in registered.referenced.values():
            fastavro.parse_schema(readable(referenced.document), definitions)
        return build(fastavro.parse_schema(readable(registered.document), definitions))
    except (fastavro.schema.SchemaParseException, ValueError, KeyError, TypeError) as error:
        raise ConfigError(f"cannot read the records' Avro schema: {error}") from None


@dataclass(frozen=True)
class Marker:
    """Copies a type, so that the fields that may be needed carry their names and roles."""

    selection: Selection

    def mark(
        self, given: Type, earlier: Type | None, name: str = "", around: tuple[Type, ...] = ()
    ) -> Type:
        """`earlier` is the output's type so far, if the new one is to read its records too."""
        if given.kind == "union":
            return replace(given, parts=[self.mark(b, earlier, name, around) for b in given.parts])
        if given.kind == "record" and given not in around:
            if len(around) > MAX_DEPTH:
                raise ConfigError(f"{name!r} is nested deeper than the limit of {MAX_DEPTH}")
            prefix, before = f"{name}." if name else "", earlier.fields if earlier else None
            parts = [
                self._field(part, key, before, prefix + key, (*around, given))
                for key, part in given.fields.items()
            ]
            return replace(given, parts=parts)
        if given.kind in ("map", "record") and self.selection.points_into(name):
            kind = "an Avro map" if given.kind == "map" else "a record inside one of its own type"
            raise ConfigError(f"cannot reach into {name!r}, which is {kind}")
        return given

    def _field(
        self,
        given: Type,
        key: str,
        before: dict[str, Type] | None,
        name: str,
        around: tuple[Type, ...],
    ) -> Type:
        selection, earlier = self.selection, (before or {}).get(key)
        is_list = selection.spreads(name) and any(
            branch.kind == "array" and branch.parts[0].holds_number for branch in given.branches
        )
        is_feature = not is_list and selection.feature_for(name) is not None
        if self._is_passed_over(given, name):
            return replace(given, name=name)
        is_scaled = is_feature and given.holds_number
        if not is_scaled and (selection.reaches_into(name) or (earlier and earlier.fields)):
            given = self.mark(given, earlier, name, around)
            is_feature &= not (given.fields and selection.reaches_into(name))
        marked = replace(given, name=name, is_scaled=is_scaled, is_list=is_list)
        marked.is_other = is_feature and not is_scaled
        if earlier is not None:
            marked.added = _lacking(marked, earlier)
        if before is not None and marked.is_rewritten:
            raw = before.get(key + RAW_SUFFIX)
            if raw is None or raw.branches[0].kind == "null":
                places = iter(range(1, len(given.branches) + 1))
                marked.raw_branches = [
                    0 if b.kind == "null" else next(places) for b in given.branches
                ]
        return marked

    def _is_passed_over(self, given: Type, name: str) -> bool:
        """A glob takes neither Connect's times nor the parts of a decimal that is a record."""
        selection = self.selection
        if selection.holds_numbers(name) or selection.points_into(name):
            return False
        logical = [str(branch.schema.get("connect.name")) for branch in given.branches]
        if VARIABLE_DECIMAL in logical and selection.feature_for(name) is not None:
            remark(selection, f"the field {name!r} is not scaled: {_NO_SCALE}")
        return any(each.startswith((*TIMES, VARIABLE_DECIMAL)) for each in logical)


def _lacking(marked: Type, earlier: Type) -> list[Type]:
    """The branches of a field that was, or now is, scaled that its new type could not read."""
    kinds = {"null", "double"} if marked.is_scaled else {branch.kind for branch in marked.branches}
    if marked.is_scaled:
        kinds |= {"int", "long", "float"}  # A double reads these.
    elif marked.is_list or not {"null", "double"} <= {branch.kind for branch in earlier.branches}:
        return []
    return [branch for branch in earlier.branches if branch.kind not in kinds]
