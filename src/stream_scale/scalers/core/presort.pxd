from stream_scale.scalers.core.columns cimport Columns
from stream_scale.sketches.memory cimport doubles
from stream_scale.sketches.tdigest cimport LONG_RUN, TDigest
