"""Estimators that pick features by name, and give the matrix that their snapshot will serve."""

import os
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from stream_scale import scalers
from stream_scale.errors import ConfigError, DataError
from stream_scale.scalers.fills import Fill
from stream_scale.scalers.spelling import fold
from stream_scale.scalers.transforming import Transforming
from stream_scale.sklearn.adapters import Adapter, Learning
from stream_scale.sklearn.inputs import as_rows, column_names, is_frame
from stream_scale.snapshot import Snapshot


class Ordered(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The output has the columns of the scaler's `order`. A gap that has no fill stays NaN."""

    def _scaler(self) -> Transforming:
        raise NotImplementedError

    def transform(self, X: Any) -> NDArray[np.float64]:
        """Return the features of `X`, scaled."""
        scaler = self._scaler()
        batch, columns = self._batch_for(scaler, X, reset=False)
        return scaler.matrix(batch, columns=columns, gaps="nan")

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Return the names of the output's columns."""
        order, given = self._scaler().order, {}
        if hasattr(self, "n_features_in_"):
            given = dict(
                enumerate(OneToOneFeatureMixin.get_feature_names_out(self, input_features))
            )
        return np.array([given.get(name, str(name)) for name in order], dtype=object)

    def _batch_for(self, scaler: Transforming, X: Any, *, reset: bool) -> tuple[Any, Any]:
        """A frame goes to the scaler as it is, with its keys, lists and text.

        After a fit without names, its columns count by position, as they do for any estimator.
        """
        batch = X if is_frame(X) else as_rows(X, self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", None)
        if is_frame(X) and names is None and set(map(type, column_names(X))) == {str}:
            batch = as_rows(X, self)
        return batch, None if is_frame(X) or names is None else names.tolist()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class ColumnScaler(Ordered, Learning):
    """`stream_scale.ColumnScaler` as an estimator. After a fit, `scaler_` is that scaler.

    The values of `columns` are stream_scale's scalers, or the estimators of this package.

    >>> ColumnScaler({1: scalers.MaxAbsScaler()}, fill=1).fit_transform([[7, 4], [8, None]])
    array([[1.  ],
           [0.25]])
    """

    def __init__(self, columns: Mapping[Any, Any], *, fill: Fill = None) -> None:
        self.columns, self.fill = columns, fill

    def fit(self, X: Any, y: Any = None, *, t: Any = None) -> Self:
        """Learn `X` anew, and refuse a name that finds nothing, whose column would be all NaN."""
        super().fit(X, t=t)
        scaler = self.__dict__.pop("scaler_")
        scaler.freeze()
        self.scaler_ = scaler
        return self

    def unlearned(self) -> scalers.ColumnScaler:
        columns = self.columns
        if isinstance(columns, Mapping):
            columns = {
                k: v.unlearned() if isinstance(v, Adapter) else v for k, v in columns.items()
            }
        return scalers.ColumnScaler(columns, fill=self.fill)

    def _scaler(self) -> Transforming:
        check_is_fitted(self, "scaler_")
        return self.scaler_


class Frozen(Ordered):
    """A snapshot, its file or a frozen scaler as a step of a pipeline. It never learns.

    An array's columns are the features 0, 1, 2..., or if those have names, the snapshot's `order`.
    """

    def __init__(self, snapshot: Snapshot | scalers.FrozenScaler | str | os.PathLike[str]) -> None:
        self.snapshot = snapshot

    def fit(self, X: Any, y: Any = None) -> Self:
        """Read the snapshot, so that the pipeline no longer needs its file."""
        self.__dict__.pop("scaler_", None)
        scaler = self._scaler()
        self._batch_for(scaler, X, reset=True)
        self.scaler_ = scaler
        return self

    def _scaler(self) -> Transforming:
        given = getattr(self, "scaler_", self.snapshot)
        if isinstance(given, str | os.PathLike):
            given = Snapshot.load(given)
        if not isinstance(given, Snapshot | scalers.FrozenScaler):
            raise ConfigError(
                f"Frozen takes a snapshot, its path or a frozen scaler, not {given!r}"
            )
        return given.freeze() if isinstance(given, Snapshot) else given

    def _batch_for(self, scaler: Transforming, X: Any, *, reset: bool) -> tuple[Any, Any]:
        if is_frame(X):
            if reset:
                validate_data(self, X, skip_check_array=True)
            require_columns(column_names(X), scaler)
            return X, None
        batch, columns = super()._batch_for(scaler, X, reset=reset)
        is_named = all(isinstance(name, str) for name in scaler.order)
        columns = columns or (scaler.order if is_named else list(range(batch.shape[1])))
        require_columns(columns, scaler)
        return batch, columns

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


def require_columns(names: list[Any], scaler: Transforming) -> None:
    """A feature with no column and no fill would be all NaN, and a tree would take that."""
    selection = scaler.selection
    given = {feature for name in names for feature in (name, *selection.respelt(name))}
    holders = tuple(
        fold(name) for name in names if selection.points_into(name) or selection.spreads(name)
    )
    for feature in scaler.order:
        is_inside = isinstance(feature, str) and fold(feature).startswith(holders)
        if not (feature in given or is_inside or feature in scaler.filled):
            raise DataError(f"X has no column for feature {feature!r}")
