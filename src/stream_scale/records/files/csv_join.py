# cython: boundscheck=False
"""Joins printed numbers and text into CSV rows."""

from __future__ import annotations

from typing import Any, TypeAlias

import cython
import numpy as np
from cython.cimports.libc.string import memchr, memcpy, memset
from numpy.typing import NDArray

if not cython.compiled:
    from stream_scale.records.c_types import Byte, Bytes, ByteView, Output, ReadOnlyView

    Offsets: TypeAlias = NDArray[np.int32]
    TwoPlaces: TypeAlias = Any

DOUBLE, SINGLE, TEXT = 0, 1, 2


def join_rows(
    kinds: bytes,
    rows: cython.Py_ssize_t,
    printed: list[bytes],
    offsets: Offsets,
    text: Any,
    sign: str,
) -> NDArray[np.uint8]:
    """Return rows that have a cell of each of `kinds`, with `sign` between them.

    `printed` has a JSON array of the DOUBLE cells and one of the SINGLE cells, row by row.
    `offsets` cut `text` into the TEXT cells, column by column.
    """
    width: cython.Py_ssize_t = len(kinds)
    if offsets.shape[0] != kinds.count(TEXT) * rows + 1:
        raise ValueError("the text does not fit the rows")
    kind: Bytes = kinds
    words: ReadOnlyView = text
    delimiter: Byte = ord(sign)
    numbers = cython.declare(TwoPlaces)
    ends = cython.declare(TwoPlaces)
    column: cython.Py_ssize_t
    for column in range(2):
        array: bytes = printed[column]
        numbers[column] = array
        ends[column] = numbers[column] + len(array) - 1
        numbers[column] += 1
    # Readers skip a row of empty cells, so a record with no values spells one of them out.
    spelt: cython.Py_ssize_t = (width - len(kinds.lstrip(bytes([TEXT])))) % max(width, 1)
    missing: bytes = b"NA" if kind[spelt] == TEXT else b"NaN"
    word: Bytes = missing
    word_size: cython.Py_ssize_t = len(missing)
    result = np.empty(
        sum(map(len, printed)) + 2 * len(words) + 3 * rows * (width + 1) + 1, np.uint8
    )
    view: ByteView = result
    first: Output = cython.cast(Output, cython.address(view[0]))
    out: Output = first
    row: cython.Py_ssize_t
    with cython.nogil:
        for row in range(rows):
            start: Output = out
            cell: cython.Py_ssize_t = row
            for column in range(width):
                source: Byte = kind[column]
                if source == 2:
                    size: cython.Py_ssize_t = offsets[cell + 1] - offsets[cell]
                    out = _put_text(out, cython.address(words[offsets[cell]]), size, delimiter)
                    cell += rows
                elif numbers[source] < ends[source]:
                    size = ends[source] - numbers[source]
                    comma: Bytes = cython.cast(Bytes, memchr(numbers[source], 44, size))
                    size = comma - numbers[source] if comma else size
                    if numbers[source][0] != 110:  # The n of null.
                        memcpy(out, numbers[source], size)
                        out += size
                    numbers[source] += size + 1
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
    needs_quotes: Byte = 0
    at: cython.Py_ssize_t
    for at in range(size):
        letter: Byte = text[at]
        needs_quotes |= (letter == 34) | (letter == delimiter) | (letter == 10) | (letter == 13)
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
