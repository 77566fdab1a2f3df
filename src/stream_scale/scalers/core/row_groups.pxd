cimport cython

from stream_scale.sketches.memory cimport doubles

@cython.final
cdef class Grouping:
    cdef readonly list keys
    cdef object storage
    cdef long long* codes
