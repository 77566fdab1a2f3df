"""Estimators that hand their work to a scaler.

They are classes of their own because scikit-learn wants parameters stored unchecked and state made
in `fit`, while River wants an object that is ready once it is built.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from stream_scale import scalers
from stream_scale.errors import counted
from stream_scale.scalers.single import WindowSize
from stream_scale.sklearn.inputs import as_rows


class Learning(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """After a fit, `scaler_` is the stream_scale scaler: describe, merge, freeze or save that."""

    scaler_: scalers.Scaler

    def fit(self, X: Any, y: Any = None, *, t: Any = None) -> Self:
        """Forget what was learned, and learn `X`. A window by time needs the rows' times, `t`."""
        self.__dict__.pop("scaler_", None)
        return self.partial_fit(X, t=t)

    def partial_fit(self, X: Any, y: Any = None, *, t: Any = None) -> Self:
        """Learn `X` as well."""
        is_first = not self.__sklearn_is_fitted__()
        scaler = self.unlearned() if is_first else self.scaler_
        batch, columns = self._batch_for(scaler, X, reset=is_first)
        scaler.learn_many(batch, t, columns=columns)
        self.scaler_ = scaler
        return self

    def unlearned(self) -> scalers.Scaler:
        """Return a new scaler with these parameters."""
        raise NotImplementedError

    def _batch_for(self, scaler: scalers.Scaler, X: Any, *, reset: bool) -> tuple[Any, Any]:
        """Return `X` as the scaler takes it, and the `columns` that go with that."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scaler_")


class Adapter(OneToOneFeatureMixin, Learning):  # type: ignore[misc]
    """Scales every column by a scaler of `_kind`, with the same parameters."""

    _kind: ClassVar[type[scalers.Scaler]]

    def transform(self, X: Any) -> Any:
        """Return `X` scaled."""
        check_is_fitted(self)
        rows, columns = self._batch_for(self.scaler_, X, reset=False)
        return self.scaler_.transform_many(rows, columns=columns)

    def inverse_transform(self, X: Any) -> Any:
        """Undo `transform`. That gives arrays by default, so names are checked only where known."""
        check_is_fitted(self)
        if hasattr(X, "columns") and self._columns():
            validate_data(self, X, reset=False, skip_check_array=True)
        rows = self._rows(X)
        if rows.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {counted(rows.shape[1], 'feature')}, not {self.n_features_in_}"
            )
        return self.scaler_.inverse_transform_many(rows, columns=self._columns())

    def unlearned(self) -> scalers.Scaler:
        return self._kind(**self.get_params())

    def _batch_for(self, scaler: scalers.Scaler, X: Any, *, reset: bool) -> tuple[Any, Any]:
        rows = self._rows(X)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return rows, self._columns()

    def _columns(self) -> list[str] | None:
        return self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None

    def _rows(self, X: Any) -> Any:
        return as_rows(X, self, takes_sparse=self._takes_sparse())

    def _takes_sparse(self) -> bool:
        return False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.sparse = True, self._takes_sparse()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class StandardScaler(Adapter):
    """`stream_scale.StandardScaler` as an estimator.

    >>> StandardScaler().partial_fit([[2]]).partial_fit([[4]]).transform([[5]])
    array([[2.]])
    """

    _kind = scalers.StandardScaler
    with_mean: bool = True
    with_std: bool = True
    clip: float | None = None
    winsorize: tuple[float, float] | None = None
    half_life: float | None = None
    window_size: WindowSize = None

    def _takes_sparse(self) -> bool:
        return not self.with_mean and self.half_life is None and self.window_size is None


@dataclass(kw_only=True, eq=False, repr=False)
class MinMaxScaler(Adapter):
    """`stream_scale.MinMaxScaler` as an estimator."""

    _kind = scalers.MinMaxScaler
    feature_range: tuple[float, float] = field(default=(0, 1), kw_only=False)
    clip: bool = False
    bounds: tuple[float, float] | None = None
    winsorize: tuple[float, float] | None = None
    window_size: WindowSize = None


@dataclass(kw_only=True, eq=False, repr=False)
class MaxAbsScaler(Adapter):
    """`stream_scale.MaxAbsScaler` as an estimator."""

    _kind = scalers.MaxAbsScaler
    clip: bool = False
    window_size: WindowSize = None

    def _takes_sparse(self) -> bool:
        return self.window_size is None


@dataclass(kw_only=True, eq=False, repr=False)
class RobustScaler(Adapter):
    """`stream_scale.RobustScaler` as an estimator."""

    _kind = scalers.RobustScaler
    quantile_range: tuple[float, float] = (25, 75)
    with_centering: bool = True
    with_scaling: bool = True
    clip: float | None = None
    window_size: WindowSize = None

    def _takes_sparse(self) -> bool:
        return not self.with_centering and self.window_size is None


@dataclass(kw_only=True, eq=False, repr=False)
class QuantileTransformer(Adapter):
    """`stream_scale.QuantileTransformer` as an estimator."""

    _kind = scalers.QuantileTransformer
    output_distribution: str = "uniform"
    window_size: WindowSize = None


@dataclass(kw_only=True, eq=False, repr=False)
class PowerTransformer(Adapter):
    """`stream_scale.PowerTransformer` as an estimator."""

    _kind = scalers.PowerTransformer
    method: str = field(default="yeo-johnson", kw_only=False)
    standardize: bool = True
    lmbda: float | None = None
    clip: float | None = None
    window_size: WindowSize = None
