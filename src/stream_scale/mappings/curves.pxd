from stream_scale.mappings.mapping cimport Mapping
from stream_scale.mappings.normal cimport normal_score, normal_share
from stream_scale.sketches.memory cimport count_below, doubles, pack

cdef class Logarithm(Mapping):
    cdef double shift
    cdef double apply(self, double x) noexcept nogil
    cdef double invert(self, double y) noexcept nogil

cdef class Polyline(Mapping):
    cdef readonly object knots, heights
    cdef bint normal
    cdef Py_ssize_t size
    cdef double* xs
    cdef double* ys
    cdef double apply(self, double x) noexcept nogil
    cdef double invert(self, double y) noexcept nogil
