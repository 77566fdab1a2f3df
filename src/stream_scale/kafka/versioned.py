"""Stored JSON records that name their format."""

from typing import Any, TypeVar

import msgspec

from stream_scale.kafka.errors import StateError

Stored = TypeVar("Stored", bound=msgspec.Struct)


class NewerFormatError(StateError):
    """A later release wrote this record, so this one must not replace it."""


def decode(data: bytes, kind: type[Stored], newest: int, what: str) -> Stored:
    """The format is an object's field `format`, or an array's first item."""
    try:
        fields: Any = msgspec.json.decode(data)
        match fields:
            case {"format": int(version)} | [int(version), *_] if version > newest:
                raise NewerFormatError(
                    f"{what} has format {version}, and this release reads up to {newest}: "
                    "upgrade stream-scale"
                )
        return msgspec.convert(fields, kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise StateError(f"{what} is damaged: {error}") from None
