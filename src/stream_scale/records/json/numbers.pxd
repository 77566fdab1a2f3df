from stream_scale.records.c_types cimport (
    Bits, Byte, Bytes, ByteView, FloatView, IndexView, Output, ReadOnlyView, Text
)

cdef Py_ssize_t _gather(
    ReadOnlyView data, IndexView starts, IndexView sizes, ByteView kinds, Output out, long long* offsets,
    double* signs
) noexcept nogil
cdef inline bint _ends_in_decimals(Bytes number, Py_ssize_t size) noexcept nogil
