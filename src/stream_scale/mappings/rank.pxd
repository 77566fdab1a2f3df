from stream_scale.mappings.mapping cimport LANES, Mapping
from stream_scale.mappings.normal cimport normal_score, normal_scores, normal_share
from stream_scale.sketches.centroids cimport Centroids, reserve
from stream_scale.sketches.distribution cimport Distribution, rank_across
from stream_scale.sketches.ties cimport aliases_of, single

cdef class Rank(Mapping):
    cdef Distribution table
    cdef bint normal
    cdef double apply(self, double x) noexcept nogil
    cdef void apply_many(self, double* values, Py_ssize_t length, double* into) noexcept nogil
    cdef void apply_across(self, void** mappings, double** cells, Py_ssize_t count) noexcept nogil
    cdef double invert(self, double y) noexcept nogil
