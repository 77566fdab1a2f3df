"""The Protobuf schema of scaled records: features become optional doubles, and all else is kept."""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
)

from stream_scale.errors import ConfigError
from stream_scale.records.registry.protobuf.files import MAIN
from stream_scale.records.registry.protobuf.schema import RAW_NUMBERS, Field
from stream_scale.scalers.selection import RAW_SUFFIX


def messages_in(parent: Any, prefix: str) -> Iterator[tuple[str, DescriptorProto]]:
    """Every message of a file or a message, by its full name with a leading dot."""
    for message in (
        parent.nested_type if isinstance(parent, DescriptorProto) else parent.message_type
    ):
        yield f"{prefix}.{message.name}", message
        yield from messages_in(message, f"{prefix}.{message.name}")


def scope_of(file: FileDescriptorProto) -> str:
    return f".{file.package}" if file.package else ""


class OutputFile:
    """A copy of the main file, in which messages are rewritten.

    A message that is used in other places too, or is imported, gets a second name, as `Point_2`.
    """

    def __init__(self, files: dict[str, FileDescriptorProto], keep_raw: bool) -> None:
        self.file = FileDescriptorProto.FromString(files[MAIN].SerializeToString())
        self._keep_raw = keep_raw
        self._homes = {n: (f, m) for f in files.values() for n, m in messages_in(f, scope_of(f))}
        self._own = dict(messages_in(self.file, scope_of(self.file)))
        self.uses = Counter(each.type_name for m in self._own.values() for each in m.field)

    def rewrite(
        self, name: str, fields: list[Field], *, uses: int = 0, is_shared: bool = False
    ) -> str:
        """Return the scaled message's name. With more than `uses` users, it is copied first."""
        if not any(each.is_rewritten or each.holds_features for each in fields):
            return name
        is_shared = is_shared or name not in self._own or self.uses[name] > uses
        name, message = self._copy(name) if is_shared else (name, self._own[name])
        for given, field in zip(fields, list(message.field), strict=True):
            if given.is_rewritten:
                if self._keep_raw:
                    self._add_raw(message, field, given)
                self._make_double(message, field)
            else:
                inner = self.rewrite(field.type_name, given.inside, uses=1, is_shared=is_shared)
                if inner != field.type_name:
                    field.type_name = inner
        _order_oneofs(message)
        return name

    def _copy(self, name: str) -> tuple[str, DescriptorProto]:
        home, original = self._homes[name]
        scope = scope_of(self.file)
        names = (f"{scope}.{original.name}_{number}" for number in itertools.count(2))
        new_name = next(each for each in names if each not in self._own and each not in self._homes)
        message = self._own[new_name] = self.file.message_type.add()
        message.CopyFrom(original)
        message.name = new_name.rpartition(".")[2]
        # Its inner types stay where they are, but a map's entry must lie in the map's message.
        entries = [each for each in original.nested_type if each.options.map_entry]
        for part in ("nested_type", "enum_type", "extension", "extension_range"):
            message.ClearField(part)
        message.nested_type.extend(entries)
        for field in message.field:
            if any(field.type_name == f"{name}.{entry.name}" for entry in entries):
                field.type_name = new_name + field.type_name.removeprefix(name)
            if self.file.syntax == "proto3" != home.syntax and field.label != field.LABEL_REPEATED:
                self._make_optional(message, field)
            elif self.file.syntax != "proto3" and field.proto3_optional:
                field.ClearField("proto3_optional")
                field.ClearField("oneof_index")
        wanted = dict.fromkeys([home.name, *home.dependency])
        self.file.dependency.extend(
            n for n in wanted if n != MAIN and n not in self.file.dependency
        )
        return new_name, message

    def _add_raw(self, message: DescriptorProto, field: FieldDescriptorProto, given: Field) -> None:
        name, number = field.name + RAW_SUFFIX, field.number + RAW_NUMBERS
        if any(other.name == name or other.number == number for other in message.field):
            raise ConfigError(
                f"keep_raw would overwrite the field '{given.name}_raw', or that numbered {number}"
            )
        raw = message.field.add()
        raw.CopyFrom(field)
        raw.name, raw.number = name, number
        for part in ("json_name", "oneof_index", "proto3_optional"):
            raw.ClearField(part)
        if given.descriptor.has_presence:
            self._make_optional(message, raw)

    def _make_double(self, message: DescriptorProto, field: FieldDescriptorProto) -> None:
        field.type = field.TYPE_DOUBLE
        field.ClearField("type_name")
        field.options.ClearField("jstype")
        if not field.options.ByteSize():
            field.ClearField("options")
        if field.label != field.LABEL_REPEATED:
            self._make_optional(message, field)

    def _make_optional(self, message: DescriptorProto, field: FieldDescriptorProto) -> None:
        """So that a reader can tell 0.0 from a missing value."""
        field.label = field.LABEL_OPTIONAL
        field.ClearField("default_value")
        if (
            self.file.syntax == "editions"
            and not field.HasField("oneof_index")
            and not field.type_name
        ):
            field.options.features.field_presence = field.options.features.EXPLICIT
        elif self.file.syntax == "proto3" and not field.HasField("oneof_index"):
            field.proto3_optional, field.oneof_index = True, len(message.oneof_decl)
            taken = {each.name for each in (*message.field, *message.oneof_decl)}
            names = (f"{'X' * count}_{field.name}" for count in itertools.count())
            message.oneof_decl.add(name=next(name for name in names if name not in taken))


def _order_oneofs(message: DescriptorProto) -> None:
    """Real oneofs come first, and those that stand for `optional` follow in their fields' order."""
    members = [field for field in message.field if field.HasField("oneof_index")]
    order = list(
        dict.fromkeys(f.oneof_index for f in sorted(members, key=lambda f: f.proto3_optional))
    )
    declared = [message.oneof_decl[index].SerializeToString() for index in order]
    message.ClearField("oneof_decl")
    for each in declared:
        message.oneof_decl.add().ParseFromString(each)
    for field in members:
        field.oneof_index = order.index(field.oneof_index)
