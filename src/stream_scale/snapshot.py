"""Snapshots. They are built in `scalers`, since a scaler makes one and one makes a scaler."""

from stream_scale.scalers.snapshots.document import VERSION
from stream_scale.scalers.snapshots.snapshot import Snapshot

__all__ = ["VERSION", "Snapshot"]
