"""A fitted scaler, pipeline or ColumnTransformer as one frozen scaler."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any

from sklearn.pipeline import Pipeline

from stream_scale import scalers
from stream_scale.errors import ConfigError, DataError, counted
from stream_scale.scalers.frozen import frozen_from
from stream_scale.sklearn.fitted_scalers import CONVERTERS, line
from stream_scale.sklearn.inputs import float32_names, is_frame
from stream_scale.sklearn.steps import Trace, Walk


def from_sklearn(
    fitted: Any,
    data: Any = None,
    *,
    columns: Sequence[str] | None = None,
    leave_out: Collection[str] = (),
) -> scalers.FrozenScaler:
    """Return a frozen scaler with the outputs of a fitted scaler, pipeline or ColumnTransformer.

    Its `order` is that of the outputs. A model at the end of a pipeline is no part of it, nor are
    the branches named in `leave_out`. With the training `data`, its snapshot is a drift reference.

    Features are named by `columns`, or as in the frame that was fitted; other fields then pass
    through. Without names, they are the columns 0, 1, 2... of an array.

    >>> from sklearn.preprocessing import StandardScaler
    >>> fitted = StandardScaler().fit([[2], [4]])
    >>> from_sklearn(fitted, columns=["x"]).transform_one({"id": 7, "x": 5})
    {'id': 7, 'x': 2.0}
    """
    fitted = without_model(fitted)
    names = input_names(fitted, columns)
    walk = Walk({leave_out} if isinstance(leave_out, str) else set(leave_out))
    singles = float32_names(data, names)
    outputs = walk.through(fitted, [Trace(name, is_float32=name in singles) for name in names])
    if unknown := sorted({*walk.leave_out} - walk.left_out):
        raise ConfigError(f"leave_out names {unknown[0]!r}, which is no ColumnTransformer's branch")
    check_outputs(outputs)
    template = outputs[0].scaler
    if type(fitted) not in CONVERTERS or not isinstance(names, range):
        fill = {each.name: each.fill for each in outputs if each.fill is not None}
        template = scalers.ColumnScaler(
            {each.name: each.scaler for each in outputs}, fill=fill or None
        )
    # Not every step keeps a count, and a feature that has seen nothing is taken for unknown.
    records = max(each.count or 1 for each in outputs)
    counts = {each.name: each.count or records for each in outputs}
    profile = None
    if data is not None:
        profile = profile_of(data, names, list(counts))
        records, counts = profile.records, {name: profile[name].count for name in counts}
    mappings = {each.name: each.mapping or line() for each in outputs}
    return frozen_from(
        template, mappings, counts=counts, records=records, profile=profile, beside=names
    )


def without_model(fitted: Any) -> Any:
    if type(fitted) is not Pipeline:
        return fitted
    last = fitted.steps[-1][1]
    if hasattr(last, "transform") or not hasattr(last, "predict"):
        return fitted
    if len(fitted) == 1:
        raise ConfigError("this pipeline has no step before its model")
    return fitted[:-1]


def input_names(fitted: Any, columns: Sequence[str] | None) -> Sequence[Hashable]:
    first = fitted
    while type(first) is Pipeline:  # A step that is switched off has seen no columns.
        first = next((step for _, step in first.steps if step not in (None, "passthrough")), None)
    width = getattr(first, "n_features_in_", 0)
    if columns is None:
        return list(getattr(first, "feature_names_in_", ())) or range(width)
    if width and not width == len(columns) == len(set(columns)):
        raise ConfigError(f"columns= must have {counted(width, 'different name')}")
    return list(columns)


def check_outputs(outputs: list[Trace]) -> None:
    if not outputs:
        raise ConfigError("there is nothing to convert: it is not fitted, or has no outputs")
    seen = set()
    for column in outputs:
        if column.name in seen:
            raise ConfigError(
                f"cannot convert branch {column.branch!r}: it makes a second output of "
                f"{column.name!r}, and a snapshot has one for each field; "
                f"to convert the rest, pass leave_out=[{column.branch!r}]"
            )
        seen.add(column.name)


def profile_of(data: Any, names: Sequence[Hashable], features: list[Any]) -> scalers.Profile:
    profile = scalers.Profile(features)
    profile.learn_many(data, columns=None if is_frame(data) else names)
    for name in features:
        if name not in profile or not profile[name].count:
            raise DataError(f"the training data has no values of feature {name!r}")
    return profile
