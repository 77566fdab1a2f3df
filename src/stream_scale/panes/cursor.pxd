cimport cython

from stream_scale.panes.sampling cimport floor, kept_beside
from stream_scale.sketches.memory cimport doubles

cdef long long NOWHERE
cdef double NO_TIME

@cython.final
cdef class Cursor:
    cdef object level
    cdef dict overwritten
    cdef bint by_time
    cdef double length, block, low, high
    cdef long long kept
    cdef long long* number
    cdef Py_ssize_t halvings, size, capacity, earlier
    cdef double* room
    cdef double* pane
    cdef void start(self, object table, object level, long long* number)
    cdef long long locate(self, double place) noexcept
    cdef bint add_pane(self, long long number) except -1
    cdef void point_at(self, long long number)
    cdef void thin(self, double cells)
    cdef void _look(self)
