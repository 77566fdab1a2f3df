cimport cython

from stream_scale.mappings.mapping cimport Mapping
from stream_scale.scalers.core.clock cimport Clock
from stream_scale.scalers.core.features cimport Feature, follow
from stream_scale.scalers.core.rules cimport Rule
from stream_scale.scalers.core.scheduled cimport ScheduledFeature, leeway_for
from stream_scale.scalers.core.timeline cimport Track
from stream_scale.sketches.journal cimport Journal
from stream_scale.sketches.sketch cimport FlatSketch, Sketch
from stream_scale.sketches.tdigest cimport TDigest

@cython.no_gc
cdef class PaneWindow(ScheduledFeature):
    cdef list panes
    cdef Track track
    cdef double width, first, open_id, held
    cdef Sketch open, closed
    cdef Py_ssize_t learn(self, double value, Clock clock) except -1
    cdef Py_ssize_t learn_run(self, double* values, Py_ssize_t length, long long before, double* into) except -1 nogil
    cdef void settle(self)
    cdef Sketch current(self, Clock clock)
    cdef bint is_empty(self, Clock clock) except -1
    cdef Mapping working(self, Clock clock)
    cdef double apply(self, double x, Clock clock) except? -7
    cdef dict state(self, Clock clock)
    cdef void load(self, object state, Clock clock)
    cdef Py_ssize_t retrace(self, Journal journal) except -1
    cdef void refit(self)
    cdef void find_leeway(self)
    @cython.final
    cdef Py_ssize_t put(self, double pane_id, double value) except -1
    @cython.final
    cdef Py_ssize_t put_run(self, double pane_id, double* values, Py_ssize_t length, double* into) except -1
    @cython.final
    cdef double scale(self, double x) except? -7
    @cython.final
    cdef Py_ssize_t expire(self, long long records) except -1
    @cython.final
    cdef Py_ssize_t _drop_before(self, double first) except -1
    @cython.final
    cdef Py_ssize_t _open(self, double pane_id) except -1
    @cython.final
    cdef Sketch _merged(self)
