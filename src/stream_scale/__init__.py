"""Feature scaling for streams."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stream_scale.difference import diff as diff
    from stream_scale.drift import DriftHistory as DriftHistory
    from stream_scale.drift import DriftMonitor as DriftMonitor
    from stream_scale.drift import DriftReport as DriftReport
    from stream_scale.drift import FeatureDrift as FeatureDrift
    from stream_scale.errors import ConfigError as ConfigError
    from stream_scale.errors import DataError as DataError
    from stream_scale.errors import Error as Error
    from stream_scale.errors import SnapshotError as SnapshotError
    from stream_scale.errors import UnknownFeatureError as UnknownFeatureError
    from stream_scale.jobs import Formats as Formats
    from stream_scale.jobs import ScaledBatch as ScaledBatch
    from stream_scale.jobs.drift import calibrate as calibrate
    from stream_scale.jobs.drift import watch as watch
    from stream_scale.jobs.fit import fit as fit
    from stream_scale.jobs.transform import learn as learn
    from stream_scale.jobs.transform import transform as transform
    from stream_scale.kafka.observer import Observer as Observer
    from stream_scale.kafka.observer import Totals as Totals
    from stream_scale.kafka.snapshots.follower import follow as follow
    from stream_scale.kafka.snapshots.topic import history as history
    from stream_scale.kafka.snapshots.topic import load_published as load_published
    from stream_scale.kafka.snapshots.topic import publish as publish
    from stream_scale.kafka.snapshots.topic import rollback as rollback
    from stream_scale.scalers import ColumnScaler as ColumnScaler
    from stream_scale.scalers import FrozenScaler as FrozenScaler
    from stream_scale.scalers import GroupScaler as GroupScaler
    from stream_scale.scalers import MaxAbsScaler as MaxAbsScaler
    from stream_scale.scalers import MinMaxScaler as MinMaxScaler
    from stream_scale.scalers import Normalizer as Normalizer
    from stream_scale.scalers import PowerTransformer as PowerTransformer
    from stream_scale.scalers import Profile as Profile
    from stream_scale.scalers import QuantileTransformer as QuantileTransformer
    from stream_scale.scalers import RobustScaler as RobustScaler
    from stream_scale.scalers import Scaler as Scaler
    from stream_scale.scalers import StandardScaler as StandardScaler
    from stream_scale.snapshot import Snapshot as Snapshot
else:  # A type checker would take any misspelt name for one of these.
    from stream_scale.scalers import CLASSES

    # Names are imported on first use, so that neither the command nor a scaler waits for the rest.
    _NAMES = {
        "difference": ["diff"],
        "drift": ["DriftHistory", "DriftMonitor", "DriftReport", "FeatureDrift"],
        "errors": ["ConfigError", "DataError", "Error", "SnapshotError", "UnknownFeatureError"],
        "jobs": ["Formats", "ScaledBatch", "fit", "learn", "transform"],
        "jobs.drift": ["calibrate", "watch"],
        "kafka.observer": ["Observer", "Totals"],
        "kafka.snapshots.follower": ["follow"],
        "kafka.snapshots.topic": ["history", "load_published", "publish", "rollback"],
        "scalers": ["Scaler", *CLASSES],
        "snapshot": ["Snapshot"],
    }
    _HOMES = {name: module for module, names in _NAMES.items() for name in names}
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'stream_scale' has no attribute {name!r}")
        module = import_module(f"stream_scale.{_HOMES[name]}")
        return globals().setdefault(name, getattr(module, name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
