from stream_scale.sketches.centroids cimport Centroids
from stream_scale.sketches.distribution cimport Distribution
from stream_scale.sketches.memory cimport doubles
from stream_scale.sketches.summary cimport Summary
from stream_scale.sketches.tdigest cimport TDigest
