"""Turns what scikit-learn has fitted into mappings, in the form that a snapshot stores."""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from stream_scale import scalers
from stream_scale.errors import ConfigError
from stream_scale.sklearn.adapters import Adapter
from stream_scale.snapshot import Snapshot

# Our scaler with the same parameters, and a mapping's state for each column.
Converted = tuple[scalers.Scaler, list[dict[str, Any]]]


def from_sklearn(fitted: Any, *, columns: Sequence[str] | None = None) -> scalers.FrozenScaler:
    """Return a frozen scaler with the outputs of a fitted affine or power scaler.

    Features are named by `columns`, or as in the frame that was fitted; other fields then pass
    through. Without names, they are the columns 0, 1, 2... of an array.

    >>> fitted = preprocessing.StandardScaler().fit([[2], [4]])
    >>> from_sklearn(fitted, columns=["x"]).transform_one({"id": 7, "x": 5})
    {'id': 7, 'x': 2.0}
    """
    scaler, mappings = convert(fitted)
    names = getattr(fitted, "feature_names_in_", None) if columns is None else columns
    if names is not None:
        if not len(mappings) == len(names) == len(set(names)):
            raise ConfigError(f"columns= must have {len(mappings)} different names")
        scaler = scalers.ColumnScaler(dict.fromkeys(names, scaler))
    features = list(scaler.selection.patterns if names is not None else range(len(mappings)))
    # Some scalers keep no count, and a feature that has seen nothing is taken for unknown.
    counts = np.broadcast_to(getattr(fitted, "n_samples_seen_", 1), len(mappings))
    entries = []
    for name, count, mapping in zip(features, counts, mappings, strict=True):
        if not all(math.isfinite(value) for value in mapping.values() if type(value) is float):
            raise ConfigError(f"scikit-learn's fit of feature {name!r} is NaN or infinite")
        entries.append({"name": name, "seen": int(count), "mapping": mapping})
    bank = {"records": int(counts.max()), "features": entries}
    # Once through a frozen scaler, so that the id is that of the snapshot which users will save.
    stored = Snapshot.of(scaler.config(), [bank], restorable=False).freeze().snapshot()
    return stored.freeze()


def convert(fitted: Any) -> Converted:
    if isinstance(fitted, Adapter):
        raise ConfigError("this estimator holds a stream_scale scaler: call its scaler_.freeze()")
    if isinstance(fitted, preprocessing.QuantileTransformer):
        raise ConfigError(
            "scikit-learn's QuantileTransformer ranks ties by another rule, so the outputs would "
            "differ; fit stream_scale's QuantileTransformer, and train the model on that"
        )
    if type(fitted) not in CONVERTERS:  # A subclass may well transform in another way.
        known = ", ".join(kind.__name__ for kind in CONVERTERS)
        raise ConfigError(f"from_sklearn takes one of {known}, not {type(fitted).__name__}")
    try:
        check_is_fitted(fitted)
    except NotFittedError:
        raise ConfigError(f"this {type(fitted).__name__} is not fitted") from None
    return CONVERTERS[type(fitted)](fitted)


def floats(fitted: Any, values: Any) -> list[float]:
    """Return one number for each column, from as many or from one for all."""
    return [float(value) for value in np.broadcast_to(values, fitted.n_features_in_)]


def affine(
    fitted: Any, centers: Any, divisors: Any, ends: Any = (0, 1), limits: Any = None
) -> list[dict[str, Any]]:
    shared = {"kind": "affine", "shrink": 1.0, "offset": float(ends[0])}
    shared["width"] = float(ends[1] - ends[0])
    if limits is not None:
        shared |= {"floor": float(limits[0]), "ceiling": float(limits[1])}
    pairs = zip(floats(fitted, centers), floats(fitted, divisors), strict=True)
    return [shared | {"center": center, "divisor": divisor} for center, divisor in pairs]


def standard(fitted: Any) -> Converted:
    centers = fitted.mean_ if fitted.with_mean else 0
    mappings = affine(fitted, centers, fitted.scale_ if fitted.with_std else 1)
    return scalers.StandardScaler(with_mean=fitted.with_mean, with_std=fitted.with_std), mappings


def min_max(fitted: Any) -> Converted:
    ends = fitted.feature_range
    # A range that scikit-learn takes for zero counts as 1 there.
    is_flat = fitted.data_range_ < 10 * np.finfo(fitted.data_range_.dtype).eps
    divisors = np.where(is_flat, 1, fitted.data_range_)
    mappings = affine(fitted, fitted.data_min_, divisors, ends, ends if fitted.clip else None)
    return scalers.MinMaxScaler(feature_range=ends, clip=fitted.clip), mappings


def max_abs(fitted: Any) -> Converted:
    clip = getattr(fitted, "clip", False)  # Since scikit-learn 1.8.
    mappings = affine(fitted, 0, fitted.scale_, limits=(-1, 1) if clip else None)
    return scalers.MaxAbsScaler(clip=clip), mappings


def robust(fitted: Any) -> Converted:
    scaler = scalers.RobustScaler(
        quantile_range=fitted.quantile_range,
        with_centering=fitted.with_centering,
        with_scaling=fitted.with_scaling,
    )
    centers = fitted.center_ if fitted.with_centering else 0
    return scaler, affine(fitted, centers, fitted.scale_ if fitted.with_scaling else 1)


def power(fitted: Any) -> Converted:
    box_cox = fitted.method == "box-cox"
    # scikit-learn keeps no extremes, so where a curve never reaches, the inverse gives its limit.
    shared = {"kind": "power", "box_cox": box_cox, "pivot": float(box_cox)}
    shared |= {"min": math.ulp(0) if box_cox else -sys.float_info.max, "max": sys.float_info.max}
    after = (fitted._scaler.mean_, fitted._scaler.scale_) if fitted.standardize else (0, 1)
    columns = [floats(fitted, values) for values in (fitted.lambdas_, *after)]
    mappings = [
        shared | {"exponent": exponent, "mean": mean, "deviation": deviation}
        for exponent, mean, deviation in zip(*columns, strict=True)
    ]
    return scalers.PowerTransformer(method=fitted.method, standardize=fitted.standardize), mappings


CONVERTERS: dict[type, Callable[[Any], Converted]] = {
    preprocessing.StandardScaler: standard,
    preprocessing.MinMaxScaler: min_max,
    preprocessing.MaxAbsScaler: max_abs,
    preprocessing.RobustScaler: robust,
    preprocessing.PowerTransformer: power,
}
