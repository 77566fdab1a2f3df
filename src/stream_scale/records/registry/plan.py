"""What a kind of schema has to supply, and where each kind is registered."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pkgutil import resolve_name

from stream_scale.errors import ConfigError, needing
from stream_scale.records.batch import Mask, Messages
from stream_scale.records.cells import CellBatch
from stream_scale.records.formats import Formats
from stream_scale.records.registry.client import Registered
from stream_scale.records.registry.events import EVENT, EventSelection
from stream_scale.scalers.selection import Selection

_KINDS = {
    "AVRO": "avro.plan:AvroPlan",
    "JSON": "json_schema:JsonSchemaPlan",
    "PROTOBUF": "protobuf.plan:ProtobufPlan",
}


@dataclass(frozen=True)
class PlanRequest:
    """`address` is what a frame has after the schema's id: for Protobuf, which message it is.

    With `earlier`, the output's schema should also read the records of that one, if it can.
    """

    schema: Registered
    selection: Selection
    formats: Formats
    address: bytes = b""
    earlier: Registered | None = None

    def plan(self) -> "SchemaPlan":
        plan = plan_type(self.schema.kind)(self)
        if isinstance(self.selection, EventSelection) or not set(EVENT) <= set(plan.fields):
            return plan
        EVENT.advise(self.selection)
        return replace(self, selection=EventSelection.of(self.selection)).plan()


class SchemaPlan(ABC):
    """Reads the messages of one schema. Scaled, they have the `output` schema and `address`."""

    name: str | None
    fields: Sequence[str]
    output: Registered
    address = b""

    def __init__(self, request: PlanRequest) -> None:
        self.request = request

    @staticmethod
    def address_size(data: bytes) -> int:
        """How many of the bytes after a schema's id belong to the frame."""
        return 0

    def text(self) -> str:
        """The output's schema, for a person to register."""
        return json.dumps(self.output.document, indent=2) + "\n"

    @abstractmethod
    def read(self, messages: Messages) -> CellBatch:
        """Decode messages whose values have no frame."""

    def fillable(self, batch: CellBatch, names: Collection[str]) -> dict[str, Mask]:
        """The messages to which a fill may add each field. Binary ones have a cell for them all."""
        return {}


def plan_type(kind: str) -> type[SchemaPlan]:
    if kind not in _KINDS:
        raise ConfigError(f"the schema is {kind}: only Avro, JSON Schema and Protobuf are read")
    with needing("protobuf" if kind == "PROTOBUF" else "registry", f"reading {kind}"):
        found: type[SchemaPlan] = resolve_name(f"{__package__}.{_KINDS[kind]}")
    return found
