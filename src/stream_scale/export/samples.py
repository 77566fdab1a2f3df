"""Values that stand for the data on which a snapshot was fitted."""

import math
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from scipy import special

from stream_scale.errors import SnapshotError
from stream_scale.export.lines import Floats
from stream_scale.export.model_inputs import ModelInputs, idle_patterns
from stream_scale.mappings import load_mapping
from stream_scale.mappings.chain import applied, inverted
from stream_scale.scalers import Profile
from stream_scale.snapshot import Snapshot

Key = tuple[tuple[Hashable, str], ...]  # Each `by` field and its value. Empty for all records.
# Slices of the data, thin in the tails, where a few values can move far.
EDGES = (1 - np.cos(np.linspace(0, np.pi, 501))) / 2
SHARES, WEIGHTS = (EDGES[1:] + EDGES[:-1]) / 2, np.diff(EDGES)
SCORES = special.ndtri(SHARES)


class Samples:
    """A digest gives the values where there is one. Otherwise their shape is assumed."""

    def __init__(self, snapshot: Snapshot) -> None:
        frozen = snapshot.freeze()
        outputs = ModelInputs.of(frozen)
        self.features = {feature.name: feature for feature in outputs.features}
        keys = (tuple(zip(frozen.selection.by, key, strict=True)) for key in outputs.keys)
        self.places: dict[Key, int] = {key: place for place, key in enumerate(keys, 1)}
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

    def shares(self, name: Hashable) -> Iterator[tuple[Key, float]]:
        """Yield the key of each mapping that is in use, with its share of the feature's values."""
        total, *counts = self.features[name].counts
        if not sum(counts) or total > sum(counts):
            yield (), 1 - sum(counts) / max(total, 1)
        for key, count in zip(self.places, counts, strict=True):
            if count:
                yield key, count / max(total, sum(counts))

    def values(self, name: Hashable, key: Key) -> tuple[Floats, Floats]:
        """Return values and their weights. NaN stands for the gaps, if they are filled."""
        feature, values = self.features[name], self._spread(name, key)
        usable = np.abs(values) < 1e305  # An inverse gives the last float for what is out of reach.
        if not usable.any():
            return values, WEIGHTS
        values, weights = values[usable], WEIGHTS[usable] / WEIGHTS[usable].sum()
        if math.isnan(feature.fills[0]):
            return values, weights
        # A fill that training never needed may still be needed in production.
        gaps = max(1 - feature.counts[0] / max(self._records, 1), 1e-6)
        return np.append(values, math.nan), np.append(weights * (1 - gaps), gaps)

    def scaled(self, name: Hashable, key: Key, values: Floats) -> Floats:
        feature, place = self.features[name], self.places.get(key, 0)
        filled = np.where(np.isnan(values), feature.fills[place], values)
        return applied(load_mapping(feature.states[place]), filled)

    def deviation(self, name: Hashable) -> float:
        """The standard deviation of the scaled feature, over all groups."""
        parts = []
        for key, share in self.shares(name):
            values, weights = self.values(name, key)
            outputs = self.scaled(name, key, values)
            weights = weights[np.isfinite(outputs)]
            outputs = outputs[np.isfinite(outputs)]
            mean = outputs @ weights
            parts.append((share, mean, np.square(outputs - mean) @ weights))
        shares, means, variances = np.array(parts).T
        return math.sqrt((variances + np.square(means - means @ shares)) @ shares)

    def _spread(self, name: Hashable, key: Key) -> Floats:
        if not key and self.knows(name):
            assert self._profile is not None
            return np.asarray(self._profile[name].digest.quantile(SHARES))
        feature, facts = self.features[name], self._facts(key).get(name, {})
        if "std" in facts:
            return np.asarray(facts["mean"] + facts["std"] * SCORES)
        if "min" in facts and "median" not in facts:
            return np.asarray(facts["min"] * (1 - SHARES) + facts["max"] * SHARES)
        state = feature.states[self.places.get(key, 0)]
        return inverted(load_mapping(state), usual_outputs(feature.rule.kind, state))

    def _describe(self, key: Key) -> dict[Any, dict[str, Any]]:
        if self._learner is None:
            return {}
        group = [tuple(value for _, value in key)] if key else []
        facts: dict[Any, dict[str, Any]] = self._learner.describe(*group)
        return {name: row for name, row in facts.items() if row["count"]}


def usual_outputs(kind: str, state: dict[str, Any]) -> Floats:
    """What a kind of scaler makes of its own data, if that is evenly or normally spread."""
    if kind in ("quantile", "minmax", "maxabs"):
        last = state.get("then", state)
        return np.asarray(last.get("offset", 0) + last.get("width", 1) * SHARES)
    return np.asarray(SCORES / 1.349 if kind == "robust" else SCORES)
