"""Raw feature values, as monitors and metrics take them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class FeatureBatch:
    """The unscaled features of some records. Batches of one stream may differ in their names.

    `values` has a row for each record and a column for each name, with NaN where a value is
    missing. `times` are seconds since the epoch, if known. `positions` gives each row's index
    among the messages that it was read with.
    """

    names: list[str]
    values: NDArray[np.float64]
    times: NDArray[np.float64] | None
    positions: NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Cells:
    """The same without a matrix: each of `numbers` has its name's index in `columns`."""

    records: int
    names: list[str]
    columns: NDArray[np.intp]
    numbers: NDArray[np.float64]
