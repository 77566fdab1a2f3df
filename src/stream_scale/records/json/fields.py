"""What the selection wants of one field of a JSON record."""

from typing import Any, NamedTuple

from stream_scale.errors import DataError
from stream_scale.scalers.selection import MAX_DEPTH, RAW_SUFFIX, Selection

# Each field repeats the names of those around it, so without a limit memory could be quadratic.
MAX_PARENT_NAME = 1000
_OF_EVENTS = ("before", "after", "source", "op")
_OF_ENVELOPES = {"schema", "payload", *_OF_EVENTS, *(f"payload.{key}" for key in _OF_EVENTS)}


class JsonField(NamedTuple):
    """`name` is dotted, and `depth` counts its keys. The positions of a list have it as `owner`.

    The scanner makes a cell of a feature, goes into an object that `is_entered` and a list that
    `is_spread`, and tells where the value of a field that `is_noted` lies. One that `is_parent` is
    known to hold wanted fields. A record with a field that has a `problem` is bad. `raw_of` is the
    feature whose copy would overwrite this field.
    """

    name: str
    depth: int = 0
    owner: str | None = None
    is_feature: bool = False
    is_entered: bool = False
    is_spread: bool = False
    is_parent: bool = False
    is_noted: bool = False
    is_time: bool = False
    label: Any = None
    raw_of: str | None = None
    problem: str | None = None


def member(selection: Selection, parent: JsonField, key: str) -> JsonField:
    key = valid_text(key)
    if parent.depth > MAX_DEPTH:
        return _refused(f"field {parent.name[:60]!r} has more than {MAX_DEPTH} levels of nesting")
    if len(parent.name) > MAX_PARENT_NAME:
        return _refused(f"an object's name is longer than the limit of {MAX_PARENT_NAME:,}")
    name = f"{parent.name}.{key}" if parent.depth else key
    try:
        is_feature = selection.feature_for(name) is not None
        must_be_number = selection.holds_numbers(name) and not selection.points_into(name)
        is_time, label = selection.is_time(name), selection.label_for(name)
        is_copy = selection.keep_raw and name.endswith(RAW_SUFFIX)
        is_spread = selection.spreads(name)
        is_entered = not must_be_number and selection.reaches_into(name)
        may_grow = (is_spread and selection.keep_raw) or (
            (is_spread or is_entered) and selection.fills
        )
        return JsonField(
            name,
            parent.depth + 1,
            is_feature=is_feature,
            is_entered=is_entered,
            is_spread=is_spread,
            is_parent=is_spread or selection.points_into(name),
            is_noted=is_time or is_copy or may_grow or label is not None or name in _OF_ENVELOPES,
            is_time=is_time,
            label=label,
            raw_of=name.removesuffix(RAW_SUFFIX) if is_copy else None,
        )
    except DataError as error:
        return _refused(str(error))


def position(selection: Selection, parent: JsonField, place: int) -> JsonField:
    name = f"{parent.name}[{place}]"
    try:
        return JsonField(
            name, owner=parent.name, is_feature=selection.feature_for(name) is not None
        )
    except DataError as error:
        return _refused(str(error))


def valid_text(text: str) -> str:
    """Half of a surrogate pair stays as its escape, so that the text can be stored and printed."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _refused(problem: str) -> JsonField:
    return JsonField("", is_noted=True, problem=problem)
