"""Walks Avro's binary encoding to find the features, and the bytes that each takes up."""

from __future__ import annotations

import math
from decimal import Decimal
from typing import Any

import cython
from cython.cimports.libc.math import NAN

from stream_scale.errors import DataError
from stream_scale.records.registry.avro.schema import Type

if not cython.compiled:
    from stream_scale.records.c_types import Bits
    from stream_scale.records.registry.edits import COPY, NULLABLE, VARINT
    from stream_scale.records.registry.walker import Role, Walker

_SIZED = cython.declare(cython.Py_ssize_t, 0)
_VARINT = cython.declare(cython.Py_ssize_t, 1)
_PREFIXED = cython.declare(cython.Py_ssize_t, 2)
_RECORD = cython.declare(cython.Py_ssize_t, 3)
_UNION = cython.declare(cython.Py_ssize_t, 4)
_ARRAY = cython.declare(cython.Py_ssize_t, 5)
_MAP = cython.declare(cython.Py_ssize_t, 6)
_MAX_DEPTH = cython.declare(cython.Py_ssize_t, 100)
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
_NANOSECONDS = {"date": 86_400 * 10**9} | {
    f"{local}timestamp-{unit}": 1000**power
    for local in ("", "local-")
    for power, unit in enumerate(["nanos", "micros", "millis"])
}


@cython.final
@cython.cclass
class _Node(Role):
    """A type, in the form that the walk reads quickly."""

    type: Any
    parts: list[Any]
    layout: cython.Py_ssize_t
    size: cython.Py_ssize_t
    is_null: cython.bint
    is_number: cython.bint
    is_decimal: cython.bint
    is_plain: cython.bint  # Nothing is asked of it.
    is_wrapped: cython.bint
    raw_branches: list[Any]
    is_made: cython.bint  # Where it is null, its record is written all the same, to be filled.


