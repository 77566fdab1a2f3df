cimport cython

from stream_scale.sketches.memory cimport allocate

@cython.final
cdef class Columns:
    cdef readonly Py_ssize_t rows, count
    cdef object arrays
    cdef char** starts
    cdef Py_ssize_t* strides
    cdef Py_ssize_t* kinds
    cdef bint adjacent
    cdef readonly bint is_covered
    cpdef bint has_bare_row(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil
    cdef double* place(self, Py_ssize_t column, Py_ssize_t row, double* tile) noexcept nogil
    cdef void read(self, Py_ssize_t column, Py_ssize_t row, Py_ssize_t length, double* into) noexcept nogil
    cdef void write(self, Py_ssize_t column, Py_ssize_t row, Py_ssize_t length, double* values) noexcept nogil
    cdef void scatter(self, Py_ssize_t column, long long* places, double* into) noexcept nogil
    cdef void gather(self, Py_ssize_t column, long long* places, double* values) noexcept nogil
