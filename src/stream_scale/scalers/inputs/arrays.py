"""NumPy arrays as batches."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_scale.errors import DataError
from stream_scale.scalers.core.columns import Columns, readable
from stream_scale.scalers.core.record_engine import RecordEngine
from stream_scale.scalers.core.slots import Slot
from stream_scale.scalers.core.values import to_floats
from stream_scale.scalers.inputs.heading import heading_of
from stream_scale.scalers.inputs.table import Labels, Table, output_type
from stream_scale.scalers.objects import reader_for
from stream_scale.scalers.selection import RAW_SUFFIX


class ArrayTable(Table):
    """A matrix with a row for each record, or a vector of one feature's values."""

    def __init__(self, engine: RecordEngine, given: Any, names: Sequence[Hashable] | None) -> None:
        self.engine, self.given = engine, given
        # Without `object`, NumPy would turn the numbers of a list into text if one cell is text.
        array = np.asarray(given, dtype=None if isinstance(given, np.ndarray) else object)
        if array.ndim not in (1, 2):
            raise DataError(f"a batch has 1 or 2 dimensions, not {array.ndim}")
        if array.dtype.kind not in "biufO":
            raise DataError(f"an array must hold real numbers, not values of type {array.dtype}")
        if array.dtype == object and any(map(reader_for, set(map(type, array.flat)))):
            raise DataError("a batch is an array or a frame; give records one at a time")
        self.is_vector = array.ndim == 1
        self.original = array[:, None] if self.is_vector else array
        self.rows, width = self.original.shape
        self.heading = heading = heading_of(engine, width, names)
        self.names, self.positions, self.slots = heading.names, heading.positions, heading.slots
        self.text_columns = False
        if array.dtype.kind in "biuf":
            self.matrix = readable(self.original)
        else:
            self.positions = list(self.positions)
            self.matrix = self._numbers_among_objects(heading.every)
            self.slots = [heading.every[position] for position in self.positions]
        self.masked = type(given) is not np.ndarray and isinstance(given, np.ma.MaskedArray)
        if self.masked:
            self.mask = np.ma.getmaskarray(given).reshape(self.matrix.shape)
            self.matrix = np.where(self.mask, np.nan, self.matrix)

    def _numbers_among_objects(self, slots: list[Slot]) -> NDArray[np.float64]:
        matrix = np.full(self.original.shape, np.nan)
        for position, slot in enumerate(slots):
            values = self.original[:, position].tolist()
            numbers = to_floats(values)
            if numbers is not None:
                matrix[:, position] = numbers
                continue
            if self.is_vector and any(isinstance(v, list | tuple | np.ndarray) for v in values):
                raise DataError("the rows of a batch must all have the same length")
            self.text_columns = True
            if position in self.positions:
                self.engine.refuse_column(slot, values)
                self.positions.remove(position)
        return matrix

    def column(self, place: int) -> NDArray[Any]:
        return self.matrix[:, self.positions[place]]

    def labels(self, name: Hashable) -> Labels:
        column = self.original[:, list(self.names).index(name)]
        if column.dtype == object:
            return Labels.of(column.tolist())
        values, codes = np.unique(column, return_inverse=True)
        return Labels(codes, values.tolist())

    def read(self, places: Sequence[int]) -> Columns:
        return Columns(self.rows, [(self.matrix, self._positions_of(places))])

    def prepare(self, scaled: Sequence[int], *, keep_raw: bool) -> None:
        dtype = output_type(self.original.dtype)
        self.scaled = self._positions_of(scaled)
        self.kept = self.scaled if keep_raw else []
        if keep_raw:
            raw_names = {f"{self.names[position]}{RAW_SUFFIX}" for position in self.kept}
            if taken := raw_names.intersection(self.names):
                raise DataError(f"keep_raw would overwrite the column {min(taken)!r}")
        if len(scaled) == len(self.names):
            self.output = np.empty_like(self.matrix, dtype)
        else:
            self.output = self.matrix.astype(dtype)

    def target(self, place: int) -> NDArray[Any]:
        return self.output[:, self.positions[place]]

    def write(self, places: Sequence[int]) -> Columns:
        return Columns(self.rows, [(self.output, self._positions_of(places))])

    def result(self) -> Any:
        output: Any = self.output
        if self.text_columns:
            output = self.original.astype(object)
            output[:, self.scaled] = self.output[:, self.scaled]
        if self.kept:
            output = np.hstack([output, self.matrix[:, self.kept].astype(output.dtype)])
        if self.masked:
            gaps = self.mask & np.isnan(self.output)
            output = np.ma.array(output, mask=np.hstack([gaps, self.mask[:, self.kept]]))
        return output[:, 0] if self.is_vector and not self.kept else output

    def _positions_of(self, places: Sequence[int]) -> list[int]:
        positions = self.positions
        return positions if len(places) == len(positions) else [positions[p] for p in places]
