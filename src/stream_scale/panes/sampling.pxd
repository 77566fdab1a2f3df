from stream_scale.sketches.memory cimport doubles

cdef long long kept_beside(long long block, Py_ssize_t halvings) noexcept nogil
cdef long long floor(double x) noexcept nogil
