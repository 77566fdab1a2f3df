"""Decoded Avro or Protobuf messages of one schema."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from stream_scale.records.batch import Messages
from stream_scale.records.cells import CellBatch
from stream_scale.records.registry.edits import apply_edits
from stream_scale.records.registry.plan import PlanRequest, SchemaPlan
from stream_scale.records.registry.walker import Walker
from stream_scale.records.spans import Spans

if TYPE_CHECKING:
    import pyarrow as pa

to_json = msgspec.json.Encoder(decimal_format="number").encode


class BinaryPlan(SchemaPlan):
    """`fields` are the schema's, and `numbers` those of them that may hold one."""

    numbers: Sequence[str]
    has_features: bool
    # What `record` raises on bytes that the walk had no need to read.
    damage: tuple[type[Exception], ...] = (ValueError, LookupError, ArithmeticError, EOFError)

    def __init__(self, request: PlanRequest, walker: Walker, fields: Sequence[str]) -> None:
        super().__init__(request)
        self.walker, self.fields = walker, fields

    def read(self, messages: Messages) -> CellBatch:
        return BinaryBatch(messages, self)

    @abstractmethod
    def record(self, payload: bytes) -> Any:
        """A scaled message as Python values."""

    @abstractmethod
    def table(self, records: list[Any]) -> "pa.Table": ...


class BinaryBatch(CellBatch):
    def __init__(self, messages: Messages, plan: BinaryPlan) -> None:
        super().__init__(messages, plan.request.selection)
        self._plan, self.fields = plan, plan.fields
        self._edits, self._edit_starts = plan.walker.find(self)
        self.has_null_parent[:] = plan.has_features

    def all_fields(self, row: int) -> Iterable[str]:
        return self._plan.numbers

    def encode(self) -> Spans:
        return apply_edits(self, self._edits, self._edit_starts)

    def as_json(self) -> Spans:
        records = self._records()
        return Spans.of(
            [to_json(records[row]) if row in records else None for row in range(len(self))]
        )

    def table(self, *, flat: bool) -> "pa.Table":
        from stream_scale.records.files.columns import flattened

        table = self._plan.table(list(self._records().values()))
        return flattened(table) if flat else table

    def _records(self) -> dict[int, Any]:
        records = {}
        for row, payload in enumerate(self.encode()):
            try:
                if payload is not None:
                    records[row] = self._plan.record(payload)
            except self._plan.damage as error:
                self.refuse(row, f"a field that is not scaled is damaged: {type(error).__name__}")
        return records
