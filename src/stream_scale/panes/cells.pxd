from stream_scale.sketches.memory cimport doubles

cpdef enum:
    HIDDEN = 8
    CELL = 9

cdef void add_values(double* cell, char* x, Py_ssize_t step, Py_ssize_t* rows, Py_ssize_t length) noexcept nogil
cdef void add_pairs(double* cell, char* x, Py_ssize_t x_step, char* y, Py_ssize_t y_step, Py_ssize_t length) noexcept nogil
cdef void fold_row(double* target, double* source, Py_ssize_t width, bint paired) noexcept nogil
