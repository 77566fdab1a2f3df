"""A scaler for each feature."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

from stream_scale.errors import ConfigError
from stream_scale.scalers.base import Scaler, as_template
from stream_scale.scalers.normalizer import Normalizer
from stream_scale.scalers.parameters import feature_name, flag
from stream_scale.scalers.registry import from_config
from stream_scale.scalers.selection import RAW_SUFFIX, Selection
from stream_scale.scalers.single import FeatureScaler


class ColumnScaler(Scaler):
    """Scales the features that `columns` names, each by its own kind of scaler.

    A name may be a glob, and a dotted name reaches into nested records. An exact name beats a glob.
    Other fields pass through. The scalers in `columns` only say how to scale: what is learned is
    held here. `keep_raw` also emits each unscaled value as `<name>_raw`.

    >>> import stream_scale as ss
    >>> scaler = ColumnScaler({"rating": ss.MinMaxScaler(bounds=(0, 10))}, keep_raw=True)
    >>> scaler.transform_one({"id": 17, "rating": 7})
    {'id': 17, 'rating': 0.7, 'rating_raw': 7}
    """

    def __init__(self, columns: Mapping[Any, Scaler], *, keep_raw: bool = False) -> None:
        if not isinstance(columns, Mapping) or not columns:
            raise ConfigError("a ColumnScaler needs a dict from feature names or globs to scalers")
        self.columns: dict[Any, Scaler] = {
            feature_name(name): as_template(
                scaler, FeatureScaler, Normalizer, holder="ColumnScaler"
            )
            for name, scaler in columns.items()
        }
        self.keep_raw = flag("keep_raw", keep_raw)
        for name in self.columns if keep_raw else ():
            if f"{name}{RAW_SUFFIX}" in self.columns:
                raise ConfigError(f"keep_raw would overwrite the feature '{name}{RAW_SUFFIX}'")
        self._start()

    def _select(self) -> Selection:
        rules = {name: scaler._select().rules["*"] for name, scaler in self.columns.items()}
        return Selection(rules, keep_raw=self.keep_raw)

    def _lasting_parameters(self) -> dict[str, Any]:
        columns = {name: scaler.without_forgetting() for name, scaler in self.columns.items()}
        return {"columns": columns, "keep_raw": self.keep_raw}

    @classmethod
    def _from_json(cls, parameters: dict[str, Any]) -> Self:
        columns = {name: from_config(config) for name, config in parameters.pop("columns")}
        return cls(columns, **parameters)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"columns": {"*": Normalizer()}}
