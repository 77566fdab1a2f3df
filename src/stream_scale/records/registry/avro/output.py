"""The Avro schema of scaled records: features become nullable doubles, and all else is kept."""

import itertools
from typing import Any

from stream_scale.errors import ConfigError
from stream_scale.records.registry.avro.schema import Type, as_written
from stream_scale.scalers.selection import RAW_SUFFIX

_SCALED = ("null", "double")


def output_schema(marked: Type, keep_raw: bool) -> Any:
    """A schema that stands alone, with every type that it refers to written in."""
    return _SchemaWriter(keep_raw).write(marked)


class _SchemaWriter:
    """A record type that is scaled differently in two places needs a second name."""

    def __init__(self, keep_raw: bool) -> None:
        self._keep_raw = keep_raw
        self._names: dict[tuple[str, object], str] = {}

    def write(self, given: Type) -> Any:
        if given.kind == "union":
            return [self.write(branch) for branch in given.parts]
        schema = as_written(given.schema)
        if given.kind in ("array", "map"):
            schema["items" if given.kind == "array" else "values"] = self.write(given.parts[0])
        if given.kind not in ("record", "enum", "fixed"):
            return given.kind if len(schema) == 1 else schema
        variant = (schema["name"], _changes(given))
        if variant in self._names:
            return self._names[variant]
        numbered = (f"{schema['name']}_{number}" for number in itertools.count(2))
        names = itertools.chain([schema["name"]], numbered)
        free = next(name for name in names if name not in self._names.values())
        schema["name"] = self._names[variant] = free
        if given.kind == "record":
            schema["fields"] = self._fields(given)
        return schema

    def _fields(self, record: Type) -> list[dict[str, Any]]:
        fields = []
        for each, part in zip(record.schema["fields"], record.parts, strict=True):
            fields.append(self._field(each, part))
            if self._keep_raw and part.is_rewritten:
                if each["name"] + RAW_SUFFIX in record.fields:
                    raise ConfigError(f"keep_raw would overwrite the field '{part.name}_raw'")
                fields.append(self._raw_field(each, part))
        return fields

    def _field(self, field: dict[str, Any], part: Type) -> dict[str, Any]:
        if part.is_scaled:
            return {**field, "type": [*_SCALED, *map(self.write, part.added)], "default": None}
        branches = [
            {"type": "array", "items": list(_SCALED)}
            if part.is_list and branch.kind == "array"
            else self.write(branch)
            for branch in (*part.branches, *part.added)
        ]
        default = {"default": self._default(field["default"], part)} if "default" in field else {}
        is_union = part.kind == "union" or part.added
        return {**field, "type": branches if is_union else branches[0], **default}

    def _raw_field(self, field: dict[str, Any], part: Type) -> dict[str, Any]:
        raw = {**field, "name": field["name"] + RAW_SUFFIX}
        if "aliases" in field:
            raw["aliases"] = [alias + RAW_SUFFIX for alias in field["aliases"]]
        if not part.raw_branches:
            return raw | {"type": self.write(part)}
        others = [self.write(branch) for branch in part.branches if branch.kind != "null"]
        return raw | {"type": ["null", *others], "default": None}

    def _default(self, value: Any, given: Type) -> Any:
        """A field's default. A feature's would pass for a scaled value, so it becomes null."""
        if given.is_rewritten:
            return [None] * len(value) if isinstance(value, list) else None
        if not isinstance(value, dict) or not _changes(given.branches[0]):
            return value
        result = dict(value)
        for name, part in given.fields.items():
            if name in value:
                result[name] = self._default(value[name], part)
                if part.is_rewritten and self._keep_raw:
                    result[name + RAW_SUFFIX] = None if part.raw_branches else value[name]
        return result


def _changes(given: Type) -> tuple[object, ...]:
    """Which parts of a type are rewritten; empty if none is."""
    looked_at = [
        (i, part) for i, part in enumerate(given.parts) if part.name or given.kind == "union"
    ]
    changes = [
        (i, part.is_rewritten or bool(part.added) or _changes(part)) for i, part in looked_at
    ]
    return tuple(change for change in changes if change[1])
