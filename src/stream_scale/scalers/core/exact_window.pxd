cimport cython

from stream_scale.scalers.core.clock cimport Clock
from stream_scale.scalers.core.features cimport Feature, follow
from stream_scale.scalers.core.recent_values cimport RecentValues
from stream_scale.scalers.core.rules cimport Rule
from stream_scale.sketches.journal cimport Journal
from stream_scale.sketches.memory cimport doubles
from stream_scale.sketches.sketch cimport FLAT_SIZE, FlatSketch, Sketch

@cython.no_gc
cdef class ExactWindow(Feature):
    cdef RecentValues recent
    cdef long long length, block_end, split, prefix_end, run, room
    cdef FlatSketch prefix
    cdef object storage
    cdef double* states
    cdef Py_ssize_t learn(self, double value, Clock clock) except -1
    cdef Py_ssize_t learn_run(self, double* values, Py_ssize_t length, long long before, double* into) except -1 nogil
    cdef Sketch current(self, Clock clock)
    cdef double apply(self, double x, Clock clock) except? -7
    cdef dict state(self, Clock clock)
    cdef void load(self, object state, Clock clock)
    cdef Py_ssize_t retrace(self, Journal journal) except -1
    @cython.final
    cdef inline void _enter(self, long long records) noexcept nogil
    @cython.final
    cdef void _forget_caches(self) noexcept nogil
    @cython.final
    cdef inline Py_ssize_t _catch_up(self) except -1 nogil
    @cython.final
    cdef inline double* _suffix(self) except NULL nogil
    @cython.final
    cdef Py_ssize_t _build(self, long long depth) except -1 nogil
    @cython.final
    cdef Py_ssize_t _reserve(self, long long room) except -1
