from stream_scale.mappings.affine cimport Affine
from stream_scale.mappings.mapping cimport Mapping, is_constant
from stream_scale.scalers.core.rules cimport Rule
from stream_scale.sketches.extremes cimport Extremes
from stream_scale.sketches.moments cimport Moments
from stream_scale.sketches.sketch cimport FlatSketch, Sketch

cdef class FlatRule(Rule):
    cdef Affine affine
    cdef void place(self, double* centers, double* lows, double* highs, Py_ssize_t length) noexcept nogil
    cdef Mapping fit(self, Sketch sketch)
    cdef Mapping fit_briefly(self, Sketch sketch)
    cdef double apply(self, Sketch sketch, double x) noexcept nogil
    cdef void apply_each(self, double* firsts, double* seconds, double* values, Py_ssize_t length, double* into) noexcept nogil
