"""Records whose schema is in a registry. The schema may change from one record to the next."""

import uuid
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from stream_scale.errors import DataError
from stream_scale.records.batch import Decoded, Mask, Messages
from stream_scale.records.codec import Codec
from stream_scale.records.formats import Formats
from stream_scale.records.headers import header_values
from stream_scale.records.registry.client import Registered, Registry
from stream_scale.records.registry.events import EventBatch, EventSelection
from stream_scale.records.registry.mixed import MixedBatch, Part
from stream_scale.records.registry.plan import PlanRequest, SchemaPlan, plan_type
from stream_scale.records.registry.subjects import Subjects
from stream_scale.records.spans import Indices, Spans
from stream_scale.records.times import Period
from stream_scale.scalers.selection import Selection

SCHEMA_HEADER = "__value_schema_id"
# A frame starts with a magic byte and the schema's id: 0 and four bytes, or 1 and a GUID.
_ID_SIZES = {b"\0": 5, b"\1": 17}
_NOT_FRAMED = "not in Schema Registry's wire format"
_REMEMBERED = 1000
_MOST_KEY_IDS = 50


class RegistryCodec(Codec):
    """Avro, JSON Schema and Protobuf records, with the schema's id in a prefix or in a header.

    Records that go to `sink_topic` get a derived schema, which is registered first.
    """

    stale_headers = frozenset([SCHEMA_HEADER])

    def __init__(self, formats: Formats, period: Period | None, sink_topic: str | None) -> None:
        super().__init__(formats, period)
        self._registry = Registry(formats.registry or "", formats.registry_client)
        self._sink_topic = sink_topic
        self._schema = lru_cache(_REMEMBERED)(self._fetch)
        self._plan = lru_cache(_REMEMBERED)(self._new_plan)
        self._key_ids: set[int] = set()

    def decode(self, messages: Messages, selection: Selection) -> Decoded:
        """Everything that needs the registry happens here, before any record is learned."""
        values, source = messages.values, messages.source
        headers = header_values(messages.headers, SCHEMA_HEADER)
        parts, bad = [], dict[int, str]()
        for frames, in_prefix in ((values, True), (headers, False)):
            rows = np.flatnonzero((values.sizes >= 0) & ((headers.sizes < 0) == in_prefix))
            for frame, alike in self._by_frame(frames, rows, source, bad):
                try:
                    plan, output_frame = self._plan(frame, source, selection)
                except DataError as error:
                    bad |= dict.fromkeys(alike.tolist(), str(error))
                    continue
                own, size = messages.take(alike), len(frame) * in_prefix
                payloads = Spans(values.data, own.values.starts + size, own.values.sizes - size)
                read = plan.read(replace(own, values=payloads))
                parts.append(Part(alike, read, output_frame, plan.fillable))
        self._register_keys(messages)
        has_events = any(isinstance(part.batch.selection, EventSelection) for part in parts)
        batch = (EventBatch if has_events else MixedBatch)(messages, selection, parts)
        for row, reason in bad.items():
            batch.refuse(row, reason)
        return batch

    def _by_frame(
        self, frames: Spans, rows: Indices, source: str, bad: dict[int, str]
    ) -> Iterator[tuple[bytes, Indices]]:
        """Each frame that these rows start with, and its rows. Add those with none to `bad`."""
        if not len(rows):
            return
        is_framed = _start_with(frames, rows, b"\0", 5) | _start_with(frames, rows, b"\1", 17)
        bad |= dict.fromkeys(rows[~is_framed].tolist(), _NOT_FRAMED)
        rows = rows[is_framed]
        while len(rows):
            first = frames[rows[0]] or b""
            size, fault = _ID_SIZES[first[:1]], None
            try:
                size += plan_type(self._schema(first[:size], source).kind).address_size(
                    first[size:]
                )
            except DataError as error:
                fault = str(error)
            is_alike = _start_with(frames, rows, first[:size], size)
            if size > len(first):
                is_alike[:], fault = rows == rows[0], _NOT_FRAMED
            if fault:
                bad |= dict.fromkeys(rows[is_alike].tolist(), fault)
            else:
                yield first[:size], rows[is_alike]
            rows = rows[~is_alike]

    def _fetch(self, identifier: bytes, source: str) -> Registered:
        number = uuid.UUID(bytes=identifier[1:]) if identifier[0] else int.from_bytes(identifier)
        return self._registry.schema(number, f"{source}-value")

    def _new_plan(
        self, frame: bytes, source: str, selection: Selection
    ) -> tuple[SchemaPlan, bytes]:
        """How to read the messages with this frame, and the frame that they go out with."""
        size = _ID_SIZES[frame[:1]]
        schema = self._schema(frame[:size], source)
        request = PlanRequest(schema, selection, self.formats, frame[size:])
        if not self._sink_topic:
            return request.plan(), b""
        plan, identifier = self._subjects(source).register(request)
        return plan, identifier.to_bytes(5) + plan.address

    def _subjects(self, source: str) -> Subjects:
        return Subjects(self._registry, source, self._sink_topic or "", self.formats.subject)

    def _register_keys(self, messages: Messages) -> None:
        """A plain key may look framed, so only the first few ids are asked about."""
        keys, rows = messages.keys, np.arange(len(messages))
        rows = rows[_start_with(keys, rows, b"\0", 5)] if self._sink_topic else rows[:0]
        while len(rows) and len(self._key_ids) < _MOST_KEY_IDS:
            frame = (keys[rows[0]] or b"")[:5]
            if (identifier := int.from_bytes(frame)) not in self._key_ids:
                self._subjects(messages.source).register_key(identifier)
                self._key_ids.add(identifier)
            rows = rows[~_start_with(keys, rows, frame, 5)]


def _start_with(strings: Spans, rows: Indices, prefix: bytes, least: int) -> Mask:
    """Which of these strings start with `prefix`, and have at least `least` bytes."""
    found, starts = strings.sizes[rows] >= least, strings.starts[rows]
    for at, byte in enumerate(prefix if found.any() else b""):
        found &= strings.data.take(starts + at, mode="clip") == byte
    return found
