from stream_scale.records.c_types cimport Byte, Bytes

cdef bint is_shallow(bytes message) except -1
