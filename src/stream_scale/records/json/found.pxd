cimport cython

from stream_scale.records.c_types cimport Byte, ByteView, IndexView


@cython.final
cdef class Found:
    cdef Py_ssize_t count
    cdef Py_ssize_t* firsts
    cdef Py_ssize_t* columns
    cdef Py_ssize_t* starts
    cdef Py_ssize_t* sizes
    cdef Byte* kinds
    cdef Py_ssize_t room
    cdef object _firsts
    cdef object _table
    cdef object _kinds

    cdef int add(self, Py_ssize_t column, Py_ssize_t start, Py_ssize_t size, Byte kind) except -1 nogil
    cdef int _grow(self) except -1 nogil
    cdef int _allocate(self, Py_ssize_t room) except -1
    cdef object values(self, object data)
