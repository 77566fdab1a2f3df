# cython: boundscheck=False
"""Validates JSON records, and finds the values that a selection wants, in one pass.

The key that followed a key last time is tried first, so records of one shape cost a comparison for
each key, and others a look-up. Python runs only for a key that has not been met.
"""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import cython
import numpy as np
from cython.cimports.libc.string import memcpy, memset

from stream_scale.records import batch
from stream_scale.records.json import grammar
from stream_scale.records.json.fields import JsonField
from stream_scale.records.json.found import Values
from stream_scale.records.spans import Indices, Spans
from stream_scale.scalers.selection import Selection

if not cython.compiled:
    from stream_scale.records.c_types import Bits, Byte, Bytes, IndexView, Output, ReadOnlyView
    from stream_scale.records.json.found import Found
    from stream_scale.records.json.grammar import (
        constant_end,
        fault,
        number_end,
        space_end,
        string_end,
        value_end,
    )
    from stream_scale.records.json.keys import KeyTable

    KeyAt: TypeAlias = Any

QUOTED = 3  # A kind of cell: text that spells a number.
LAX = 1  # The record has NaN, Infinity or a byte order mark.
NULL_PARENT = 2

_number = cython.declare(Byte, batch.NUMBER)
_other = cython.declare(Byte, batch.OTHER)
_quoted = cython.declare(Byte, QUOTED)
_max_bytes = cython.declare(cython.Py_ssize_t, grammar.MAX_BYTES)
# Taking the GIL back can cost milliseconds, so it is kept for few rows and while keys are new.
_ROWS_WITH_GIL = 32


class Scan(NamedTuple):
    """`cells` are the features' values and `notes` those of noted fields. Columns index `fields`.

    A verdict is a fault of the grammar, or else a sum of LAX and NULL_PARENT. No cell is QUOTED
    unless `has_quoted`.
    """

    fields: list[JsonField]
    cells: Values
    notes: Values
    verdicts: Indices
    has_quoted: bool

    def values_of(self, name: str) -> Spans:
        """Each record's value of a noted field, or a null."""
        is_named = np.array([field.name == name for field in self.fields], np.bool_)
        return self.notes.by_row(np.flatnonzero(is_named[self.notes.columns]))

    def lists(self) -> Any:
        """Which of the notes are lists of features."""
        texts, is_spread = self.notes.texts, np.array([f.is_spread for f in self.fields], np.bool_)
        return is_spread[self.notes.columns] & (texts.data[texts.starts] == ord("["))


