cimport cython

@cython.final
cdef class Journal:
    cdef bint rewinding
    cdef double* numbers
    cdef Py_ssize_t capacity, next_number, next_thing
    cdef list things
    cdef double number(self, double present) except? -1
    cdef Py_ssize_t count(self, Py_ssize_t present) except? -1
    cdef object thing(self, object present)
    cdef void rewind(self) noexcept
