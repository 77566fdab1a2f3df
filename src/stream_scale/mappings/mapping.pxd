cdef enum:
    LANES = 16

cdef class Mapping:
    cdef double apply(self, double x) noexcept nogil
    cdef void apply_many(self, double* values, Py_ssize_t length, double* into) noexcept nogil
    cdef void apply_across(self, void** mappings, double** cells, Py_ssize_t count) noexcept nogil
    cdef double invert(self, double y) noexcept nogil
    cdef void invert_many(self, double* values, Py_ssize_t length, double* into) noexcept nogil

cdef bint is_constant(double low, double high) noexcept nogil
