"""Every sketch of every feature."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Self, cast

from stream_scale.scalers.base import Learner, Scaler
from stream_scale.scalers.core import bank_state
from stream_scale.scalers.core.rules import ProfileRule
from stream_scale.scalers.parameters import feature_name
from stream_scale.scalers.selection import Selection
from stream_scale.sketches import Extremes, Moments, TDigest
from stream_scale.sketches.summary import Summary


@dataclass(frozen=True)
class FeatureProfile:
    """A copy of what a profile knows of one feature."""

    count: int
    missing: int
    moments: Moments
    extremes: Extremes
    digest: TDigest


class Profile(Learner):
    """Learns moments, extremes and a digest, of every numeric field or of these names and globs.

    >>> profile = Profile()
    >>> for value in (1, 2, None, 9):
    ...     profile.learn_one({"x": value})
    >>> profile["x"].missing, profile["x"].moments.mean, profile["x"].digest.quantile(0.5)
    (1, 4.0, 2.0)
    """

    def __init__(
        self, features: Iterable[str | int] | None = None, *, ignore: Iterable[str | int] = ()
    ) -> None:
        self._given = {
            "features": None if features is None else sorted_names(features),
            "ignore": sorted_names(ignore),
        }
        self._start()

    @classmethod
    def like(cls, scaler: Scaler) -> Self:
        """Return an empty profile of the features that `scaler` selects."""
        return cls(scaler.selection.patterns, ignore=scaler.selection.by)

    @classmethod
    def of_digests(cls, scaler: Scaler) -> Self:
        """Return the profile held in a scaler that keeps a digest of every feature."""
        entries = []
        for name in scaler.features:
            digest = cast(TDigest, bank_state.sketch_of(scaler._engine, name)[0])
            state = Summary.around(digest).state()
            entries.append({"name": name, "seen": digest.count, "learned": {"sketch": state}})
        profile = cls.like(scaler)
        profile.load_banks([{"records": scaler.records, "features": entries}])
        return profile

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        """Undo `saved`."""
        parameters = dict(saved["config"])
        if parameters.pop("class") != "Profile":
            raise ValueError("its drift reference is no Profile")
        profile = cls(**parameters)
        profile.load_banks([saved["bank"]])
        return profile

    def saved(self) -> dict[str, Any]:
        """Return the parameters and sketches as JSON values."""
        return {"config": self.config(), "bank": next(self.saved_banks(mappings=False))}

    def __getitem__(self, name: Hashable) -> FeatureProfile:
        sketch, seen = bank_state.sketch_of(self._engine, name)
        summary = cast(Summary, sketch.copy())
        missing = max(self.records - seen, 0)
        return FeatureProfile(seen, missing, summary.moments, summary.extremes, summary.digest)

    def __contains__(self, name: Hashable) -> bool:
        return name in self.features

    def _parameters(self) -> dict[str, Any]:
        return dict(self._given)

    def _select(self) -> Selection:
        rule = ProfileRule("profile", Summary())
        rules = dict.fromkeys(self._given["features"] or ["*"], rule)
        return Selection(rules, ignored=tuple(self._given["ignore"] or ()))


def sorted_names(names: Iterable[str | int]) -> tuple[str | int, ...]:
    unique = {feature_name(name) for name in ([names] if isinstance(names, str) else names)}
    return tuple(sorted(unique, key=lambda name: (isinstance(name, str), name)))
