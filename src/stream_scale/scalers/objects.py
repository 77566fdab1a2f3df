"""The Python objects that hold named fields, and so may hold features."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from stream_scale.errors import DataError

# Where a namedtuple and a msgspec struct list their fields.
_LISTS_OF_NAMES = ("_fields", "__struct_fields__")


@lru_cache(maxsize=256)
def reader_for(kind: type[Any]) -> Callable[[Any], dict[Any, Any]] | None:
    """Return what turns an object of this type into a dict, or None if it has no fields."""
    if issubclass(kind, Mapping):
        return dict
    if issubclass(kind, SimpleNamespace):
        return vars
    if issubclass(kind, np.void):  # A row of a structured array.
        return lambda row: {name: row[name] for name in row.dtype.names or ()}
    if hasattr(kind, "keys") and hasattr(kind, "__iter__"):  # A pandas Series, an SQL row.
        return _by_key
    if hasattr(kind, "asDict"):  # A Spark row.
        return lambda row: row.asDict()
    if hasattr(kind, "__pydantic_root_model__") and kind.__pydantic_root_model__:
        return _root
    if hasattr(kind, "__pydantic_fields_set__") or hasattr(kind, "__fields_set__"):
        return dict  # A pydantic model, of version 2 or 1. This takes its extra fields too.
    if is_dataclass(kind):
        names = [field.name for field in fields(kind)]
    elif hasattr(kind, "__attrs_attrs__"):
        names = [field.name for field in kind.__attrs_attrs__]
    else:
        names = next((list(getattr(kind, at)) for at in _LISTS_OF_NAMES if hasattr(kind, at)), [])
    return (lambda value: {name: getattr(value, name, None) for name in names}) if names else None


def _root(model: Any) -> dict[Any, Any]:
    """A pydantic root model stands for the one value that it wraps."""
    kind: Any = type(model.root)
    reader = reader_for(kind)
    if reader is None:
        raise DataError(f"a root model must wrap named fields, not a {kind.__name__}")
    return reader(model.root)


def _by_key(value: Any) -> dict[Any, Any]:
    if getattr(value, "ndim", 1) != 1:
        raise DataError("a frame is a batch, and cannot be a record or a field of one")
    keys = list(value.keys())
    if len(set(keys)) < len(keys):
        twice = Counter(keys).most_common(1)[0][0]
        raise DataError(f"two fields of a {type(value).__name__} have the name {twice!r}")
    return dict(value)
