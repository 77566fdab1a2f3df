"""How the messages of one Protobuf type are read and written."""

import base64
from collections.abc import Iterator
from datetime import UTC
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any

from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from stream_scale.errors import DataError
from stream_scale.records.registry.binary import BinaryPlan
from stream_scale.records.registry.client import Registered
from stream_scale.records.registry.plan import PlanRequest
from stream_scale.records.registry.protobuf.files import MAIN, is_serialized, pool_of, read_files
from stream_scale.records.registry.protobuf.output import OutputFile, scope_of
from stream_scale.records.registry.protobuf.schema import DECIMAL, TIMESTAMP, WRAPPERS, leaves, mark
from stream_scale.records.registry.protobuf.text import proto_text
from stream_scale.records.registry.protobuf.walker import ProtobufWalker
from stream_scale.scalers import Profile

if TYPE_CHECKING:
    import pyarrow as pa

_DEEPEST_ADDRESS = 32


class ProtobufPlan(BinaryPlan):
    """An address is a count, and then a message's index in its file and in each outer message."""

    damage = (*BinaryPlan.damage, DecodeError)

    def __init__(self, request: PlanRequest) -> None:
        schema, selection = request.schema, request.selection
        files = read_files(schema)
        pool, output = pool_of(files.values()), OutputFile(files, selection.keep_raw)
        scope = scope_of(output.file)
        wanted = scope + _path(files[MAIN], [n for n, _ in _numbers(request.address)][1:] or [0])
        # The file's other records are rewritten too, so that all of them share one output schema.
        roots = [
            name for m in files[MAIN].message_type if not output.uses[name := f"{scope}.{m.name}"]
        ]
        marked = {n: mark(pool.FindMessageTypeByName(n[1:]), selection) for n in (*roots, wanted)}
        self._output_name = {n: output.rewrite(n, fields) for n, fields in marked.items()}[wanted]
        everything = list(leaves(mark(pool.FindMessageTypeByName(wanted[1:]), Profile().selection)))
        super().__init__(
            request, ProtobufWalker(marked[wanted], selection), [f.name for f in everything]
        )
        self.name = wanted[1:]
        self.numbers = [each.name for each in everything if each.holds_number]
        self.has_features = any(each.is_rewritten for each in leaves(marked[wanted]))
        self._files = files | {MAIN: output.file}
        self.address = request.address
        if self._output_name != wanted:
            names = [f"{scope}.{message.name}" for message in output.file.message_type]
            self.address = b"\2" + _varint(names.index(self._output_name))
        text = (
            base64.b64encode(output.file.SerializeToString()).decode()
            if is_serialized(schema)
            else self.text()
        )
        known = {
            r.name: r for each in (*schema.referenced.values(), schema) for r in each.references
        }
        references = [known[name] for name in output.file.dependency if name in known]
        self.output = Registered(schema.kind, text, references)

    @staticmethod
    def address_size(data: bytes) -> int:
        numbers = _numbers(data[: 5 * _DEEPEST_ADDRESS])
        count, size = next(numbers, (0, len(data) + 1))
        for _ in range(count if 0 <= count < _DEEPEST_ADDRESS else 0):
            _, size = next(numbers, (0, len(data) + 1))
        return size if 0 <= count < _DEEPEST_ADDRESS else len(data) + 1

    def text(self) -> str:
        return proto_text(self._files[MAIN])

    def record(self, payload: bytes) -> Any:
        return _plain(self._class.FromString(payload))

    def table(self, records: list[Any]) -> "pa.Table":
        from stream_scale.records.files.json_rows import from_records

        return from_records(records, flat=False)

    @cached_property
    def _class(self) -> Any:
        pool = pool_of(self._files.values())
        return GetMessageClass(pool.FindMessageTypeByName(self._output_name[1:]))


def _numbers(data: bytes) -> Iterator[tuple[int, int]]:
    """Each zigzag varint, and where it ends."""
    bits = shift = 0
    for end, byte in enumerate(data, 1):
        bits, shift = bits | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            yield (bits >> 1) ^ -(bits & 1), end
            bits = shift = 0


def _varint(index: int) -> bytes:
    return bytes([2 * index] if index < 64 else [2 * index & 0x7F | 0x80, index >> 6])


def _path(file: Any, indexes: list[int]) -> str:
    messages, path = file.message_type, ""
    for index in indexes:
        if not 0 <= index < len(messages):
            raise DataError(f"the record's Protobuf schema has no message at {indexes}")
        path, messages = f"{path}.{messages[index].name}", messages[index].nested_type
    return path


def _plain(message: Any) -> Any:
    """A message as Python values, with None for a field that is not set."""
    name = message.DESCRIPTOR.full_name
    if name in WRAPPERS:
        return message.value
    if name == TIMESTAMP:
        return message.ToDatetime(UTC)
    if name == DECIMAL:
        return Decimal(int.from_bytes(message.value, signed=True)).scaleb(-message.scale)
    record = {}
    for field in message.DESCRIPTOR.fields:
        held = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            inner = field.message_type.fields_by_name["value"]
            held = {str(key): _value(held[key], inner) for key in sorted(held)}
        elif field.is_repeated:
            held = [_value(each, field) for each in held]
        else:
            is_set = not field.has_presence or message.HasField(field.name)
            held = _value(held, field) if is_set else None
        record[field.name] = held
    return record


def _value(held: Any, field: Any) -> Any:
    if field.enum_type is not None:
        symbol = field.enum_type.values_by_number.get(held)
        return str(held) if symbol is None else symbol.name
    return held if field.message_type is None else _plain(held)
