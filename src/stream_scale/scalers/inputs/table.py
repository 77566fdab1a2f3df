"""A batch, as the scalers see it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_scale.errors import DataError
from stream_scale.scalers.core.banks import Engine
from stream_scale.scalers.core.columns import Columns
from stream_scale.scalers.core.row_groups import Grouping
from stream_scale.scalers.core.slots import Slot


class Table(ABC):
    """The numeric features of a batch, each at a *place*, and the output that is made from them."""

    engine: Engine
    rows: int
    slots: list[Slot]

    @abstractmethod
    def column(self, place: int) -> NDArray[Any]:
        """Return a feature's values."""

    @abstractmethod
    def field(self, name: Hashable) -> list[Any] | None:
        """Return the values of any column, or None if there is none of that name."""

    @abstractmethod
    def read(self, places: Sequence[int]) -> Columns: ...

    @abstractmethod
    def prepare(self, scaled: Sequence[int], *, keep_raw: bool) -> None:
        """Make the output. The features at the places in `scaled` must then all be written."""

    @abstractmethod
    def write(self, places: Sequence[int]) -> Columns: ...

    @abstractmethod
    def result(self) -> Any:
        """Return the output, of the same kind as the input."""

    def mapped(self) -> list[int]:
        """Return the places of the features that are scaled one by one, and not as rows."""
        return [place for place, slot in enumerate(self.slots) if not slot.rule.norm]

    def pick(self, places: Sequence[int]) -> list[Slot]:
        slots = self.slots
        return slots if len(places) == len(slots) else [slots[place] for place in places]

    def grouping(self) -> Grouping | None:
        """Return each row's group, or None if the scaler has no groups."""
        if not self.engine.by:
            return None
        return Grouping([self.field(name) or [None] * self.rows for name in self.engine.by])


def output_type(dtype: np.dtype[Any]) -> type[np.floating[Any]]:
    return np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64


def column_names(engine: Engine, width: int, given: Sequence[Hashable] | None) -> Sequence[Any]:
    """Return the names of a matrix's columns. Positions are never matched to names by guessing."""
    if given is not None:
        if len(given) != width or len(set(given)) != width:
            raise DataError(f"columns= must have {width} different names, one for each column")
        return given
    names = range(width)
    selection = engine.slots.selection
    expected = engine.slots.names or [name for name in selection.patterns if name != "*"]
    for name in (*selection.by, *expected):
        if type(name) is not int:
            raise DataError(
                f"the scaler knows its features by name, such as {name!r}, and an array has no "
                "names; pass columns=[...] or a frame"
            )
        if name >= width:
            raise DataError(f"the array has {width} columns, but the scaler needs column {name}")
    return names


def check_raw_names(slots: Sequence[Slot], names: Sequence[Hashable]) -> None:
    taken = set(names)
    for slot in slots:
        if f"{slot.name}_raw" in taken:
            raise DataError(f"keep_raw would overwrite the column '{slot.name}_raw'")
