cimport cython

from stream_scale.sketches.centroids cimport Centroids, points_of, reserve, with_value
from stream_scale.sketches.compaction cimport compact
from stream_scale.sketches.distribution cimport Distribution
from stream_scale.sketches.folding cimport fold
from stream_scale.sketches.journal cimport Journal
from stream_scale.sketches.memory cimport all_finite, doubles, keep_finite, pack
from stream_scale.sketches.sketch cimport Sketch

cdef Py_ssize_t LONG_RUN

cdef class TDigest(Sketch):
    cdef readonly double compression
    cdef Centroids merged, ranked
    cdef object buffer
    cdef double* pending
    cdef Py_ssize_t buffered, capacity, settled, alike
    cdef bint noted
    cdef Distribution answers
    cdef Py_ssize_t add(self, double value) except -1
    cdef Py_ssize_t add_many(self, double* values, Py_ssize_t length) except -1 nogil
    cdef Py_ssize_t add_each(self, double* values, Py_ssize_t length) except -1 nogil
    cdef Py_ssize_t retrace(self, Journal journal) except -1
    cdef void add_copies(self, double value, double copies)
    cdef Py_ssize_t absorb(self, Sketch other) except -1
    cdef Py_ssize_t assign(self, Sketch other) except -1
    cpdef Sketch blank(self)
    @cython.final
    cdef void absorb_settled(self, TDigest other)
    @cython.final
    cdef Centroids gathered_settled(self)
    @cython.final
    cdef bint add_event(self, double value) except -1
    @cython.final
    cdef Py_ssize_t uneventful(self, double* values, Py_ssize_t length) noexcept nogil
    @cython.final
    cdef inline Py_ssize_t _count_alike(self) noexcept nogil
    @cython.final
    cdef inline double _first(self) noexcept nogil
    @cython.final
    cdef void _empty_buffer(self)
    @cython.final
    cdef Distribution distribution(self)
    @cython.final
    cdef Centroids gathered(self)
    @cython.final
    cdef Py_ssize_t _append(self, double* values, Py_ssize_t length) except -1 nogil
    @cython.final
    cdef void _absorb(self, Centroids centroids, double* values, Py_ssize_t length)
    @cython.final
    cdef void _grow(self, Py_ssize_t needed)
    @cython.final
    cdef void _flush_with(self, double* values, Py_ssize_t length)
    @cython.final
    cdef void _replace(self, Centroids everything)
    @cython.final
    cdef Centroids _gathered_with(self, double* values, Py_ssize_t length)
    @cython.final
    cdef object _ask(self, object where, Py_ssize_t question)
