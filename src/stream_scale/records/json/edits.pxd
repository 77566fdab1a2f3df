from stream_scale.records.c_types cimport Bytes, ByteView, IndexView, ReadOnlyView, Text

ctypedef unsigned char* Cursor

cdef inline Cursor _put(Cursor out, Bytes text, Py_ssize_t size, Bytes limit) noexcept nogil
cdef Cursor _put_copy(Cursor out, Bytes text, Py_ssize_t first, Py_ssize_t start, Py_ssize_t end) noexcept nogil
cdef Py_ssize_t _key_end(Bytes text, Py_ssize_t first, Py_ssize_t at) noexcept nogil
cdef Py_ssize_t _key_start(Bytes text, Py_ssize_t first, Py_ssize_t at) noexcept nogil
