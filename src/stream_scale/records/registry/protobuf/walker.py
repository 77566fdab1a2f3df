"""Walks Protobuf's encoding to find the features. Fields that the schema lacks are kept.

A field may come many times, or not at all. So each feature has one cell in every record, its
occurrences are cut out, and the scaled value is written at the end of its message.
"""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.libc.math import NAN
from google.protobuf.descriptor import FieldDescriptor

from stream_scale.errors import DataError
from stream_scale.records.batch import OTHER
from stream_scale.records.registry.protobuf.schema import (
    DECIMAL,
    RAW_NUMBERS,
    TIMESTAMP,
    WRAPPERS,
    Field,
)

if not cython.compiled:
    from stream_scale.records.c_types import Bits, Bytes
    from stream_scale.records.registry.edits import CLOSE, CUT, DOUBLE, FIELD, OPEN, VARINT
    from stream_scale.records.registry.walker import Role, Walker

# Wire types.
_VARINT = cython.declare(cython.Py_ssize_t, 0)
_EIGHT = cython.declare(cython.Py_ssize_t, 1)
_SIZED = cython.declare(cython.Py_ssize_t, 2)
_GROUP = cython.declare(cython.Py_ssize_t, 3)
_GROUP_END = cython.declare(cython.Py_ssize_t, 4)
_FOUR = cython.declare(cython.Py_ssize_t, 5)
_RAW_TAGS = cython.declare(cython.Py_ssize_t, RAW_NUMBERS << 3)
_LISTED = cython.declare(cython.Py_ssize_t, 1024)  # Fields with lower numbers are found in a list.
_OTHER = cython.declare(cython.char, OTHER)
_SIGN = cython.declare(cython.longlong, 1 << 31)
_MAX_GROUPS = 100
_WIRES = {
    getattr(FieldDescriptor, f"TYPE_{kind}"): wire
    for wire, kinds in {
        _EIGHT: "DOUBLE FIXED64 SFIXED64",
        _FOUR: "FLOAT FIXED32 SFIXED32",
        _SIZED: "STRING BYTES MESSAGE",
        _GROUP: "GROUP",
    }.items()
    for kind in kinds.split()
}


@cython.final
@cython.cclass
class _Node(Role):
    """A field, in the form that the walk reads quickly. `cell` is its place among a record's."""

    field: Any
    tag: cython.Py_ssize_t
    wire: cython.Py_ssize_t
    cell: cython.Py_ssize_t
    is_real: cython.bint
    is_signed: cython.bint
    is_zigzag: cython.bint
    is_short: cython.bint
    is_flag: cython.bint
    is_implicit: cython.bint  # If it is absent from a message, it is zero there.
    is_rewritten_inside: cython.bint
    message_name: str
    wrapped: _Node
    rivals: list[Any]  # The other fields of its oneof.
    inside: list[Any]
    by_number: list[Any]
    by_high_number: dict[Any, Any]
    met_in: cython.longlong  # The record in which it was last met.
    length: cython.Py_ssize_t

    def __init__(self, field: Any, selection: Any) -> None:
        super().__init__(field, selection)
        self.field, self.cell, self.met_in, self.rivals = field, -1, -1, []
        self.is_rewritten_inside = field.holds_features
        self.inside = [_Node(each, selection) for each in field.inside]
        self.by_number, self.by_high_number = [None] * (_LISTED if self.inside else 0), {}
        node: _Node
        for node in self.inside:
            if node.tag >> 3 < _LISTED:
                self.by_number[node.tag >> 3] = node
            self.by_high_number[node.tag >> 3] = node
        for node in self.inside:
            if oneof := node.field.descriptor.containing_oneof:
                others = [each.number for each in oneof.fields if each.number != node.tag >> 3]
                node.rivals = [self.by_high_number[number] for number in others]
        if (own := field.descriptor) is None:
            return
        self.wire = _WIRES.get(own.type, _VARINT)
        self.tag, self.message_name = own.number << 3, field.message_name
        self.is_real = own.cpp_type in (own.CPPTYPE_DOUBLE, own.CPPTYPE_FLOAT)
        self.is_signed = own.cpp_type in (own.CPPTYPE_INT32, own.CPPTYPE_INT64, own.CPPTYPE_ENUM)
        self.is_short = own.cpp_type in (own.CPPTYPE_INT32, own.CPPTYPE_UINT32, own.CPPTYPE_ENUM)
        self.is_zigzag = own.type in (own.TYPE_SINT32, own.TYPE_SINT64)
        self.is_flag = own.type == own.TYPE_BOOL
        self.is_implicit = not (own.has_presence or own.is_repeated)
        if self.message_name in WRAPPERS:
            self.wrapped = _Node(Field(own.message_type.fields[0], ""), selection)


