# cython: boundscheck=False
"""Finds the ends of the cells in regular CSV text, with no branch that depends on the text."""

from __future__ import annotations

from typing import Any, TypeAlias

import cython
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from stream_scale.records.c_types import Bits, Byte, Bytes

    TILE = 256
    ByteTable: TypeAlias = Any
    Flags: TypeAlias = Any
    WordTable: TypeAlias = Any

# For each set of a word's eight bytes: their places, a byte each, and how many they are.
_PLACES = cython.declare(WordTable)
_COUNTS = cython.declare(ByteTable)
for _bits in range(256):
    _places = bytes([place for place in range(8) if _bits >> place & 1])
    _PLACES[_bits], _COUNTS[_bits] = int.from_bytes(_places, "little"), len(_places)


class Marks:
    """Takes text a `TILE` of bytes at a time, from the start of a row.

    Text is regular if each quote opens a cell, closes it or is doubled, and no line ends in quotes.
    A byte then lies in quotes if an odd number of them come before it.
    """

    places: Any

    def __init__(self, delimiter: Byte) -> None:
        self._delimiter = delimiter

    def restart(self) -> cython.void:
        self._in_quotes, self._last_flags = 0, 1

    def find(self, text: Bytes) -> cython.Py_ssize_t:
        """Note the `places` of delimiters and line ends. Return their count, or -1 if irregular."""
        ones: Bits = 0x0101010101010101
        packer: Bits = 0x0102040810204080  # Gathers the lowest bit of each byte into the highest.
        delimiter: Byte = self._delimiter
        flags = cython.declare(Flags)
        at: cython.Py_ssize_t
        seen: Byte = 0
        for at in range(TILE):
            letter: Byte = text[at]
            ends_line: Byte = (letter == 10) | (letter == 13)
            flags[at] = (letter == delimiter) | 2 * (letter == 34) | 5 * ends_line
            seen |= flags[at]
        in_quotes: Bits = self._in_quotes
        last: Bits = self._last_flags
        has_quotes: cython.bint = seen & 2 != 0 or in_quotes != 0
        irregular: Bits = 0
        word: Bits = 0
        count: cython.Py_ssize_t = 0
        for at in range(0, TILE, 8):
            memcpy(cython.address(word), cython.address(flags[at]), 8)
            if has_quotes:
                before: Bits = word << 8 | last
                quotes: Bits = word >> 1 & ones
                so_far: Bits = quotes * ones  # Each byte counts the quotes up to it.
                inside: Bits = (so_far ^ in_quotes) & ones
                in_quotes, last = in_quotes ^ -(so_far >> 56 & 1), word >> 56
                irregular |= inside & (word >> 2 | quotes & ~(before | before >> 1))
                word &= ~inside
            ends: Bits = (word & ones) * packer >> 56
            found: Bits = _PLACES[ends] + at * ones
            memcpy(cython.address(self.places[count]), cython.address(found), 8)
            count += _COUNTS[ends]
        self._in_quotes, self._last_flags = in_quotes, flags[TILE - 1]
        return -1 if irregular else count
