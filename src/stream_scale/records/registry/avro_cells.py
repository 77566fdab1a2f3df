# cython: boundscheck=False
"""Walks Avro's binary encoding to find the features, and the bytes that each takes up."""

from __future__ import annotations

import math
from datetime import UTC, datetime, timedelta
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import NAN
from cython.cimports.libc.string import memcpy

from stream_scale.errors import DataError
from stream_scale.records.batch import NUMBER, OTHER
from stream_scale.records.cells import CellBatch
from stream_scale.records.json.grammar import MAX_DEPTH
from stream_scale.records.registry.avro_schema import Type
from stream_scale.records.spans import Indices
from stream_scale.scalers.inputs.matrix import Labels

if not cython.compiled:
    from stream_scale.records.c_types import (
        Bits,
        Bytes,
        FloatView,
        IndexView,
        ReadOnlyView,
        Single,
        SpanView,
    )

_SIZED = cython.declare(cython.Py_ssize_t, 0)
_VARINT = cython.declare(cython.Py_ssize_t, 1)
_PREFIXED = cython.declare(cython.Py_ssize_t, 2)
_RECORD = cython.declare(cython.Py_ssize_t, 3)
_UNION = cython.declare(cython.Py_ssize_t, 4)
_ARRAY = cython.declare(cython.Py_ssize_t, 5)
_MAP = cython.declare(cython.Py_ssize_t, 6)
_NUMBER = cython.declare(cython.Py_ssize_t, NUMBER)
_OTHER = cython.declare(cython.Py_ssize_t, OTHER)
_MAX_DEPTH = cython.declare(cython.Py_ssize_t, MAX_DEPTH)
_SIZES = {"null": 0, "boolean": 1, "float": 4, "double": 8}
_LAYOUTS = {
    **dict.fromkeys((*_SIZES, "fixed"), _SIZED),
    **dict.fromkeys(("int", "long", "enum"), _VARINT),
    **dict.fromkeys(("bytes", "string"), _PREFIXED),
    "record": _RECORD,
    "union": _UNION,
    "array": _ARRAY,
    "map": _MAP,
}
_MOMENTS = {
    "date": 86_400_000_000_000,
    **{
        f"{local}timestamp-{unit}": nanoseconds
        for local in ("", "local-")
        for unit, nanoseconds in {"millis": 1_000_000, "micros": 1000, "nanos": 1}.items()
    },
}


@cython.final
@cython.cclass
class _Node:
    """A type, in the form that the walk reads quickly."""

    type: Any
    parts: list[Any]
    layout: cython.Py_ssize_t
    size: cython.Py_ssize_t
    is_null: cython.bint
    is_number: cython.bint
    is_decimal: cython.bint
    is_read: cython.bint
    is_scaled: cython.bint
    column: cython.Py_ssize_t


