from stream_scale.mappings.mapping cimport Mapping
from stream_scale.sketches.memory cimport doubles

cdef class Chain(Mapping):
    cdef Mapping first, then
    cdef double apply(self, double x) noexcept nogil
    cdef void apply_many(self, double* values, Py_ssize_t length, double* into) noexcept nogil
    cdef double invert(self, double y) noexcept nogil
