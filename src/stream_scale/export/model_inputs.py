"""What a frozen scaler gives a model, read into the form that every export starts from."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from stream_scale.errors import ConfigError
from stream_scale.scalers import FrozenScaler
from stream_scale.scalers.core.rules import Rule
from stream_scale.scalers.selection import is_glob

Key = tuple[str, ...]  # A group's value of each `by` field.


class Fit(NamedTuple):
    """A mapping's state, the fill (or NaN), and the count of values that they come from."""

    state: dict[str, Any]
    fill: float
    size: int


@dataclass(frozen=True)
class ModelInput:
    """A feature, as it was fitted on all records and in each group that has a mapping of it.

    A Normalizer's feature has an empty state: it is scaled with the others of its `rule`.
    """

    name: Hashable
    rule: Rule
    overall: Fit
    groups: dict[Key, Fit]


def model_inputs(frozen: FrozenScaler) -> list[ModelInput]:
    """Return the features in the model's order."""
    first, *banks = require_frozen(frozen).saved_banks(mappings=True)
    sizes = {entry["name"]: entry["seen"] for entry in first["features"]}
    fills, features = frozen.fill_values(), {}
    for name, state in frozen.mappings().items():
        rule = frozen.selection.rule_for(name)
        assert rule is not None
        overall = Fit(state or {}, fills.get(name, math.nan), sizes.get(name, 0))
        features[name] = ModelInput(name, rule, overall, {})
    for bank in banks:
        for entry in bank["features"]:
            if "mapping" in entry and (feature := features.get(entry["name"])):
                fill = entry.get("fill", feature.rule.fill)
                feature.groups[tuple(bank["key"])] = Fit(entry["mapping"], fill, entry["seen"])
    return list(features.values())


def exported_inputs(frozen: FrozenScaler) -> list[ModelInput]:
    """Refuse a scaler that finds some of its features only in the records that it serves."""
    if idle := idle_patterns(require_frozen(frozen)):
        raise ConfigError(
            f"an export needs to know its columns, and no feature has matched {idle[0]!r}; "
            "let the scaler learn a record that has them"
        )
    return model_inputs(frozen)


def group_keys(features: Iterable[ModelInput]) -> list[Key]:
    """Return the keys of the groups that have a mapping."""
    return list(dict.fromkeys(key for feature in features for key in feature.groups))


def idle_patterns(frozen: FrozenScaler) -> list[Any]:
    """Return the globs that have no feature yet. A scaler that needs no values may have some."""
    found = set(map(frozen.selection.pattern_for, frozen.order))
    return [each for each in frozen.selection.patterns if each not in found and is_glob(each)]


def require_frozen(frozen: object) -> FrozenScaler:
    if not isinstance(frozen, FrozenScaler):
        raise ConfigError("this takes a frozen scaler: call freeze() on a scaler or snapshot")
    return frozen
