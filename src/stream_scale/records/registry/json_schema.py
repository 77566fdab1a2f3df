"""JSON Schema records. The output has nullable numbers for features, and keeps all else."""

import json
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import numpy as np

from stream_scale.errors import ConfigError
from stream_scale.records.batch import Mask, Messages
from stream_scale.records.cells import CellBatch
from stream_scale.records.json.batch import JsonBatch
from stream_scale.records.registry.client import Registered
from stream_scale.records.registry.plan import SchemaPlan
from stream_scale.scalers.selection import Selection

_NUMBERS = {"number", "integer", "boolean"}
_ALTERNATIVES = ("allOf", "anyOf", "oneOf")
_LIMITS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_INDEX = "connect.index"
_NOTES = ("title", "description", _INDEX)
_SCALED = {"type": ["null", "number"]}


class JsonSchemaPlan(SchemaPlan):
    @property
    def name(self) -> str | None:  # type: ignore[override]
        document = self.request.schema.document
        return document.get("title") if isinstance(document, dict) else None

    @property
    def fields(self) -> list[str]:  # type: ignore[override]
        document = self.request.schema.document
        return list(document.get("properties", ())) if isinstance(document, dict) else []

    @cached_property
    def output(self) -> Registered:  # type: ignore[override]
        """A referenced part with features in it is written in place, since others may share it."""
        schema = self.request.schema
        return Registered(schema.kind, json.dumps(self._deriver.output), schema.references)

    @cached_property
    def _deriver(self) -> "_Deriver":
        return _Deriver(self.request.schema, self.request.selection)

    def read(self, messages: Messages) -> CellBatch:
        return _DeclaredJson(messages, self.request.selection, self.request.formats)

    def fillable(self, batch: CellBatch, names: Collection[str]) -> dict[str, Mask]:
        """A record must still obey its schema, so no object with required fields is made."""
        assert isinstance(batch, _DeclaredJson)
        may_gain = {n: np.ones(len(batch), np.bool_) for n in names if n in self._deriver.features}
        for parent in self._deriver.demanding:
            if inside := [name for name in may_gain if name.startswith(f"{parent}.")]:
                has_parent = batch.has_object(parent)
                may_gain |= {name: may_gain[name] & has_parent for name in inside}
        return may_gain


class _DeclaredJson(JsonBatch):
    def has_object(self, name: str) -> Mask:
        texts = self._scan.values_of(name)
        found: Mask = (texts.sizes > 0) & (texts.data[texts.starts] == ord("{"))
        return found


