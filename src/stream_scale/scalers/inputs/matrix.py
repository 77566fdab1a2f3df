"""A batch whose numbers and labels have been read already, as a job's decoder gives it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_scale.scalers.core.banks import Engine
from stream_scale.scalers.inputs.arrays import ArrayTable


class Labels(NamedTuple):
    """A field that names things, such as a group's key. Row `i` holds `values[codes[i]]`.

    The values stand as the format gave them: text, numbers, dates, or None where there is none.
    Two of them may spell one key.
    """

    codes: NDArray[np.intp]
    values: list[Any]


@dataclass(frozen=True)
class Matrix:
    """A row for each record and a column for each of `names`, with NaN where a value is missing.

    Scaling one gives an array of the same shape, even under `keep_raw`.
    """

    names: list[str]
    values: NDArray[np.float64]
    labels: Mapping[str, Labels]


class MatrixTable(ArrayTable):
    def __init__(self, engine: Engine, matrix: Matrix) -> None:
        super().__init__(engine, matrix.values, matrix.names)
        self._labels = matrix.labels

    def field(self, name: Hashable) -> list[Any] | None:
        if (labels := self._labels.get(str(name))) is None:
            return None
        return [labels.values[code] for code in labels.codes.tolist()]

    def result(self) -> Any:
        return self.output
