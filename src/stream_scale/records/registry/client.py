"""Asks a Schema Registry, and tells an outage from a refusal."""

import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from stream_scale.errors import ConfigError, DataError
from stream_scale.records.codec import TryAgain

ENVIRONMENT_PREFIX = "STREAM_SCALE_REGISTRY_"
# The caller retries, so that a worker goes on polling its broker meanwhile.
_DEFAULTS = {"timeout": 3, "max.retries": 0}
_NUMBERS = ("timeout", "max.retries", "retries.wait.ms", "retries.max.wait.ms", "cache.capacity")
_NO_SUCH_SCHEMA = 40403


@dataclass(frozen=True)
class Registered:
    """A schema, and those that it refers to by name, each after its own references."""

    kind: str
    document: Any
    referenced: dict[str, Any]
    references: list[Any]


class Registry:
    """A registry's schemas. `properties` are its client's, and the environment overrides them."""

    def __init__(self, url: str, properties: Mapping[str, object]) -> None:
        self.url = url
        settings: dict[str, Any] = {**_DEFAULTS, **properties, "url": url}
        for name, value in os.environ.items():
            if name.startswith(ENVIRONMENT_PREFIX):
                settings[name.removeprefix(ENVIRONMENT_PREFIX).lower().replace("_", ".")] = value
        try:
            settings |= {name: float(settings[name]) for name in _NUMBERS if name in settings}
            self._client = SchemaRegistryClient(settings)
        except (ValueError, TypeError, OSError) as error:
            raise ConfigError(f"the registry client's properties: {error}") from None

    def schema(self, identifier: int | uuid.UUID) -> Registered:
        """The schema with this id. If there is none, the record that names it is bad."""
        with self._asking(f"give schema {identifier}"):
            try:
                if isinstance(identifier, int):
                    schema = self._client.get_schema(identifier)
                else:
                    schema = self._client.get_schema_by_guid(str(identifier))
            except SchemaRegistryError as error:
                if error.error_code != _NO_SUCH_SCHEMA:
                    raise
                raise DataError(f"the registry has no schema {identifier}") from None
            kind = schema.schema_type or "AVRO"
            if kind not in ("AVRO", "JSON"):
                raise ConfigError(f"schema {identifier} is {kind}: only Avro and JSON are read")
            if schema.rule_set and '"type": "ENCRYPT' in json.dumps(schema.rule_set.to_dict()):
                raise ConfigError(
                    f"schema {identifier} has encryption rules, which are not applied"
                )
            document = json.loads(schema.schema_str or "")
            return Registered(kind, document, self._referenced(schema), schema.references or [])

    def register(self, subject: str, kind: str, document: Any, references: list[Any]) -> int:
        """The id of a schema under a subject. One that is there already needs no right to write."""
        schema = Schema(json.dumps(document), kind, references)
        with self._asking(f"register the output schema under {subject!r}"):
            try:
                found = self._client.lookup_schema(subject, schema).schema_id
            except SchemaRegistryError as error:
                if error.http_status_code != 404:
                    raise
                found = None
            return found or self._client.register_schema(subject, schema)

    def _referenced(self, schema: Any) -> dict[str, Any]:
        documents: dict[str, Any] = {}
        for reference in schema.references or ():
            inner = self._client.get_version(reference.subject, reference.version, True).schema
            documents |= self._referenced(inner)
            documents[reference.name] = json.loads(inner.schema_str or "")
        return documents

    @contextmanager
    def _asking(self, request: str) -> Iterator[None]:
        try:
            yield
        except SchemaRegistryError as error:
            status = error.http_status_code
            if status >= 500 or status in (408, 429):
                raise TryAgain(f"the registry at {self.url} answers with HTTP {status}") from None
            cause = " ".join(str(error.error_message).split())[:300]
            raise ConfigError(
                f"the registry at {self.url} would not {request} (HTTP {status}): {cause}"
            ) from None
        except (ConfigError, DataError):
            raise
        except Exception as error:  # The client passes on whatever its HTTP library raises.
            cause = str(error) or type(error).__name__
            raise TryAgain(f"no answer from the registry at {self.url}: {cause}") from None
