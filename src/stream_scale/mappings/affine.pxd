cimport cython

from stream_scale.mappings.mapping cimport Mapping
from stream_scale.sketches.memory cimport aligned
from stream_scale.sketches.stored cimport finite

cdef class Affine(Mapping):
    cdef double center, divisor, shrink, width, offset, floor, ceiling
    cdef double apply(self, double x) noexcept nogil
    cdef void apply_many(self, double* values, Py_ssize_t length, double* into) noexcept nogil
    cdef double invert(self, double y) noexcept nogil
    cdef void invert_many(self, double* values, Py_ssize_t length, double* into) noexcept nogil
    @cython.final
    cdef void fit(self, double center, double low, double high) noexcept nogil
    @cython.final
    cdef double apply_fitted(self, double center, double low, double high, double x) noexcept nogil
    @cython.final
    cdef void apply_each(self, double* centers, double* lows, double* highs, double* values, Py_ssize_t length, double* into) noexcept nogil
    @cython.final
    cdef Affine copy(self)

cdef class AffineCycle(Mapping):
    cdef readonly Py_ssize_t period
    cdef object storage
    cdef double* table
    cdef void apply_many(self, double* values, Py_ssize_t length, double* into) noexcept nogil
