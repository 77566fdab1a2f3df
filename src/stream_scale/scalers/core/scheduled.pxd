cimport cython

from stream_scale.mappings.mapping cimport Mapping
from stream_scale.scalers.core.clock cimport Clock
from stream_scale.scalers.core.features cimport Feature
from stream_scale.scalers.core.rules cimport Rule
from stream_scale.sketches.extremes cimport Extremes
from stream_scale.sketches.journal cimport Journal
from stream_scale.sketches.tdigest cimport TDigest

@cython.no_gc
cdef class ScheduledFeature(Feature):
    cdef Mapping mapping
    cdef long long leeway
    cdef Py_ssize_t learn(self, double value, Clock clock) except -1
    cdef Py_ssize_t learn_run(self, double* values, Py_ssize_t length, long long before, double* into) except -1 nogil
    cdef void settle(self)
    cdef Mapping working(self, Clock clock)
    cdef double apply(self, double x, Clock clock) except? -7
    cdef void load(self, object state, Clock clock)
    cdef Py_ssize_t retrace(self, Journal journal) except -1
    cdef void refit(self)
    cdef void find_leeway(self)
    @cython.final
    cdef inline Py_ssize_t take(self, TDigest digest, double value) except -1
    @cython.final
    cdef Py_ssize_t _decide(self, TDigest digest, bint is_event) except -1
    @cython.final
    cdef Py_ssize_t take_run(self, TDigest digest, double* values, Py_ssize_t length, double* into) except -1 nogil

cdef long long leeway_for(double held, long long unsettled) noexcept
