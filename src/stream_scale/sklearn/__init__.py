"""Our scalers as scikit-learn estimators, and scikit-learn's fitted scalers as ours."""

from stream_scale.sklearn.adapters import (
    MaxAbsScaler,
    MinMaxScaler,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)
from stream_scale.sklearn.columns import ColumnScaler, Frozen
from stream_scale.sklearn.conversion import from_sklearn

__all__ = [
    "ColumnScaler",
    "Frozen",
    "MaxAbsScaler",
    "MinMaxScaler",
    "PowerTransformer",
    "QuantileTransformer",
    "RobustScaler",
    "StandardScaler",
    "from_sklearn",
]
