cimport cython

from stream_scale.sketches.memory cimport all_finite, keep_finite
from stream_scale.sketches.sketch cimport FLAT_SIZE, FlatSketch, Sketch
from stream_scale.sketches.stored cimport finite

cdef class Moments(FlatSketch):
    cdef double center, residue, squares, factor
    cdef Py_ssize_t add(self, double value) except -1
    cdef Py_ssize_t add_many(self, double* values, Py_ssize_t length) except -1 nogil
    cdef Py_ssize_t add_each(self, double* values, Py_ssize_t length) except -1 nogil
    cdef void add_copies(self, double value, double copies)
    cdef Py_ssize_t absorb(self, Sketch other) except -1
    cdef void store(self, double* state) noexcept nogil
    cdef void fetch(self, double* state) noexcept nogil
    cdef void read(self, double* first, double* second) noexcept nogil
    cdef void trace(self, double* values, Py_ssize_t length, double keep, double** bases, double* firsts, double* seconds) noexcept nogil
    cdef void trail(self, double* end, Py_ssize_t count, Py_ssize_t every, double* states) noexcept nogil
    @cython.final
    cdef void fade(self, double share) noexcept nogil
    @cython.final
    cdef double average(self) noexcept nogil
    @cython.final
    cdef double deviation(self) noexcept nogil
    @cython.final
    cdef bint _add_block(self, double* values, Py_ssize_t length) noexcept nogil
    @cython.final
    cdef inline void _step(self, double* state, double value) noexcept nogil
    @cython.final
    cdef void _combine(self, double count, double center, double residue, double squares, double factor) noexcept nogil
    @cython.final
    cdef void _add_copies(self, double value, double copies) noexcept nogil

cdef void add_to_four(void** sketches, double** columns, Py_ssize_t length) noexcept nogil
