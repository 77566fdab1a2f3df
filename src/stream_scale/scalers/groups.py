"""A scaler for each key."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

from stream_scale.errors import ConfigError
from stream_scale.scalers.affine import StandardScaler
from stream_scale.scalers.base import Scaler, as_template
from stream_scale.scalers.columns import ColumnScaler
from stream_scale.scalers.core import bank_state
from stream_scale.scalers.parameters import count, feature_name
from stream_scale.scalers.registry import from_config
from stream_scale.scalers.selection import Selection
from stream_scale.scalers.single import FeatureScaler


class GroupScaler(Scaler):
    """Scales each record by what was learned for its key, the value of the `by` fields.

    A feature with fewer than `min_count` values in its group, and a record without a key, are
    scaled by what was learned from all records. Past `max_groups`, the group that learned least
    recently is dropped. Every spelling of a value is one key, so 7 and "7.0" are one group.

    >>> import stream_scale as ss
    >>> scaler = GroupScaler(ss.MaxAbsScaler(), by="sensor", min_count=1)
    >>> scaler.learn_one({"sensor": "a", "x": 10})
    >>> scaler.learn_one({"sensor": "b", "x": 1000})
    >>> [scaler.transform_one({"sensor": key, "x": 5})["x"] for key in "abc"]
    [0.5, 0.005, 0.005]
    """

    def __init__(
        self,
        scaler: Scaler,
        by: str | int | Sequence[str | int],
        *,
        min_count: int = 30,
        max_groups: int = 100_000,
    ) -> None:
        self.scaler: Scaler = as_template(scaler, FeatureScaler, ColumnScaler, holder="GroupScaler")
        is_one = isinstance(by, str | bytes) or not isinstance(by, Iterable)
        names: Any = [by] if is_one else by
        self.by = [feature_name(name) for name in names]
        if not self.by:
            raise ConfigError("by must name at least one field")
        for name in self.by:
            if self.scaler.selection.is_named(name):
                raise ConfigError(f"{name!r} cannot be both a group's key and a feature")
        self.min_count = count("min_count", min_count)
        self.max_groups = count("max_groups", max_groups)
        self._start()

    @property
    def groups(self) -> list[Any]:
        """The keys as text (tuples, for several `by` fields), least recently learned first."""
        with self._engine.turn:
            return list(self._engine.groups)

    def describe(self, group: Any = None) -> dict[Any, dict[str, Any]]:
        """Return each feature's counts and fitted values: over all records, or for one key."""
        if group is None:
            return super().describe()
        with self._engine.turn:
            key = self._engine.keys.of(group)
            if key not in self._engine.groups:
                raise ConfigError(f"there is no group {group!r}")
            return bank_state.describe_bank(self._engine, self._engine.groups[key])

    def _select(self) -> Selection:
        return replace(
            self.scaler._select(),
            by=tuple(self.by),
            min_count=self.min_count,
            max_groups=self.max_groups,
        )

    def _arrange(self, patterns: Iterable[Any]) -> None:
        self.scaler._arrange(patterns)

    def _lasting_parameters(self) -> dict[str, Any]:
        return super()._lasting_parameters() | {"scaler": self.scaler.without_forgetting()}

    @classmethod
    def _from_json(cls, parameters: dict[str, Any]) -> Self:
        return cls(from_config(parameters.pop("scaler")), **parameters)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"scaler": StandardScaler(), "by": "group"}
