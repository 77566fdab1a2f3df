"""What an estimator is given, read as the scalers read it."""

from collections.abc import Hashable, Sequence
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from stream_scale.errors import DataError
from stream_scale.scalers.core.values import to_floats


def is_frame(X: Any) -> bool:
    return isinstance(nw.from_native(X, pass_through=True, eager_only=True), nw.DataFrame)


def column_names(frame: Any) -> list[Any]:
    return list(nw.from_native(frame, eager_only=True).columns)


def float32_names(X: Any, names: Sequence[Hashable]) -> set[Hashable]:
    """`names` are those of an array's columns."""
    if is_frame(X):
        schema = nw.from_native(X, eager_only=True).schema
        return {name for name, dtype in schema.items() if dtype == nw.Float32}
    return set(names) if getattr(X, "dtype", None) == np.float32 else set()


def as_rows(X: Any, estimator: Any, *, takes_sparse: bool = False) -> Any:
    """Return a matrix of floats, or refuse as scikit-learn's own estimators do."""
    return check_array(
        with_gaps_as_nan(X),
        accept_sparse=takes_sparse and ("csr", "csc"),
        dtype=(np.float64, np.float32),
        ensure_all_finite=False,
        estimator=estimator,
    )


def with_gaps_as_nan(X: Any) -> Any:
    """Prepare `X` for scikit-learn's checks, which take masked cells and NaT for numbers."""
    if sparse.issparse(X):
        return X
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        if all(dtype.is_numeric() or dtype.is_boolean() for dtype in frame.schema.values()):
            return X
        columns: dict[Any, list[Any]] = {
            column.name: column.to_list() for column in frame.iter_columns()
        }
    else:
        cells = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
        if cells.dtype.kind in "mM":
            raise DataError(f"an array must hold real numbers, not values of type {cells.dtype}")
        if isinstance(X, np.ma.MaskedArray) and cells.dtype.kind in "biufO":
            cells = np.where(np.ma.getmaskarray(X), np.nan, cells)
        if cells.ndim != 2 or cells.dtype.kind not in "OSU" or not cells.size:
            return cells
        columns = dict(enumerate(cells.T.tolist()))
    numbers = [to_floats(values) for values in columns.values()]
    for name, floats in zip(columns, numbers, strict=True):
        if floats is None:
            raise NotNumbersError(
                f"feature {name!r} holds other values than numbers: "
                "an argument must be neither a string nor a time, but a number"
            )
    return np.array(numbers).T


class NotNumbersError(DataError, TypeError):
    """scikit-learn's checks look for a TypeError, and for some words of its message."""
