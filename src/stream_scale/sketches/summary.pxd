from stream_scale.sketches.extremes cimport Extremes
from stream_scale.sketches.journal cimport Journal
from stream_scale.sketches.memory cimport doubles
from stream_scale.sketches.moments cimport Moments
from stream_scale.sketches.sketch cimport Sketch
from stream_scale.sketches.tdigest cimport TDigest

cdef class Summary(Sketch):
    cdef readonly Moments moments
    cdef readonly Extremes extremes
    cdef readonly TDigest digest
    cdef Py_ssize_t add(self, double value) except -1
    cdef Py_ssize_t add_many(self, double* values, Py_ssize_t length) except -1 nogil
    cdef Py_ssize_t add_each(self, double* values, Py_ssize_t length) except -1 nogil
    cdef Py_ssize_t add_beside_moments(self, double* values, Py_ssize_t length) except -1 nogil
    cdef Py_ssize_t retrace(self, Journal journal) except -1
    cdef void add_copies(self, double value, double copies)
    cdef Py_ssize_t absorb(self, Sketch other) except -1
    cdef Py_ssize_t assign(self, Sketch other) except -1
