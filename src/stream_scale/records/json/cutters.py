"""Cuts a file's text into records, a block at a time. The scanner judges what is inside them."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import cython
import numpy as np
from cython.cimports.libc.string import memchr, memcmp

from stream_scale.records.spans import Indices, Spans

if not cython.compiled:
    from stream_scale.records.c_types import Byte, Bytes, ByteView, Text
    from stream_scale.records.json.found import Found

    Cursor: TypeAlias = Any


class Cut(NamedTuple):
    """Whole records and the lines where they start. The bytes from `used` on must come again."""

    records: Spans
    lines: Indices
    used: int


class Cutter:
    """`line` is that of the first unused byte. A record of `null` is a tombstone."""

    _records: Found

    def __init__(self) -> None:
        self.line = 1

    def cut(self, block: bytes) -> Cut:
        raise NotImplementedError

    def _add(
        self, text: Bytes, start: cython.Py_ssize_t, end: cython.Py_ssize_t, line: cython.Py_ssize_t
    ) -> int:
        first: cython.Py_ssize_t = start
        last: cython.Py_ssize_t = end
        while first < last and _is_space(text[first]):
            first += 1
        while first < last and _is_space(text[last - 1]):
            last -= 1
        null: Text = b"null"
        is_null: cython.bint = last - first == 4 and memcmp(text + first, null, 4) == 0
        return (
            self._records.add(line, start, -1 if is_null else end - start, 0) if first < last else 0
        )

    def _cut(self, data: Any, used: cython.Py_ssize_t) -> Cut:
        _, lines, records, _ = self._records.values(data)
        return Cut(records, lines, used)


class LineCutter(Cutter):
    """A record to a line, which ends in LF, CRLF or CR. Blank lines are skipped."""

    _after_return: cython.bint

    def cut(self, block: bytes) -> Cut:
        text: Bytes = block
        size: cython.Py_ssize_t = len(block)
        self._records = Found(0, size // 128)
        at: cython.Py_ssize_t = 0
        feed: cython.Py_ssize_t = -1
        back: cython.Py_ssize_t = -1
        with cython.nogil:
            while at < size:
                if self._after_return:
                    at += text[at] == ord("\n")
                    self._after_return = False
                if feed < at:
                    feed = _find(text, ord("\n"), at, size)
                if back < at:
                    back = _find(text, ord("\r"), at, size)
                end: cython.Py_ssize_t = min(feed, back)
                if end == size:
                    break
                self._add(text, at, end, self.line)
                self._after_return = end == back
                self.line += 1
                at = end + 1
        return self._cut(block, at)


class ValueCutter(Cutter):
    """The elements of arrays, and objects one after another. Each is put on one line.

    After a line break inside quotes, nothing tells where records start, and the cutter `is_lost`.
    """

    is_in_array: cython.bint

    def cut(self, block: bytes) -> Cut:
        text: Bytes = block
        size: cython.Py_ssize_t = len(block)
        copy = np.empty(size + 1, np.uint8)
        view: ByteView = copy
        out: Cursor = cython.address(view[0])
        self._records = Found(0, size // 128)
        self._written = 0
        at: cython.Py_ssize_t = 0
        with cython.nogil:
            # A CR at the end may be half of a CRLF.
            while at < size - (text[size - 1] == ord("\r")):
                letter: Byte = text[at]
                if letter == (ord("]") if self.is_in_array else ord("[")):
                    self.is_in_array = not self.is_in_array
                elif letter != ord(",") and not _is_space(letter):
                    start: cython.Py_ssize_t = self._written
                    end: cython.Py_ssize_t = self._copy_value(text, at, size, out)
                    if end < 0:
                        break
                    self._add(out, start, self._written, self.line)
                    self.line += self._breaks
                    at = end
                    continue
                self.line += _breaks_line(text, at)
                at += 1
        return self._cut(copy[: self._written], at)

    def _copy_value(
        self, text: Bytes, at: cython.Py_ssize_t, size: cython.Py_ssize_t, out: Cursor
    ) -> cython.Py_ssize_t:
        """Return the value's end, or -1 if it has none yet. No more is written than is read."""
        first: cython.Py_ssize_t = at
        written: cython.Py_ssize_t = self._written
        depth: cython.Py_ssize_t = 0
        self._breaks = 0
        while at < size:
            letter: Byte = text[at]
            if letter == ord('"'):
                while True:
                    out[written] = text[at]
                    written, at = written + 1, at + 1
                    if text[at] == ord("\\") and at + 1 < size and text[at + 1] > 32:
                        out[written] = text[at]
                        written, at = written + 1, at + 1
                    elif at == size or text[at] in b'"\n\r':
                        break
                if text[at] != ord('"'):
                    self.is_lost = at < size
                    return -1
            elif not depth and at > first and (letter in b",]{" or _is_space(letter)):
                break
            elif letter == ord("\n") or letter == ord("\r"):
                while _is_space(text[at]):
                    self._breaks += _breaks_line(text, at)
                    at += 1
                out[written] = ord(" ")
                written += out[written - 1] not in b"{[" and text[at] not in b"}]"
                continue
            out[written] = letter
            written, at = written + 1, at + 1
            depth += letter | 32 == ord("{")
            if letter | 32 == ord("}"):
                depth -= 1
                if depth <= 0:
                    self._written = written
                    return at
        if at == size:
            return -1
        self._written = written
        return at


def _find(
    text: Bytes, letter: Byte, at: cython.Py_ssize_t, size: cython.Py_ssize_t
) -> cython.Py_ssize_t:
    found: Bytes = cython.cast(Bytes, memchr(text + at, letter, size - at))
    return found - text if found else size


def _is_space(letter: Byte) -> cython.bint:
    return letter in b" \t\n\r"


def _breaks_line(text: Bytes, at: cython.Py_ssize_t) -> cython.bint:
    """Like any `bytes`, the text ends in a zero, so the byte after the last can be read."""
    letter: Byte = text[at]
    after: Byte = text[at + 1]
    return letter == ord("\n") or (letter == ord("\r") and after != ord("\n"))
