"""Reads records' times, for every format."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stream_scale.errors import DataError
from stream_scale.records.dates import (
    Times,
    UnknownOrderError,
    date_digits,
    from_digits,
    microseconds,
)
from stream_scale.records.files.options import TimeFormat

# An epoch number has no unit, but the units lie far apart: 1e11 is the year 5138 in seconds and
# 1973 in milliseconds. Each step that a number reaches divides it by 1,000.
UNIT_STEPS = (1e11, 1e14, 1e17)
_UNITS = np.array([1, 1e3, 1e6, 1e9])
# A number below this is a time before 1974, or else a count of seconds, a year or a month.
_SMALL = 1e8
# Spreadsheets count days from 1899-12-30. These are 1954, 1970 and 2119.
_LEAST_SERIAL, _EPOCH_SERIAL, _GREATEST_SERIAL = 20_000, 25_569, 80_000
_YEAR_1, _YEAR_10000 = -62_135_596_800, 253_402_300_800
_TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e6}

_NUMBER = r"^[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?$"
_ISO = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?%s)%s$"
_NAIVE, _ZONED = _ISO % ("", "?"), _ISO % (r"(Z|[-+]\d\d(:?\d\d)?)", "")
_ISO_TYPES = [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in ("UTC", None)]
_PAST_TWELVE = r"(1[3-9]|2\d|3[01])"
_DAY_FIRST = rf"^\D*{_PAST_TWELVE}[-/. ]\d\d?[-/. ]\d"
_MONTH_FIRST = rf"^\D*\d\d?[-/. ]{_PAST_TWELVE}[-/. ]\d"

_ORDER = "may have the day or the month first; say which with --time-format dmy or mdy"
_SERIAL = "may be a spreadsheet's day or seconds; say which with --time-format serial or epoch"
_EARLY = "is no date, and too small for a time; if it counts seconds, pass --time-format epoch"
_NO_DATE = "is no date; if it counts from 1970, pass --time-format epoch"


class Period(NamedTuple):
    """From `since` up to but not including `until`, in seconds since the epoch."""

    since: float
    until: float

    def holds(self, times: Times) -> NDArray[np.bool_]:
        return (self.since <= times) & (times < self.until)


class TimeReader:
    """Reads a time field as seconds since the epoch.

    A reader that `infers` serves one file. It learns from the rows whether the day or the month
    comes first, and whether small numbers count seconds, and raises DataError where it cannot
    tell. Otherwise each value decides alone, and one that is ambiguous is its record's fault.

    Pass the job's `period`: `202603` would lie before any date, so it is then a fault.

    >>> times, faults = TimeReader("day").read(["1970-01-02 00:00:00 UTC", 19700103, None])
    >>> times.tolist(), faults
    ([86400.0, 172800.0, nan], {2: "the time field 'day' is missing"})
    """

    def __init__(
        self,
        name: str,
        form: TimeFormat | None = None,
        *,
        infers: bool = True,
        period: Period | None = None,
    ) -> None:
        self.name = name
        self._form = form
        self._infers = infers
        self._order = form if form in ("dmy", "mdy") else None
        self._counts_seconds = form == "epoch"
        self._needs_dates = any(_SMALL <= bound < math.inf for bound in period or ())

    def read(
        self, column: pa.Array | Sequence[object], place: Callable[[int], str] = str
    ) -> tuple[Times, dict[int, str]]:
        """Return the times, with NaN and a reason for each index that has none.

        Text may hold numbers too. `place` says where a person finds an index.
        """
        column = _as_column(column)
        doubts: dict[int, str] = {}
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            times = _from_timestamps(column)
        elif pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            times = self._from_numbers(column, doubts)
        elif pa.types.is_string(column.type):
            times = self._from_text(column, doubts)
        else:
            times = np.full(len(column), np.nan)
        is_bad = ~((times >= _YEAR_1) & (times < _YEAR_10000))
        faults = {}
        for index in np.flatnonzero(is_bad).tolist():
            doubt = doubts.get(index, "is not a time")
            faults[index] = f"the time field {self.name!r} {_described(column[index], doubt)}"
            if self._infers and doubt in (_ORDER, _SERIAL):
                raise DataError(f"{place(index)}: {faults[index]}")
        return np.where(is_bad, np.nan, times) if faults else times, faults

    def _from_text(self, cells: pa.Array, doubts: dict[int, str]) -> Times:
        if (whole := _cast(cells, _ISO_TYPES)) is not None:
            return _from_timestamps(whole)
        if (whole := _cast(cells, [pa.float64()])) is not None:
            return self._from_numbers(whole, doubts)
        cells = pc.replace_substring(pc.utf8_trim_whitespace(cells), " UTC", "Z")
        numbers = pc.replace_substring(_only(cells, _NUMBER), ",", ".").cast(pa.float64())
        times = self._from_numbers(numbers, doubts)
        is_left = pc.and_(cells.is_valid(), numbers.is_null()).to_numpy(zero_copy_only=False)
        for pattern in (_ZONED, _NAIVE):
            if (some := _cast(_only(cells, pattern), _ISO_TYPES)) is not None:
                times = np.fmin(times, _from_timestamps(some))
        left = np.flatnonzero(is_left & np.isnan(times))
        if len(left):
            times[left], unordered = self._from_dates(cells.take(left))
            doubts |= dict.fromkeys(left[unordered].tolist(), _ORDER)
        return times

    def _from_dates(self, cells: pa.Array) -> tuple[Times, NDArray[np.bool_]]:
        """Also return which of them may have the day or the month first."""
        if self._infers and self._order is None:
            day, month = (_only(cells, first).null_count for first in (_DAY_FIRST, _MONTH_FIRST))
            self._order = None if day == month else "dmy" if day < month else "mdy"
        encoded = cells.dictionary_encode()
        times = np.full(len(encoded.dictionary), np.nan)
        unordered = np.zeros(len(times), np.bool_)
        for at, text in enumerate(encoded.dictionary.to_pylist()):
            try:
                times[at] = microseconds(text, self._order) / 1e6
            except ValueError:
                continue
            except UnknownOrderError:
                unordered[at] = True
        codes = encoded.indices.to_numpy()
        return times[codes], unordered[codes]

    def _from_numbers(self, column: pa.Array, doubts: dict[int, str]) -> Times:
        numbers: Times = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        if self._form == "serial":
            return np.asarray(np.round((numbers.clip(-1e9, 1e9) - _EPOCH_SERIAL) * 86_400, 3))
        size = abs(numbers)
        times: Times = numbers / _UNITS[np.searchsorted(UNIT_STEPS, size, "right")]
        if self._form == "epoch":
            return times
        is_small, digits = size < _SMALL, date_digits(numbers)
        is_date = digits > 0
        is_serial = (numbers >= _LEAST_SERIAL) & (numbers <= _GREATEST_SERIAL)
        if self._infers and np.sum(is_small & ~is_serial & ~is_date) > is_date.sum():
            self._counts_seconds = True
        if self._counts_seconds and not self._needs_dates:
            is_date, is_serial = is_date & ~is_small, np.zeros_like(is_serial)
        if is_date.any():
            times[is_date] = from_digits(digits[is_date])
        is_early = is_small & ~is_date & self._needs_dates
        for mask, doubt in (
            (is_early, _EARLY),
            (is_serial, _SERIAL),
            (is_date & np.isnan(times), _NO_DATE),
        ):
            times[mask] = np.nan
            doubts |= dict.fromkeys(np.flatnonzero(mask).tolist(), doubt)
        return times


def read_time(text: str, form: TimeFormat | None = None) -> datetime:
    """Read one time as a record's would be read, or raise ValueError.

    >>> str(read_time("1 Mar 2026 12:30 UTC")), str(read_time("01/02/2026", "dmy"))
    ('2026-03-01 12:30:00+00:00', '2026-02-01 00:00:00+00:00')
    """
    reader = TimeReader("", form, infers=False, period=Period(_SMALL, math.inf))
    times, faults = reader.read([text])
    if faults:
        raise ValueError(faults[0].removeprefix("the time field '' is "))
    return datetime.fromtimestamp(0, UTC) + timedelta(seconds=times[0])


def _as_column(values: pa.Array | Sequence[object]) -> pa.Array:
    if not isinstance(values, pa.Array):
        texts = [None if value is None else str(value).encode(errors="replace") for value in values]
        return pa.array(texts, pa.string())
    if isinstance(values, pa.DictionaryArray):
        values = values.dictionary_decode()
    is_text = values.type in (pa.large_string(), pa.string_view())
    return values.cast(pa.string()) if is_text or pa.types.is_decimal(values.type) else values


def _described(value: pa.Scalar, doubt: str) -> str:
    if not value.is_valid:
        return "is missing"
    if (
        pa.types.is_string(value.type)
        or pa.types.is_integer(value.type)
        or pa.types.is_floating(value.type)
    ):
        return f"is {str(value)[:60]!r}, which {doubt}"
    return f"holds a {value.type} that is not a time in the years 1 to 9999"


def _only(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(cells, pattern), cells, None)


def _cast(cells: pa.Array, kinds: Sequence[pa.DataType]) -> pa.Array | None:
    for kind in kinds:
        with suppress(pa.ArrowInvalid):
            cells[:16].cast(kind)  # A cast does not stop at its first failure.
            return cells.cast(kind)
    return None


def _from_timestamps(column: pa.Array) -> Times:
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"), safe=False)
    ticks = column.view(pa.int64()).fill_null(0).to_numpy()
    # Whole microseconds, as in text, so that a time has the same bits in every format.
    times: Times = (ticks // 1000 if column.type.unit == "ns" else ticks) / _TICKS[column.type.unit]
    if column.null_count:
        times[column.is_null().to_numpy(zero_copy_only=False)] = np.nan
    return times
