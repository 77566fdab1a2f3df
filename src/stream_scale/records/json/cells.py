"""Finds the features in JSON messages, and the bytes that each takes up."""

from __future__ import annotations

from typing import Any

import cython
import msgspec
import numpy as np
from cython.cimports.cpython.buffer import PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from msgspec.structs import astuple

from stream_scale.errors import DataError
from stream_scale.records.batch import NUMBER, OTHER
from stream_scale.records.cells import CellBatch
from stream_scale.records.json.splice import read_numbers
from stream_scale.records.json.text import checked_fields, split_fields, splitter
from stream_scale.records.spans import Indices
from stream_scale.scalers.inputs.matrix import Labels

if not cython.compiled:
    from cython.cimports.cpython.buffer import Py_buffer

    from stream_scale.records.c_types import IndexView, SpanView, Text
    from stream_scale.records.json.text import is_shallow

_MOST_USUAL_KEYS = 100
_FEWEST_MESSAGES = 50  # Below this, a splitter for the usual keys costs more than it saves.


@cython.final
@cython.cclass
class _Field:
    """What is wanted of one key. `inside` has the keys of its object, if any may be wanted."""

    name: str
    raw_key: str
    is_feature: cython.bint
    label: Any
    is_time: cython.bint
    inside: Any
    column: cython.Py_ssize_t