class JsonScanner:
    """Serves one thread at a time. It is of no more use once it has raised."""

    _text: Any

    def __init__(self, selection: Selection, root: str) -> None:
        self._keys = KeyTable(selection, root)
        self._copy = bytearray()
        self._record = 0
        self._cells_a_byte, self._notes_a_byte = 0.05, 0.0

    @property
    def weight(self) -> int:
        """About the bytes that it holds between batches."""
        return self._keys.weight + len(self._copy)

    def scan(self, messages: Spans) -> Scan:
        data: ReadOnlyView = messages.data
        starts: IndexView = messages.starts
        sizes: IndexView = messages.sizes
        count: cython.Py_ssize_t = sizes.shape[0]
        total: cython.Py_ssize_t = 1
        longest: cython.Py_ssize_t = 0
        row: cython.Py_ssize_t
        for row in range(count):
            if sizes[row] <= _max_bytes:
                total, longest = total + max(sizes[row], 0), max(longest, sizes[row])
        if len(self._copy) < longest + grammar.PADDING:
            self._copy = bytearray(longest + grammar.PADDING)
        self._text = cython.cast(Bytes, cython.cast(Output, self._copy))
        self._cells = Found(count, int(1.1 * self._cells_a_byte * total))
        self._notes = Found(count, int(1.1 * self._notes_a_byte * total))
        self._first_record = self._record + 1
        self._columns = self._last_met = 0
        self._has_quoted = False
        result = np.zeros(count, np.intp)
        verdicts: IndexView = result
        text: Bytes = cython.address(data[0])
        row = 0
        while row < count:
            self._has_news = False
            end: cython.Py_ssize_t = min(row + _ROWS_WITH_GIL, count)
            row = self._rows(text, starts, sizes, verdicts, row, end, False)
            if row < count and not self._has_news:
                with cython.nogil:
                    row = self._rows(text, starts, sizes, verdicts, row, count, True)
        self._cells_a_byte = float(self._cells.count) / total
        self._notes_a_byte = float(self._notes.count) / total
        cells, notes = self._cells.values(messages.data), self._notes.values(messages.data)
        self._cells = self._notes = None  # type: ignore[assignment]
        return Scan(self._fields_met(), cells, notes, result, self._has_quoted)

    def _rows(
        self,
        data: Bytes,
        starts: IndexView,
        sizes: IndexView,
        verdicts: IndexView,
        row: cython.Py_ssize_t,
        end: cython.Py_ssize_t,
        stops_at_news: cython.bint,
    ) -> cython.Py_ssize_t:
        while row < end and not (stops_at_news and self._has_news):
            size: cython.Py_ssize_t = sizes[row]
            if size > _max_bytes:
                verdicts[row] = fault(0)
            elif size >= 0:
                self._start = starts[row]
                memcpy(cython.cast(Output, self._text), data + self._start, size)
                memset(cython.cast(Output, self._text) + size, 0, 32)  # The padding.
                self._repeats = self._takes_last = False
                verdicts[row] = self._message(size)
                # Only now is it known which of a repeated key's values is the last.
                if self._repeats or verdicts[row] < 0:
                    self._cells.count = self._cells.firsts[row]
                    self._notes.count = self._notes.firsts[row]
                    self._takes_last = True
                    if verdicts[row] >= 0:
                        verdicts[row] = self._message(size)
            row += 1
            self._cells.firsts[row], self._notes.firsts[row] = self._cells.count, self._notes.count
        return row

    def _message(self, size: cython.Py_ssize_t) -> cython.Py_ssize_t:
        text: Bytes = self._text
        self._record += 1
        self._has_null_parent = False
        self._is_lax = text[0] == 0xEF and text[1] == 0xBB and text[2] == 0xBF
        at: cython.Py_ssize_t = _after_space(text, 3 * self._is_lax)
        at = self._object(at, 0, 1) if text[at] == ord("{") else fault(at)
        if at < 0:
            return at
        at = _after_space(text, at)
        return self._is_lax + 2 * self._has_null_parent if at == size else fault(at)

    def _object(
        self, at: cython.Py_ssize_t, parent: cython.Py_ssize_t, depth: cython.Py_ssize_t
    ) -> cython.Py_ssize_t:
        text: Bytes = self._text
        at = _after_space(text, at + 1)
        if text[at] == ord("}"):
            return at + 1
        before: cython.Py_ssize_t = 0
        index: cython.Py_ssize_t = self._keys.table[parent].first
        while True:
            key: KeyAt = self._keys.table + index
            end: cython.Py_ssize_t = at + key.size
            if not (index and _starts_with(text + at, key.spelling, key.size)):
                end = string_end(text, at)
                if end < 0:
                    return end
                index = self._keys.find(parent, text + at, end - at)
                if index < 0:
                    index = self._new_key(parent, at, end)
                if before:
                    self._keys.table[before].next = index
                else:
                    self._keys.table[parent].first = index
            at = _after_space(text, end)
            if text[at] != ord(":"):
                return fault(at)
            at = self._value(_after_space(text, at + 1), self._keys.table[index].field, depth)
            if at < 0:
                return at
            at = _after_space(text, at)
            if text[at] != ord(","):
                return at + 1 if text[at] == ord("}") else fault(at)
            at = _after_space(text, at + 1)
            before, index = index, self._keys.table[index].next

    def _list(
        self, at: cython.Py_ssize_t, parent: cython.Py_ssize_t, depth: cython.Py_ssize_t
    ) -> cython.Py_ssize_t:
        text: Bytes = self._text
        at = _after_space(text, at + 1)
        if text[at] == ord("]"):
            return at + 1
        place: cython.Py_ssize_t = 0
        index: cython.Py_ssize_t = self._keys.table[parent].first_position
        if not index:
            index = self._new_position(parent, place)
            self._keys.table[parent].first_position = index
        while True:
            at = self._value(at, index, depth)
            if at < 0:
                return at
            at = _after_space(text, at)
            if text[at] != ord(","):
                return at + 1 if text[at] == ord("]") else fault(at)
            at = _after_space(text, at + 1)
            place += 1
            if not self._keys.table[index].next:
                added: cython.Py_ssize_t = self._new_position(parent, place)
                self._keys.table[index].next = added
            index = self._keys.table[index].next

    def _value(
        self, at: cython.Py_ssize_t, index: cython.Py_ssize_t, depth: cython.Py_ssize_t
    ) -> cython.Py_ssize_t:
        text: Bytes = self._text
        key: KeyAt = self._keys.table + index
        if self._takes_last and key.at != at:
            return value_end(text, at, depth, cython.address(self._is_lax))
        if key.record < self._first_record:
            key.column, key.met_before = self._columns, self._last_met
            self._columns, self._last_met = self._columns + 1, index
        self._repeats |= key.record == self._record
        key.record, key.at = self._record, at
        letter: Byte = text[at]
        kind: Byte = _number
        end: cython.Py_ssize_t
        digit: cython.Py_ssize_t = at + (letter == ord("-"))  # No branch could foresee the sign.
        if ord("0") <= text[digit] <= ord("9"):
            end = number_end(text, at)
        elif letter == ord("{") and key.is_entered:
            end, kind = self._object(at, index, depth + 1), 0
        elif letter == ord("[") and key.is_spread:
            end, kind = self._list(at, index, depth + 1), 0
        else:
            end = value_end(text, at, depth, cython.address(self._is_lax))
            if letter == ord("{") or letter == ord("["):
                kind = _other
            elif letter == ord('"') and key.is_feature:
                kind = self._kind_of_text(at, end)
            self._has_null_parent |= letter == ord("n") and key.is_parent
        key = self._keys.table + index
        if kind and key.is_feature:  # `Found.add`, written out: the call cost a seventh of a scan.
            place: cython.Py_ssize_t = self._cells.count
            if place == self._cells.room:
                self._cells._grow()
            self._cells.count = place + 1
            self._cells.columns[place], self._cells.starts[place] = key.column, self._start + at
            self._cells.sizes[place], self._cells.kinds[place] = end - at, kind
        if key.is_noted:
            self._notes.add(key.column, self._start + at, end - at, kind)
        return end

    def _kind_of_text(self, at: cython.Py_ssize_t, end: cython.Py_ssize_t) -> Byte:
        text: Bytes = self._text
        if end > 0 and end - 1 in (number_end(text, at + 1), constant_end(text, at + 1)):
            self._has_quoted = True
            return _quoted
        return _other

    def _new_key(
        self, parent: cython.Py_ssize_t, at: cython.Py_ssize_t, end: cython.Py_ssize_t
    ) -> cython.Py_ssize_t:
        self._has_news = True
        with cython.gil:
            return self._keys.add(parent, self._text[at:end])

    def _new_position(
        self, parent: cython.Py_ssize_t, place: cython.Py_ssize_t
    ) -> cython.Py_ssize_t:
        self._has_news = True
        with cython.gil:
            return self._keys.add_position(parent, place)

    def _fields_met(self) -> list[JsonField]:
        fields = []
        index: cython.Py_ssize_t = self._last_met
        while index:
            fields.append(self._keys.fields[index])
            index = self._keys.table[index].met_before
        fields.reverse()
        return fields


def _after_space(text: Bytes, at: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """Spares the call where there is no space, or one."""
    if text[at] > 32:
        return at
    return at + 1 if text[at] == 32 and text[at + 1] > 32 else space_end(text, at)


def _starts_with(text: Bytes, start: Bytes, size: cython.Py_ssize_t) -> cython.bint:
    """`start` holds no zero and is padded too, so eight bytes at a time stay within both."""
    ours: Bits = 0
    theirs: Bits = 0
    while True:
        memcpy(cython.address(ours), text, 8)
        memcpy(cython.address(theirs), start, 8)
        if size <= 8:
            return (ours ^ theirs) << (64 - 8 * size) == 0
        if ours != theirs:
            return False
        text, start, size = text + 8, start + 8, size - 8
