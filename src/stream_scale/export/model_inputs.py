"""What a frozen scaler gives a model, read into the form that every export starts from."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

from stream_scale.errors import ConfigError
from stream_scale.scalers import FrozenScaler
from stream_scale.scalers.core.rules import Rule
from stream_scale.scalers.selection import is_glob


@dataclass(frozen=True)
class ModelInput:
    """A feature, with its mapping and its fill (or NaN) for all records and then for each group.

    A Normalizer's feature has no mappings: it is scaled with the others of its `rule`.
    """

    name: Hashable
    rule: Rule
    states: list[dict[str, Any]]
    fills: list[float]
    counts: list[int]  # Of values. 0 for a group that has no mapping of its own.

    @property
    def is_affine(self) -> bool:
        return bool(self.states) and self.states[0]["kind"] == "affine"


@dataclass(frozen=True)
class ModelInputs:
    """The features in the model's order, and the keys of the groups that have a mapping."""

    features: list[ModelInput]
    keys: list[list[str]]

    @classmethod
    def of(cls, frozen: FrozenScaler) -> Self:
        first, *rest = require_frozen(frozen).saved_banks(mappings=True)
        groups = [bank for bank in rest if bank["features"]]
        keys = [bank["key"] for bank in groups]
        banks = [
            {entry["name"]: entry for entry in bank["features"] if "mapping" in entry}
            for bank in (first, *groups)
        ]
        given = [None, *map(tuple, keys)]
        fills = [frozen.fill_values(key) if frozen.selection.fills else {} for key in given]
        features = []
        for name, overall in frozen.mappings().items():
            rule, entries = frozen.selection.rule_for(name), [bank.get(name, {}) for bank in banks]
            assert rule is not None
            states = [entry.get("mapping", overall) for entry in entries] if overall else []
            own_fills = [each.get(name, math.nan) for each in fills]
            counts = [entry.get("seen", 0) for entry in entries]
            features.append(ModelInput(name, rule, states, own_fills, counts))
        return cls(features, keys)

    @classmethod
    def whole(cls, frozen: FrozenScaler) -> Self:
        """Refuse a scaler that finds some of its features only in the records that it serves."""
        if idle := idle_patterns(require_frozen(frozen)):
            raise ConfigError(
                f"an export needs to know its columns, and no feature has matched {idle[0]!r}; "
                "let the scaler learn a record that has them"
            )
        return cls.of(frozen)


def idle_patterns(frozen: FrozenScaler) -> list[Any]:
    """Return the globs that have no feature yet. A scaler that needs no values may have some."""
    found = set(map(frozen.selection.pattern_for, frozen.order))
    return [each for each in frozen.selection.patterns if each not in found and is_glob(each)]


def require_frozen(frozen: object) -> FrozenScaler:
    if not isinstance(frozen, FrozenScaler):
        raise ConfigError("this takes a frozen scaler: call freeze() on a scaler or snapshot")
    return frozen
