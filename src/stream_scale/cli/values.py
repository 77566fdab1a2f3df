"""Kinds of value that options take."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import click

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PART = re.compile(r"(\d+(?:\.\d+)?) *(ms|[smhdw]) *")


def duration(text: str) -> timedelta:
    """Read a length of time.

    >>> duration("1h30m")
    datetime.timedelta(seconds=5400)
    """
    text = text.strip()
    if not text or _PART.sub("", text):
        raise ValueError(f"{text!r} is not a duration such as 500ms, 30s, 5m, 1h30m or 7d")
    return timedelta(seconds=sum(float(n) * _UNITS[unit] for n, unit in _PART.findall(text)))


def moment(text: str) -> datetime:
    """Read a duration before now, or a time as a record's would be read."""
    from stream_scale.records.times import read_time

    try:
        return datetime.now(UTC) - duration(text)
    except ValueError:
        try:
            return read_time(text)
        except ValueError:
            raise ValueError(
                f"{text!r} is not a time such as 2026-03-01, 2026-03-01T12:00+01:00 or 7d (ago)"
            ) from None


def window(text: str) -> int | timedelta:
    """Read a count of records, or a duration."""
    try:
        return int(text)
    except ValueError:
        return duration(text)


def seconds(text: str) -> float:
    """Read a duration, or a bare number of seconds."""
    try:
        return float(text)
    except ValueError:
        return duration(text).total_seconds()


def pair(text: str) -> tuple[str, str]:
    """Read NAME=VALUE. The error leaves the text out, since it may be a password."""
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise ValueError("write it as NAME=VALUE")
    return name.strip(), value


def file_name(text: str) -> str:
    if text == "-":
        raise ValueError("standard output has this command's report, so name a file")
    return text


class Parsed(click.ParamType[Any]):
    """An option's type, made of a function that reads text or raises ValueError."""

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except (ValueError, OverflowError) as error:
            self.fail(str(error), param, ctx)


DURATION = Parsed("duration", duration)
FILE = Parsed("file", file_name)
SECONDS = Parsed("duration", seconds)
START = Parsed("time|latest", lambda text: "latest" if text.lower() == "latest" else moment(text))
TIME = Parsed("time", moment)
WINDOW = Parsed("count|duration", window)
PAIR = Parsed("name=value", pair)
