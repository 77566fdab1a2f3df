from stream_scale.sketches.centroids cimport Centroids

ctypedef float Single

cdef Py_ssize_t PLAIN, DOUBLES, SINGLES

cdef double single(double value) noexcept nogil
cdef Py_ssize_t precision_of(Centroids centroids) noexcept nogil
cdef Py_ssize_t tie_beside(Centroids centroids, Py_ssize_t precision, Py_ssize_t cell, double x) noexcept nogil
cdef tuple aliases_of(Centroids centroids, Py_ssize_t precision)
