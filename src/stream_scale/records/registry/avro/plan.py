"""How the messages of one Avro schema are read and written."""

import io
import json
from functools import cached_property
from typing import TYPE_CHECKING, Any

import fastavro

from stream_scale.records.registry.avro.output import output_schema
from stream_scale.records.registry.avro.schema import Marker, readable, resolve
from stream_scale.records.registry.avro.walker import AvroWalker
from stream_scale.records.registry.binary import BinaryPlan
from stream_scale.records.registry.client import Registered
from stream_scale.records.registry.plan import PlanRequest

if TYPE_CHECKING:
    import pyarrow as pa


class AvroPlan(BinaryPlan):
    def __init__(self, request: PlanRequest) -> None:
        given, selection = resolve(request.schema), request.selection
        earlier = resolve(request.earlier) if request.earlier else None
        marked = Marker(selection).mark(given, earlier)
        leaves = dict(marked.leaves())
        super().__init__(request, AvroWalker(marked, selection), list(leaves))
        self.numbers = [name for name, part in leaves.items() if part.holds_number]
        self.has_features = any(part.is_rewritten for part in leaves.values())
        self.name = marked.schema.get("name")
        self.output = Registered("AVRO", json.dumps(output_schema(marked, selection.keep_raw)))

    def record(self, payload: bytes) -> Any:
        return fastavro.schemaless_reader(io.BytesIO(payload), self._parsed, None)

    def table(self, records: list[Any]) -> "pa.Table":
        from stream_scale.records.registry.avro.arrow import as_table

        return as_table(records, resolve(self.output))

    @cached_property
    def _parsed(self) -> Any:
        return fastavro.parse_schema(readable(self.output.document))
