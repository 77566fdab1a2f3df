"""Feature scaling for streams."""

from importlib import import_module
from typing import TYPE_CHECKING

from stream_scale.errors import ConfigError, DataError, Error, SnapshotError, UnknownFeatureError

if TYPE_CHECKING:
    from stream_scale.difference import diff
    from stream_scale.drift import DriftHistory, DriftMonitor, DriftReport, FeatureDrift
    from stream_scale.jobs import Formats, ScaledBatch
    from stream_scale.jobs.drift import calibrate, watch
    from stream_scale.jobs.fit import fit
    from stream_scale.jobs.transform import learn, transform
    from stream_scale.kafka.observer import Observer, Totals
    from stream_scale.kafka.snapshots.follower import follow
    from stream_scale.kafka.snapshots.topic import history, load_published, publish, rollback
    from stream_scale.scalers import (
        ColumnScaler,
        FrozenScaler,
        GroupScaler,
        MaxAbsScaler,
        MinMaxScaler,
        Normalizer,
        PowerTransformer,
        Profile,
        QuantileTransformer,
        RobustScaler,
        Scaler,
        StandardScaler,
    )
    from stream_scale.snapshot import Snapshot

__all__ = [
    "ColumnScaler",
    "ConfigError",
    "DataError",
    "DriftHistory",
    "DriftMonitor",
    "DriftReport",
    "Error",
    "FeatureDrift",
    "Formats",
    "FrozenScaler",
    "GroupScaler",
    "MaxAbsScaler",
    "MinMaxScaler",
    "Normalizer",
    "Observer",
    "PowerTransformer",
    "Profile",
    "QuantileTransformer",
    "RobustScaler",
    "ScaledBatch",
    "Scaler",
    "Snapshot",
    "SnapshotError",
    "StandardScaler",
    "Totals",
    "UnknownFeatureError",
    "calibrate",
    "diff",
    "fit",
    "follow",
    "history",
    "learn",
    "load_published",
    "publish",
    "rollback",
    "transform",
    "watch",
]

# Names are imported on first use, so that neither the command nor a scaler waits for the rest.
# Those that are not listed here are scalers.
_HOMES = {
    "Snapshot": "snapshot",
    "diff": "difference",
    **dict.fromkeys(["DriftHistory", "DriftMonitor", "DriftReport", "FeatureDrift"], "drift"),
    **dict.fromkeys(["history", "load_published", "publish", "rollback"], "kafka.snapshots.topic"),
    "Observer": "kafka.observer",
    "Totals": "kafka.observer",
    "follow": "kafka.snapshots.follower",
    **dict.fromkeys(["fit", "learn", "transform"], "jobs"),
    **dict.fromkeys(["calibrate", "watch"], "jobs.drift"),
    **dict.fromkeys(["Formats", "ScaledBatch"], "jobs"),
}

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one of these.

    def __getattr__(name: str) -> object:
        if name not in __all__ and name not in import_module(f"{__name__}.scalers").CLASSES:
            raise AttributeError(f"module 'stream_scale' has no attribute {name!r}")
        module = import_module(f"stream_scale.{_HOMES.get(name, 'scalers')}")
        return globals().setdefault(name, getattr(module, name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
