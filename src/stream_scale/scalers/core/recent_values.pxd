cimport cython

from stream_scale.sketches.journal cimport Journal
from stream_scale.sketches.memory cimport doubles, pack

@cython.final
@cython.no_gc
cdef class RecentValues:
    cdef object array
    cdef double* entries
    cdef Py_ssize_t capacity, moved
    cdef long long head, tail, oldest, written
    cdef bint noted
    cdef double* at(self, long long place) noexcept nogil
    cdef Py_ssize_t append(self, long long record, double value) except -1 nogil
    cdef void drop_before(self, long long record) noexcept nogil
    cdef Py_ssize_t slide(self, double* values, Py_ssize_t length, long long before, long long window, long long last_head, long long* heads) except -1 nogil
    cdef dict state(self)
    cdef Py_ssize_t retrace(self, Journal journal) except -1
    cdef Py_ssize_t _make_room(self) except -1 nogil
    cdef Py_ssize_t _reallocate(self, Py_ssize_t capacity) except -1
