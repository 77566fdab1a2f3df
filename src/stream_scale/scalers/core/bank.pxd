cimport cython

from stream_scale.scalers.core.clock cimport Clock
from stream_scale.scalers.core.exact_window cimport ExactWindow
from stream_scale.scalers.core.features cimport FadingFeature, Feature
from stream_scale.scalers.core.filled cimport FilledFeature
from stream_scale.scalers.core.pane_window cimport PaneWindow
from stream_scale.scalers.core.rules cimport Rule
from stream_scale.scalers.core.scheduled cimport ScheduledFeature
from stream_scale.scalers.core.time_window cimport TimeWindow
from stream_scale.scalers.core.timeline cimport Timeline

@cython.final
@cython.no_gc
cdef class Bank(Clock):
    cdef list features
    cdef dict scattered
    cdef readonly long long stamp
    cdef Feature get(self, Py_ssize_t index)
    cdef Feature ensure(self, Py_ssize_t index, Rule rule)
    cdef Py_ssize_t put(self, Py_ssize_t index, Feature feature) except -1
    cdef list places(self)
    cdef void end_batch(self, long long rows)
