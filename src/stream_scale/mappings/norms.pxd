cdef void normalize(double* values, Py_ssize_t length, double order) noexcept nogil
cdef void normalize_tile(double* tile, Py_ssize_t width, Py_ssize_t rows, double order) noexcept nogil
