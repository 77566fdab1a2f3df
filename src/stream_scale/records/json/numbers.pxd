from stream_scale.records.c_types cimport Byte, Bytes, ByteView, IndexView, Output, ReadOnlyView, Text

cdef Py_ssize_t _gather(
    ReadOnlyView data, IndexView starts, IndexView sizes, ByteView kinds, Output out, long long* offsets
) noexcept nogil
