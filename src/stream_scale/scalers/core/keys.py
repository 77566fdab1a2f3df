"""The one spelling of a group's key, so that a value finds its group in every format."""

from __future__ import annotations

import datetime
import decimal
import re
import unicodedata
import uuid
from collections import abc
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import isfinite
from numpy.typing import NDArray

from stream_scale.errors import DataError

if not cython.compiled:
    from stream_scale.scalers.core.values import is_nothing, read_number

# Not `007`, which is a code, nor `12e45`, which is a hexadecimal id.
NUMBER = re.compile(r"[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+|[1-9](\.\d*)?[eE][+-]?\d{1,3})", re.ASCII)
TIME = re.compile(
    r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d)?)(?:\.(\d+))? ?(?:Z|UTC|([+-]\d\d(?::?\d\d)?))?"
)
UUID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
REMEMBERED = cython.declare(cython.Py_ssize_t, 20_000)


def spell(value: Any) -> str | None:
    """Return a key as text, or None for a missing one.

    >>> [spell(value) for value in (7, 7.0, "7.00", "007", "TRUE", "2026-03-01 00:00:00Z", "")]
    ['7', '7', '7', '007', 'true', '2026-03-01', None]
    """
    if type(value) is int and -(10**30) < value < 10**30:
        return str(value)
    if isinstance(value, str):
        return spell_text(value if type(value) is str else str(value))
    if isinstance(value, (bool, np.bool_)):
        return "true" if value else "false"
    number: float = 0
    if read_number(value, cython.address(number)):
        if not isfinite(number):
            return None
        if isinstance(value, decimal.Decimal) and number != 0:
            return spell_text(format(value, "f"))
        return str(int(value)) if value == int(value) else spell_float(number)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return spell_bytes(bytes(value))
    if isinstance(value, (abc.Mapping, list, np.ndarray)):
        raise DataError(f"a group's key must be text or a number, not a {type(value).__name__}")
    if is_nothing(value) or (isinstance(value, np.datetime64) and np.isnat(value)):
        return None
    return spell_text(str(value))


@cython.cfunc
def spell_text(text: str) -> str | None:
    size: cython.Py_ssize_t = len(text)
    if size == 0:
        return None
    if size == 36 and UUID.fullmatch(text):
        return text.lower()
    if text[0] in "tTfF" and size <= 5 and text.lower() in ("true", "false"):
        return text.lower()
    if not text.isascii():  # A lone surrogate could not be stored.
        return unicodedata.normalize("NFC", text.encode("utf-8", "backslashreplace").decode())
    if text[0] not in "0123456789+-." or text.isdigit():
        return text
    if NUMBER.fullmatch(text):
        return spell_number(text)
    found = TIME.fullmatch(text)
    return text if found is None else spell_time(found)


@cython.cfunc
def spell_number(text: str) -> str:
    """Digits that a double cannot hold are kept, since they tell long ids apart."""
    if "e" not in text.lower():
        whole, _, fraction = text.removeprefix("+").partition(".")
        fraction = fraction.rstrip("0")
        if not fraction:
            return "0" if whole in ("", "-", "-0") else whole
        if len((whole + fraction).lstrip("-0")) > 17:
            return f"{whole}.{fraction}"
    number: float = float(text)
    return spell_float(number) if isfinite(number) and number != 0 else text


@cython.cfunc
def spell_float(number: float) -> str:
    """A float32 that was widened to a double gets back the digits that it was written with."""
    boxed: Any = number
    if boxed.is_integer():
        return str(int(number))
    text = repr(number)
    if len(text.partition("e")[0].lstrip("-0.")) > 12 and float(np.float32(number)) == number:
        return repr(float(str(np.float32(number))))
    return text


@cython.cfunc
def spell_time(found: Any) -> str:
    """In UTC. Midnight is its date, since frames turn dates into times."""
    try:
        moment = datetime.datetime.fromisoformat(found[1] + (found[3] or "Z"))
        text = moment.astimezone(datetime.UTC).isoformat().removesuffix("+00:00")
    except (ValueError, OverflowError):
        return str(found[0])
    fraction = (found[2] or "").rstrip("0")
    return f"{text}.{fraction}" if fraction else text.removesuffix("T00:00:00")


@cython.cfunc
def spell_bytes(data: bytes) -> str | None:
    try:
        return spell_text(data.decode())
    except UnicodeDecodeError:
        return str(uuid.UUID(bytes=data)) if len(data) == 16 else f"0x{data.hex()}"


class Keys:
    """Spells one scaler's keys.

    Format 1 stored some keys as they were written, such as `7.0`. Those groups keep their keys, and
    serve the other spellings too, unless another group has them.
    """

    def __init__(self) -> None:
        self.stored: dict[str, str] = {}
        self.remembered: dict[Any, Any] = {}

    def adopt(self, keys: Any) -> None:
        """Take note of how the keys of the stored groups are spelled."""
        parts = {part for key in keys for part in ((key,) if type(key) is str else key)}
        odd = sorted([p for p in parts if spell(p) != p or p.startswith(("b'", 'b"'))])
        self.stored, self.remembered = {part: part for part in odd}, {}
        for part in odd:
            spelled = spell(part)
            if spelled is not None and spelled not in parts:
                self.stored.setdefault(spelled, part)

    def part(self, value: Any) -> Any:
        """Return the key for the value of one `by` field."""
        if value is None:
            return None
        plain: cython.bint = type(value) is str or type(value) is int
        text: Any = self.remembered.get(value) if plain else None
        if text is not None:
            return text
        text = spell(value)
        if self.stored:
            written = value if type(value) is str else text if type(value) is float else str(value)
            text = self.stored.get(written, self.stored.get(text, text))
        if plain and len(self.remembered) < REMEMBERED and text is not None and len(text) < 100:
            self.remembered[value] = text
        return text

    def of(self, values: Any) -> Any:
        """Return the key for a value, or for a tuple of them. None if one is missing."""
        texts = tuple(
            [self.part(value) for value in (values if isinstance(values, tuple) else (values,))]
        )
        return None if None in texts else texts[0] if len(texts) == 1 else texts

    def encode(self, values: list[Any], places: dict[Any, int]) -> NDArray[np.intp]:
        """Return the place of each value's key. A new key gets the next one."""
        codes = [places.setdefault(self.part(value), len(places)) for value in values]
        return np.array(codes, np.intp)
