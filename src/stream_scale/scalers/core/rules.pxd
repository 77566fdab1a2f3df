from stream_scale.mappings.affine cimport Affine
from stream_scale.mappings.mapping cimport Mapping
from stream_scale.sketches.centroids cimport Centroids
from stream_scale.sketches.distribution cimport for_quantiles
from stream_scale.sketches.moments cimport Moments
from stream_scale.sketches.sketch cimport Sketch
from stream_scale.sketches.summary cimport Summary
from stream_scale.sketches.tdigest cimport TDigest

cdef class Rule:
    cdef readonly str kind
    cdef readonly Sketch empty
    cdef readonly bint has_digest, costly, curved, positive_only, needs_values
    cdef readonly double norm
    cdef Py_ssize_t patience
    cdef public bint by_time
    cdef public double window, half_life, fill
    cdef readonly Rule middle
    cdef Mapping fit(self, Sketch sketch)
    cdef Mapping fit_centroids(self, Centroids centroids)
    cdef Mapping fit_briefly(self, Sketch sketch)
    cdef double apply(self, Sketch sketch, double x) noexcept nogil
    cdef void apply_each(self, double* firsts, double* seconds, double* values, Py_ssize_t length, double* into) noexcept nogil
