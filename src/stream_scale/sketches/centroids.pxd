cimport cython

from stream_scale.sketches.memory cimport all_finite, allocate, count_below, doubles, is_sorted, keep_finite, pack

@cython.final
cdef class Centroids:
    cdef Py_ssize_t size, capacity
    cdef double total
    cdef double* values
    cdef double* weights
    cdef char* points
    cdef bint is_exact(self) noexcept nogil
    cdef inline void append(self, double value, double weight, bint point) noexcept nogil
    cdef void extend(self, Centroids source, Py_ssize_t start, Py_ssize_t stop) noexcept nogil
    cdef double shrink(self) noexcept nogil

cdef Centroids reserve(Py_ssize_t capacity)
cdef Centroids points_of(double* finite, Py_ssize_t count, double* more, Py_ssize_t length)
cdef Centroids with_value(Centroids points, double value)