@cython.final
@cython.cclass
class ProtobufWalker(Walker):
    _root: _Node
    _with_cells: list[Any]
    _fills: cython.bint
    _first: cython.Py_ssize_t
    _record: cython.longlong

    def __init__(self, fields: list[Field], selection: Any) -> None:
        super().__init__("Protobuf", selection)
        self._fills = selection.fills
        self._root, self._with_cells = _Node(Field(None, "", inside=fields), selection), []
        self._number_cells(self._root)

    def _number_cells(self, parent: _Node) -> None:
        node: _Node
        for node in parent.inside:
            if node.is_scaled or node.field.is_other:
                node.cell, node.column = len(self._with_cells), self.column_of(node.name)
                self._with_cells.append(node)
            self._number_cells(node)

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def walk_record(self) -> cython.Py_ssize_t:
        self._first, self._record = self.cells, self._record + 1
        for node in self._with_cells:
            self.add_cell(cython.cast(_Node, node).column, NAN, True)
        return self._walk(self._root)

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _walk(self, parent: _Node) -> cython.Py_ssize_t:
        """Walk a message's fields up to `end`."""
        node: _Node
        while self.at < self.end:
            begin: cython.Py_ssize_t = self.at
            tag: cython.Py_ssize_t = self._tag()
            found = (
                parent.by_number[tag >> 3]
                if tag >> 3 < _LISTED
                else parent.by_high_number.get(tag >> 3)
            )
            node = cython.cast(_Node, found)
            if node is None or not (tag & 7 == node.wire or (node.is_list and tag & 7 == _SIZED)):
                if node is not None and (node.is_scaled or node.is_list):
                    raise DataError(
                        f"not valid Protobuf: {node.name!r} is not of its schema's type"
                    )
                self._skip(tag, 0)
            else:
                self._visit(node, tag, begin)
        for node in parent.inside:
            if node.is_implicit and node.met_in != self._record:
                self._meet_zero(node)
            self._write(node, False)
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _visit(
        self, node: _Node, tag: cython.Py_ssize_t, begin: cython.Py_ssize_t
    ) -> cython.Py_ssize_t:
        start: cython.Py_ssize_t = self.at
        if node.met_in != self._record:
            node.met_in, node.length = self._record, 0
        for rival in node.rivals:
            self._forget(rival)
        if node.is_read:
            self._read(node)
            self.at = start
        if node.inside:
            outer: cython.Py_ssize_t = self._enter()
            if node.is_rewritten_inside:
                self.edit(OPEN, begin, self.at, tag, 0)
            self._walk(node)
            if node.is_rewritten_inside:
                self.edit(CLOSE, self.at, self.at, 0, 0)
            self.end = outer
        elif node.is_scaled or node.is_list:
            if node.is_list:
                self._scale_list(node, tag & 7 == _SIZED, begin)
            else:
                self.numbers[self._first + node.cell] = self._number(node)
            if self.keep_raw:
                self.edit(VARINT, begin, start, tag + _RAW_TAGS, 0)
            else:
                self.edit(CUT, begin, self.at, 0, 0)
        else:
            self._skip(tag, 0)
            if node.cell >= 0:
                self.kinds[self._first + node.cell] = _OTHER
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _scale_list(
        self, node: _Node, is_packed: cython.bint, begin: cython.Py_ssize_t
    ) -> cython.Py_ssize_t:
        """The scaled numbers are written in front, packed, which every reader takes."""
        outer: cython.Py_ssize_t = self._enter() if is_packed else self.end
        self.edit(OPEN, begin, begin, node.tag | _SIZED, 0)
        while self.at < self.end or not is_packed:
            cell = self.add_cell(self.position_of(node, node.length), self._number(node), True)
            self.edit(DOUBLE, begin, begin, cell, 0)
            node.length += 1
            if not is_packed:
                break
        self.end = outer
        return self.edit(CLOSE, begin, begin, 1, 0)

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _write(self, node: _Node, is_made: cython.bint) -> cython.Py_ssize_t:
        """Put a feature at the end of its message. One that is filled may need its message made."""
        if node.is_scaled:
            self.edit(FIELD, self.at, self.at, self._first + node.cell, node.tag | _EIGHT)
        elif (
            self._fills
            and node.is_rewritten_inside
            and not node.rivals
            and (is_made or node.met_in != self._record)
        ):
            self.edit(OPEN, self.at, self.at, node.tag | _SIZED, 0)
            for inner in node.inside:
                self._write(inner, True)
            self.edit(CLOSE, self.at, self.at, 1, 0)
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _meet_zero(self, node: _Node) -> cython.Py_ssize_t:
        if node.is_scaled:
            self.numbers[self._first + node.cell] = 0
        if node.is_read:
            self.keep(node, self._named(node, node.field.descriptor.default_value))
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _forget(self, node: _Node) -> cython.Py_ssize_t:
        """Of a oneof's fields, the last counts."""
        if node.met_in == self._record:
            node.met_in = -1
            if node.cell >= 0:
                self.numbers[self._first + node.cell] = NAN
            for inner in node.inside:
                cython.cast(_Node, inner).met_in = self._record
                self._forget(inner)
        return 0

    @cython.cfunc
    def _number(self, node: _Node) -> float:
        if node.is_real:
            return self.real(8 if node.wire == _EIGHT else 4)
        if node.wire == _SIZED:
            return float(self._value(node))
        bits: Bits = self._integer(node)
        if node.is_signed:
            return cython.cast(cython.longlong, bits)
        return bits

    @cython.cfunc
    @cython.exceptval(0xFFFFFFFFFFFFFFFE, check=True)
    def _integer(self, node: _Node) -> Bits:
        bits: Bits = 0
        at: cython.Py_ssize_t
        if node.wire == _VARINT:
            bits = self.varint()
        else:
            size: cython.Py_ssize_t = 8 if node.wire == _EIGHT else 4
            data: Bytes = self.take(size)
            for at in range(size):
                bits |= cython.cast(Bits, data[at]) << 8 * at
        if node.is_flag:
            return bits != 0
        if node.is_short:
            bits = cython.cast(cython.uint, bits)
        if node.is_zigzag:
            return (bits >> 1) ^ (0 - (bits & 1))
        if node.is_short and node.is_signed:
            return (bits ^ _SIGN) - _SIGN
        return bits

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _read(self, node: _Node) -> cython.Py_ssize_t:
        """Read a label or the time."""
        if node.field.descriptor.is_repeated:
            return self.keep(node, [])
        if node.message_name != TIMESTAMP:
            return self.keep(node, self._value(node))
        parts = self._parts(None)
        return self.keep_moment(node, parts.get(1, 0) * 1_000_000 + parts.get(2, 0) // 1000)

    @cython.cfunc
    def _value(self, node: _Node) -> Any:
        if node.wrapped is not None:
            default = node.wrapped.field.descriptor.default_value
            return self._parts(node.wrapped).get(1, default)
        if node.message_name == DECIMAL:
            parts = self._parts(None)
            digits = int.from_bytes(parts.get(0, b"")[:1000], signed=True)
            return float(f"{digits}e{-parts.get(3, 0)}")
        if node.message_name:
            return {}
        if node.is_real:
            return self._number(node)
        if node.wire == _SIZED:
            return self._named(node, self._bytes())
        bits: Bits = self._integer(node)
        if node.is_signed:
            return self._named(node, cython.cast(cython.longlong, bits))
        return bool(bits) if node.is_flag else bits

    @cython.cfunc
    def _named(self, node: _Node, value: Any) -> Any:
        own = node.field.descriptor
        if own.enum_type is not None and value in own.enum_type.values_by_number:
            return own.enum_type.values_by_number[value].name
        is_text = own.type == own.TYPE_STRING and isinstance(value, bytes)
        return value.decode(errors="backslashreplace") if is_text else value

    @cython.cfunc
    def _parts(self, only: _Node | None) -> dict[Any, Any]:
        """The integers and bytes of a small, well-known message by their numbers; or `only` one."""
        outer: cython.Py_ssize_t = self._enter()
        parts: dict[Any, Any] = {}
        while self.at < self.end:
            tag: cython.Py_ssize_t = self._tag()
            if only is not None and tag == only.tag | only.wire:
                parts[1] = self._value(only)
            elif only is None and tag & 7 == _VARINT:
                parts[tag >> 3] = cython.cast(cython.longlong, self.varint())
            elif only is None and tag == 8 | _SIZED:
                parts[0] = self._bytes()
            else:
                self._skip(tag, 0)
        self.end = outer
        return parts

    @cython.cfunc
    def _bytes(self) -> bytes:
        return self.take_bytes(cython.cast(cython.longlong, self.varint()))

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _enter(self) -> cython.Py_ssize_t:
        """Read a length, and make its end the cursor's. Return the end before."""
        size: cython.longlong = cython.cast(cython.longlong, self.varint())
        outer: cython.Py_ssize_t = self.end
        self.take(size)
        self.at, self.end = self.at - size, self.at
        return outer

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1, check=False)
    def _tag(self) -> cython.Py_ssize_t:
        tag: Bits = self.varint()
        if tag < 8 or tag >> 32:
            raise DataError("not valid Protobuf: a field has no valid number")
        return tag

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _skip(self, tag: cython.Py_ssize_t, depth: cython.Py_ssize_t) -> cython.Py_ssize_t:
        wire: cython.Py_ssize_t = tag & 7
        if wire == _VARINT:
            self.varint()
        elif wire == _SIZED:
            self.take(cython.cast(cython.longlong, self.varint()))
        elif wire in (_EIGHT, _FOUR):
            self.take(8 if wire == _EIGHT else 4)
        elif wire == _GROUP and depth < _MAX_GROUPS:
            inner: cython.Py_ssize_t = self._tag()
            while inner != tag - _GROUP + _GROUP_END:
                self._skip(inner, depth + 1)
                inner = self._tag()
        else:
            raise DataError("not valid Protobuf: a field has no valid wire type")
        return 0
