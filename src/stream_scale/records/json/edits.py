# cython: boundscheck=False
"""Writes messages with some of their bytes replaced. Every other byte is copied."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import cython
import numpy as np
from cython.cimports.libc.string import memcpy

from stream_scale.records.batch import Mask
from stream_scale.records.spans import Indices, Spans

if not cython.compiled:
    from stream_scale.records.c_types import Bytes, ByteView, IndexView, ReadOnlyView, Text

    Cursor: TypeAlias = Any


class Edits(NamedTuple):
    """Message `i` has the edits from `firsts[i]` up to `firsts[i + 1]`, in the order of its text.

    Each `old` text lies in its message, and gives way to the `new` one unless that is a null. Where
    `kept` is not -1, a field's value starts there and ends with the old text. That field then
    follows as it was, with `_raw` in its key. An empty `kept` keeps nothing.
    """

    firsts: Indices
    old: Spans
    new: Spans
    kept: Indices = np.empty(0, np.intp)

    def merged(self, rows: Indices, old: Spans, new: Spans, kept: Any = -1) -> Edits:
        """With more edits, in any order. Those at one place stay in theirs."""
        counts = np.diff(self.firsts)
        rows = np.concatenate([np.repeat(np.arange(len(counts)), counts), rows])
        starts = np.concatenate([self.old.starts, old.starts])
        sizes = np.concatenate([self.old.sizes, old.sizes])
        order = np.argsort(rows * (len(old.data) + 1) + starts, kind="stable")
        own = self.kept if len(self.kept) else np.full(len(self.old), -1)
        return Edits(
            np.searchsorted(rows[order], np.arange(len(self.firsts))),
            Spans(old.data, starts[order], sizes[order]),
            Spans.concatenate([self.new, new]).take(order),
            np.concatenate([own, np.broadcast_to(kept, len(old))])[order],
        )


def edited(messages: Spans, live: Mask, edits: Edits) -> Spans:
    """The live messages, and a null for each of the others."""
    data: ReadOnlyView = messages.data
    starts: IndexView = messages.starts
    sizes: IndexView = messages.sizes
    is_live: ByteView = live.view(np.uint8)
    firsts: IndexView = edits.firsts
    old_starts: IndexView = edits.old.starts
    old_sizes: IndexView = edits.old.sizes
    new_data: ReadOnlyView = edits.new.data
    new_starts: IndexView = edits.new.starts
    new_sizes: IndexView = edits.new.sizes
    kept: IndexView = edits.kept
    count: cython.Py_ssize_t = sizes.shape[0]
    edit_count: cython.Py_ssize_t = old_sizes.shape[0]
    keeps: cython.bint = kept.shape[0] > 0
    text: Bytes = cython.address(data[0])
    new: Bytes = cython.address(new_data[0])
    row: cython.Py_ssize_t
    edit: cython.Py_ssize_t
    at: cython.Py_ssize_t

    # The first pass checks every bound that the second relies on, and finds the room it needs.
    room: cython.Py_ssize_t = 32
    fits: cython.bint = is_live.shape[0] == count == firsts.shape[0] - 1 and firsts[0] == 0
    fits &= edit_count == new_sizes.shape[0] and (not keeps or kept.shape[0] == edit_count)
    for row in range(count):
        fits = fits and firsts[row] <= firsts[row + 1] <= edit_count
        if not (fits and is_live[row]):
            continue
        at = starts[row]
        for edit in range(firsts[row], firsts[row + 1]):
            fits &= (at <= old_starts[edit]) & (old_sizes[edit] >= 0)
            at = old_starts[edit] + old_sizes[edit]
            room += max(new_sizes[edit], 0)
            if keeps and kept[edit] >= 0:
                fits &= starts[row] < kept[edit] <= at
                room += at - _key_start(text, starts[row], kept[edit]) + 5 if fits else 0
        fits &= at <= starts[row] + sizes[row]
        room += sizes[row]
    if not fits:
        raise ValueError("an edit lies outside its message")

    result, places = np.empty(room, np.uint8), np.empty(2 * count, np.intp)
    written: ByteView = result
    place: IndexView = places
    first: Cursor = cython.address(written[0])
    out: Cursor = first
    with cython.nogil:
        for row in range(count):
            place[row], place[count + row] = out - first, -1
            if not is_live[row]:
                continue
            at = starts[row]
            for edit in range(firsts[row], firsts[row + 1]):
                if new_sizes[edit] < 0:
                    continue
                out = _put(out, text + at, old_starts[edit] - at, text + data.shape[0])
                out = _put(out, new + new_starts[edit], new_sizes[edit], new + new_data.shape[0])
                at = old_starts[edit] + old_sizes[edit]
                if keeps and kept[edit] >= 0:
                    out = _put_copy(out, text, starts[row], kept[edit], at)
            out = _put(out, text + at, starts[row] + sizes[row] - at, text + data.shape[0])
            place[count + row] = out - first - place[row]
    return Spans(result[: out - first], places[:count], places[count:])


def _put(out: Cursor, text: Bytes, size: cython.Py_ssize_t, limit: Bytes) -> Cursor:
    if size <= 32 <= limit - text:
        memcpy(out, text, 32)  # A fixed size takes two instructions, and no call.
    else:
        memcpy(out, text, size)
    return out + size


def _put_copy(
    out: Cursor,
    text: Bytes,
    first: cython.Py_ssize_t,
    start: cython.Py_ssize_t,
    end: cython.Py_ssize_t,
) -> Cursor:
    """Repeat the field whose value lies from `start` to `end`, in a message from `first`."""
    opening: cython.Py_ssize_t = _key_start(text, first, start)
    closing: cython.Py_ssize_t = _key_end(text, first, start)
    suffix: Text = b"_raw"
    out[0] = ord(",")
    out = _put(out + 1, text + opening, closing - opening, text + end)
    memcpy(out, suffix, 4)
    return _put(out + 4, text + closing, end - closing, text + end)


def _key_end(text: Bytes, first: cython.Py_ssize_t, at: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """The closing quote of the key whose value starts at `at`."""
    at -= 1
    while at > first and text[at] != ord('"'):
        at -= 1
    return at


def _key_start(text: Bytes, first: cython.Py_ssize_t, at: cython.Py_ssize_t) -> cython.Py_ssize_t:
    at = max(_key_end(text, first, at) - 1, first)
    while at > first and (text[at] != ord('"') or text[at - 1] == ord("\\")):
        at -= 1
    return at
