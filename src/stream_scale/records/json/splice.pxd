cimport cython

from stream_scale.records.c_types cimport Bytes, ByteView, IndexView, ReadOnlyView, Text

ctypedef unsigned char* Cursor


@cython.final
cdef class _Splicer:
    cdef Bytes text
    cdef Bytes text_end
    cdef Cursor out
    cdef Cursor out_end
    cdef Py_ssize_t first
    cdef Py_ssize_t at
    cdef Py_ssize_t end
    cdef bint has_failed
    cdef IndexView rows
    cdef IndexView starts
    cdef IndexView sizes
    cdef IndexView kept
    cdef ReadOnlyView new
    cdef IndexView new_starts
    cdef IndexView new_sizes
    cdef Py_ssize_t edit

    cdef void edit_before(self, Py_ssize_t row, Py_ssize_t place) noexcept nogil
    cdef inline void replace(
        self, Py_ssize_t start, Py_ssize_t size, Bytes new, Py_ssize_t new_size, Bytes new_end
    ) noexcept nogil
    cdef void repeat(self, Py_ssize_t value) noexcept nogil


cdef Cursor _put(Cursor out, Bytes text, Py_ssize_t size, Bytes limit) noexcept nogil
