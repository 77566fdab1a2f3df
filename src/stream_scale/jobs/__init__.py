"""The commands as functions. A source or sink is a file, `-`, or kafka://HOST:PORT/TOPIC."""

from stream_scale.jobs.fit import fit
from stream_scale.jobs.scaled_batch import ScaledBatch
from stream_scale.jobs.transform import learn, transform
from stream_scale.records.formats import Formats

__all__ = ["Formats", "ScaledBatch", "fit", "learn", "transform"]
