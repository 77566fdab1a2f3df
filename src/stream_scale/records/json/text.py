"""Checks a JSON message and splits it into fields, which msgspec leaves as text."""

from __future__ import annotations

import codecs
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import cython
import msgspec

from stream_scale.errors import DataError

if not cython.compiled:
    from stream_scale.records.c_types import Byte, Bytes

MAX_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 100

split_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@lru_cache(maxsize=16)
def splitter(keys: tuple[str, ...]) -> Callable[[bytes], Any] | None:
    """A quicker split for messages with no other keys than these: into a Struct, in their order."""
    names = {f"field_{index}": key for index, key in enumerate(keys)}
    fields = [(name, msgspec.Raw, None) for name in names]
    try:
        shape = msgspec.defstruct(
            "Shape", fields, rename=names, forbid_unknown_fields=True, gc=False
        )
    except ValueError:  # A key that needs escaping.
        return None
    return msgspec.json.Decoder(shape).decode


def is_shallow(message: bytes) -> cython.bint:
    """Check the size and the UTF-8. True if there are too few brackets for too deep a nesting."""
    text: Bytes = message
    size: cython.Py_ssize_t = len(message)
    if size > MAX_BYTES:
        raise DataError(f"the record is larger than the limit of {MAX_BYTES >> 20} MiB")
    bits: Byte = 0
    brackets: cython.Py_ssize_t = 0
    start: cython.Py_ssize_t
    at: cython.Py_ssize_t
    for start in range(0, size, 224):  # A count that fits a byte is vectorised best.
        few: Byte = 0
        for at in range(start, min(start + 224, size)):
            bits |= text[at]
            few += cython.cast(Byte, text[at] | 0x20) == ord("{")  # This matches "[" too.
        brackets += few
    if bits & 0x80:
        try:
            message.decode()
        except UnicodeDecodeError as error:
            raise DataError(f"not valid UTF-8 (byte {error.start})") from None
    return brackets <= MAX_DEPTH


def checked_fields(message: bytes) -> tuple[bytes, dict[str, msgspec.Raw]]:
    """Return the message as strict JSON, and its fields as views into that."""
    if is_shallow(message):
        try:
            return message, split_fields(message)
        except msgspec.DecodeError:
            pass
    message = _strict(message.removeprefix(codecs.BOM_UTF8))
    try:
        return message, split_fields(message)
    except msgspec.ValidationError:
        raise DataError("not a JSON object") from None
    except msgspec.DecodeError as error:
        cause = str(error).removeprefix("JSON is malformed: ")
        raise DataError(f"not valid JSON: {cause[:1].lower()}{cause[1:]}") from None


def _strict(message: bytes) -> bytes:
    """Refuse deep nesting, and put null for the NaN and Infinity that Python's `json` writes."""
    text: Bytes = message
    size: cython.Py_ssize_t = len(message)
    pieces = []
    copied: cython.Py_ssize_t = 0
    depth: cython.Py_ssize_t = 0
    at: cython.Py_ssize_t = 0
    while at < size:
        letter: Byte = text[at]
        if letter == ord('"'):
            at += 1
            while at < size and text[at] != ord('"'):
                at += 2 if text[at] == ord("\\") else 1
        elif letter | 0x20 == ord("{"):
            depth += 1
            if depth > MAX_DEPTH:
                raise DataError(f"the record is nested deeper than the limit of {MAX_DEPTH}")
        elif letter | 0x20 == ord("}"):
            depth -= 1
        elif letter == ord("N") or letter == ord("I"):
            word: bytes = b"NaN" if letter == ord("N") else b"Infinity"
            if message.startswith(word, at):
                pieces.append(message[copied:at].removesuffix(b"-"))
                copied = at + len(word)
        at += 1
    pieces.append(message[copied:])
    return b"null".join(pieces)