@cython.final
@cython.cclass
class AvroFinder:
    """Fills in rows from messages of one schema."""

    _root: _Node
    _columns: dict[str, Any]
    _fields: list[str]
    _has_features: cython.bint
    _most_cells: cython.Py_ssize_t
    _cells: SpanView
    _numbers: FloatView
    _count: cython.Py_ssize_t
    _message: Bytes
    _at: cython.Py_ssize_t
    _end: cython.Py_ssize_t
    _row: cython.Py_ssize_t
    _rows: cython.Py_ssize_t
    _read_values: dict[Any, Any]

    def __init__(self, marked: Type) -> None:
        self._columns = {}
        made: dict[Type, Any] = {}
        self._root = self._node(marked, made)
        self._most_cells = len([each for each in made if each.is_scaled or each.is_other])
        self._has_features = True in [each.is_scaled for each in made]
        self._fields = [each.name for each in made if each.name]

    def _node(self, given: Type, made: dict[Type, Any]) -> _Node:
        if given not in made:
            node: _Node = _Node()
            made[given] = node
            node.type = given
            node.layout = _LAYOUTS[given.kind]
            node.size = given.schema["size"] if given.kind == "fixed" else _SIZES.get(given.kind, 0)
            node.is_null = given.kind == "null"
            node.is_number = given.is_number
            node.is_decimal = given.is_number and given.kind in ("bytes", "fixed")
            node.is_read = given.label is not None or given.is_time
            node.is_scaled = given.is_scaled
            node.column = -1
            if given.is_scaled or given.is_other:
                node.column = self._columns.setdefault(given.name, len(self._columns))
            node.parts = [self._node(part, made) for part in given.parts]
        return cython.cast(_Node, made[given])

    def find(self, batch: CellBatch) -> Indices:
        """Fill in the batch. Return each cell's first byte (-1 for no number) and its end."""
        values = batch.messages.values
        data: ReadOnlyView = values.data
        firsts: IndexView = values.starts
        sizes: IndexView = values.sizes
        starts: IndexView = batch.starts
        # No feature lies in an array, a map or a cycle, so a record has each at most once.
        most = len(batch) * self._most_cells
        self._cells = cells = np.empty((most, 4), np.intp)
        self._numbers = numbers = np.empty(most)
        self._count, self._rows, self._read_values = 0, len(batch), {}
        row: cython.Py_ssize_t
        for row in range(self._rows):
            if sizes[row] >= 0:
                self._message = cython.address(data[firsts[row]])
                self._row, self._at, self._end = row, 0, sizes[row]
                try:
                    self._walk(self._root, 0)
                    if self._at != self._end:
                        raise DataError("not valid Avro: bytes are left over after the record")
                except DataError as error:
                    self._count = starts[row]
                    batch.refuse(row, str(error))
            starts[row + 1] = self._count
        cells = cells[: self._count]
        batch.has_null_parent[:] = self._has_features
        batch.names, batch.fields = list(self._columns), self._fields
        batch.hold(cells[:, 0].copy(), numbers[: self._count], cells[:, 3].astype(np.uint8))
        batch.time_cells = self._read_values.pop(None, None)
        batch.labels = {n: Labels(np.arange(len(v)), v) for n, v in self._read_values.items()}
        return cells[:, 1:3]

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _walk(self, node: _Node, depth: cython.Py_ssize_t) -> cython.Py_ssize_t:
        begin: cython.Py_ssize_t = self._at
        if node.is_read:
            self._read(node)
            self._at = begin
        if node.column >= 0:
            cell: cython.Py_ssize_t = self._count
            self._count += 1
            self._cells[cell, 0], self._cells[cell, 3] = node.column, _NUMBER
            held: _Node = self._branch(node)
            if node.is_scaled:
                self._numbers[cell] = self._number(held, node)
                self._cells[cell, 1], self._cells[cell, 2] = begin, self._at
                return 0
            self._numbers[cell], self._cells[cell, 1], self._at = NAN, -1, begin
            self._cells[cell, 3] = _NUMBER if held.is_null else _OTHER
        if node.layout == _SIZED or node.layout == _PREFIXED:
            self._take(node.size if node.layout == _SIZED else self._long())
        elif node.layout == _VARINT:
            self._long()
        elif node.layout == _UNION:
            self._walk(self._branch(node), depth)
        elif depth >= _MAX_DEPTH:
            raise DataError(f"the record is nested deeper than the limit of {MAX_DEPTH}")
        elif node.layout == _RECORD:
            for part in node.parts:
                self._walk(cython.cast(_Node, part), depth + 1)
        else:
            self._skip_blocks(node, depth + 1)
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _skip_blocks(self, node: _Node, depth: cython.Py_ssize_t) -> cython.Py_ssize_t:
        count: cython.longlong = self._long()
        while count != 0:
            if count < 0:  # Such a block gives its size in bytes.
                self._take(self._long())
            while count > 0:
                before: cython.Py_ssize_t = self._at
                if node.layout == _MAP:
                    self._take(self._long())
                self._walk(node.parts[0], depth)
                count = count - 1 if self._at > before else 0  # Nulls take no room, however many.
            count = self._long()
        return 0

    @cython.cfunc
    def _branch(self, node: _Node) -> _Node:
        if node.layout != _UNION:
            return node
        index: cython.longlong = self._long()
        if not 0 <= index < len(node.parts):
            raise DataError(f"not valid Avro: a union has no branch {index}")
        return cython.cast(_Node, node.parts[index])

    @cython.cfunc
    def _number(self, node: _Node, field: _Node) -> float:
        if node.is_null:
            return NAN
        if not node.is_number:
            raise DataError(
                f"feature {field.type.name!r} is an Avro {node.type.kind}, not a number"
            )
        if node.layout == _VARINT:
            return self._long()
        size: cython.Py_ssize_t = node.size if node.layout == _SIZED else self._long()
        data: Bytes = self._take(size)
        if node.is_decimal:
            return _decimal(data[:size], node.type.schema.get("scale", 0))
        # Avro is little-endian, as is every machine that we build for.
        wide: float = data[0] != 0
        narrow: Single = 0
        if size == 8:
            memcpy(cython.address(wide), data, 8)
        elif size == 4:
            memcpy(cython.address(narrow), data, 4)
            wide = narrow
        return wide

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _read(self, field: _Node) -> cython.Py_ssize_t:
        """Read a label, or the time, which is kept under the name None."""
        node: _Node = self._branch(field)
        kind, schema = node.type.kind, node.type.schema
        value: Any = None
        if kind == "string":
            size: cython.Py_ssize_t = self._long()
            value = bytes(self._take(size)[:size]).decode(errors="backslashreplace")
        elif kind == "enum":
            index: cython.longlong = self._long()
            if not 0 <= index < len(schema["symbols"]):
                raise DataError(f"not valid Avro: an enum has no symbol {index}")
            value = schema["symbols"][index]
        elif node.layout == _VARINT:
            value = self._long()
        elif node.is_number:
            value = self._number(node, field)
            value = bool(value) if kind == "boolean" else value
        elif kind in ("bytes", "fixed"):
            size = node.size if node.layout == _SIZED else self._long()
            value = bytes(self._take(size)[:size]).hex()
        elif not node.is_null:
            value = {} if kind != "array" else []
        if node.layout == _VARINT and (unit := _MOMENTS.get(schema.get("logicalType"))):
            value = _moment(value, unit)
        for name in [None] * field.type.is_time + [field.type.label] * bool(field.type.label):
            if name not in self._read_values:
                self._read_values[name] = [None] * self._rows
            self._read_values[name][self._row] = value
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _long(self) -> cython.longlong:
        """Read a zigzag varint."""
        bits: Bits = 0
        shift: cython.Py_ssize_t
        for shift in range(0, 70, 7):
            byte: Bits = self._take(1)[0]
            bits |= (byte & 0x7F) << shift
            if byte < 0x80:
                return cython.cast(cython.longlong, bits >> 1) ^ -cython.cast(
                    cython.longlong, bits & 1
                )
        raise DataError("not valid Avro: an integer is too long")

    @cython.cfunc
    @cython.inline
    def _take(self, size: cython.longlong) -> Bytes:
        if not 0 <= size <= self._end - self._at:
            raise DataError("not valid Avro: the record is cut short")
        self._at += size
        return self._message + self._at - size


def _moment(ticks: Any, nanoseconds: Any) -> Any:
    try:
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(0, 0, ticks * nanoseconds // 1000)
    except OverflowError:
        raise DataError("a date or a time lies outside the years 1 to 9999") from None
    return moment.date() if nanoseconds == _MOMENTS["date"] else moment


def _decimal(data: bytes, scale: Any) -> float:
    try:
        return float(int.from_bytes(data, signed=True) / 10**scale)
    except OverflowError:
        return math.inf