@cython.final
@cython.cclass
class CellFinder:
    """Fills in `rows` for one batch, all but the numbers, which it only locates."""

    _rows: Any
    _needs: Any
    _keep_raw: cython.bint
    _top: dict[str, Any]
    _columns: dict[str, Any]
    _cells: SpanView
    _count: cython.Py_ssize_t
    _message: Text
    _first: cython.Py_ssize_t
    _split: Any
    _usual: list[Any]
    _misses: cython.Py_ssize_t
    _has_aliases: cython.bint
    _row: cython.Py_ssize_t
    _fields: list[str]

    def __init__(self, rows: CellBatch) -> None:
        self._rows = rows
        self._needs = rows.selection
        self._keep_raw = rows.selection.keep_raw
        rows.fields = self._fields = []
        self._top = {}
        self._columns = {}
        self._cells = np.empty((16 * len(rows.live) + 1, 4), np.intp)

    def find(self, messages: list[bytes | None]) -> Indices:
        """Return each cell's first byte and its end.

        A message that had to be made strict JSON is replaced in `messages`.
        """
        rows = self._rows
        starts: IndexView = rows.starts
        if self._needs.time_field is not None:
            rows.time_cells = [None] * len(messages)
        row: cython.Py_ssize_t
        for row in range(len(messages)):
            message = messages[row]
            if message is not None:
                try:
                    messages[row] = self._read(message, row)
                except DataError as error:
                    self._count = starts[row]
                    rows.refuse(row, str(error))
            starts[row + 1] = self._count
        cells = np.asarray(self._cells)[: self._count]
        rows.names = list(self._columns)
        numbers = read_numbers(rows, messages, cells[:, 1:])
        rows.hold(cells[:, 0].copy(), numbers, cells[:, 3].astype(np.uint8))
        return cells[:, 1:]

    @cython.cfunc
    def _read(self, message: bytes, row: cython.Py_ssize_t) -> bytes:
        self._row = row
        self._first = self._count
        values: tuple[Any, ...] | None = self._split_quickly(message)
        if values is None:
            message, fields = checked_fields(message)
            self._message = message
            self._walk(fields, self._top, "")
            self._adapt(row)
        else:
            self._message = message
            index: cython.Py_ssize_t
            for index in range(len(values)):
                if values[index] is not None:
                    self._visit(cython.cast(_Field, self._usual[index]), values[index], None)
        if self._has_aliases:
            self._check_aliases(np.asarray(self._cells)[self._first : self._count, 0])
        return message

    @cython.cfunc
    def _split_quickly(self, message: bytes) -> Any:
        """The values of the usual keys, or None for a message that is in any way unusual."""
        if self._split is None or not is_shallow(message):
            return None
        try:
            return astuple(self._split(message))
        except msgspec.DecodeError:
            return None

    @cython.cfunc
    def _adapt(self, row: cython.Py_ssize_t) -> None:
        """Take the keys so far as the usual ones, a few times, and give up if that does not pay."""
        self._misses += 1
        if self._misses > 8 + row // 8 or len(self._rows.live) < _FEWEST_MESSAGES:
            self._split = None
        elif self._misses <= 4 and len(self._top) <= _MOST_USUAL_KEYS:
            may_collide = self._keep_raw and [key for key in self._top if key.endswith("_raw")]
            self._split = None if may_collide else splitter(tuple(self._top))
            self._usual = list(self._top.values())

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _walk(
        self, fields: dict[Any, Any], known: dict[Any, Any], prefix: str
    ) -> cython.Py_ssize_t:
        for key, raw in fields.items():
            field: _Field = cython.cast(_Field, known.get(key))
            if field is None:
                field = known[key] = self._plan(prefix, key)
            self._visit(field, raw, fields)
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _visit(self, field: _Field, raw: Any, siblings: Any) -> cython.Py_ssize_t:
        if field.is_time:
            self._rows.time_cells[self._row] = _value(raw)
        if field.label is not None:
            self._keep(field, raw)
        if field.is_feature or field.inside is not None:
            # msgspec's Raw is a view into the message, which tells where the value lies.
            view = cython.declare(Py_buffer)
            PyObject_GetBuffer(raw, cython.address(view), PyBUF_SIMPLE)
            begin: cython.Py_ssize_t = cython.cast(Text, view.buf) - self._message
            end: cython.Py_ssize_t = begin + view.len
            PyBuffer_Release(cython.address(view))
            letter: cython.char = self._message[begin]
            if letter == ord("{") and field.inside is not None:
                self._walk(_inner_fields(raw), field.inside, field.name + ".")
            elif not field.is_feature:
                if letter == ord("n") and self._needs.points_into(field.name):
                    self._rows.has_null_parent[self._row] = True
            elif letter == ord('"') or letter == ord("[") or letter == ord("{"):
                self._add(field, begin, end, OTHER)
            elif self._keep_raw and siblings is not None and field.raw_key in siblings:
                raise DataError(f"keep_raw would overwrite the field '{field.name}_raw'")
            else:
                self._add(field, begin, end, NUMBER)
        return 0

    @cython.cfunc
    def _plan(self, prefix: str, key: str) -> _Field:
        field: _Field = _Field()
        field.name = name = prefix + key
        field.raw_key = key + "_raw"
        field.column = -1
        field.is_time = self._needs.is_time(name)
        field.label = self._needs.label_for(name)
        field.is_feature = self._needs.feature_for(name) is not None
        self._fields.append(name)
        field.inside = {} if self._needs.reaches_into(name) else None
        return field

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _add(
        self,
        field: _Field,
        begin: cython.Py_ssize_t,
        end: cython.Py_ssize_t,
        kind: cython.Py_ssize_t,
    ) -> cython.Py_ssize_t:
        if field.column < 0:
            self._has_aliases |= field.name in self._columns
            field.column = self._columns.setdefault(field.name, len(self._columns))
        if self._count == self._cells.shape[0]:
            self._cells = np.concatenate([self._cells, self._cells])
        # Cells are kept in the message's order, which need not be that of the usual keys.
        at: cython.Py_ssize_t = self._count
        part: cython.Py_ssize_t
        while at > self._first and self._cells[at - 1, 1] > begin:
            for part in range(4):
                self._cells[at, part] = self._cells[at - 1, part]
            at -= 1
        self._cells[at, 0], self._cells[at, 1], self._cells[at, 2] = field.column, begin, end
        self._cells[at, 3] = kind
        self._count += 1
        return 0

    @cython.cfunc
    def _keep(self, field: _Field, raw: msgspec.Raw) -> None:
        if field.label not in self._rows.labels:
            count = len(self._rows)
            self._rows.labels[field.label] = Labels(np.arange(count), [None] * count)
        self._rows.labels[field.label].values[self._row] = _value(raw)

    def _check_aliases(self, columns: Indices) -> None:
        """The key `a.b` and the key `b` inside `a` are one feature."""
        columns, counts = np.unique(columns, return_counts=True)
        if (counts > 1).any():
            name = list(self._columns)[columns[counts.argmax()]]
            raise DataError(f"two fields have the name {name!r}, one of them nested")


def _inner_fields(raw: msgspec.Raw) -> dict[str, msgspec.Raw]:
    try:
        return split_fields(raw)
    except msgspec.DecodeError as error:
        raise DataError(f"not valid JSON: {error}") from None


def _value(raw: msgspec.Raw) -> Any:
    try:
        return msgspec.json.decode(raw)
    except msgspec.DecodeError as error:
        raise DataError(f"cannot read {bytes(raw)[:40].decode(errors='ignore')}: {error}") from None
