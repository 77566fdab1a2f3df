"""The `fill` of a ColumnScaler: what stands in for a missing value."""

from collections.abc import Mapping
from typing import Any, Literal

from stream_scale.errors import ConfigError
from stream_scale.scalers.core.rules import Rule
from stream_scale.scalers.parameters import feature_name, is_number

OneFill = Literal["median", "mean"] | float
Fill = OneFill | Mapping[Any, OneFill] | None


def checked_fill(fill: Any) -> Any:
    """Return `fill` in its one stored form."""
    if hasattr(fill, "items"):  # Also a pandas Series, such as `frame.median()`.
        return {feature_name(name): _one(each) for name, each in fill.items()} or None
    return None if fill is None else _one(fill)


def _one(fill: Any) -> Any:
    if is_number(fill):
        return float(fill)
    if isinstance(fill, str) and fill in ("median", "mean"):
        return fill
    raise ConfigError(f'fill must be "median", "mean", a number or a dict of those, not {fill!r}')


def set_fill(rule: Rule, name: Any, fill: Any) -> Rule:
    """Have a new rule fill its gaps, and return it."""
    if isinstance(fill, float):
        if rule.positive_only and fill <= 0:
            raise ConfigError(f"Box-Cox cannot take a fill of {fill:g} for {name!r}")
        rule.fill = fill
    elif fill is not None:
        if rule.norm:
            raise ConfigError(f"a Normalizer learns no {fill}; fill {name!r} with a number")
        rule.learn_fill(fill)
    return rule
