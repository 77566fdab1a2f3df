cimport cython

from stream_scale.sketches.centroids cimport Centroids
from stream_scale.sketches.memory cimport allocate
from stream_scale.sketches.ties cimport PLAIN, SINGLES, Single, precision_of, tie_beside

@cython.final
cdef class Distribution:
    cdef Centroids centroids
    cdef Py_ssize_t size
    cdef bint exact
    cdef Py_ssize_t precision
    cdef double total, shrink
    cdef double* values
    cdef double* middle
    cdef double* start
    cdef double* rise
    cdef double* width
    cdef inline Py_ssize_t locate(self, double x) noexcept nogil
    cdef inline Py_ssize_t _tie(self, Py_ssize_t cell, double x) noexcept nogil
    cdef void move_to_ties(self, double* xs, Py_ssize_t length) noexcept nogil
    cdef inline double _rank_in(self, Py_ssize_t cell, double x) noexcept nogil
    cdef inline double _between(self, Py_ssize_t cell, double share) noexcept nogil
    cdef void lay_out(self, Centroids centroids, Py_ssize_t tables)
    cdef double rank(self, double x) noexcept nogil
    cdef void rank_many(self, double* xs, Py_ssize_t length, double* into) noexcept nogil
    cdef double cdf(self, double x) noexcept nogil
    cdef double share_up_to(self, double x) noexcept nogil
    cdef double quantile(self, double q) noexcept nogil
    cdef double value_at_rank(self, double rank) noexcept nogil

cdef Distribution for_quantiles(Centroids centroids)
cdef void rank_across(void** tables, double** cells, Py_ssize_t count) noexcept nogil
