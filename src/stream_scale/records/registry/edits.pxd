from stream_scale.records.c_types cimport (
    Bits, ByteView, FloatView, IndexView, Output, ReadOnlyView, Text
)

cdef Py_ssize_t CUT, VARINT, COPY, NULLABLE, DOUBLE, FIELD, OPEN, CLOSE
