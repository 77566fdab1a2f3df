cimport cython

from stream_scale.records.c_types cimport Bits, Byte, Bytes

cdef enum:
    TILE = 256


@cython.final
cdef class Marks:
    cdef Byte places[TILE + 8]
    cdef Byte _delimiter
    cdef Bits _in_quotes, _last_flags

    cdef void restart(self) noexcept nogil
    cdef Py_ssize_t find(self, Bytes text) noexcept nogil
