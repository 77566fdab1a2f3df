"""The errors that stream_scale raises. Each message names the cause."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

_UNITS = {"day": timedelta(days=1), "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}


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


@contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """Import what an extra installs, and say how to install it if it is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f"pip install 'stream-scale[{extra}]'"
        raise ConfigError(f"{purpose} needs {error.name}: {remedy}") from None


def listed(names: Iterable[object]) -> str:
    """Quote the first few names for a message."""
    return first_few([repr(name[:60] if isinstance(name, str) else name) for name in names])


def first_few(texts: Sequence[str], most: int = 12, separator: str = ", ") -> str:
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return separator.join(texts[:most]) + more


def counted(count: float | str, noun: str) -> str:
    """A number, or one that is written out already, with a noun that agrees with it.

    >>> counted(1, "record"), counted(2000, "record"), counted("0.25", "deviation")
    ('1 record', '2,000 records', '0.25 deviations')
    """
    number = count if isinstance(count, str) else f"{count:,.15g}"
    return f"{number} {noun}{'s' * (number != '1')}"


def lasting(duration: timedelta) -> str:
    """A duration in words.

    >>> [lasting(timedelta(seconds=seconds)) for seconds in (86_400, 9000, 60.5, 0)]
    ['1 day', '2 hours 30 minutes', '1 minute 0.5 seconds', '0 seconds']
    """
    parts = []
    for name, unit in _UNITS.items():
        count, duration = divmod(duration, unit)
        if count:
            parts.append(counted(count, name))
    if duration or not parts:
        parts.append(counted(duration.total_seconds(), "second"))
    return " ".join(parts)
