from stream_scale.records.c_types cimport Bits, Bytes, Output

cdef Py_ssize_t read_varint(Bytes data, Py_ssize_t at, Py_ssize_t end, long long* number) noexcept nogil
cdef Py_ssize_t read_string(Bytes data, Py_ssize_t at, Py_ssize_t end, long long* size) noexcept nogil
cdef Py_ssize_t varint_size(long long number) noexcept nogil
cdef Output write_varint(Output out, long long number) noexcept nogil
cdef Output write_string(Output out, Bytes string, Py_ssize_t size) noexcept nogil
