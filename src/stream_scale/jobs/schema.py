"""The schema of a job's output, without running the job."""

from stream_scale.errors import ConfigError
from stream_scale.jobs.source import Source
from stream_scale.scalers import Selection


def output_schema(source: Source, selection: Selection, schema_id: int | None) -> str:
    """For the input schema with this id, or else the latest of the source's subject."""
    if source.address is None or source.formats.registry is None:
        raise ConfigError("a schema needs a topic as the source, and its --registry")
    source.codec()  # It says what to install.
    from stream_scale.records.registry.client import Registry
    from stream_scale.records.registry.plan import PlanRequest

    registry = Registry(source.formats.registry, source.formats.registry_client)
    subject = f"{source.address.topic}-value"
    ids = registry.versions(subject) if schema_id is None else [schema_id]
    if not ids:
        raise ConfigError(
            f"the registry has no subject {subject!r}: name a schema with --schema-id"
        )
    return PlanRequest(registry.schema(ids[-1], subject), selection, source.formats).plan().text()
