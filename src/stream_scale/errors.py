"""The errors that stream_scale raises. Each message names the cause."""

from collections.abc import Iterable

_LISTED = 12


class Error(Exception):
    """The base of all our errors."""


class ConfigError(Error, ValueError):
    """A parameter, an option or a combination of them cannot be used."""


class DataError(Error, ValueError):
    """A record or batch was refused. Nothing was learned from it."""


class UnknownFeatureError(DataError):
    """A frozen scaler met a numeric feature that it should scale but never learned."""


class SnapshotError(Error, ValueError):
    """A snapshot is damaged, too new, or lacks what the call needs."""


def listed(names: Iterable[object]) -> str:
    """Quote the first few names for a message."""
    quoted = [repr(name[:60] if isinstance(name, str) else name) for name in names]
    more = f" and {len(quoted) - _LISTED:,} more" if len(quoted) > _LISTED else ""
    return ", ".join(quoted[:_LISTED]) + more
