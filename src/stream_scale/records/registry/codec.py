"""Records whose schema is in a registry. The schema may change from one record to the next."""

import io
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import fastavro
import msgspec
import numpy as np

from stream_scale.errors import DataError
from stream_scale.records.codec import Codec, Headers, Values
from stream_scale.records.json.codec import JsonRows
from stream_scale.records.needs import Needs
from stream_scale.records.registry import avro_output, json_output
from stream_scale.records.registry.avro_cells import AvroFinder
from stream_scale.records.registry.avro_rows import AvroRows
from stream_scale.records.registry.avro_schema import mark, resolve
from stream_scale.records.registry.client import Registry
from stream_scale.records.registry.mixed import MixedRows, Part
from stream_scale.records.rows import Rows

SCHEMA_HEADER = "__value_schema_id"
# A frame is a magic byte and then the schema's id: 0 and four bytes, or 1 and a GUID.
_FRAME_SIZES = {b"\0": 5, b"\1": 17}
_MAX_PLANS = 1000


@dataclass(frozen=True)
class _Plan:
    """How to read the messages of one schema, and how to finish a scaled one."""

    read: Callable[[list[bytes | None]], Rows]
    finish: Callable[[bytes], bytes]


class RegistryCodec(Codec):
    """Avro and JSON Schema records, with the schema's id in a prefix or in a header.

    Scaled records get a derived schema, which is registered under `subject`; `{record}` there
    stands for the record's name. With no subject they come out as plain JSON.
    """

    reads_headers = True
    stale_headers = frozenset([SCHEMA_HEADER])

    def __init__(
        self, registry: Registry, *, subject: str | None = None, time_field: str | None = None
    ) -> None:
        super().__init__(time_field=time_field)
        self._registry = registry
        self._subject = subject
        self._plans: dict[object, _Plan] = {}
        self._converters: dict[bytes, Callable[[bytes], bytes]] = {}

    def as_json(self, scaled: bytes) -> bytes:
        if self._subject is None:
            return scaled
        return self._converters.get(scaled[:5], bytes)(scaled[5:])

    def decode(self, needs: Needs, values: Values, headers: Headers | None) -> Rows:
        parts = []
        bad: dict[int, str] = {}
        for frame, (positions, payloads) in _by_frame(values, headers).items():
            try:
                plan = self._plans.get((frame, needs.key)) or self._plan(frame, needs)
                parts.append(Part(np.array(positions), plan.read(payloads), plan.finish))
            except DataError as error:
                bad |= dict.fromkeys(positions, str(error))
        return MixedRows(len(values), parts, bad)

    def _plan(self, frame: bytes, needs: Needs) -> _Plan:
        """Everything that needs the registry happens here, before any record is learned."""
        if len(frame) != _FRAME_SIZES.get(frame[:1]):
            raise DataError("not in Schema Registry's wire format")
        is_guid = frame[0] == 1
        found = self._registry.schema(
            uuid.UUID(bytes=frame[1:]) if is_guid else int.from_bytes(frame[1:])
        )
        read: Callable[[list[bytes | None]], Rows]
        finish: Callable[[bytes], bytes] = bytes
        if found.kind == "AVRO":
            marked = mark(resolve(found), needs)
            finder = AvroFinder(marked, needs.time_field)
            read = lambda payloads: AvroRows(finder, payloads, needs.keep_raw)  # noqa: E731
            output = avro_output.output_schema(marked, needs.keep_raw)
            finish = _json_converter(output)
            if self._subject is not None:
                prefix = self._register(found.kind, output, [], marked.schema.get("name"))
                self._converters[prefix], finish = finish, prefix.__add__
        else:
            read = lambda payloads: JsonRows(needs, payloads)  # noqa: E731
            if self._subject is not None:
                output = json_output.output_schema(found, needs)
                title = output.get("title") if isinstance(output, dict) else None
                finish = self._register(found.kind, output, found.references, title).__add__
        if len(self._plans) >= _MAX_PLANS:
            self._plans.clear()
        plan = self._plans[frame, needs.key] = _Plan(read, finish)
        return plan

    def _register(self, kind: str, document: Any, references: list[Any], name: str | None) -> bytes:
        subject = (self._subject or "").replace("{record}", name or "value")
        return b"\0" + self._registry.register(subject, kind, document, references).to_bytes(4)


def _by_frame(
    values: Values, headers: Headers | None
) -> dict[bytes, tuple[list[int], list[bytes | None]]]:
    """The messages' positions and payloads, by the frame that names their schema."""
    groups: dict[bytes, tuple[list[int], list[bytes | None]]] = {}
    for position, value in enumerate(values):
        if value is None:
            continue
        pairs = headers[position] if headers else None
        frame = dict(pairs).get(SCHEMA_HEADER) if pairs else None
        if frame is None:
            size = _FRAME_SIZES.get(value[:1], 0)
            frame, value = value[:size], value[size:]
        group = groups.get(frame) or groups.setdefault(frame, ([], []))
        group[0].append(position)
        group[1].append(value)
    return groups


def _json_converter(schema: Any) -> Callable[[bytes], bytes]:
    parsed = fastavro.parse_schema(schema)
    encode = msgspec.json.Encoder(decimal_format="number").encode

    def convert(payload: bytes) -> bytes:
        try:
            return encode(fastavro.schemaless_reader(io.BytesIO(payload), parsed, None))
        except (ValueError, IndexError, OverflowError) as error:
            raise DataError(f"not valid Avro: {error}") from None

    return convert
