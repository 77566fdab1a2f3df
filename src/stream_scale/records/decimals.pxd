from stream_scale.records.c_types cimport (
    Bits, Bytes, ByteView, FloatView, IndexView, Output, ReadOnlyView, Text
)

cdef Py_ssize_t _gather(
    ReadOnlyView data, IndexView starts, IndexView sizes, ByteView into, IndexView ends,
    FloatView signs, IndexView words
) noexcept nogil
cdef bint _ends_in_decimals(Bytes number, Py_ssize_t size) noexcept nogil
