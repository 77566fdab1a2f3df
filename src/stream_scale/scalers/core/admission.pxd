cimport cython

from stream_scale.sketches.journal cimport Journal

@cython.final
cdef class Admission:
    cdef double patience
    cdef long long turned_away
    cdef dict witnesses
    cdef bint admits(self, object key, long long now, object oldest, long long stamp, long long groups) except -1
    cdef dict state(self)
    cdef void load(self, object state)
    cdef Py_ssize_t retrace(self, Journal journal) except -1
