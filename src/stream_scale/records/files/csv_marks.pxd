cimport cython

from stream_scale.records.c_types cimport Bits, Byte, Bytes

cdef enum:
    TILE = 256

ctypedef Byte ByteTable[256]
ctypedef Bits WordTable[256]
ctypedef Byte Flags[TILE]


@cython.final
cdef class Marks:
    cdef Byte places[TILE + 8]
    cdef Byte _delimiter
    cdef Bits _in_quotes, _last_flags

    cdef void restart(self) noexcept nogil
    cdef Py_ssize_t find(self, Bytes text) noexcept nogil
