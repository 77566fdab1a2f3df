"""Decoded Avro messages of one schema."""

import io
from typing import TYPE_CHECKING, Any

import fastavro
import msgspec

from stream_scale.records.batch import Messages
from stream_scale.records.cells import CellBatch
from stream_scale.records.registry.avro_cells import AvroFinder
from stream_scale.records.registry.avro_output import output_schema
from stream_scale.records.registry.avro_schema import mark, resolve
from stream_scale.records.registry.avro_splice import splice
from stream_scale.records.registry.client import Registered
from stream_scale.records.spans import Spans
from stream_scale.scalers.selection import Selection

if TYPE_CHECKING:
    import pyarrow as pa

_to_json = msgspec.json.Encoder(decimal_format="number").encode


class AvroPlan:
    """Where one schema has the selected fields, and the schema of its scaled records."""

    def __init__(self, registered: Registered, selection: Selection) -> None:
        marked = mark(resolve(registered), selection)
        self.selection = selection
        self.name = marked.schema.get("name")
        self.finder = AvroFinder(marked)
        self.output = output_schema(marked, selection.keep_raw)
        self.parsed_output = fastavro.parse_schema(self.output)

    def read(self, messages: Messages) -> CellBatch:
        return AvroBatch(messages, self)


class AvroBatch(CellBatch):
    def __init__(self, messages: Messages, plan: AvroPlan) -> None:
        super().__init__(messages, plan.selection)
        self._plan = plan
        self._spans = plan.finder.find(self)

    def encode(self) -> Spans:
        return splice(self, self._spans)

    def as_json(self) -> Spans:
        return Spans.of([None if each is None else _to_json(each) for each in self._records()])

    def table(self, *, flat: bool) -> "pa.Table":
        from stream_scale.records.files.json_rows import from_records

        return from_records([each for each in self._records() if each is not None], flat=flat)

    def _records(self) -> list[Any]:
        records: list[Any] = [None] * len(self)
        for row, payload in enumerate(self.encode()):
            if payload is not None:
                try:
                    stream = io.BytesIO(payload)
                    records[row] = fastavro.schemaless_reader(
                        stream, self._plan.parsed_output, None
                    )
                except (ValueError, LookupError, ArithmeticError, EOFError) as error:
                    self.refuse(row, f"not valid Avro: {type(error).__name__} in an unscaled field")
        return records
