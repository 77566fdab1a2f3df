cimport cython

from stream_scale.records.c_types cimport Bits, Bytes, IndexView, Output, ReadOnlyView

ctypedef struct Entry:
    Bytes text
    Py_ssize_t size
    Py_ssize_t scope
    Py_ssize_t code


ctypedef Entry* EntryAt


@cython.final
cdef class Dictionary:
    cdef bytearray _storage
    cdef Entry* _entries
    cdef Py_ssize_t _places
    cdef Py_ssize_t _count

    cdef Py_ssize_t find(self, Py_ssize_t scope, Bytes text, Py_ssize_t size) noexcept nogil
    cdef int add(self, Py_ssize_t scope, Bytes text, Py_ssize_t size, Py_ssize_t code) except -1
    cdef Entry* _entry(self, Py_ssize_t scope, Bytes text, Py_ssize_t size) noexcept nogil
    cdef int _resize(self, Py_ssize_t places) except -1


cdef Bits _mixed(Bits state, Bits word) noexcept nogil
