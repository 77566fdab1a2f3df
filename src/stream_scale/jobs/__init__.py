"""The commands as functions. A source or sink is a file, `-`, or kafka://HOST:PORT/TOPIC."""

from stream_scale.jobs.fit import fit
from stream_scale.jobs.formats import Formats
from stream_scale.jobs.results import ScaledBatch
from stream_scale.jobs.transform import learn, transform

__all__ = ["Formats", "ScaledBatch", "fit", "learn", "transform"]
