cimport cython

cdef extern from "pythread.h":
    unsigned long PyThread_get_thread_ident()

@cython.final
cdef class Turn:
    cdef Py_ssize_t depth
    cdef unsigned long long owner
    cdef bint contended
    cdef object waiting
    cdef Py_ssize_t take(self) except -1
    cdef Py_ssize_t leave(self) except -1
    cdef Py_ssize_t _wait(self, unsigned long long me) except -1
