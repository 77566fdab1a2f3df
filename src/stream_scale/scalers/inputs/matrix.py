"""A batch whose numbers and labels have been read already, as a job's decoder gives it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_scale.scalers.core.record_engine import RecordEngine
from stream_scale.scalers.inputs.arrays import ArrayTable
from stream_scale.scalers.inputs.table import Labels

__all__ = ["Labels", "Matrix", "MatrixTable"]


@dataclass(frozen=True)
class Matrix:
    """A row for each record and a column for each of `names`, with NaN where a value is missing.

    Scaling one gives an array of the same shape, even under `keep_raw`.
    """

    names: list[str]
    values: NDArray[np.float64]
    labels: Mapping[str, Labels]


class MatrixTable(ArrayTable):
    is_decoded = True

    def __init__(self, engine: RecordEngine, matrix: Matrix) -> None:
        super().__init__(engine, matrix.values, matrix.names)
        self._labels = matrix.labels

    def labels(self, name: Any) -> Labels:
        return self._labels[name]

    @property
    def label_names(self) -> Sequence[Hashable]:
        return list(self._labels)

    def result(self) -> Any:
        return self.output
