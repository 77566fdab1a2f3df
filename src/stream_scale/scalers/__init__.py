"""The scalers: sketches for each feature, and the rule that fits a mapping from them."""

from importlib import import_module
from typing import TYPE_CHECKING

from stream_scale.scalers.registry import CLASSES, class_named
from stream_scale.scalers.registry import from_config as from_config

if TYPE_CHECKING:
    from stream_scale.scalers.affine import *  # noqa: F403
    from stream_scale.scalers.base import Learner as Learner
    from stream_scale.scalers.base import Scaler as Scaler
    from stream_scale.scalers.columns import ColumnScaler as ColumnScaler
    from stream_scale.scalers.frozen import FrozenScaler as FrozenScaler
    from stream_scale.scalers.groups import GroupScaler as GroupScaler
    from stream_scale.scalers.nonlinear import *  # noqa: F403
    from stream_scale.scalers.normalizer import Normalizer as Normalizer
    from stream_scale.scalers.profile import Profile as Profile
    from stream_scale.scalers.selection import Selection as Selection
else:
    # Classes are imported on first use, so that the command can read the registry at once.
    _HOMES = {"Learner": "base", "Scaler": "base", "Selection": "selection"}

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        if name not in CLASSES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return class_named(name)
