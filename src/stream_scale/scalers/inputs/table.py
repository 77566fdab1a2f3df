"""A batch, as the scalers see it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stream_scale.scalers.core.columns import Columns
from stream_scale.scalers.core.record_engine import RecordEngine
from stream_scale.scalers.core.respellings import refuse_ambiguous
from stream_scale.scalers.core.slots import Slot
from stream_scale.scalers.inputs.heading import Heading


class Labels(NamedTuple):
    """A field that names things, such as a group's key. Row `i` holds `values[codes[i]]`.

    The values stand as the format gave them: text, numbers, dates, or None where there is none.
    Two of them may spell one key.
    """

    codes: NDArray[np.intp]
    values: list[Any]

    @classmethod
    def of(cls, values: list[Any]) -> Self:
        return cls(np.arange(len(values)), values)


class Table(ABC):
    """The numeric features of a batch, each at a *place*, and the output that is made from them."""

    engine: RecordEngine
    rows: int
    heading: Heading
    slots: list[Slot]
    names: Sequence[Any]  # Of every column, as they are written.
    has_lists = False  # Whether a column holds lists of features, even if they are all empty.
    is_decoded = False  # Whether a job has read it already, into a `Matrix`.
    apart: Sequence[Any] = ()  # Columns that turned out to respell nothing.

    @abstractmethod
    def column(self, place: int) -> NDArray[Any]:
        """Return a feature's values."""

    @abstractmethod
    def labels(self, name: Hashable) -> Labels:
        """Return the values of the column with this written name."""

    @abstractmethod
    def prepare(self, scaled: Sequence[int], *, keep_raw: bool) -> None:
        """Make the output. The features at the places in `scaled` must then all be written."""

    @abstractmethod
    def target(self, place: int) -> NDArray[Any]:
        """Return where a feature's scaled values go."""

    @abstractmethod
    def result(self) -> Any:
        """Return the output, of the same kind as the input."""

    def read(self, places: Sequence[int]) -> Columns:
        return Columns(self.rows, [(self.column(place), (0,)) for place in places])

    def write(self, places: Sequence[int]) -> Columns:
        return Columns(self.rows, [(self.target(place), (0,)) for place in places])

    def add_gaps(self, features: Sequence[Any]) -> None:  # noqa: B027
        """Get a column of nulls for each of these that it lacks, if its kind can grow."""

    def mapped(self) -> Sequence[int]:
        """Return the places of the features that are scaled one by one, and not as rows."""
        if not self.engine.row_rules:
            return range(len(self.slots))
        return [place for place, slot in enumerate(self.slots) if not slot.rule.norm]

    def pick(self, places: Sequence[int]) -> list[Slot]:
        slots = self.slots
        return slots if len(places) == len(slots) else [slots[place] for place in places]

    def grouping(self) -> Labels | None:
        """Return the rows' groups, if the scaler has any, with contiguous codes of 64 bits.

        Each key is there once and has a row. The key None is for rows that have no group.
        """
        if not self.engine.by:
            return None
        codes, keys = self.keys(self.engine.by[0])
        keys = [(key,) for key in keys] if len(self.engine.by) > 1 else keys
        for name in self.engine.by[1:]:
            more, parts = self.keys(name)
            pairs, codes = np.unique(codes * len(parts) + more, return_inverse=True)
            keys = [
                (*keys[pair // len(parts)], parts[pair % len(parts)]) for pair in pairs.tolist()
            ]
        used = np.flatnonzero(np.bincount(codes, minlength=len(keys)))
        places: dict[Any, int] = {}
        renumbered = np.zeros(len(keys), np.int64)
        whole = [None if type(key) is tuple and None in key else key for key in keys]
        renumbered[used] = [places.setdefault(whole[code], len(places)) for code in used.tolist()]
        return Labels(renumbered[codes], list(places))

    def keys(self, label: Hashable) -> Labels:
        """Return each row's value of a label as a key, from its exact name or else a respelling."""
        places: dict[Any, int] = {None: 0}

        def codes_in(name: Hashable) -> NDArray[np.intp]:
            codes, values = self.labels(name)
            return self.engine.keys.encode(values, places)[codes]

        exact = codes_in(label) if label in self.label_names else np.zeros(self.rows, np.intp)
        found, source = exact, None
        for name in [] if exact.all() else self.label_names:
            if name != label and self.engine.slots.selection.label_for(name) == label:
                codes = np.where(exact == 0, codes_in(name), 0)
                if ((codes != found) & (codes != 0) & (found != 0)).any():
                    refuse_ambiguous(name, (label,), source)
                found, source = np.maximum(found, codes), name
        return Labels(found, list(places))

    @property
    def label_names(self) -> Sequence[Any]:
        return self.names


def output_type(dtype: np.dtype[Any]) -> type[np.floating[Any]]:
    return np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64