@cython.final
@cython.cclass
class AvroWalker(Walker):
    _root: _Node

    def __init__(self, marked: Type, selection: Any) -> None:
        super().__init__("Avro", selection)
        self._root = self._node(marked, selection, {})

    def _node(self, given: Type, selection: Any, made: dict[Type, Any]) -> _Node:
        if given not in made:
            node: _Node = _Node(given, selection)
            made[given] = node
            node.type, node.layout = given, _LAYOUTS[given.kind]
            node.size = given.schema["size"] if given.kind == "fixed" else _SIZES.get(given.kind, 0)
            node.is_null, node.is_number = given.kind == "null", given.is_number
            node.is_decimal = given.is_number and given.kind in ("bytes", "fixed")
            node.is_wrapped = bool(given.added) and given.kind != "union" and not given.is_rewritten
            node.raw_branches = given.raw_branches
            if given.is_scaled or given.is_other:
                node.column = self.column_of(given.name)
            node.is_made = selection.fills and bool(given.name) and _can_make(given, self.keep_raw)
            node.is_plain = not (
                node.is_made or node.is_read or node.column >= 0 or node.is_list or node.is_wrapped
            )
            node.parts = [self._node(part, selection, made) for part in given.parts]
        return cython.cast(_Node, made[given])

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def walk_record(self) -> cython.Py_ssize_t:
        self._walk(self._root, 0)
        if self.at != self.end:
            raise DataError("not valid Avro: bytes are left over after the record")
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _walk(self, node: _Node, depth: cython.Py_ssize_t) -> cython.Py_ssize_t:
        if not node.is_plain and self._visit(node):
            return 0
        if node.layout == _SIZED or node.layout == _PREFIXED:
            self.take(node.size if node.layout == _SIZED else self._long())
        elif node.layout == _VARINT:
            self.varint()
        elif node.layout == _UNION:
            self._walk(self._branch(node), depth)
        elif depth >= _MAX_DEPTH:
            raise DataError(f"the record is nested deeper than the limit of {_MAX_DEPTH}")
        elif node.layout == _RECORD:
            for part in node.parts:
                self._walk(cython.cast(_Node, part), depth + 1)
        else:
            self._skip_blocks(node, depth + 1)
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _visit(self, node: _Node) -> cython.Py_ssize_t:
        """Do what is asked of a field. Return 1 if that took the cursor past it."""
        begin: cython.Py_ssize_t = self.at
        if node.is_read:
            self._read(node)
            self.at = begin
        held: _Node = self._branch(node)
        inside: cython.Py_ssize_t = self.at
        if node.is_scaled:
            self._scale(node.column, held, node, begin)
        elif node.is_list and held.layout == _ARRAY:
            self._scale_list(held.parts[0], node)
        elif node.is_made and held.is_null:
            return self._make(node, begin)
        elif not (node.is_list and held.is_null):
            if node.is_list:
                self._number(held, node)
            if node.column >= 0:
                self.add_cell(node.column, NAN, held.is_null)
            if node.is_wrapped:
                self.edit(VARINT, begin, begin, 0, 0)
            self.at = begin
            return 0
        if self.keep_raw and node.raw_branches:
            branch = node.raw_branches[node.parts.index(held) if node.layout == _UNION else 0]
            self.edit(VARINT, self.at, self.at, 2 * branch, 0)
            self.edit(COPY, self.at, self.at, inside, self.at)
        elif self.keep_raw:
            self.edit(COPY, self.at, self.at, begin, self.at)
        return 1

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _scale(
        self, column: cython.Py_ssize_t, held: _Node, field: _Node, begin: cython.Py_ssize_t
    ) -> cython.Py_ssize_t:
        cell: cython.Py_ssize_t = self.add_cell(column, self._number(held, field), True)
        return self.edit(NULLABLE, begin, self.at, cell, 0)

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _scale_list(self, item: _Node, field: _Node) -> cython.Py_ssize_t:
        position: cython.Py_ssize_t = 0
        while True:
            begin: cython.Py_ssize_t = self.at
            count: cython.longlong = self._long()
            if count == 0:
                return 0
            if count < 0:  # Such a block gives its size in bytes, which is about to change.
                count = -count
                self._long()
                self.edit(VARINT, begin, self.at, 2 * count, 0)
            while count > 0:
                begin = self.at
                self._scale(self.position_of(field, position), self._branch(item), field, begin)
                position, count = position + 1, count - 1

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _make(self, field: _Node, begin: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """Write a record of nulls in the place of what lies from `begin` to the cursor."""
        kinds = [branch.kind for branch in field.type.branches]
        record: _Node = field
        if field.layout == _UNION:
            record = field.parts[kinds.index("record")]
            self.edit(VARINT, begin, self.at, 2 * kinds.index("record"), 0)
        part: _Node
        for part in record.parts:
            if part.is_made:
                self._make(part, self.at)
                continue
            if part.is_scaled:
                self.edit(NULLABLE, self.at, self.at, self.add_cell(part.column, NAN, True), 0)
            for _ in range((not part.is_scaled) + (self.keep_raw and part.type.is_rewritten)):
                null = [branch.kind for branch in part.type.branches].index("null")
                self.edit(VARINT, self.at, self.at, 2 * null, 0)
        return 1

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _skip_blocks(self, node: _Node, depth: cython.Py_ssize_t) -> cython.Py_ssize_t:
        count: cython.longlong = self._long()
        while count != 0:
            if count < 0:
                self.take(self._long())
            while count > 0:
                before: cython.Py_ssize_t = self.at
                if node.layout == _MAP:
                    self.take(self._long())
                self._walk(node.parts[0], depth)
                count = count - 1 if self.at > before else 0  # Nulls take no room, however many.
            count = self._long()
        return 0

    @cython.cfunc
    @cython.inline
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
            raise DataError(f"feature {field.name!r} is an Avro {node.type.kind}, not a number")
        if node.layout == _VARINT:
            return self._long()
        if node.is_decimal:
            return float(self._decimal(node))
        return self.take(1)[0] != 0 if node.size == 1 else self.real(node.size)

    @cython.cfunc
    def _decimal(self, node: _Node) -> Any:
        data = self._bytes(node)
        if len(data) > 1000:  # Beyond any double, and slow to convert.
            return math.inf
        return Decimal(f"{int.from_bytes(data, signed=True)}e{-node.type.schema.get('scale', 0)}")

    @cython.cfunc
    def _bytes(self, node: _Node) -> bytes:
        return self.take_bytes(node.size if node.layout == _SIZED else self._long())

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _read(self, field: _Node) -> cython.Py_ssize_t:
        """Read a label or the time."""
        node: _Node = self._branch(field)
        kind, schema = node.type.kind, node.type.schema
        value: Any = None
        if kind == "string":
            value = self._bytes(node).decode(errors="backslashreplace")
        elif node.layout == _VARINT:
            value = self._long()
            if kind == "enum":
                if not 0 <= value < len(schema["symbols"]):
                    raise DataError(f"not valid Avro: an enum has no symbol {value}")
                value = schema["symbols"][value]
            elif unit := _NANOSECONDS.get(schema.get("logicalType")):
                return self.keep_moment(field, value * unit // 1000)
        elif node.is_decimal:
            value = self._decimal(node)
        elif node.is_number:
            value = self._number(node, field)
            value = bool(value) if kind == "boolean" else value
        elif kind in ("bytes", "fixed"):
            value = self._bytes(node)
        elif not node.is_null:
            value = [] if kind == "array" else {}
        return self.keep(field, value)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1, check=True)
    def _long(self) -> cython.longlong:
        bits: Bits = self.varint()
        return cython.cast(cython.longlong, bits >> 1) ^ -cython.cast(cython.longlong, bits & 1)


def _can_make(given: Type, keep_raw: bool) -> bool:
    """Whether a record holds features, and every other field of it may be null."""
    parts = list(given.fields.values())
    inner = [part for part in parts if part.name and _can_make(part, keep_raw)]
    nulled = [part for part in parts if part not in inner and (keep_raw or not part.is_scaled)]
    return bool(inner or True in [part.is_scaled for part in parts]) and all(
        part.kind == "union" and "null" in [b.kind for b in part.parts] and not part.raw_branches
        for part in nulled
    )
