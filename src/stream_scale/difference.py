"""How far a model's inputs would move if one snapshot took the place of another."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from stream_scale.defaults import MOVE_LIMIT
from stream_scale.errors import ConfigError
from stream_scale.export.model_inputs import ModelInput
from stream_scale.export.samples import Group, Samples
from stream_scale.snapshot import Snapshot

Change = Literal["", "added", "dropped", "reordered", "fill added", "fill dropped", "changed"]


@dataclass(frozen=True)
class FeatureMove:
    """`move` is the mean change of the scaled feature, in its old standard deviations.

    It is infinite where there is a `change`, since the model would be given something else. It is
    `estimated` where neither snapshot says how the values are spread.
    """

    name: Hashable
    move: float
    change: Change = ""
    estimated: bool = False
    worst_group: str | None = None
    worst_move: float | None = None


@dataclass(frozen=True)
class Difference:
    """The features of both snapshots, those that move most first, and the keys of groups."""

    features: list[FeatureMove]
    added_groups: list[str]
    dropped_groups: list[str]

    def above(self, limit: float = MOVE_LIMIT) -> list[FeatureMove]:
        """Return the features that move by more than `limit`."""
        if not limit >= 0:
            raise ConfigError(f"the limit must be 0 or more, not {limit}")
        return [feature for feature in self.features if feature.move > limit]


def diff(old: Snapshot, new: Snapshot) -> Difference:
    """Compare what two snapshots would give a model."""
    if not (isinstance(old, Snapshot) and isinstance(new, Snapshot)):
        raise ConfigError("diff takes two snapshots: call snapshot() on a scaler")
    before, after = Samples(old), Samples(new)
    moves = [
        FeatureMove(name, math.inf, "dropped")
        for name in before.features
        if name not in after.features
    ]
    moves += [
        FeatureMove(name, math.inf, "added")
        for name in after.features
        if name not in before.features
    ]
    kept = [name for name in before.features if name in after.features]
    in_new_order = (name for name in after.features if name in before.features)
    old_rows, new_rows = normalized_rows(before), normalized_rows(after)
    for name, in_its_place in zip(kept, in_new_order, strict=True):
        change = change_of(before.features[name], after.features[name])
        if change or name != in_its_place:
            moves.append(FeatureMove(name, math.inf, change or "reordered"))
        elif before.features[name].rule.norm:
            moves.append(unless_changed(name, old_rows[name] == new_rows[name]))
        else:
            moves.append(move_of(name, before, after))
    for pattern in before.idle | after.idle:
        moves.append(unless_changed(pattern, before.idle.get(pattern) == after.idle.get(pattern)))
    moves.sort(key=lambda feature: -feature.move)
    added = [label(group) for group in after.groups if group not in before.groups]
    dropped = [label(group) for group in before.groups if group not in after.groups]
    return Difference(moves, added, dropped)


def unless_changed(name: Hashable, is_same: bool) -> FeatureMove:
    return FeatureMove(name, 0.0) if is_same else FeatureMove(name, math.inf, "changed")


def change_of(old: ModelInput, new: ModelInput) -> Change:
    if old.rule.norm != new.rule.norm:
        return "changed"
    if math.isnan(old.overall.fill) != math.isnan(new.overall.fill):
        return "fill added" if math.isnan(old.overall.fill) else "fill dropped"
    return ""


def normalized_rows(side: Samples) -> dict[Hashable, int]:
    """For each Normalizer's feature, a hash of its row's names and fills, which it depends on."""
    members = defaultdict(list)
    for feature in side.features.values():
        if feature.rule.norm:
            members[feature.rule].append((feature.name, repr(feature.overall.fill)))
    return {name: hash(row) for row in map(frozenset, members.values()) for name, _ in row}


def move_of(name: Hashable, old: Samples, new: Samples) -> FeatureMove:
    """Scale each snapshot's own data by both, and take the greater of the two mean moves."""
    sides = [side for side in (old, new) if side.knows(name)]
    means = []
    groups: dict[Group, float] = {}
    for side in sides or (old, new):
        moves = list(moves_on(side, name, old, new))
        means.append(sum(share * move for _, share, move in moves))
        groups |= {group: move for group, _, move in moves if group}
    deviation = old.deviation(name)

    def relative(move: float) -> float:
        return move and (move / deviation if deviation and math.isfinite(move) else math.inf)

    if not any(groups.values()):
        return FeatureMove(name, relative(max(means)), estimated=not sides)
    worst = max(groups, key=groups.__getitem__)
    return FeatureMove(
        name, relative(max(means)), "", not sides, label(worst), relative(groups[worst])
    )


def moves_on(
    side: Samples, name: Hashable, old: Samples, new: Samples
) -> Iterator[tuple[Group, float, float]]:
    """Yield each group, its share of the records, and the mean move of its values."""
    for group, share in side.shares(name):
        values, weights = side.values(name, group)
        with np.errstate(all="ignore"):
            before, after = old.scaled(name, group, values), new.scaled(name, group, values)
            same = (before == after) | (np.isnan(before) & np.isnan(after))
            distances = np.where(same, 0, np.nan_to_num(abs(after - before), nan=math.inf))
            yield group, share, float(distances @ weights)


def label(group: Group) -> str:
    return ", ".join(f"{field}={value}" for field, value in group)
