"""Records that are JSON objects."""

from typing import TYPE_CHECKING

import numpy as np

from stream_scale.records.batch import Decoded, Messages
from stream_scale.records.cells import CellBatch
from stream_scale.records.codec import Codec
from stream_scale.records.formats import Formats
from stream_scale.records.json.cells import CellFinder
from stream_scale.records.json.splice import write_numbers
from stream_scale.records.spans import Spans
from stream_scale.scalers.selection import Selection

if TYPE_CHECKING:
    import pyarrow as pa

_FRAMED = "it is in Schema Registry's wire format: give the registry's address with --registry"


class JsonBatch(CellBatch):
    """Decoded JSON messages, and where their cells lie."""

    def __init__(self, messages: Messages, selection: Selection, formats: Formats) -> None:
        super().__init__(messages, selection)
        self._strict = messages.values.tolist()
        self._spans = CellFinder(self).find(self._strict)

    def encode(self) -> Spans:
        spliced = Spans.of(write_numbers(self, self._strict, self._spans))
        return Spans(spliced.data, spliced.starts, np.where(self.live, spliced.sizes, -1))

    def table(self, *, flat: bool) -> "pa.Table":
        from stream_scale.records.files.json_rows import from_json

        return from_json(list(filter(None, self.encode())), flat=flat)


class JsonCodec(Codec):
    """One JSON object in UTF-8 to a message. Only the scaled numbers change, byte for byte."""

    def decode(self, messages: Messages, selection: Selection) -> Decoded:
        batch = JsonBatch(messages, selection, self.formats)
        batch.bad |= {row: _FRAMED for row in batch.bad if _is_framed(messages.values[row] or b"")}
        return batch


def _is_framed(value: bytes) -> bool:
    """Whether a value starts with a zero byte and a schema id that a registry could have given."""
    return len(value) > 5 and value[0] == 0 and 0 < int.from_bytes(value[1:5]) < 1 << 24
