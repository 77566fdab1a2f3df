cimport cython

from stream_scale.mappings.mapping cimport Mapping
from stream_scale.scalers.core.clock cimport Clock
from stream_scale.scalers.core.features cimport Feature
from stream_scale.scalers.core.pane_window cimport PaneWindow
from stream_scale.scalers.core.rules cimport Rule
from stream_scale.scalers.core.timeline cimport Timeline, Track
from stream_scale.sketches.journal cimport Journal
from stream_scale.sketches.sketch cimport Sketch

@cython.no_gc
cdef class TimeWindow(Feature):
    cdef Timeline timeline
    cdef tuple windows
    cdef PaneWindow active
    cdef long long version, late
    cdef Py_ssize_t learn(self, double value, Clock clock) except -1
    cdef Py_ssize_t learn_run(self, double* values, Py_ssize_t length, long long before, double* into) except -1 nogil
    cdef void settle(self)
    cdef Sketch current(self, Clock clock)
    cdef bint is_empty(self, Clock clock) except -1
    cdef Mapping working(self, Clock clock)
    cdef double apply(self, double x, Clock clock) except? -7
    cdef dict describe(self, Clock clock)
    cdef dict state(self, Clock clock)
    cdef void load(self, object state, Clock clock)
    cdef Py_ssize_t retrace(self, Journal journal) except -1
    @cython.final
    cdef inline PaneWindow _follow(self)
    @cython.final
    cdef inline PaneWindow _serving(self)
    @cython.final
    cdef PaneWindow _proven(self)
    @cython.final
    cdef Py_ssize_t _switch(self) except -1
    @cython.final
    cdef PaneWindow _window_on(self, Track track)
