"""Adds what keep_raw and fill bring to a record: a list's copy, and features that were absent."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import orjson

from stream_scale.records.batch import Floats, Mask
from stream_scale.records.json.edits import Edits, places
from stream_scale.records.json.numbers import printed
from stream_scale.records.json.scanner import Scan
from stream_scale.records.spans import Indices, Spans

_SPACE = b" \t\r\n"
_IS_SPACE = np.isin(np.arange(256), list(_SPACE))

Filled = Mapping[str, tuple[Mask, Floats]]


def list_copies(scan: Scan, live: Mask) -> Edits:
    """A copy after each list of features in the `live` records."""
    rows, texts = scan.notes.rows(), scan.notes.texts
    lists = np.flatnonzero(scan.lists() & live[rows])
    starts = texts.starts[lists]
    return Edits.of(rows[lists], places(texts.data, starts + texts.sizes[lists]), b"", starts)


class _Objects(NamedTuple):
    """An object in each record: where a field is added to it, and whether it has none yet."""

    ends: Indices
    is_empty: Mask


class Filler:
    """Adds features under their dotted names, nested as a scaler nests them in a dict."""

    def __init__(self, messages: Spans, scan: Scan, scaled: Mask, *, keep_raw: bool) -> None:
        self._messages, self._scan, self._keep_raw = messages, scan, keep_raw
        self._scaled = scaled
        self._data = messages.data
        has_dot = [each.name.count(".") >= each.depth > 0 for each in scan.fields]
        self._is_flat = np.zeros(len(messages), np.bool_)
        if any(has_dot):
            self._is_flat[scan.cells.rows()[np.array(has_dot)[scan.cells.columns]]] = True

    def edits(self, filled: Filled) -> Iterator[Edits]:
        """`filled` has, for each feature, the rows that lack it and a value for every row."""
        messages, rows = self._messages, np.flatnonzero(_needing(filled))
        records = _Objects(np.zeros(len(messages), np.intp), np.zeros(len(messages), np.bool_))
        ends = self._trimmed(rows, messages.starts[rows] + messages.sizes[rows])
        self._open(records, rows, ends - 1)
        return self._into(records, "", filled)

    def _into(self, objects: _Objects, prefix: str, filled: Filled) -> Iterator[Edits]:
        nested: dict[str, dict[str, tuple[Mask, Floats]]] = defaultdict(dict)
        for name, (lacks, values) in filled.items():
            key, dot, rest = name.partition(".")
            if dot:
                nested[key][rest] = lacks, values
            else:  # An object or a list may stand in the feature's place.
                is_free = self._scan.values_of(prefix + name).sizes < 0
                yield from self._leaf(objects, name, lacks & is_free, values)
        for key, inner in nested.items():
            is_number = self._has_scaled(prefix + key) | (key in filled and filled[key][0])
            yield from self._branch(objects, prefix, key, inner, is_number)

    def _has_scaled(self, name: str) -> Mask:
        cells, rows = self._scan.cells, np.zeros(len(self._messages), np.bool_)
        is_named = np.array([field.name == name for field in self._scan.fields], np.bool_)
        rows[cells.rows()[is_named[cells.columns] & self._scaled]] = True
        return rows

    def _leaf(self, objects: _Objects, key: str, lacks: Mask, values: Floats) -> Iterator[Edits]:
        rows = np.flatnonzero(lacks)
        at = places(self._data, objects.ends[rows])
        yield self._key(objects, rows, key, b"")
        yield Edits.of(rows, at, printed(values[rows]))
        if self._keep_raw:
            yield self._key(objects, rows, f"{key}_raw", b"null")

    def _branch(
        self, outer: _Objects, prefix: str, key: str, filled: Filled, is_number: Mask
    ) -> Iterator[Edits]:
        """An object is entered, and a null or no field becomes one. Else the key gets the dots.

        Where the field `is_number`, it is a feature itself, and its gap gets its own fill.
        """
        needs, texts = _needing(filled), self._scan.values_of(prefix + key)
        starts, sizes = texts.starts, np.maximum(texts.sizes, 0)
        letters = np.where(sizes > 0, self._data[starts], 0) * needs
        is_object, is_null = letters == ord("{"), (letters == ord("n")) & ~is_number
        is_new = needs & (sizes == 0) & ~self._is_flat & ~is_number
        is_nested = is_object | is_null | is_new
        inner = _Objects(np.where(is_new, outer.ends, starts), ~is_object)
        entered, nulls, new = map(np.flatnonzero, (is_object, is_null, is_new))
        self._open(inner, entered, (starts + sizes - 1)[entered])
        yield Edits.of(nulls, places(self._data, starts[nulls]), b"{")
        yield self._key(outer, new, key, b"{")
        inside = {name: (lacks & is_nested, values) for name, (lacks, values) in filled.items()}
        yield from self._into(inner, f"{prefix}{key}.", inside)
        made = np.flatnonzero(is_null | is_new)
        yield Edits.of(made, Spans(self._data, inner.ends[made], sizes[made]), b"}")
        for name, (lacks, values) in filled.items() if (needs & ~is_nested).any() else ():
            yield from self._leaf(outer, f"{key}.{name}", lacks & ~is_nested, values)

    def _key(self, objects: _Objects, rows: Indices, key: str, after: bytes) -> Edits:
        text, is_first = b",%s:%s" % (orjson.dumps(key), after), objects.is_empty[rows]
        objects.is_empty[rows] = False
        new = Spans(text, is_first, len(text) - is_first.astype(np.intp))
        return Edits.of(rows, places(self._data, objects.ends[rows]), new)

    def _open(self, objects: _Objects, rows: Indices, closing: Indices) -> None:
        objects.ends[rows] = closing
        objects.is_empty[rows] = self._data[self._trimmed(rows, closing) - 1] == ord("{")

    def _trimmed(self, rows: Indices, ends: Indices) -> Indices:
        """Each end, moved back over any space before it."""
        ends = ends.copy()
        for index in np.flatnonzero(_IS_SPACE[self._data[ends - 1]]).tolist():
            start = self._messages.starts[rows[index]]
            ends[index] = start + len(self._data[start : ends[index]].tobytes().rstrip(_SPACE))
        return ends


def _needing(filled: Filled) -> Mask:
    needs: Mask = np.logical_or.reduce([lacks for lacks, _ in filled.values()])
    return needs
