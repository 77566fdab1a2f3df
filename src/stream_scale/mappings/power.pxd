cimport cython

from stream_scale.mappings.mapping cimport LANES, Mapping

cdef class Power(Mapping):
    cdef double shift, side, pivot, exponent, mean, deviation, low, high, clip
    cdef double log_base, far_scale, at_zero
    cdef double near_power, far_power, per_near_power, per_far_power
    cdef double apply(self, double x) noexcept nogil
    cdef void apply_many(self, double* values, Py_ssize_t length, double* into) noexcept nogil
    cdef void apply_across(self, void** mappings, double** cells, Py_ssize_t count) noexcept nogil
    cdef double invert(self, double y) noexcept nogil
    @cython.final
    cdef void place(self, double pivot) noexcept nogil
    @cython.final
    cdef void bend(self, double exponent) noexcept nogil
    @cython.final
    cdef void find_positions(self, double* values, Py_ssize_t length, double* positions) noexcept nogil
    @cython.final
    cdef void find_heights(self, double* values, Py_ssize_t length, double* positions, double* heights) noexcept nogil
