cimport cython
from cpython.ref cimport Py_REFCNT

from stream_scale.scalers.core.banks cimport Engine
from stream_scale.scalers.core.fields cimport LIST, NESTED, NOTHING, NUMBER, Fields, as_dict, as_list
from stream_scale.scalers.core.slots cimport Slot

cdef extern from "Python.h":
    ctypedef struct PyFloatObject:
        double ob_fval

@cython.final
cdef class Pattern:
    cdef Py_ssize_t shape
    cdef dict record
    cdef list floats
    cdef dict filled(self, Fields fields, dict record)

cpdef object list_like(object given, list values)

@cython.final
cdef class Writer:
    cdef Py_ssize_t cursor, changes
    cdef bint keep_raw
    cdef dict write(self, Engine engine, Fields fields, dict record, dict output, bint numbers)
    cdef object _list(self, Fields fields, object given)
    cdef inline Py_ssize_t _next(self, Fields fields) except -1
