"""Cuts JSON objects into a column for each member, with no Python object for a plain value."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream_scale.records.batch import Floats
from stream_scale.records.json.scans import scanned
from stream_scale.records.spans import NULL, Spans
from stream_scale.scalers.selection import Selection

FLOAT_DIGITS = 17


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

    def __iter__(self) -> Iterator[tuple[str, pa.Array | bytes]]:
        """Yield each member's column if it is plain, and otherwise a JSON array of its values."""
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
            yield name, _json_array(cells) if column is None else column


def _json_array(cells: Spans) -> bytes:
    return b"[" + cells.joined(b",", null=b"null")[:-1] + b"]"


def _words(cells: Spans) -> pa.Array | None:
    inner = Spans(cells.data, cells.starts + 1, np.maximum(cells.sizes - 2, NULL))
    return None if b"\\" in (text := inner.joined()) else _strings(text, inner)


def _numbers(cells: Spans, values: Floats) -> pa.Array | None:
    """Return nothing unless all are numbers that a float holds without loss."""
    text, is_null = cells.joined(), cells.sizes == NULL
    signs = set(np.flatnonzero(np.bincount(np.frombuffer(text, np.uint8))).tolist())
    if not signs <= set(b"0123456789-+.eE") or not (is_null | (abs(values) < 2**53)).all():
        return None
    if signs.isdisjoint(b".eE"):
        return pa.array(np.where(is_null, 0, values).astype(np.int64), mask=is_null)
    digits = pc.ascii_trim(pc.replace_substring(_strings(text, cells), ".", ""), "-0")
    is_exact = pc.max(pc.binary_length(digits)).as_py() <= FLOAT_DIGITS
    return pa.array(values, mask=is_null) if is_exact else None


def _strings(text: bytearray, cells: Spans) -> pa.Array:
    ends = np.append(0, np.maximum(cells.sizes, 0).cumsum()).astype(np.int32)
    valid = np.packbits(cells.sizes >= 0, bitorder="little")
    return pa.Array.from_buffers(pa.string(), len(cells), [*map(pa.py_buffer, (valid, ends, text))])
