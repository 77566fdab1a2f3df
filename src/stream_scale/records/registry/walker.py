# cython: boundscheck=False
"""What the walks over binary messages share: a cursor that checks bounds, and what they find."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.string import memcpy

from stream_scale.errors import DataError
from stream_scale.records.batch import NUMBER, OTHER
from stream_scale.scalers.inputs.matrix import Labels

if not cython.compiled:
    from stream_scale.records.c_types import (
        Bits,
        Bytes,
        ByteView,
        FloatView,
        IndexView,
        ReadOnlyView,
        Single,
    )

_NUMBER = cython.declare(cython.char, NUMBER)
_OTHER = cython.declare(cython.char, OTHER)
_NO_MOMENT = np.iinfo(np.int64).min
_LONGEST_LIST = 1_000_000


class Role:
    """What a marked field is to a selection. One that `is_read` is a label or the time."""

    def __init__(self, field: Any, selection: Any) -> None:
        name = self.name = field.name
        self.is_scaled, self.is_list, self.column = field.is_scaled, field.is_list, -1
        self.label = selection.label_for(name) if name else None
        self.is_time = bool(name) and selection.is_time(name)
        self.is_read = self.label is not None or self.is_time
        self.is_exact = name in (self.label, selection.time_field)
        self.positions: list[int] = []


class Walker:
    """Finds the cells in messages of one schema. A format overrides `walk_record`."""

    cell_columns: cython.p_Py_ssize_t
    numbers: cython.p_double
    kinds: cython.p_char
    edits: cython.p_Py_ssize_t
    message: Bytes
    times: list[Any]
    moment_array: Any
    arrays: Any
    edit_array: Any

    def __init__(self, format_name: str, selection: Any) -> None:
        self.format_name, self.keep_raw = format_name, selection.keep_raw
        self.names: list[str] = []
        self.columns: dict[str, int] = {}
        self.cells = self.edit_count = self.row = self.at = self.end = 0

    def find(self, batch: Any) -> tuple[Any, Any]:
        """Fill in a `CellBatch`. Return the edits that scale it, and where each message's begin."""
        values = batch.messages.values
        data: ReadOnlyView = values.data if len(values.data) else np.zeros(1, np.uint8)
        firsts: IndexView = values.starts
        sizes: IndexView = values.sizes
        starts: IndexView = batch.starts
        all_edit_starts = np.zeros(len(batch) + 1, np.intp)
        edit_starts: IndexView = all_edit_starts
        self.rows, self.cells, self.edit_count = len(batch), 0, 0
        self.cell_room = self.edit_room = (self.rows * len(self.names)) // 2 + 8
        self.arrays, self.edit_array = [[], [], []], np.empty((0, 5))
        self.grow_cells()
        self.grow_edits()
        self.labels: dict[str, Any] = {}
        self.times, self.moment_array = [], None
        for self.row in range(self.rows):  # noqa: B020
            if sizes[self.row] >= 0:
                self.message = cython.address(data[firsts[self.row]])
                self.at, self.end = 0, sizes[self.row]
                try:
                    self.walk_record()
                except DataError as error:
                    self.cells, self.edit_count = starts[self.row], edit_starts[self.row]
                    batch.refuse(self.row, str(error))
            starts[self.row + 1], edit_starts[self.row + 1] = self.cells, self.edit_count
        batch.names = list(self.names)
        batch.hold(*[array[: self.cells] for array in self.arrays])
        batch.labels = {n: Labels(codes, held) for n, (codes, held, _) in self.labels.items()}
        batch.time_cells = self._time_cells()
        return self.edit_array[: self.edit_count], all_edit_starts

    def _time_cells(self) -> Any:
        if self.moment_array is None:
            return self.times or None
        import pyarrow as pa

        ticks = self.moment_array
        moments = pa.array(ticks, pa.timestamp("us", "UTC"), mask=ticks == _NO_MOMENT)
        if not self.times:
            return moments
        return [a or b for a, b in zip(moments.to_pylist(), self.times, strict=True)]

    def walk_record(self) -> cython.Py_ssize_t:
        raise NotImplementedError

    def column_of(self, name: str) -> cython.Py_ssize_t:
        if name not in self.columns:
            self.columns[name] = len(self.names)
            self.names.append(name)
        return self.columns[name]

    def position_of(self, role: Role, position: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """The column of a position in a list. Positions are asked for in order."""
        if position == len(role.positions):
            if position == _LONGEST_LIST:
                raise DataError(f"the list {role.name!r} has over {_LONGEST_LIST:,} numbers")
            role.positions.append(self.column_of(f"{role.name}[{position}]"))
        return role.positions[position]

    def add_cell(
        self, column: cython.Py_ssize_t, number: float, is_number: cython.bint
    ) -> cython.Py_ssize_t:
        if self.cells == self.cell_room:
            self.grow_cells()
        self.cell_columns[self.cells], self.numbers[self.cells] = column, number
        self.kinds[self.cells] = _NUMBER if is_number else _OTHER
        self.cells += 1
        return self.cells - 1

    def edit(
        self,
        kind: cython.Py_ssize_t,
        begin: cython.Py_ssize_t,
        end: cython.Py_ssize_t,
        first: cython.Py_ssize_t,
        second: cython.Py_ssize_t,
    ) -> cython.Py_ssize_t:
        if self.edit_count == self.edit_room:
            self.grow_edits()
        edit: cython.p_Py_ssize_t = self.edits + 5 * self.edit_count
        edit[0], edit[1], edit[2], edit[3], edit[4] = kind, begin, end, first, second
        self.edit_count += 1
        return 0

    def keep(self, role: Role, value: Any) -> cython.Py_ssize_t:
        """Take a label or a time. A respelt field counts only where the exact one has no value."""
        if value is None:
            return 0
        if role.is_time:
            self.times = self.times or [None] * self.rows
            if role.is_exact or self.times[self.row] is None:
                self.times[self.row] = value
        if role.label is not None:
            if role.label not in self.labels:
                self.labels[role.label] = np.zeros(self.rows, np.intp), [None], {}
            codes, held, known = self.labels[role.label]
            key = value if type(value) is str or type(value) is int else repr([value]).encode()
            if key not in known:
                known[key] = len(held)
                held.append(value)
            if role.is_exact or not codes[self.row]:
                codes[self.row] = known[key]
        return 0

    def keep_moment(self, role: Role, microseconds: Any) -> cython.Py_ssize_t:
        """As `keep`, for a field whose type says that it is a time."""
        microseconds = min(max(microseconds, -(2**62)), 2**62)
        if role.label is None:
            if self.moment_array is None:
                self.moment_array = np.full(self.rows, _NO_MOMENT)
            if role.is_exact or self.moment_array[self.row] == _NO_MOMENT:
                self.moment_array[self.row] = microseconds
            return 0
        try:
            moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=microseconds)
        except OverflowError:
            raise DataError(f"the time in {role.name!r} lies outside the years 1 to 9999") from None
        return self.keep(role, moment)

    def take(self, size: cython.longlong) -> Bytes:
        if not 0 <= size <= self.end - self.at:
            raise DataError(f"not valid {self.format_name}: the record is cut short")
        self.at += size
        return self.message + self.at - size

    def take_bytes(self, size: cython.longlong) -> bytes:
        data: Bytes = self.take(size)
        return bytes(data[:size])

    def varint(self) -> Bits:
        bits: Bits = 0
        shift: cython.Py_ssize_t
        for shift in range(0, 70, 7):
            if self.at >= self.end:
                self.take(1)
            byte: Bits = self.message[self.at]
            self.at += 1
            bits |= (byte & 0x7F) << shift
            if byte < 0x80:
                return bits
        raise DataError(f"not valid {self.format_name}: an integer is too long")

    def real(self, size: cython.Py_ssize_t) -> float:
        """Both formats are little-endian, as is every machine that we build for."""
        data: Bytes = self.take(size)
        wide: float = 0
        narrow: Single = 0
        if size == 8:
            memcpy(cython.address(wide), data, 8)
            return wide
        memcpy(cython.address(narrow), data, 4)
        return narrow

    def grow_cells(self) -> cython.Py_ssize_t:
        self.cell_room *= 2
        grown: list[Any] = [
            np.empty(self.cell_room, kind) for kind in (np.intp, np.float64, np.uint8)
        ]
        for old, new in zip(self.arrays, grown, strict=True):
            new[: self.cells] = old[: self.cells]
        self.arrays = grown
        columns: IndexView = grown[0]
        numbers: FloatView = grown[1]
        kinds: ByteView = grown[2]
        self.cell_columns, self.numbers = cython.address(columns[0]), cython.address(numbers[0])
        self.kinds = cython.cast(cython.p_char, cython.address(kinds[0]))
        return 0

    def grow_edits(self) -> cython.Py_ssize_t:
        self.edit_room *= 2
        grown = np.empty((self.edit_room, 5), np.intp)
        grown[: self.edit_count] = self.edit_array[: self.edit_count]
        self.edit_array = grown
        table: IndexView = grown.reshape(-1)
        self.edits = cython.address(table[0])
        return 0
