# cython: boundscheck=False, initializedcheck=False
"""Writes messages with new numbers in their cells. Every other byte is copied."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import cython
import numpy as np
from cython.cimports.libc.string import memchr, memcpy

from stream_scale.records.batch import Floats, Mask
from stream_scale.records.json.edits import Edits
from stream_scale.records.json.numbers import as_array
from stream_scale.records.spans import Indices, Spans

if not cython.compiled:
    from stream_scale.records.c_types import Bytes, ByteView, IndexView, ReadOnlyView, Text

    Cursor: TypeAlias = Any


class Cells(NamedTuple):
    """Message `i` has the cells from `firsts[i]` up to `firsts[i + 1]`, in the order of its text.

    Those that are `changed` take their `numbers`. One that also `keeps` is followed by its field as
    it was, with `_raw` in the key. An empty `keeps` keeps none.
    """

    firsts: Indices
    texts: Spans
    numbers: Floats
    changed: Mask
    keeps: Mask = np.empty(0, np.bool_)


def spliced(messages: Spans, live: Mask, cells: Cells, edits: Sequence[Edits] = ()) -> Spans:
    """The live messages, and a null for each of the others."""
    data: ReadOnlyView = messages.data
    starts: IndexView = messages.starts
    sizes: IndexView = messages.sizes
    is_live: ByteView = live.view(np.uint8)
    firsts: IndexView = cells.firsts
    cell_starts: IndexView = cells.texts.starts
    cell_sizes: IndexView = cells.texts.sizes
    changed: ByteView = cells.changed.view(np.uint8)
    keeps: ByteView = cells.keeps.view(np.uint8)
    count: cython.Py_ssize_t = sizes.shape[0]
    cell_count: cython.Py_ssize_t = cell_sizes.shape[0]
    is_whole = np.count_nonzero(cells.changed) == cell_count
    array: bytes = as_array(cells.numbers if is_whole else cells.numbers[cells.changed])
    number: Bytes = cython.cast(Bytes, array) + 1
    last: Bytes = number + len(array) - 2
    splicer: _Splicer = _Splicer(Edits.in_order(edits) if edits else None)
    room: cython.Py_ssize_t = messages.size
    row: cython.Py_ssize_t
    cell: cython.Py_ssize_t
    if keeps.shape[0]:  # At most, each byte is repeated, and each cell adds `,_raw`.
        room += room + 5 * cell_count
    elif is_whole:
        room -= min(cells.texts.size, room)
    room += len(array) + sum([each.new.size for each in edits]) + 64
    result, places = np.empty(room, np.uint8), np.empty(2 * count, np.intp)
    written: ByteView = result
    place: IndexView = places
    first: Cursor = cython.address(written[0])
    splicer.out, splicer.out_end = first, first + room - 32
    splicer.text = cython.address(data[0])
    splicer.text_end = splicer.text + data.shape[0]
    has_edits: cython.bint = len(edits) > 0
    fits: cython.bint = is_live.shape[0] == count == firsts.shape[0] - 1 and firsts[0] >= 0
    fits &= changed.shape[0] == len(cells.numbers) == cell_count
    fits &= keeps.shape[0] == 0 or keeps.shape[0] == cell_count
    with cython.nogil:
        for row in range(count):
            fits = fits and firsts[row] <= firsts[row + 1] <= cell_count
            if not fits:
                break
            place[row] = splicer.out - first
            splicer.first = splicer.at = starts[row]
            splicer.end = starts[row] + max(sizes[row], 0)
            for cell in range(firsts[row], firsts[row + 1]):
                if not changed[cell]:
                    continue
                if has_edits:
                    splicer.edit_before(row, cell_starts[cell])
                comma: Bytes = cython.cast(Bytes, memchr(number, ord(","), last - number))
                end: Bytes = comma if comma else last
                splicer.replace(cell_starts[cell], cell_sizes[cell], number, end - number, last)
                number = min(end + 1, last)
                if keeps.shape[0] and keeps[cell]:
                    splicer.repeat(cell_starts[cell])
            if has_edits:
                splicer.edit_before(row, data.shape[0] + 1)
            splicer.replace(splicer.end, 0, last, 0, last)
            place[count + row] = splicer.out - first - place[row] if is_live[row] else -1
    if not fits or splicer.has_failed:
        raise ValueError("an edit lies outside its message")
    return Spans(result[: splicer.out - first], places[:count], places[count:])


class _Splicer:
    """Copies the message from `first` to `end`, and has come to `at`. It checks every bound."""

    text: Any
    text_end: Any
    out: Any
    out_end: Any
    first: int
    at: int
    end: int

    def __init__(self, edits: Edits | None) -> None:
        self.has_failed = False
        self.edit = 0
        if edits is not None:
            self.rows, self.kept = edits.rows, edits.kept
            self.starts, self.sizes = edits.old.starts, edits.old.sizes
            self.new = edits.new.data
            self.new_starts, self.new_sizes = edits.new.starts, edits.new.sizes

    def edit_before(self, row: cython.Py_ssize_t, place: cython.Py_ssize_t) -> None:
        new: Bytes = cython.address(self.new[0])
        edit: cython.Py_ssize_t = self.edit
        while edit < self.rows.shape[0] and self.rows[edit] == row and self.starts[edit] < place:
            text: Bytes = new + self.new_starts[edit]
            size: cython.Py_ssize_t = max(self.new_sizes[edit], 0)
            self.replace(self.starts[edit], self.sizes[edit], text, size, new + self.new.shape[0])
            if self.kept[edit] >= 0:
                self.repeat(self.kept[edit])
            edit += 1
        self.edit = edit

    def replace(
        self,
        start: cython.Py_ssize_t,
        size: cython.Py_ssize_t,
        new: Bytes,
        new_size: cython.Py_ssize_t,
        new_end: Bytes,
    ) -> None:
        gap: cython.Py_ssize_t = start - self.at
        out: Cursor = self.out
        if (gap | size | self.end - start - size | self.out_end - out - gap - new_size) < 0:
            self.has_failed = True
            return
        out = _put(out, self.text + self.at, gap, self.text_end)
        self.out, self.at = _put(out, new, new_size, new_end), start + size

    def repeat(self, value: cython.Py_ssize_t) -> None:
        """Write again the field whose value starts at `value` and has just been passed."""
        text: Bytes = self.text
        closing: cython.Py_ssize_t = min(value, self.at) - 1
        while closing > self.first and text[closing] != ord('"'):
            closing -= 1
        opening: cython.Py_ssize_t = closing - 1
        while opening > self.first and (
            text[opening] != ord('"') or text[opening - 1] == ord("\\")
        ):
            opening -= 1
        if opening <= self.first or self.at - opening + 5 > self.out_end - self.out:
            self.has_failed = True
            return
        suffix: Text = b"_raw"
        self.out[0] = ord(",")
        out: Cursor = _put(self.out + 1, text + opening, closing - opening, self.text_end)
        memcpy(out, suffix, 4)
        self.out = _put(out + 4, text + closing, self.at - closing, self.text_end)


def _put(out: Cursor, text: Bytes, size: cython.Py_ssize_t, limit: Bytes) -> Cursor:
    if size <= 32 <= limit - text:
        memcpy(out, text, 32)  # A fixed size takes two instructions, and no call.
    else:
        memcpy(out, text, size)
    return out + size
