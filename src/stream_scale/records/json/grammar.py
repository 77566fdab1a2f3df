"""JSON's grammar: where a value ends, if it is valid.

Each function takes the place where something starts, and returns the place after it or a negative
fault. The text must end in PADDING zero bytes. No rule accepts a zero, and none looks further ahead
than that, so no function needs to know the text's length.
"""

from __future__ import annotations

import sys

import cython
from cython.cimports.libc.string import memcmp, memcpy

if not cython.compiled:
    from stream_scale.records.c_types import Bits, Byte, Bytes, Text

if sys.byteorder != "little":
    raise ImportError("the JSON scanner needs a little-endian machine")

MAX_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 100
PADDING = 32
TOO_DEEP = -(1 << 40)

_max_depth = cython.declare(cython.Py_ssize_t, MAX_DEPTH)
_too_deep = cython.declare(cython.Py_ssize_t, TOO_DEEP)


def fault(at: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """The fault of the byte at a place, and the place of a fault. It leaves -1 to exceptions."""
    return -2 - at


def too_deep(depth: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """The fault of a list or an object inside `depth` others, or 0."""
    return _too_deep if depth >= _max_depth else 0


def space_end(text: Bytes, at: cython.Py_ssize_t) -> cython.Py_ssize_t:
    while text[at] <= 32 and (text[at] == 32 or text[at] == 10 or text[at] == 13 or text[at] == 9):
        at += 1
    return at


def value_end(
    text: Bytes, at: cython.Py_ssize_t, depth: cython.Py_ssize_t, is_lax: cython.p_int
) -> cython.Py_ssize_t:
    """`depth` lists and objects lie around the value. NaN and Infinity set `is_lax`."""
    letter: Byte = text[at]
    if letter == ord('"'):
        return string_end(text, at)
    if _is_digit(letter) or (letter == ord("-") and text[at + 1] != ord("I")):
        return number_end(text, at)
    if letter == ord("{") or letter == ord("["):
        return too_deep(depth) or _container_end(text, at, depth + 1, is_lax)
    if _spells(text + at, b"null", 4) or _spells(text + at, b"true", 4):
        return at + 4
    if _spells(text + at, b"false", 5):
        return at + 5
    is_lax[0] = True
    return constant_end(text, at)


def constant_end(text: Bytes, at: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """The words that Python's `json` writes for what is not finite."""
    if _spells(text + at, b"NaN", 3):
        return at + 3
    at += text[at] == ord("-")
    return at + 8 if _spells(text + at, b"Infinity", 8) else fault(at)


def number_end(text: Bytes, at: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """The search for the end waits for neither the sign nor the place of the point."""
    is_negative: Bits = text[at] == ord("-")
    first: cython.Py_ssize_t = at + is_negative
    if _word(text + first) & 0xF0FF == 0x3030:  # No digit can follow a first zero.
        return first + 1
    stops: Bits = _non_digits(text + at) ^ is_negative << 7
    end: cython.Py_ssize_t = _next_stop(text, at, stops)
    if end > first and text[end] == ord("."):
        first = end + 1
        end = _next_stop(text, at, stops & stops - 1) if stops else _digits_end(text, first)
    if end > first and text[end] | 32 == ord("e"):
        first = end + 1 + (text[end + 1] == ord("+") or text[end + 1] == ord("-"))
        end = _digits_end(text, first)
    return end if end > first else fault(end)


def string_end(text: Bytes, at: cython.Py_ssize_t) -> cython.Py_ssize_t:
    if text[at] != ord('"'):
        return fault(at)
    at += 1
    while at > 0:
        word: Bits = _word(text + at)
        # A quote, a backslash or a control character borrows. Beyond ASCII, the top bit is set.
        stops: Bits = (word ^ _each(ord('"'))) - _each(1) | (word ^ _each(ord("\\"))) - _each(1)
        stops = (stops | word - _each(32) | word) & _each(128)
        if not stops:
            at += 8
            continue
        at += _first(stops)
        if text[at] == ord('"'):
            return at + 1
        at = _escape_end(text, at + 1) if text[at] == ord("\\") else _character_end(text, at)
        while at > 0 and text[at] >= 128:
            at = _character_end(text, at)
    return at


def _container_end(
    text: Bytes, at: cython.Py_ssize_t, depth: cython.Py_ssize_t, is_lax: cython.p_int
) -> cython.Py_ssize_t:
    closing: Byte = ord("}") if text[at] == ord("{") else ord("]")
    at = space_end(text, at + 1)
    if text[at] == closing:
        return at + 1
    while True:
        if closing == ord("}"):
            at = string_end(text, at)
            if at < 0:
                return at
            at = space_end(text, at)
            if text[at] != ord(":"):
                return fault(at)
            at = space_end(text, at + 1)
        at = value_end(text, at, depth, is_lax)
        if at < 0:
            return at
        at = space_end(text, at)
        if text[at] != ord(","):
            return at + 1 if text[at] == closing else fault(at)
        at = space_end(text, at + 1)


def _digits_end(text: Bytes, at: cython.Py_ssize_t) -> cython.Py_ssize_t:
    return _next_stop(text, at, _non_digits(text + at))


def _next_stop(text: Bytes, at: cython.Py_ssize_t, stops: Bits) -> cython.Py_ssize_t:
    """The first of the `stops` in these eight bytes, or else the end of the digits after them."""
    while not stops:
        at += 8
        stops = _non_digits(text + at)
    return at + _first(stops)


def _non_digits(text: Bytes) -> Bits:
    """The top bit of each of eight bytes that is no digit. One beyond ASCII may mark the next."""
    word: Bits = _word(text) ^ _each(ord("0"))
    return (word + _each(128 - 10) | word) & _each(128)


def _escape_end(text: Bytes, at: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """Half of a surrogate pair is valid JSON, though it is not valid text."""
    letter: Byte = text[at]
    if letter != ord("u"):
        return at + 1 if letter in b'"\\/bfnrt' else fault(at)
    digit: cython.Py_ssize_t
    for digit in range(at + 1, at + 5):
        if not (_is_digit(text[digit]) or ord("a") <= text[digit] | 32 <= ord("f")):
            return fault(digit)
    return at + 5


def _character_end(text: Bytes, at: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """UTF-8 beyond ASCII. The second byte rules out long forms, surrogates and too high a code."""
    lead: Byte = text[at]
    low: Byte = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
    high: Byte = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
    if not (0xC2 <= lead <= 0xF4 and low <= text[at + 1] <= high):
        return fault(at)
    if lead < 0xE0:
        return at + 2
    if text[at + 2] >> 6 != 2 or (lead >= 0xF0 and text[at + 3] >> 6 != 2):
        return fault(at)
    return at + 3 + (lead >= 0xF0)


def _spells(text: Bytes, word: Text, size: cython.Py_ssize_t) -> cython.bint:
    return not memcmp(text, word, size)


def _is_digit(letter: Byte) -> cython.bint:
    return ord("0") <= letter <= ord("9")


def _word(text: Bytes) -> Bits:
    """Eight bytes, with the first as the lowest."""
    word: Bits = 0
    memcpy(cython.address(word), text, 8)
    return word


def _each(byte: Bits) -> Bits:
    return byte * (~cython.cast(Bits, 0) // 255)


def _first(marks: Bits) -> cython.Py_ssize_t:
    """The place of the first byte whose top bit is set. The product counts those up to it."""
    return ((marks - 1 & _each(1)) * _each(1) >> 56) - 1
