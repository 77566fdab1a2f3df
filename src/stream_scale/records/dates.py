"""Dates as people write them: `31.01.2024 9:30`, `Jan 31, 2024 9:30 PM`, `20240131`."""

import re
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.float64]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]*\s*")
_DAY_PART = re.compile(r"(\d+)(?:st|nd|rd|th)?|([a-z]+)|[-/.,\s]+")
_CLOCK = re.compile(
    r"(?:t|,?\s+(?:at\s+)?|:)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?\s*(?:(?P<half>[ap])\.?m\.?)?\s*"
    r"(?:z|utc|gmt)?\s*(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?$"
)


class UnknownOrderError(Exception):
    """A date such as 01/02/2024 was met, and nothing says whether the day or month comes first."""


def microseconds(text: str, order: str | None) -> int:
    """Return the time since the epoch, in UTC unless the text has an offset, or raise ValueError.

    >>> microseconds("2 Jan 1970 12:00 AM", None), microseconds("02/01/1970", "dmy")
    (86400000000, 86400000000)
    """
    text = text.lower()
    if clock := _CLOCK.search(text):
        return _day(text[: clock.start()], order) + _time_of_day(clock)
    try:
        return _day(text, order)
    except ValueError:
        time = datetime.fromisoformat(text.upper())
        return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


@lru_cache(maxsize=1 << 14)
def _day(text: str, order: str | None) -> int:
    text = _WEEKDAY.sub("", text)
    parts = [number or word for number, word in _DAY_PART.findall(text) if number or word]
    if len(parts) != 3 or _DAY_PART.sub("", text):
        raise ValueError(text)
    if len(parts[0]) == 4 and parts[0].isdigit():
        year, month, day = parts
    elif parts[0].isalpha():
        month, day, year = parts
    elif parts[1].isalpha() or order == "dmy":
        day, month, year = parts
    elif order == "mdy" or int(parts[1]) > 12:
        month, day, year = parts
    elif "." in text or int(parts[0]) > 12 or int(parts[0]) == int(parts[1]):
        day, month, year = parts  # Dots are used only with the day first.
    else:
        raise UnknownOrderError(text)
    if len(year) not in (2, 4) or len(day) > 2:
        raise ValueError(text)
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    days = date(century + int(year), _month(month), int(day)) - _EPOCH.date()
    return days // timedelta(microseconds=1)


def _month(text: str) -> int:
    for number, name in enumerate(_MONTHS, start=1):
        if len(text) >= 3 and name.startswith(text):
            return number
    return int(text[:3])


def _time_of_day(clock: re.Match[str]) -> int:
    hour, minute, second = int(clock["hour"]), int(clock["minute"]), int(clock["second"] or 0)
    if hour > (12 if clock["half"] else 23) or minute > 59 or second > 60:
        raise ValueError(clock.string)
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    offset = int(clock["hours"] or 0) * 60 + int(clock["minutes"] or 0)
    minute += offset if clock["sign"] == "-" else -offset
    fraction = int((clock["fraction"] or "").ljust(6, "0")[:6])
    return ((hour * 60 + minute) * 60 + second) * 1_000_000 + fraction


def date_digits(numbers: Times) -> Times:
    """Fill out 20260130 and 202601301230 to 20260130123000. Other numbers give 0."""
    digits = np.zeros(len(numbers))
    for lacking in (1e6, 1e2, 1.0):
        fits = (numbers >= 19e12 / lacking) & (numbers < 21e12 / lacking)
        if fits.any():
            digits = np.where(fits & (np.floor(numbers) == numbers), numbers * lacking, digits)
    return digits


def from_digits(digits: Times) -> Times:
    """Return the seconds since the epoch of `date_digits`, with NaN where they are no date."""
    whole = digits.astype(np.int64)
    month, day, hour, minute, second = (whole // 10**power % 100 for power in (8, 6, 4, 2, 0))
    months = ((whole // 10**10 - 1970) * 12 + month - 1).astype("datetime64[M]")
    first, after = (
        start.astype("datetime64[D]").astype(np.int64) for start in (months, months + 1)
    )
    is_real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= after - first)
    is_real &= (hour < 24) & (minute < 60) & (second <= 60)
    return np.where(
        is_real, (first + day - 1) * 86_400 + hour * 3600 + minute * 60 + second, np.nan
    )
