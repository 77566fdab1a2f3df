"""Asks a Schema Registry, and tells an outage from a refusal."""

import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.error import OAuthTokenError, SchemaRegistryError

from stream_scale.errors import ConfigError, DataError
from stream_scale.records.codec import OutputRefusedError, TryAgain
from stream_scale.records.environment import properties_under

ENVIRONMENT_PREFIX = "STREAM_SCALE_REGISTRY_"
# The caller retries, so that a worker goes on polling its broker meanwhile.
_DEFAULTS = {"timeout": 3, "max.retries": 0}
_NUMBERS = ("timeout", "max.retries", "retries.wait.ms", "retries.max.wait.ms", "cache.capacity")
_NO_SUCH_SCHEMA = 40403
_INCOMPATIBLE = 409
# RFC 6749's words for a login that trying again will not mend.
_LOGIN_REFUSALS = ("invalid_client", "invalid_grant", "invalid_scope", "unauthorized_client")


@dataclass(frozen=True)
class Registered:
    """A schema, and those that it refers to by name, each after its own references."""

    kind: str
    text: str
    references: list[SchemaReference] = field(default_factory=list)
    referenced: dict[str, "Registered"] = field(default_factory=dict)

    @cached_property
    def document(self) -> Any:
        try:
            return json.loads(self.text)
        except ValueError as error:
            raise ConfigError(f"the records' schema is not JSON: {error}") from None


class Registry:
    """A registry's schemas. `properties` are its client's, and the environment overrides them."""

    def __init__(self, url: str, properties: Mapping[str, object]) -> None:
        self.url = url
        settings: dict[str, Any] = {**_DEFAULTS, **properties, "url": url}
        settings |= properties_under(ENVIRONMENT_PREFIX)
        try:
            settings |= {name: float(settings[name]) for name in _NUMBERS if name in settings}
            self._client = SchemaRegistryClient(settings)
        except (ValueError, TypeError, OSError) as error:
            raise ConfigError(f"the registry client's properties: {error}") from None

    def schema(self, identifier: int | uuid.UUID, subject: str) -> Registered:
        """The schema with this id. If there is none, the record that names it is bad.

        Ids repeat between a registry's contexts, and the `subject` tells which one is meant.
        """

        def ask(form: str | None) -> Any:
            if isinstance(identifier, int):
                return self._client.get_schema(identifier, subject, form)
            return self._client.get_schema_by_guid(str(identifier), form)

        with self._asking(f"give schema {identifier}"):
            try:
                schema = ask(None)
            except SchemaRegistryError as error:
                if error.error_code != _NO_SUCH_SCHEMA:
                    raise
                raise DataError(f"the registry has no schema {identifier}") from None
            if schema.schema_type == "PROTOBUF":
                # Its caches do not tell one form from another.
                self._client.clear_caches()  # type: ignore[no-untyped-call]
                schema = ask("serialized")
            if schema.rule_set and '"type": "ENCRYPT' in json.dumps(schema.rule_set.to_dict()):
                raise ConfigError(
                    f"schema {identifier} has encryption rules, which are not applied"
                )
            return self._whole(schema)

    def versions(self, subject: str) -> list[int]:
        """The ids of a subject's schemas, oldest first; none if there is no such subject."""
        with self._asking(f"list the schemas of {subject!r}"), _unless_missing():
            numbers = sorted(self._client.get_versions(subject))
            found = (self._client.get_version(subject, number) for number in numbers)
            return [each.schema_id for each in found if each.schema_id is not None]
        return []

    def find(self, subject: str, schema: Registered) -> int | None:
        """The id of a schema, if it is under the subject. This needs no right to write."""
        with self._asking(f"look for the output schema under {subject!r}"), _unless_missing():
            return self._client.lookup_schema(subject, _native(schema)).schema_id
        return None

    def register(self, subject: str, schema: Registered) -> int:
        with self._asking(f"register the output schema under {subject!r}"):
            return self._client.register_schema(subject, _native(schema))

    def _whole(self, schema: Any) -> Registered:
        kind, referenced = schema.schema_type or "AVRO", dict[str, Registered]()
        form = "serialized" if kind == "PROTOBUF" else None
        for reference in schema.references or ():
            found = self._client.get_version(reference.subject, reference.version, True, form)
            inner = self._whole(found.schema)
            referenced |= inner.referenced | {reference.name: inner}
        return Registered(kind, schema.schema_str or "", schema.references or [], referenced)

    @contextmanager
    def _asking(self, request: str) -> Iterator[None]:
        try:
            yield
        except SchemaRegistryError as error:
            status = error.http_status_code
            if status >= 500 or status in (408, 429):
                raise TryAgain(f"the registry at {self.url} answers with HTTP {status}") from None
            cause = " ".join(str(error.error_message).split())[:300]
            raise (OutputRefusedError if status == _INCOMPATIBLE else ConfigError)(
                f"the registry at {self.url} would not {request} (HTTP {status}): {cause}"
            ) from None
        except OAuthTokenError as error:
            # The token server's own text may repeat what it was sent.
            if word := next((word for word in _LOGIN_REFUSALS if word in str(error)), None):
                raise ConfigError(
                    f"the registry's token server refused the login: {word}"
                ) from None
            raise TryAgain("the registry's token server gave no token") from None
        except (ConfigError, DataError):
            raise
        except Exception as error:  # The client passes on whatever its HTTP library raises.
            cause = str(error) or type(error).__name__
            raise TryAgain(f"no answer from the registry at {self.url}: {cause}") from None


def _native(schema: Registered) -> Schema:
    return Schema(schema.text, schema.kind, schema.references)


@contextmanager
def _unless_missing() -> Iterator[None]:
    try:
        yield
    except SchemaRegistryError as error:
        if error.http_status_code != 404:
            raise
