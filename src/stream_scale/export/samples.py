"""Values that stand for the data on which a snapshot was fitted."""

import math
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from scipy import linalg, special

from stream_scale.errors import SnapshotError
from stream_scale.export.lines import Floats
from stream_scale.export.model_inputs import Fit, group_keys, idle_patterns, model_inputs
from stream_scale.mappings import load_mapping
from stream_scale.mappings.chain import applied, inverted
from stream_scale.scalers import Profile
from stream_scale.snapshot import Snapshot

Group = tuple[tuple[Hashable, str], ...]  # Each `by` field and its value. Empty for all records.
# Slices of the data, thin in the tails, where a few values can move far.
EDGES = (1 - np.cos(np.linspace(0, np.pi, 501))) / 2
SHARES, WEIGHTS = (EDGES[1:] + EDGES[:-1]) / 2, np.diff(EDGES)
SCORES = special.ndtri(SHARES)


class Samples:
    """A digest gives the values where there is one. Otherwise their shape is assumed."""

    def __init__(self, snapshot: Snapshot) -> None:
        frozen = snapshot.freeze()
        self.features = {feature.name: feature for feature in model_inputs(frozen)}
        keys = group_keys(self.features.values())
        self._named = {key: tuple(zip(frozen.selection.by, key, strict=True)) for key in keys}
        self.groups = {group: key for key, group in self._named.items()}
        # What a glob without features would do is known only from the scaler's parameters.
        self.idle = dict.fromkeys(idle_patterns(frozen), snapshot.config)
        self._records = frozen.records
        self._learner = snapshot.restore() if snapshot.restorable else None
        self._facts = cache(self._describe)
        self._profile: Profile | None = None
        with suppress(SnapshotError):
            self._profile = snapshot.profile()

    def knows(self, name: Hashable) -> bool:
        return self._profile is not None and name in self._profile and self._profile[name].count > 0

    def shares(self, name: Hashable) -> Iterator[tuple[Group, float]]:
        """Yield each group whose mapping is in use, with its share of the feature's values."""
        feature = self.features[name]
        total, grouped = feature.overall.size, sum(fit.size for fit in feature.groups.values())
        if not grouped or total > grouped:
            yield (), 1 - grouped / max(total, 1)
        for key, fit in feature.groups.items():
            yield self._named[key], fit.size / max(total, grouped, 1)

    def values(self, name: Hashable, group: Group) -> tuple[Floats, Floats]:
        """Return values and their weights. NaN stands for the gaps, if they are filled."""
        overall, values = self.features[name].overall, self._spread(name, group)
        usable = np.abs(values) < 1e305  # An inverse gives the last float for what is out of reach.
        if not usable.any():
            return values, WEIGHTS
        values, weights = values[usable], WEIGHTS[usable] / WEIGHTS[usable].sum()
        if math.isnan(overall.fill):
            return values, weights
        # A fill that training never needed may still be needed in production.
        gaps = max(1 - overall.size / max(self._records, 1), 1e-6)
        return np.append(values, math.nan), np.append(weights * (1 - gaps), gaps)

    def scaled(self, name: Hashable, group: Group, values: Floats) -> Floats:
        fit = self._fit(name, group)
        return applied(load_mapping(fit.state), np.where(np.isnan(values), fit.fill, values))

    def deviation(self, name: Hashable) -> float:
        """The standard deviation of the scaled feature, over all groups."""
        parts = []
        for group, share in self.shares(name):
            values, weights = self.values(name, group)
            outputs = self.scaled(name, group, values)
            weights = weights[np.isfinite(outputs)]
            outputs = outputs[np.isfinite(outputs)]
            mean = outputs @ weights
            parts.append((share, mean, root_mean_square(outputs - mean, weights)))
        shares, means, deviations = np.array(parts).T
        return root_mean_square(np.hypot(deviations, means - means @ shares), shares)

    def _fit(self, name: Hashable, group: Group) -> Fit:
        feature = self.features[name]
        return feature.groups.get(self.groups.get(group, ()), feature.overall)

    def _spread(self, name: Hashable, group: Group) -> Floats:
        if not group and self.knows(name):
            assert self._profile is not None
            return np.asarray(self._profile[name].digest.quantile(SHARES))
        feature, facts = self.features[name], self._facts(group).get(name, {})
        if "std" in facts:
            return np.asarray(facts["mean"] + facts["std"] * SCORES)
        if "min" in facts and "median" not in facts:
            return np.asarray(facts["min"] * (1 - SHARES) + facts["max"] * SHARES)
        state = self._fit(name, group).state
        return inverted(load_mapping(state), usual_outputs(feature.rule.kind, state))

    def _describe(self, group: Group) -> dict[Any, dict[str, Any]]:
        if self._learner is None:
            return {}
        facts = self._learner.describe(self.groups[group]) if group else self._learner.describe()
        return {name: row for name, row in facts.items() if row["count"]}


def root_mean_square(values: Floats, weights: Floats) -> float:
    """Unlike NumPy's norm, SciPy's does not overflow where the answer fits."""
    return float(linalg.norm(values * np.sqrt(weights), check_finite=False))


def usual_outputs(kind: str, state: dict[str, Any]) -> Floats:
    """What a kind of scaler makes of its own data, if that is evenly or normally spread."""
    if kind in ("quantile", "minmax", "maxabs"):
        last = state.get("then", state)
        return np.asarray(last.get("offset", 0) + last.get("width", 1) * SHARES)
    return np.asarray(SCORES / 1.349 if kind == "robust" else SCORES)
