cimport cython

from stream_scale.mappings.mapping cimport Mapping
from stream_scale.scalers.core.clock cimport Clock
from stream_scale.scalers.core.features cimport Feature
from stream_scale.sketches.journal cimport Journal
from stream_scale.sketches.sketch cimport Sketch

@cython.no_gc
cdef class FilledFeature(Feature):
    cdef Feature inner, middle
    cdef Py_ssize_t learn(self, double value, Clock clock) except -1
    cdef Py_ssize_t learn_run(self, double* values, Py_ssize_t length, long long before, double* into) except -1 nogil
    cdef Py_ssize_t learn_batch(self, double* values, Py_ssize_t length) except -1
    cdef void count_batch(self, long long added)
    cdef void absorb(self, Feature other, Clock clock)
    cdef void settle(self)
    cdef Sketch current(self, Clock clock)
    cdef bint is_empty(self, Clock clock) except -1
    cdef Mapping working(self, Clock clock)
    cdef double apply(self, double x, Clock clock) except? -7
    cdef double fill(self, Clock clock, bint final) except? -7
    cdef dict describe(self, Clock clock)
    cdef dict state(self, Clock clock)
    cdef void load(self, object state, Clock clock)
    cdef Py_ssize_t retrace(self, Journal journal) except -1
