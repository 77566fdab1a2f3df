"""Cuts JSON objects into a column for each member, with no Python object for a plain value."""

import json
import math
from collections.abc import Hashable, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from stream_scale.records.batch import Floats
from stream_scale.records.files.columns import count, matches
from stream_scale.records.json.scans import scanned
from stream_scale.records.spans import NULL, Spans
from stream_scale.scalers.selection import Selection

_FLOAT_DIGITS = 17
_LONG_NUMBER = rf"(^|[^\d.])[0.]*[1-9](\.?\d){{{_FLOAT_DIGITS}}}"  # Anchored, or it is slow.


class _EveryMember(Selection):
    """Has the scanner make a cell of each member, and go into none."""

    def feature_for(self, name: Hashable) -> Any:
        return name

    def holds_numbers(self, name: Hashable) -> bool:
        return True


_EVERY_MEMBER = _EveryMember({})


class Members:
    """`filled` counts the values. They are not `whole` if a record is past the scanner's limits."""

    def __init__(self, records: Spans) -> None:
        scan, self._numbers = scanned(records, _EVERY_MEMBER)
        self._cells, self._rows = scan.cells, len(records)
        self.names = [field.name for field in scan.fields]
        self.filled, self.are_whole = len(self._numbers), bool((scan.verdicts >= 0).all())

    def __iter__(self) -> Iterator[tuple[str, pa.Array | list[Any]]]:
        """Yield each member's column if it is plain, and otherwise a list of its values."""
        texts, places = self._cells.texts, np.full((len(self.names), self._rows), -1)
        places[self._cells.columns, self._cells.rows()] = np.arange(self.filled)
        initials = np.append(texts.data[texts.starts], np.uint8(ord("n")))  # For the place -1.
        for name, at in zip(self.names, places, strict=True):
            letters = initials[at]
            if (is_null := letters == ord("n")).all():
                yield name, pa.nulls(self._rows)
                continue
            cells = Spans(texts.data, texts.starts[at], np.where(is_null, NULL, texts.sizes[at]))
            if (is_null | (letters == ord('"'))).all():
                column = _words(cells)
            else:
                column = _numbers(cells, self._numbers[at])
            yield name, python_objects(cells) if column is None else column


def python_objects(texts: Spans) -> list[Any]:
    """Parse each text. A number that a float would round is an int or a Decimal."""
    array = b"[" + texts.joined(b",", null=b"null")[:-1] + b"]"
    if not _has_long_number(array):
        with suppress(msgspec.DecodeError):  # Such as half of a surrogate pair.
            return msgspec.json.decode(array, type=list)
    return list(json.loads(array, parse_float=_exact, parse_int=_whole))


def _has_long_number(text: bytes | bytearray) -> bool:
    return count(matches(pa.array([text], pa.binary()), _LONG_NUMBER)) > 0


def _exact(text: str) -> float | Decimal:
    digits, number = text.lower().partition("e")[0].replace(".", "").strip("-0"), float(text)
    return number if len(digits) <= _FLOAT_DIGITS and math.isfinite(number) else Decimal(text)


def _whole(text: str) -> int | Decimal:
    return int(text) if len(text) <= 20 else Decimal(text)  # `int` refuses thousands of digits.


def _words(cells: Spans) -> pa.Array | None:
    """Return nothing if one has an escape."""
    inner = Spans(cells.data, cells.starts + 1, np.maximum(cells.sizes - 2, 0))
    if b"\\" in (text := inner.joined()):
        return None
    ends = np.append(0, inner.sizes.cumsum()).astype(np.int32)
    valid = np.packbits(cells.sizes != NULL, bitorder="little")
    return pa.Array.from_buffers(pa.string(), len(cells), [*map(pa.py_buffer, (valid, ends, text))])


def _numbers(cells: Spans, values: Floats) -> pa.Array | None:
    """Return nothing unless all are numbers that a float holds without loss."""
    is_null = cells.sizes == NULL
    if not (is_null | (abs(values) < 2**53)).all():
        return None
    signs = (text := cells.joined(b",")).translate(None, b"0123456789-,")
    if not signs:
        return pa.array(np.where(is_null, 0, values).astype(np.int64), mask=is_null)
    is_exact = not (signs.translate(None, b".eE+") or _has_long_number(text))
    return pa.array(values, mask=is_null) if is_exact else None
