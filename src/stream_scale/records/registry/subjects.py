"""Registers the schemas of a sink's records, in an order and a form that the registry takes."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace

from stream_scale.errors import ConfigError, DataError
from stream_scale.records.codec import OutputRefusedError
from stream_scale.records.registry.client import Registry
from stream_scale.records.registry.plan import PlanRequest, SchemaPlan

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Subjects:
    """The subjects of a `source` topic and a `sink`. `{record}` in `chosen` is a record's name."""

    registry: Registry
    source: str
    sink: str
    chosen: str | None

    def register(self, request: PlanRequest) -> tuple[SchemaPlan, int]:
        """A plan whose output is registered, and that output's id."""
        plan = request.plan()
        subject = self._subject_of(plan)
        if (found := self.registry.find(subject, plan.output)) is not None:
            return plan, found
        for older in self._older(request, plan):
            with suppress(ConfigError):  # No record may ever need it.
                if self._subject_of(older_plan := older.plan()) == subject:
                    self._register(subject, older_plan)
        return self._register(subject, plan)

    def register_key(self, identifier: int) -> None:
        """Keys are copied with their schema's id, which readers look up under the sink's name."""
        try:
            if identifier in self.registry.versions(f"{self.source}-key"):
                schema = self.registry.schema(identifier, f"{self.source}-key")
                if self.registry.find(f"{self.sink}-key", schema) is None:
                    self.registry.register(f"{self.sink}-key", schema)
        except ConfigError as error:
            log.warning("the keys' schema is not under %s-key: %s", self.sink, error)

    def _subject_of(self, plan: SchemaPlan) -> str:
        return (self.chosen or f"{self.sink}-value").replace("{record}", plan.name or "value")

    def _older(self, request: PlanRequest, plan: SchemaPlan) -> list[PlanRequest]:
        """The versions before this one, which a backlog may yet bring.

        The registry took the input's versions in their order, and may take ours only in that order.
        """
        for subject in (f"{self.source}-value", f"{self.source}-{plan.name}", plan.name):
            with suppress(ConfigError, DataError):  # A job need not have the right to list them.
                ids = self.registry.versions(subject) if subject else []
                schemas = [self.registry.schema(each, subject or "") for each in ids]
                if request.schema in schemas:
                    before = schemas[: schemas.index(request.schema)]
                    return [replace(request, schema=schema) for schema in before]
        return []

    def _register(self, subject: str, plan: SchemaPlan) -> tuple[SchemaPlan, int]:
        """If the plain schema is refused, try one that also reads the subject's latest."""
        registry = self.registry
        try:
            return plan, registry.find(subject, plan.output) or registry.register(
                subject, plan.output
            )
        except OutputRefusedError:
            for identifier in reversed(registry.versions(subject)):
                earlier = registry.schema(identifier, subject)
                if earlier.kind != plan.output.kind:
                    break
                wider = replace(plan.request, earlier=earlier).plan()
                if (found := registry.find(subject, wider.output)) is not None:
                    return wider, found
                if wider.output != plan.output:
                    with suppress(OutputRefusedError):
                        return wider, registry.register(subject, wider.output)
            raise
