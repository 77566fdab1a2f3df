"""The kinds of scaler, for snapshots, the command line and the adapters.

This module is light, so that the command can list the kinds without loading them.
"""

import inspect
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from stream_scale.errors import ConfigError


class Entry(NamedTuple):
    """A class's module in this package, and its `--scale` kinds with the parameters they fix."""

    module: str
    kinds: Mapping[str, Mapping[str, Any]] = {}


CLASSES = {
    "StandardScaler": Entry("affine", {"standard": {}}),
    "MinMaxScaler": Entry("affine", {"minmax": {}}),
    "MaxAbsScaler": Entry("affine", {"maxabs": {}}),
    "RobustScaler": Entry("affine", {"robust": {}}),
    "QuantileTransformer": Entry(
        "nonlinear",
        {
            "quantile": {"output_distribution": "uniform"},
            "quantile-normal": {"output_distribution": "normal"},
        },
    ),
    "PowerTransformer": Entry(
        "nonlinear",
        {
            "box-cox": {"method": "box-cox"},
            "yeo-johnson": {"method": "yeo-johnson"},
            "log": {"lmbda": 0},
        },
    ),
    "Normalizer": Entry(
        "normalizer",
        {"l1-norm": {"norm": "l1"}, "l2-norm": {"norm": "l2"}, "max-norm": {"norm": "max"}},
    ),
    "ColumnScaler": Entry("columns"),
    "GroupScaler": Entry("groups"),
    "Profile": Entry("profile"),
    "FrozenScaler": Entry("frozen"),
}
KINDS = {
    kind: (name, fixed) for name, entry in CLASSES.items() for kind, fixed in entry.kinds.items()
}


def class_named(name: object) -> Any:
    if not isinstance(name, str) or name not in CLASSES:
        raise ConfigError(f"there is no scaler called {name!r}")
    return _loaded(name)


@cache
def _loaded(name: str) -> Any:
    return getattr(import_module(f"{__package__}.{CLASSES[name].module}"), name)


def class_behind(kind: type) -> Any:
    """Return the class of ours that this one is or extends."""
    ours = (cls for cls in kind.__mro__ if cls.__name__ in CLASSES)
    found = next((cls for cls in ours if cls is class_named(cls.__name__)), None)
    if found is None:
        raise ConfigError(f"{kind.__name__} is not one of stream_scale's scalers")
    return found


@cache
def defaults_of(kind: type) -> Mapping[str, Any]:
    return {name: p.default for name, p in inspect.signature(kind).parameters.items()}


def from_config(config: Mapping[str, Any]) -> Any:
    """Return an unlearned scaler or profile from what its `config()` gave."""
    parameters = dict(config)
    kind = class_named(parameters.pop("class", None))
    if not hasattr(kind, "_from_json"):
        raise ConfigError(f"a {kind.__name__} has no parameters to be made from")
    if unknown := sorted(parameters.keys() - defaults_of(kind).keys()):
        raise ConfigError(f"{kind.__name__} has no parameter {unknown[0]!r}")
    return kind._from_json(parameters)
