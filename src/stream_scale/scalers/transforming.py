"""What learning and frozen scalers share: they describe their features, and scale."""

from __future__ import annotations

import copyreg
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from river.base import Transformer

from stream_scale.errors import ConfigError
from stream_scale.scalers import inputs, storage
from stream_scale.scalers.core import bank_state
from stream_scale.scalers.core import record_engine as by_record
from stream_scale.scalers.core.gaps import without_gaps
from stream_scale.scalers.core.record_engine import Holder
from stream_scale.scalers.inputs.heading import heading_of
from stream_scale.scalers.layout import places_of
from stream_scale.scalers.parameters import choice
from stream_scale.scalers.registry import class_behind
from stream_scale.scalers.selection import Selection
from stream_scale.scalers.tally import Tally

Batch = TypeVar("Batch")
NO_TURN = nullcontext()
# What a snapshot cannot carry, if a subclass has its own.
BEHAVIOUR = (
    *("learn_one", "learn_many", "learn_rows", "transform_one", "transform_many"),
    *("inverse_transform_one", "inverse_transform_many", "vector", "matrix", "_rule", "_select"),
)


class Described(Holder):
    """Something that knows features."""

    @property
    def selection(self) -> Selection:
        """The plan of which fields are features."""
        plan: Selection = self._engine.slots.selection
        return plan

    @property
    def features(self) -> list[Any]:
        """The names of the known features."""
        with self._engine.turn:
            return storage.features_of(self._engine)

    @property
    def records(self) -> int:
        """How many records were learned."""
        return self._engine.overall.records

    @property
    def tally(self) -> Tally:
        """What was not learned as usual, since this object was made or restored."""
        engine, clock = self._engine, self._engine.overall
        return Tally(clock.late, clock.future, engine.evictions, engine.refusals)

    def describe(self) -> dict[Any, dict[str, Any]]:
        """Return each feature's counts and fitted values."""
        with self._engine.turn:
            return bank_state.describe_bank(self._engine, self._engine.overall)

    def holds_numbers(self, name: Hashable) -> bool:
        """Whether a field, in any spelling, is a feature named exactly or with a value."""
        has_values = self._engine.has_values
        if has_values(name) or self.selection.holds_numbers(name):
            return True
        return any(map(has_values, self.selection.respelt(name)))

    def saved_banks(self, *, mappings: bool) -> Iterator[dict[str, Any]]:
        """Yield the state as JSON values: that of all records, then each group's."""
        for key in (None, *self._engine.groups):
            yield storage.save_bank(self._engine, key, mappings=mappings)

    def _check_behaviour(self) -> None:
        kind = class_behind(type(self))
        for name in BEHAVIOUR:
            if name in vars(self) or getattr(type(self), name, None) != getattr(kind, name, None):
                raise ConfigError(
                    f"{type(self).__name__} has its own {name}, which would be lost: only a plain "
                    f"{kind.__name__} can be frozen, saved or put in another scaler; "
                    "do the extra work in a step before or after it"
                )

    def __reduce__(self) -> tuple[Any, ...]:
        return copyreg.__newobj__, (type(self),), self.__getstate__()  # type: ignore[attr-defined]

    def _repr_html_(self) -> str:
        from stream_scale.scalers.display import html_table  # `html` is slow to import.

        return html_table(repr(self), self.describe())


class Transforming(Described, Transformer):
    """Something that scales: a learning scaler or a frozen one."""

    transform_one = by_record.transform_one
    inverse_transform_one = by_record.inverse_transform_one

    def transform_many(self, X: Batch, *, columns: Sequence[Hashable] | None = None) -> Batch:
        """Scale an array, frame, sparse matrix or list of records into one of the same kind.

        An array's columns are the features 0, 1, 2..., unless `columns` names them.
        """
        scaled: Batch = self._map_batch(X, columns, inverse=False)
        return scaled

    def inverse_transform_many(
        self, X: Batch, *, columns: Sequence[Hashable] | None = None
    ) -> Batch:
        """Undo `transform_many`."""
        restored: Batch = self._map_batch(X, columns, inverse=True)
        return restored

    @property
    def order(self) -> list[Any]:
        """A model's inputs: by name or glob as given, and within a glob as the fields came."""
        return list(self._places())

    @property
    def filled(self) -> tuple[Any, ...]:
        """The features that an output has even where the input lacks them."""
        with self._turn():
            return tuple(self._engine.filled())

    def vector(self, x: Mapping[Any, Any]) -> NDArray[np.float64]:
        """Return a record's scaled features in `order`. A gap with no fill raises DataError."""
        with self._turn():
            places = self._places()
            vector: NDArray[np.float64] = without_gaps(self._engine.vector(x, places), places)
        return vector

    def matrix(
        self,
        X: Any,
        *,
        columns: Sequence[Hashable] | None = None,
        gaps: Literal["raise", "nan"] = "raise",
    ) -> NDArray[np.float64]:
        """Return a `vector` for each row. With `gaps="nan"`, a gap with no fill is NaN."""
        choice("gaps", gaps, "raise", "nan")
        with self._turn():
            places = self._places()
            if inputs.is_records(self._engine, X):
                vectors = [self._engine.vector(x, places) for x in X]
                rows = np.array(vectors).reshape(len(X), len(places))
            else:
                rows = inputs.matrix(self._engine, X, columns, list(places))
        return rows if gaps == "nan" else without_gaps(rows, places)

    def has_rivals(self, names: Sequence[Hashable]) -> bool:
        """Whether it depends on the row which features these fields stand for."""
        with self._turn():
            return any(slot.meant for slot in heading_of(self._engine, len(names), names).slots)

    def _places(self) -> dict[Any, int]:
        with self._turn():
            return places_of(storage.order_of(self._engine), self.selection)

    def _turn(self) -> Any:
        return NO_TURN if self._engine.frozen else self._engine.turn

    def rows_without_group(self, X: Any, *, columns: Sequence[Hashable] | None = None) -> int:
        """Count the rows of a batch that have a key, but no group for it."""
        with self._turn():
            return inputs.rows_without_group(self._engine, X, columns) if self._engine.by else 0

    def _map_batch(self, X: Any, columns: Sequence[Hashable] | None, *, inverse: bool) -> Any:
        with self._turn():
            if columns is None and inputs.is_records(self._engine, X):
                one = by_record.inverse_transform_one if inverse else by_record.transform_one
                return [one(self, record) for record in X]
            return inputs.transform(self._engine, X, columns, inverse=inverse)
