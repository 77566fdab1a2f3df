"""Writes a Protobuf file's descriptor as the text of a .proto file."""

import io
import json
from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf import text_format
from google.protobuf.descriptor_pb2 import Edition, FieldDescriptorProto, FileDescriptorProto

from stream_scale.errors import ConfigError


def proto_text(file: FileDescriptorProto) -> str:
    """Comments and services are left out."""
    syntax = file.syntax or "proto2"
    lines = [f'syntax = "{syntax}";']
    if syntax == "editions":
        lines = [f'edition = "{Edition.Name(file.edition).removeprefix("EDITION_")}";']
    lines += [f"package {file.package};"] if file.package else []
    for at, name in enumerate(file.dependency):
        lines.append(f"import {'public ' * (at in file.public_dependency)}{json.dumps(name)};")
    lines += _option_lines(file)
    lines += [line for each in file.message_type for line in _message(each, syntax)]
    lines += [line for each in file.enum_type for line in _enum(each)]
    return "\n".join([*lines, *_extensions(file, syntax), ""])


def _block(head: str, lines: Iterable[str]) -> list[str]:
    return [f"{head} {{", *(f"  {line}" for line in lines), "}"]


def _message(message: Any, syntax: str) -> list[str]:
    maps = {each.name: each for each in message.nested_type if each.options.map_entry}
    lines, written = [*_option_lines(message), *_reserved(message, end=-1)], set()
    lines += [f"extensions {each.start} to {each.end - 1};" for each in message.extension_range]
    for field in message.field:
        if not field.HasField("oneof_index") or field.proto3_optional:
            lines.append(_field(field, syntax, maps.get(field.type_name.rpartition(".")[2])))
        elif field.oneof_index not in written:
            written.add(index := field.oneof_index)
            members = [
                f for f in message.field if f.HasField("oneof_index") and f.oneof_index == index
            ]
            lines += _block(f"oneof {message.oneof_decl[index].name}", map(_field, members))
    for each in message.nested_type:
        lines += [] if each.name in maps else _message(each, syntax)
    lines += [line for each in message.enum_type for line in _enum(each)]
    return _block(f"message {message.name}", [*lines, *_extensions(message, syntax)])


def _extensions(parent: Any, syntax: str) -> Iterator[str]:
    for field in parent.extension:
        yield from _block(f"extend {field.extendee}", [_field(field, syntax)])


def _enum(enum: Any) -> list[str]:
    values = [f"{each.name} = {each.number}{_bracketed(_options(each))};" for each in enum.value]
    return _block(f"enum {enum.name}", [*_option_lines(enum), *_reserved(enum, end=0), *values])


def _field(field: Any, syntax: str = "", entry: Any = None) -> str:
    label = FieldDescriptorProto.Label.Name(field.label).removeprefix("LABEL_").lower()
    kind = _type(field)
    if entry is not None:
        kind = f"map<{_type(entry.field[0])}, {_type(entry.field[1])}>"
    elif label == "repeated" or syntax == "proto2" or field.proto3_optional:
        kind = f"{label} {kind}"
    options = list(_options(field))
    if field.HasField("default_value"):
        value = field.default_value
        quoted = {
            field.TYPE_STRING: json.dumps(value, ensure_ascii=False),
            field.TYPE_BYTES: f'"{value}"',
        }
        options.append(f"default = {quoted.get(field.type, value)}")
    first, *others = field.name.split("_")
    if field.json_name and field.json_name != first + "".join(
        w[:1].upper() + w[1:] for w in others
    ):
        options.append(f"json_name = {json.dumps(field.json_name)}")
    return f"{kind} {field.name} = {field.number}{_bracketed(options)};"


def _type(field: Any) -> str:
    if field.type == field.TYPE_GROUP:
        raise ConfigError(f"the schema cannot be written as text, since {field.name!r} is a group")
    return str(
        field.type_name or FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
    )


def _reserved(parent: Any, end: int) -> Iterator[str]:
    yield from (f"reserved {each.start} to {each.end + end};" for each in parent.reserved_range)
    yield from (f"reserved {json.dumps(name)};" for name in parent.reserved_name)


def _options(parent: Any) -> Iterator[str]:
    for option, held in parent.options.ListFields():
        for value in held if option.is_repeated else [held]:
            text_format.PrintFieldValue(option, value, text := io.StringIO(), as_one_line=True)
            name = f"({option.full_name})" if option.is_extension else option.name
            yield f"{name} = {text.getvalue().strip()}"


def _option_lines(parent: Any) -> list[str]:
    return [f"option {each};" for each in _options(parent)]


def _bracketed(options: Iterable[str]) -> str:
    return f" [{joined}]" if (joined := ", ".join(options)) else ""
