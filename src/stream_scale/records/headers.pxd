from stream_scale.records.c_types cimport Bytes, IndexView, Output, ReadOnlyView, Text
from stream_scale.records.varints cimport read_string, read_varint, varint_size, write_string, write_varint

cdef bint are_headers(Bytes data, Py_ssize_t at, Py_ssize_t end) noexcept nogil