class _Deriver:
    """`features` are those that the schema declares. `demanding` objects have required fields."""

    def __init__(self, registered: Registered, selection: Selection) -> None:
        self._documents = {"": registered.document}
        self._documents |= {name: each.document for name, each in registered.referenced.items()}
        self._selection = selection
        self.features: set[str] = set()
        self.demanding: set[str] = set()
        self.output = self.derive(registered.document, "", ())

    def derive(self, schema: Any, prefix: str, around: tuple[str, ...]) -> Any:
        """The schema of an object whose fields' names start with `prefix`."""
        if not isinstance(schema, dict):
            return schema
        if (reference := schema.get("$ref")) and isinstance(reference, str):
            if reference in around:
                return schema
            target = self._inlined(schema)
            derived = self.derive(target, prefix, (*around, reference))
            return schema if derived == target else derived
        result = dict(schema)
        if prefix and schema.get("required"):
            self.demanding.add(prefix[:-1])
        for key in schema.keys() & set(_ALTERNATIVES):
            result[key] = [self.derive(option, prefix, around) for option in schema[key]]
        if result.get("oneOf") != schema.get("oneOf") and "anyOf" not in schema:
            result["anyOf"] = result.pop("oneOf")  # Wider options may overlap.
        for key in schema.keys() & {"then", "else"}:
            result[key] = self.derive(schema[key], prefix, around)
        if "properties" in schema:
            result["properties"] = self._properties(schema["properties"], prefix, around)
        if "additionalProperties" in schema:
            result["additionalProperties"] = self._widened(schema["additionalProperties"])
        if patterns := schema.get("patternProperties"):
            result["patternProperties"] = {key: self._widened(v) for key, v in patterns.items()}
        return result

    def _properties(self, given: dict[str, Any], prefix: str, around: tuple[str, ...]) -> Any:
        result, selection = {}, self._selection
        indexes = [
            each[_INDEX] for each in given.values() if isinstance(each, dict) and _INDEX in each
        ]
        for key, schema in given.items():
            name, types = prefix + key, self._types(schema)
            is_list = "array" in types and selection.spreads(name)
            result[key] = schema
            if is_list or (types & _NUMBERS and selection.feature_for(name) is not None):
                notes = {note: schema[note] for note in _NOTES if note in schema}
                items = {"items": _SCALED} if is_list else {}
                kinds = types if is_list else types - _NUMBERS | {"null", "number"}
                result[key] = notes | {"type": sorted(kinds)} | items
                self.features.add(name)
                if selection.keep_raw:
                    if f"{key}_raw" in given:
                        raise ConfigError(f"keep_raw would overwrite the field '{name}_raw'")
                    # Connect orders columns by this, and drops one that shares another's.
                    index = {_INDEX: schema[_INDEX] + max(indexes) + 1} if _INDEX in schema else {}
                    # A field that a fill adds has no raw value.
                    raw = {"anyOf": [schema, {"type": "null"}]} if selection.fills else schema
                    result[f"{key}_raw"] = raw | index
            elif selection.reaches_into(name):
                result[key] = self.derive(schema, f"{name}.", around)
        return result

    def _widened(self, schema: Any) -> Any:
        """The schema of fields that are not listed by name, any of which may be a feature."""
        return {"anyOf": [schema, _SCALED]} if self._types(schema) & _NUMBERS else schema

    def _types(self, schema: Any, around: tuple[str, ...] = ()) -> set[str]:
        """The types that a schema names or implies."""
        if not isinstance(schema, dict) or schema.get("$ref") in around:
            return set()
        if "$ref" in schema:
            return self._types(self._inlined(schema), (*around, schema["$ref"]))
        named = schema.get("type", [])
        types = {named} if isinstance(named, str) else set(named)
        listed = [*schema.get("enum", ()), schema.get("const"), *map(schema.get, _LIMITS)]
        if any(isinstance(value, int | float) for value in listed):
            types.add("number")
        options = [option for key in _ALTERNATIVES for option in schema.get(key, ())]
        return types.union(*(self._types(option, around) for option in options))

    def _inlined(self, schema: dict[str, Any]) -> Any:
        """A schema with what its `$ref` points to in place of the reference."""
        document, _, pointer = schema["$ref"].partition("#")
        try:
            target = self._documents[document]
            anchor, *steps = unquote(pointer).split("/")
            if anchor:
                target = next(_anchored(target, anchor))
            for step in steps:
                key = step.replace("~1", "/").replace("~0", "~")
                target = target[int(key) if isinstance(target, list) else key]
        except (LookupError, ValueError, TypeError, StopIteration):
            raise ConfigError(f"cannot follow {schema['$ref']!r} in the records' schema") from None
        if not isinstance(target, dict):
            return target
        target = {
            key: value for key, value in target.items() if key not in ("$id", "$schema", "$anchor")
        }
        return _rebased(target, document) | {k: v for k, v in schema.items() if k != "$ref"}


def _anchored(schema: Any, anchor: str) -> Iterator[Any]:
    """The parts of a schema with this `$anchor`, which older drafts write as an `$id`."""
    if isinstance(schema, dict):
        if schema.get("$anchor") == anchor or schema.get("$id") == f"#{anchor}":
            yield schema
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        yield from _anchored(part, anchor)


def _rebased(schema: Any, document: str) -> Any:
    """Make the references inside a part of `document` hold outside it."""
    if isinstance(schema, list):
        return [_rebased(item, document) for item in schema]
    if not isinstance(schema, dict):
        return schema
    result = {key: _rebased(value, document) for key, value in schema.items()}
    if isinstance(result.get("$ref"), str) and result["$ref"].startswith("#"):
        result["$ref"] = document + result["$ref"]
    return result
