"""The keys that a stream's records have used, and what the selection wants of each."""

from __future__ import annotations

import json
from typing import Any, TypeAlias

import cython

from stream_scale.records.json.fields import JsonField, member, position
from stream_scale.records.json.grammar import PADDING
from stream_scale.scalers.selection import Selection

if not cython.compiled:
    from stream_scale.records.c_types import Bytes, Output
    from stream_scale.records.json.dictionary import Dictionary

    Key: TypeAlias = Any
    KeyAt: TypeAlias = Any

_BYTES_OF_A_KEY = 600  # With the Python objects that describe it.


class KeyTable:
    """`table` has a `Key` for each spelling in each object, and `fields` its `JsonField`.

    Adding a key may move the table. `weight` is about the bytes that all this takes.
    """

    table: Any

    def __init__(self, selection: Selection, root: str) -> None:
        self._selection = selection
        self._storage = bytearray()
        self._spellings: list[bytes] = []
        self._by_spelling = Dictionary()
        self._by_text: dict[tuple[int, str], int] = {}
        self.fields: list[JsonField] = []
        self.weight = 0
        self._append(JsonField(root, depth=len(root.split(".")) if root else 0))

    def find(
        self, parent: cython.Py_ssize_t, text: Bytes, size: cython.Py_ssize_t
    ) -> cython.Py_ssize_t:
        return self._by_spelling.find(parent, text, size)

    def add(self, parent: cython.Py_ssize_t, spelling: bytes) -> cython.Py_ssize_t:
        text = json.loads(spelling) if b"\\" in spelling else spelling.strip(b'"').decode()
        index: cython.Py_ssize_t = self._append(member(self._selection, self.fields[parent], text))
        padded: bytes = spelling + bytes(PADDING)
        self._spellings.append(padded)
        self._by_spelling.add(parent, padded, len(spelling), index)
        self.table[index].spelling = padded
        self.table[index].size = len(spelling)
        self.table[index].field = self._by_text.setdefault((parent, text), index)
        self.weight += 3 * len(spelling)
        return index

    def add_position(
        self, parent: cython.Py_ssize_t, place: cython.Py_ssize_t
    ) -> cython.Py_ssize_t:
        return self._append(position(self._selection, self.fields[parent], place))

    def _append(self, field: JsonField) -> cython.Py_ssize_t:
        index: cython.Py_ssize_t = len(self.fields)
        self._storage += bytes(cython.sizeof(Key))
        self.table = cython.cast(KeyAt, cython.cast(Output, self._storage))
        self.fields.append(field)
        self.weight += _BYTES_OF_A_KEY + len(field.name)
        key: KeyAt = self.table + index
        key.field = index
        key.is_feature, key.is_noted = field.is_feature, field.is_noted
        key.is_parent = field.is_parent
        key.is_entered, key.is_spread = field.is_entered, field.is_spread
        return index
