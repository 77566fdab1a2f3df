from stream_scale.scalers.core.timeline cimport Timeline
from stream_scale.sketches.journal cimport Journal

cdef class Clock:
    cdef readonly long long records, late, future
    cdef double time
    cdef tuple timelines
    cdef bint was_late
    cdef int set_aside
    cdef Py_ssize_t tick(self, double time) except -1
    cdef bint is_steady(self, double time) noexcept
    cdef Timeline timeline(self, double window)
    cdef dict time_state(self)
    cdef void load_time(self, object state)
    cdef Py_ssize_t retrace(self, Journal journal) except -1
