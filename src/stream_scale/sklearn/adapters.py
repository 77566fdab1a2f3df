"""Estimators that hand their work to a scaler.

They are classes of their own because scikit-learn wants parameters stored unchecked and state made
in `fit`, while River wants an object that is ready once it is built.
"""

from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from stream_scale import scalers
from stream_scale.errors import counted
from stream_scale.scalers.single import WindowSize
from stream_scale.sklearn.inputs import as_rows


class Adapter(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """After a fit, `scaler_` is the stream_scale scaler: describe, merge, freeze or save that."""

    _kind: ClassVar[type[scalers.Scaler]]
    scaler_: scalers.Scaler
    window_size: WindowSize

    def fit(self, X: Any, y: Any = None, *, t: Any = None) -> Self:
        """Forget what was learned, and learn `X`. A window by time needs the rows' times, `t`."""
        if self.__sklearn_is_fitted__():
            del self.scaler_
        return self.partial_fit(X, t=t)

    def partial_fit(self, X: Any, y: Any = None, *, t: Any = None) -> Self:
        """Learn `X` as well."""
        is_first = not self.__sklearn_is_fitted__()
        scaler = self.unlearned() if is_first else self.scaler_
        rows = self._rows(X)
        validate_data(self, X, reset=is_first, skip_check_array=True)
        scaler.learn_many(rows, t, columns=self._columns())
        self.scaler_ = scaler
        return self

    def transform(self, X: Any) -> Any:
        """Return `X` scaled."""
        check_is_fitted(self)
        rows = self._rows(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        return self.scaler_.transform_many(rows, columns=self._columns())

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
        """Return a new scaler with these parameters."""
        return self._kind(**self.get_params())

    def _columns(self) -> list[str] | None:
        return self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None

    def _rows(self, X: Any) -> Any:
        return as_rows(X, self, takes_sparse=self._takes_sparse())

    def _takes_sparse(self) -> bool:
        return False

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scaler_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.sparse = True, self._takes_sparse()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class StandardScaler(Adapter):
    """`stream_scale.StandardScaler` as an estimator.

    >>> StandardScaler().partial_fit([[2]]).partial_fit([[4]]).transform([[5]])
    array([[2.]])
    """

    _kind = scalers.StandardScaler

    def __init__(
        self,
        *,
        with_mean: bool = True,
        with_std: bool = True,
        clip: float | None = None,
        winsorize: tuple[float, float] | None = None,
        half_life: float | None = None,
        window_size: WindowSize = None,
    ) -> None:
        self.with_mean, self.with_std, self.clip = with_mean, with_std, clip
        self.winsorize, self.half_life, self.window_size = winsorize, half_life, window_size

    def _takes_sparse(self) -> bool:
        return not self.with_mean and self.half_life is None and self.window_size is None


class MinMaxScaler(Adapter):
    """`stream_scale.MinMaxScaler` as an estimator."""

    _kind = scalers.MinMaxScaler

    def __init__(
        self,
        feature_range: tuple[float, float] = (0, 1),
        *,
        clip: bool = False,
        bounds: tuple[float, float] | None = None,
        winsorize: tuple[float, float] | None = None,
        window_size: WindowSize = None,
    ) -> None:
        self.feature_range, self.clip, self.bounds = feature_range, clip, bounds
        self.winsorize, self.window_size = winsorize, window_size


class MaxAbsScaler(Adapter):
    """`stream_scale.MaxAbsScaler` as an estimator."""

    _kind = scalers.MaxAbsScaler

    def __init__(self, *, clip: bool = False, window_size: WindowSize = None) -> None:
        self.clip, self.window_size = clip, window_size

    def _takes_sparse(self) -> bool:
        return self.window_size is None


class RobustScaler(Adapter):
    """`stream_scale.RobustScaler` as an estimator."""

    _kind = scalers.RobustScaler

    def __init__(
        self,
        *,
        quantile_range: tuple[float, float] = (25, 75),
        with_centering: bool = True,
        with_scaling: bool = True,
        clip: float | None = None,
        window_size: WindowSize = None,
    ) -> None:
        self.quantile_range, self.clip, self.window_size = quantile_range, clip, window_size
        self.with_centering, self.with_scaling = with_centering, with_scaling

    def _takes_sparse(self) -> bool:
        return not self.with_centering and self.window_size is None


class QuantileTransformer(Adapter):
    """`stream_scale.QuantileTransformer` as an estimator."""

    _kind = scalers.QuantileTransformer

    def __init__(
        self, *, output_distribution: str = "uniform", window_size: WindowSize = None
    ) -> None:
        self.output_distribution, self.window_size = output_distribution, window_size


class PowerTransformer(Adapter):
    """`stream_scale.PowerTransformer` as an estimator."""

    _kind = scalers.PowerTransformer

    def __init__(
        self,
        method: str = "yeo-johnson",
        *,
        standardize: bool = True,
        lmbda: float | None = None,
        clip: float | None = None,
        window_size: WindowSize = None,
    ) -> None:
        self.method, self.standardize, self.window_size = method, standardize, window_size
        self.lmbda, self.clip = lmbda, clip
