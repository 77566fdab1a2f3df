cimport cython

from stream_scale.sketches.journal cimport Journal

@cython.final
@cython.no_gc
cdef class Track:
    cdef double latest, first
    cdef long long records, idle, unreported
    cdef Py_ssize_t retrace(self, Journal journal) except -1

@cython.final
@cython.no_gc
cdef class Timeline:
    cdef double window, width, pane
    cdef Track current, aside
    cdef tuple others
    cdef long long tenure, votes, version, set_aside
    cdef bint fits, is_late, waits
    cdef Py_ssize_t tick(self, double time) except -1
    cdef bint is_steady(self, double time) noexcept
    cdef bint outweighs_jump(self, Track track) noexcept
    cdef void end_batch(self, long long rows)
    cdef void infer(self, long long held, long long late) noexcept
    cdef dict state(self)
    cdef void load(self, object state)
    cdef Py_ssize_t retrace(self, Journal journal) except -1
    cdef void advance(self, Track track, double time) noexcept
    cdef Py_ssize_t _route(self, double time, bint ahead) except -1
    cdef Track _track_for(self, double time, bint ahead)
    cdef bint _takes_over(self, Track track, bint ahead) noexcept
    cdef void _switch(self, Track track, double time, bint ahead)
    cdef void _forget_tracks(self)
