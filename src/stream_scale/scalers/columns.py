"""A scaler for each feature."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

from stream_scale.errors import ConfigError
from stream_scale.scalers.base import Scaler, as_template
from stream_scale.scalers.core.rules import Rule
from stream_scale.scalers.fills import Fill, checked_fill, set_fill
from stream_scale.scalers.normalizer import Normalizer
from stream_scale.scalers.parameters import feature_name, flag
from stream_scale.scalers.registry import from_config
from stream_scale.scalers.selection import RAW_SUFFIX, Selection, is_glob
from stream_scale.scalers.single import FeatureScaler


class ColumnScaler(Scaler):
    """Scales the features that `columns` names, each by its own kind of scaler.

    A name may be a glob, and a dotted name reaches into nested records. An exact name beats a glob,
    and may be that of a list of numbers. Other fields pass through. The scalers in `columns` only
    say how to scale: what is learned is held here. `keep_raw` also emits each unscaled value as
    `<name>_raw`. A missing value is replaced by `fill` and then scaled: the learned "median" or
    "mean", a number, or a dict of those by name.

    >>> import stream_scale as ss
    >>> scaler = ColumnScaler({"rating": ss.MinMaxScaler(bounds=(0, 10))}, keep_raw=True)
    >>> scaler.transform_one({"id": 17, "rating": 7})
    {'id': 17, 'rating': 0.7, 'rating_raw': 7}
    """

    def __init__(
        self, columns: Mapping[Any, Scaler], *, keep_raw: bool = False, fill: Fill = None
    ) -> None:
        if not isinstance(columns, Mapping) or not columns:
            raise ConfigError("a ColumnScaler needs a dict from feature names or globs to scalers")
        self.columns: dict[Any, Scaler] = {
            feature_name(name): as_template(
                scaler, FeatureScaler, Normalizer, holder="ColumnScaler"
            )
            for name, scaler in columns.items()
        }
        self.keep_raw = flag("keep_raw", keep_raw)
        self.fill = checked_fill(fill)
        for name in self.columns if keep_raw else ():
            if f"{name}{RAW_SUFFIX}" in self.columns:
                raise ConfigError(f"keep_raw would overwrite the feature '{name}{RAW_SUFFIX}'")
        self._start()

    def _select(self) -> Selection:
        by_name = self.fill if isinstance(self.fill, dict) else {}
        rules = {}
        for name, scaler in self.columns.items():
            can_fill = not (isinstance(self.fill, str) and isinstance(scaler, Normalizer))
            fill = by_name.get(name) if by_name or not can_fill else self.fill
            rules[name] = set_fill(self._rule_of(name), name, fill)
        plan = Selection(rules, keep_raw=self.keep_raw, fills=self.fill is not None)
        own_fills = {}
        for name in by_name.keys() - rules.keys():
            if (is_glob(name) and not plan.is_named(name)) or (
                pattern := plan.pattern_for(name)
            ) is None:
                raise ConfigError(f"fill names {name!r}, which is not one of the columns")
            if rules[pattern].norm:
                raise ConfigError(f"a Normalizer's features share a fill: give it for {pattern!r}")
            own_fills[name] = set_fill(self._rule_of(pattern), name, by_name[name])
        return replace(plan, own_fills=own_fills)

    def _arrange(self, patterns: Iterable[Any]) -> None:
        names = [name for name in (*patterns, *self.columns) if name in self.columns]
        vars(self)["columns"] = {name: self.columns[name] for name in names}

    def _rule_of(self, name: Any) -> Rule:
        return self.columns[name]._select().rules["*"]

    def _lasting_parameters(self) -> dict[str, Any]:
        columns = {name: scaler.without_forgetting() for name, scaler in self.columns.items()}
        return self._parameters() | {"columns": columns}

    @classmethod
    def _from_json(cls, parameters: dict[str, Any]) -> Self:
        columns = {name: from_config(config) for name, config in parameters.pop("columns")}
        if isinstance(parameters.get("fill"), list):
            parameters["fill"] = dict(parameters["fill"])
        return cls(columns, **parameters)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"columns": {"*": Normalizer()}}
