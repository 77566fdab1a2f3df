cimport cython

from stream_scale.sketches.memory cimport allocate, count_below, doubles, pack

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
cdef Centroids of_sorted(double* values, Py_ssize_t length)
cdef Centroids with_sorted(Centroids points, double* values, Py_ssize_t length)
