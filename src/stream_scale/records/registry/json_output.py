"""The JSON Schema of scaled records: features become nullable numbers, and all else is kept."""

from typing import Any
from urllib.parse import unquote

from stream_scale.errors import ConfigError
from stream_scale.records.registry.client import Registered
from stream_scale.scalers.selection import Selection

_NUMBERS = {"number", "integer", "boolean"}
_ALTERNATIVES = ("allOf", "anyOf", "oneOf")
_LIMITS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_SCALED = {"type": ["null", "number"]}


def output_schema(registered: Registered, selection: Selection) -> Any:
    """A referenced part with features in it is written in place, since others may share it."""
    return _Deriver(registered, selection).derive(registered.document, "", ())


class _Deriver:
    def __init__(self, registered: Registered, selection: Selection) -> None:
        self._documents = {"": registered.document, **registered.referenced}
        self._selection = selection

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
        result = {}
        for key, schema in given.items():
            name = prefix + key
            result[key] = schema
            if (
                self._selection.feature_for(name) is not None
                and (types := self._types(schema)) & _NUMBERS
            ):
                notes = {note: schema[note] for note in ("title", "description") if note in schema}
                result[key] = notes | {"type": sorted(types - _NUMBERS | {"null", "number"})}
                if self._selection.keep_raw:
                    if f"{key}_raw" in given:
                        raise ConfigError(f"keep_raw would overwrite the field '{name}_raw'")
                    result[f"{key}_raw"] = schema
            elif self._selection.reaches_into(name):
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
                raise LookupError(anchor)
            for step in steps:
                key = step.replace("~1", "/").replace("~0", "~")
                target = target[int(key) if isinstance(target, list) else key]
        except (LookupError, ValueError, TypeError):
            raise ConfigError(f"cannot follow {schema['$ref']!r} in the records' schema") from None
        if not isinstance(target, dict):
            return target
        target = {key: value for key, value in target.items() if key not in ("$id", "$schema")}
        return _rebased(target, document) | {k: v for k, v in schema.items() if k != "$ref"}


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
