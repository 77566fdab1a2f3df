# cython: boundscheck=False
"""Joins printed numbers and text into CSV rows."""

from __future__ import annotations

from collections.abc import Callable
from itertools import groupby
from typing import Any, TypeAlias

import cython
import numpy as np
from cython.cimports.libc.string import memchr, memcpy, memset
from numpy.typing import NDArray

if not cython.compiled:
    from stream_scale.records.c_types import Bits, Byte, Bytes, ByteView, Output, ReadOnlyView

    Offsets: TypeAlias = NDArray[np.int32]
    TwoPlaces: TypeAlias = Any

DOUBLE, SINGLE, TEXT = 0, 1, 2
_NUMBER_BYTES = 32
_PIECE = 4096  # Numbers printed at once. Printing holds the GIL, which other threads wait for.


def join_rows(
    kinds: bytes,
    rows: cython.Py_ssize_t,
    printed: Callable[[int, slice], bytes],
    offsets: Offsets,
    text: Any,
    sign: str,
) -> NDArray[np.uint8]:
    """Return rows that have a cell of each of `kinds`, with `sign` between them.

    `printed` gives some rows' DOUBLE or SINGLE cells: row by row, in brackets, and with `sign`
    between them. `offsets` cut `text` into the TEXT cells, column by column.
    """
    width: cython.Py_ssize_t = len(kinds)
    if offsets.shape[0] != kinds.count(TEXT) * rows + 1:
        raise ValueError("the text does not fit the rows")
    kind: Bytes = kinds
    lengths = [len(list(run)) for _, run in groupby(kinds)]
    runs: Offsets = np.repeat(np.array(lengths, np.int32), lengths)  # Of each column's neighbours.
    words: ReadOnlyView = text
    delimiter: Byte = ord(sign)
    # Readers skip a row of empty cells, so a record with no values spells one of them out.
    spelt: cython.Py_ssize_t = (width - len(kinds.lstrip(bytes([TEXT])))) % max(width, 1)
    missing: bytes = b"NA" if kind[spelt] == TEXT else b"NaN"
    word: Bytes = missing
    word_size: cython.Py_ssize_t = len(missing)
    floats: cython.Py_ssize_t = width - kinds.count(TEXT)
    room: cython.Py_ssize_t = rows * (floats * _NUMBER_BYTES + 4)  # For what is printed.
    result = np.empty(room + 2 * len(words) + 3 * rows * (width + 1) + 9, np.uint8)
    view: ByteView = result
    first: Output = cython.cast(Output, cython.address(view[0]))
    out: Output = first
    numbers = cython.declare(TwoPlaces)
    ends = cython.declare(TwoPlaces)
    step: cython.Py_ssize_t = _PIECE // max(floats, 1) + 1
    column: cython.Py_ssize_t
    top: cython.Py_ssize_t
    row: cython.Py_ssize_t
    for top in range(0, rows, step):
        arrays = [printed(each, slice(top, top + step)) for each in (DOUBLE, SINGLE)]
        for column in range(2):
            array: bytes = arrays[column]
            numbers[column] = array
            ends[column] = numbers[column] + len(array) - 1
            numbers[column] += 1
            room -= len(array)
        if room < 0:
            raise ValueError("the numbers do not fit the rows")
        with cython.nogil:
            for row in range(top, min(top + step, rows)):
                start: Output = out
                cell: cython.Py_ssize_t = row
                column = 0
                while column < width:
                    source: Byte = kind[column]
                    count: cython.Py_ssize_t = 1
                    if source == 2:
                        size: cython.Py_ssize_t = offsets[cell + 1] - offsets[cell]
                        out = _put_text(out, cython.address(words[offsets[cell]]), size, delimiter)
                        cell += rows
                    else:
                        count = runs[column]
                        size = _put_numbers(out, numbers[source], ends[source], count, delimiter)
                        out += size
                        numbers[source] += size + 1
                    column += count
                    out[0] = delimiter
                    out += 1
                if out - start == width:
                    memset(out, delimiter, 3)
                    memcpy(start + spelt, word, word_size)
                    out += word_size
                (out - 1)[0] = 10
    return result[: out - first]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put_text(out: Output, text: Bytes, size: cython.Py_ssize_t, delimiter: Byte) -> Output:
    """Write a cell, in quotes if it needs them, and return its end."""
    needs_quotes: Bits = 0
    word: Bits = 0
    at: cython.Py_ssize_t
    for at in range(size if size < 8 else 0):
        word = word << 8 | text[at]
    for at in range(0, size, 8):
        if size >= 8:
            memcpy(cython.address(word), text + min(at, size - 8), 8)
        needs_quotes |= (
            _where(word, 34) | _where(word, delimiter) | _where(word, 10) | _where(word, 13)
        )
    if not needs_quotes:
        memcpy(out, text, size)
        return out + size
    while True:
        out[0] = 34
        quote: Bytes = cython.cast(Bytes, memchr(text, 34, size))
        run: cython.Py_ssize_t = quote - text + 1 if quote else size
        memcpy(out + 1, text, run)
        out, text, size = out + 1 + run, text + run, size - run
        if not quote:
            out[0] = 34
            return out + 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put_numbers(
    out: Output, text: Bytes, end: Bytes, count: cython.Py_ssize_t, delimiter: Byte
) -> cython.Py_ssize_t:
    """Copy `count` cells and the delimiters between them, and return their size."""
    ones: Bits = 0x0101010101010101
    word: Bits = 0
    size: cython.Py_ssize_t = 0
    while size + 8 <= end - text:
        memcpy(cython.address(word), text + size, 8)
        memcpy(out + size, cython.address(word), 8)
        so_far: Bits = _where(word, delimiter) * ones  # Each byte counts the delimiters up to it.
        found: cython.Py_ssize_t = so_far >> 56
        if found >= count:  # The bytes before the last delimiter have counted fewer.
            return size + 8 - (((so_far + (128 - count) * ones) >> 7 & ones) * ones >> 56)
        size, count = size + 8, count - found
    while size < end - text and (count > 1 or text[size] != delimiter):
        out[size] = text[size]
        size, count = size + 1, count - (text[size] == delimiter)
    return size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _where(word: Bits, sign: Byte) -> Bits:
    """Return 1 in each byte that is `sign`, and 0 in the others."""
    ones: Bits = 0x0101010101010101
    differences: Bits = word ^ ones * sign
    return ~((differences & ones * 127) + ones * 127 | differences) >> 7 & ones
