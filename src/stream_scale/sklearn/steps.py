"""Follows each input column through the steps of a fitted pipeline."""

import math
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
from sklearn import compose, impute, pipeline, preprocessing
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from stream_scale import scalers
from stream_scale.errors import ConfigError, counted
from stream_scale.mappings import load_mapping
from stream_scale.mappings.chain import applied, inverted
from stream_scale.scalers.core.values import is_nothing, to_floats
from stream_scale.sklearn.adapters import Adapter
from stream_scale.sklearn.columns import Ordered
from stream_scale.sklearn.fitted_scalers import CONVERTERS, State, chained, line, quantile

LOGARITHMS = {np.log1p: 1.0, np.log: 0.0}
UNCHANGED = scalers.StandardScaler(with_mean=False, with_std=False)


@dataclass(frozen=True)
class Trace:
    """An input, with what the steps so far do to it. `scaler` is ours that is most like them."""

    name: Hashable
    scaler: scalers.Scaler = UNCHANGED
    mapping: State | None = None
    fill: float | None = None
    count: int | None = None
    branch: str | None = None
    is_float32: bool = False

    def then(self, mapping: State, scaler: scalers.Scaler) -> "Trace":
        if self.mapping is None:
            return replace(self, mapping=mapping, scaler=scaler)
        # Box-Cox stays, since it is the scaler that refuses a value of 0 or less.
        scaler = self.scaler if is_box_cox(self.scaler) else scaler
        return replace(self, mapping=chained(self.mapping, mapping), scaler=scaler)


def is_box_cox(scaler: scalers.Scaler) -> bool:
    return getattr(scaler, "method", None) == "box-cox"


@dataclass(frozen=True)
class Walk:
    """A place in a pipeline. `branch` is the innermost ColumnTransformer's branch that holds it."""

    leave_out: Collection[str]
    left_out: set[str] = field(default_factory=set)
    path: tuple[str, ...] = ()
    branch: str | None = None

    def through(self, step: Any, columns: list[Trace]) -> list[Trace]:
        """Return the outputs of a step. A subclass may work in another way, and is refused."""
        if step is None or isinstance(step, str):
            return [] if step == "drop" else columns
        if type(step) is pipeline.Pipeline:
            for name, inner in step.steps:
                columns = replace(self, path=(*self.path, name)).through(inner, columns)
            return columns
        if type(step) is preprocessing.FunctionTransformer:
            return self._function(step, columns)
        if isinstance(step, Ordered):
            self.refuse(step, "holds a whole stream_scale scaler: take the snapshot of its scaler_")
        known = (compose.ColumnTransformer, impute.SimpleImputer, *CONVERTERS)
        if type(step) not in known and not isinstance(step, Adapter):
            self.refuse(step, "is not a scaler of single columns, an imputer or a logarithm")
        try:
            check_is_fitted(step)
        except NotFittedError:
            self.refuse(step, "is not fitted")
        if step.n_features_in_ != len(columns):
            self.refuse(
                step, f"takes {counted(step.n_features_in_, 'column')}, and gets {len(columns)}"
            )
        if type(step) is compose.ColumnTransformer:
            return self._branches(step, columns)
        if type(step) is impute.SimpleImputer:
            return self._imputer(step, columns)
        return self._scaler(step, columns)

    def refuse(self, step: Any, cause: str) -> NoReturn:
        kind = type(step).__name__
        subject = f"step {'__'.join(self.path)!r} ({kind})" if self.path else kind
        advice = f"; to convert the rest, pass leave_out=[{self.branch!r}]" if self.branch else ""
        raise ConfigError(f"cannot convert {subject}: it {cause}{advice}")

    def _branches(self, step: Any, columns: list[Trace]) -> list[Trace]:
        outputs = []
        for name, inner, _ in step.transformers_:
            if name in self.leave_out:
                self.left_out.add(name)
            elif places := step._transformer_to_input_indices[name]:
                walk = replace(self, path=(*self.path, name), branch=name)
                given = [replace(columns[place], branch=name) for place in places]
                for column in walk.through(inner, given):
                    if (weight := (step.transformer_weights or {}).get(name, 1)) != 1:
                        weighted = line(ends=(0, weight)) if weight else line(limits=(0, 0))
                        column = column.then(weighted, column.scaler)
                    outputs.append(column)
        return outputs

    def _function(self, step: Any, columns: list[Trace]) -> list[Trace]:
        if step.func is None:
            return columns
        if step.func not in LOGARITHMS or step.kw_args:
            self.refuse(step, "calls a function other than numpy.log1p and numpy.log")
        like = scalers.PowerTransformer(lmbda=0, standardize=False)
        mapping = {"kind": "log", "shift": LOGARITHMS[step.func]}
        return [column.then(mapping, like) for column in columns]

    def _imputer(self, step: Any, columns: list[Trace]) -> list[Trace]:
        if not is_nothing(step.missing_values) and step.missing_values == step.missing_values:
            self.refuse(step, f"takes {step.missing_values!r} for missing")
        if step.add_indicator and len(step.indicator_.features_):
            self.refuse(step, "adds columns that mark the gaps")
        statistics = to_floats(step.statistics_.tolist())
        if statistics is None:
            self.refuse(step, "fills with text")
        outputs = []
        for column, value in zip(columns, statistics.tolist(), strict=True):
            if math.isnan(value):  # scikit-learn drops a column that had no values.
                continue
            if column.fill is None:
                column = replace(column, fill=self._raw_fill(step, column, value))
            outputs.append(column)
        return outputs

    def _raw_fill(self, step: Any, column: Trace, output: float) -> float:
        """We fill before we scale, so a later imputer's value is taken back through the steps."""
        mapping = load_mapping(column.mapping or line())
        raw = inverted(mapping, [output])
        if not np.isclose(applied(mapping, raw), output, 1e-10, 1e-10).all():
            self.refuse(
                step, f"fills {column.name!r} with a value that the steps before never give"
            )
        return float(raw[0])

    def _scaler(self, step: Any, columns: list[Trace]) -> list[Trace]:
        convert = ours if isinstance(step, Adapter) else CONVERTERS[type(step)]
        if convert is quantile:
            precision = np.float32 if all(each.is_float32 for each in columns) else np.float64
            changed = {place for place, each in enumerate(columns) if each.mapping}
            convert = partial(quantile, precision=precision, changed=changed)
        try:
            like, mappings = convert(step)
        except ValueError:
            self.refuse(step, "has a feature that had no values, or too large ones")
        counts = np.broadcast_to(getattr(step, "n_samples_seen_", 0), len(columns))
        outputs = []
        for column, mapping, count in zip(columns, mappings, counts, strict=True):
            if not all(math.isfinite(value) for value in mapping.values() if type(value) is float):
                self.refuse(step, f"has a fit of feature {column.name!r} that is NaN or infinite")
            if is_box_cox(like) and column.mapping is not None:
                self.refuse(step, "applies Box-Cox to values that another step has changed")
            outputs.append(replace(column.then(mapping, like), count=int(count) or column.count))
        return outputs


def ours(step: Adapter) -> tuple[scalers.Scaler, list[State]]:
    states = {name: state for name, state in step.scaler_.freeze().mappings().items() if state}
    names = getattr(step, "feature_names_in_", range(step.n_features_in_))
    if len(states) < len(names):
        raise ValueError("a feature had no values")
    return step.scaler_.clone(), [states[name] for name in names]
