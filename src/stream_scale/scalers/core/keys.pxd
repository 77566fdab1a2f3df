cimport cython

from stream_scale.scalers.core.values cimport is_nothing, read_number

cpdef object spell(object value)

@cython.final
cdef class Keys:
    cdef dict stored, remembered
    cpdef object part(self, object value)
    cpdef object of(self, object values)
