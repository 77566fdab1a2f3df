"""Finds the features in a Protobuf message."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from stream_scale.errors import ConfigError
from stream_scale.scalers.selection import MAX_DEPTH, Selection

TIMESTAMP, DECIMAL = "google.protobuf.Timestamp", "confluent.type.Decimal"
WRAPPERS = {
    f"google.protobuf.{kind}Value"
    for kind in ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
}
# A raw copy's number is its field's plus this, so that it is the same in every version.
RAW_NUMBERS = 20_000
_NO_NUMBERS = {
    getattr(FieldDescriptor, f"TYPE_{kind}")
    for kind in ("STRING", "BYTES", "ENUM", "GROUP", "MESSAGE")
}


@dataclass
class Field:
    """A field under its dotted `name`. `inside` has the fields of a message that is looked into.

    One that `is_other` is selected, but can hold no number.
    """

    descriptor: Any
    name: str
    is_scaled: bool = False
    is_list: bool = False
    is_other: bool = False
    inside: list["Field"] = field(default_factory=list)

    @property
    def message_name(self) -> str:
        message = self.descriptor.message_type
        return "" if message is None else str(message.full_name)

    @property
    def holds_number(self) -> bool:
        if self.message_name in WRAPPERS:
            return self.descriptor.message_type.fields[0].type not in _NO_NUMBERS
        return self.message_name == DECIMAL or self.descriptor.type not in _NO_NUMBERS

    @property
    def is_rewritten(self) -> bool:
        return self.is_scaled or self.is_list

    @property
    def holds_features(self) -> bool:
        return any(each.is_rewritten for each in leaves(self.inside))


def leaves(fields: list[Field]) -> Iterator[Field]:
    for each in fields:
        yield each
        yield from leaves(each.inside)


def mark(
    message: Any, selection: Selection, prefix: str = "", around: tuple[str, ...] = ()
) -> list[Field]:
    """The fields of a message, with their roles."""
    if len(around) > MAX_DEPTH:
        raise ConfigError(f"{prefix[:-1]!r} is nested deeper than the limit of {MAX_DEPTH}")
    around = (*around, message.full_name)
    return [_mark(Field(each, prefix + each.name), selection, around) for each in message.fields]


def _mark(given: Field, selection: Selection, around: tuple[str, ...]) -> Field:
    name, is_repeated = given.name, given.descriptor.is_repeated
    is_feature = selection.feature_for(name) is not None
    if given.holds_number:
        given.is_list = is_repeated and not given.message_name and selection.spreads(name)
        given.is_scaled = is_feature and not is_repeated
    elif given.message_name and not given.message_name.startswith(("google.", "confluent.")):
        if (
            is_repeated
            or given.message_name in around
            or given.descriptor.type == FieldDescriptor.TYPE_GROUP
        ):
            if selection.points_into(name):
                raise ConfigError(
                    f"cannot reach into {name!r}, which is repeated, a map, a group, or a message "
                    "inside one of its own type"
                )
        elif selection.reaches_into(name):
            given.inside = mark(given.descriptor.message_type, selection, f"{name}.", around)
    given.is_other = is_feature and not (given.is_rewritten or given.inside)
    return given
