cdef void* allocate(Py_ssize_t size) except NULL
cdef double* doubles(object array) except NULL
cdef double* aligned(object array) except NULL
cdef bint all_finite(double* values, Py_ssize_t length) noexcept nogil
cdef bint is_sorted(double* values, Py_ssize_t length, bint ties) noexcept nogil
cdef Py_ssize_t count_below(double* rising, Py_ssize_t size, double x) noexcept nogil
cdef Py_ssize_t keep_finite(double* values, Py_ssize_t length, double* into) noexcept nogil
cdef str pack(double* values, Py_ssize_t length)
