cimport cython

from stream_scale.records.c_types cimport Byte, Bytes, ByteView, Text
from stream_scale.records.json.found cimport Found

ctypedef unsigned char* Cursor


cdef class Cutter:
    cdef readonly Py_ssize_t line
    cdef Found _records

    cdef int _add(self, Bytes text, Py_ssize_t start, Py_ssize_t end, Py_ssize_t line) except -1 nogil
    cdef object _cut(self, object data, Py_ssize_t used)


@cython.final
cdef class LineCutter(Cutter):
    cdef bint _after_return


@cython.final
cdef class ValueCutter(Cutter):
    cdef readonly bint is_in_array
    cdef readonly bint is_lost
    cdef Py_ssize_t _written
    cdef Py_ssize_t _breaks

    cdef Py_ssize_t _copy_value(self, Bytes text, Py_ssize_t at, Py_ssize_t size, Cursor out) noexcept nogil


cdef Py_ssize_t _find(Bytes text, Byte letter, Py_ssize_t at, Py_ssize_t size) noexcept nogil
cdef bint _is_space(Byte letter) noexcept nogil
cdef bint _breaks_line(Bytes text, Py_ssize_t at) noexcept nogil
