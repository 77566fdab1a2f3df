"""Records whose schema is in a registry. The schema may change from one record to the next."""

import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from stream_scale.errors import DataError
from stream_scale.records.batch import Decoded, Messages
from stream_scale.records.cells import CellBatch
from stream_scale.records.codec import Codec
from stream_scale.records.formats import Formats
from stream_scale.records.headers import header_values
from stream_scale.records.json.codec import JsonBatch
from stream_scale.records.registry import json_output
from stream_scale.records.registry.avro_batch import AvroPlan
from stream_scale.records.registry.client import Registry
from stream_scale.records.registry.mixed import MixedBatch, Part
from stream_scale.records.spans import Indices, Spans
from stream_scale.records.times import Period
from stream_scale.scalers.selection import Selection

SCHEMA_HEADER = "__value_schema_id"
# A frame is a magic byte and then the schema's id: 0 and four bytes, or 1 and a GUID.
_FRAME_SIZES = {b"\0": 5, b"\1": 17}
_MAX_PLANS = 1000


class RegistryCodec(Codec):
    """Avro and JSON Schema records, with the schema's id in a prefix or in a header.

    Records that go to `sink_topic` get a derived schema, which is registered under the formats'
    subject; `{record}` there stands for the record's name.
    """

    stale_headers = frozenset([SCHEMA_HEADER])

    def __init__(self, formats: Formats, period: Period | None, sink_topic: str | None) -> None:
        super().__init__(formats, period)
        self._registry = Registry(formats.registry or "", formats.registry_client)
        self._subject = sink_topic and (formats.subject or f"{sink_topic}-value")
        self._plan = lru_cache(_MAX_PLANS)(self._new_plan)

    def decode(self, messages: Messages, selection: Selection) -> Decoded:
        parts, bad = [], dict[int, str]()
        for frame, rows, payloads in _by_frame(messages):
            try:
                read, output_frame = self._plan(frame, selection)
            except DataError as error:
                bad |= dict.fromkeys(rows.tolist(), str(error))
            else:
                framed = replace(messages.take(rows), values=payloads)
                parts.append(Part(rows, read(framed), output_frame))
        batch = MixedBatch(messages, selection, parts)
        for row, reason in bad.items():
            batch.refuse(row, reason)
        return batch

    def _new_plan(
        self, frame: bytes, selection: Selection
    ) -> tuple[Callable[[Messages], CellBatch], bytes]:
        """How to read one schema's messages, and their frame in the output.

        Everything that needs the registry happens here, before any record is learned.
        """
        if len(frame) != _FRAME_SIZES.get(frame[:1]):
            raise DataError("not in Schema Registry's wire format")
        found = self._registry.schema(
            uuid.UUID(bytes=frame[1:]) if frame[0] else int.from_bytes(frame[1:])
        )
        read: Callable[[Messages], CellBatch]
        if found.kind == "AVRO":
            plan = AvroPlan(found, selection)
            read, output, references, name = plan.read, plan.output, [], plan.name
        else:
            read = partial(JsonBatch, selection=selection, formats=self.formats)
            output = json_output.output_schema(found, selection) if self._subject else None
            references = found.references
            name = output.get("title") if isinstance(output, dict) else None
        if not self._subject:
            return read, b""
        subject = self._subject.replace("{record}", name or "value")
        registered = self._registry.register(subject, found.kind, output, references)
        return read, b"\0" + registered.to_bytes(4)


def _by_frame(messages: Messages) -> Iterator[tuple[bytes, Indices, Spans]]:
    """Each frame that names a schema, with the rows and the payloads of its messages."""
    values, frames = messages.values, header_values(messages.headers, SCHEMA_HEADER)
    in_prefix = frames.sizes < 0
    magic = _heads(values, 1)[:, 0]
    skipped = (
        np.select([magic == 0, magic == 1], [5, 17]).clip(max=values.sizes.clip(0)) * in_prefix
    )
    prefixes = Spans(values.data, values.starts, skipped)
    if in_prefix.all():
        frames = prefixes
    else:
        both = Spans.concatenate([frames, prefixes])
        frames = both.take(np.arange(len(values)) + len(values) * in_prefix)
    payloads = Spans(values.data, values.starts + skipped, values.sizes - skipped)
    heads = _heads(frames, min(max(frames.sizes.max(initial=0), 1), 17))
    waiting = np.flatnonzero(values.sizes >= 0)
    while len(waiting):
        first = waiting[0]
        alike = (heads[waiting] == heads[first]).all(axis=1)
        alike &= frames.sizes[waiting] == frames.sizes[first]
        yield frames[first] or b"", waiting[alike], payloads.take(waiting[alike])
        waiting = waiting[~alike]


def _heads(strings: Spans, size: int) -> NDArray[np.uint8]:
    """The first bytes of each string as a row, with 255 past its end."""
    places = np.arange(size)
    data = strings.data if len(strings.data) else np.zeros(1, np.uint8)
    heads = data.take(strings.starts[:, None] + places, mode="clip")
    return np.where(places < strings.sizes[:, None], heads, 255)
