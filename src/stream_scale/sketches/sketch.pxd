from stream_scale.sketches.journal cimport Journal
from stream_scale.sketches.memory cimport doubles

cdef class Sketch:
    cdef double total
    cdef Py_ssize_t add(self, double value) except -1
    cdef Py_ssize_t add_many(self, double* values, Py_ssize_t length) except -1 nogil
    cdef Py_ssize_t add_each(self, double* values, Py_ssize_t length) except -1 nogil
    cdef void add_copies(self, double value, double copies)
    cdef Py_ssize_t absorb(self, Sketch other) except -1
    cdef Py_ssize_t assign(self, Sketch other) except -1
    cpdef Sketch blank(self)
    cpdef Sketch copy(self)
    cdef Py_ssize_t retrace(self, Journal journal) except -1

cdef Py_ssize_t FLAT_SIZE

cdef class FlatSketch(Sketch):
    cdef Py_ssize_t assign(self, Sketch other) except -1
    cdef Py_ssize_t retrace(self, Journal journal) except -1
    cdef void store(self, double* state) noexcept nogil
    cdef void fetch(self, double* state) noexcept nogil
    cdef void read(self, double* first, double* second) noexcept nogil
    cdef void trace(self, double* values, Py_ssize_t length, double keep, double** bases, double* firsts, double* seconds) noexcept nogil
    cdef void trail(self, double* end, Py_ssize_t count, Py_ssize_t every, double* states) noexcept nogil
