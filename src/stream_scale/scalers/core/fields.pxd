cimport cython

from stream_scale.scalers.core.banks cimport Engine
from stream_scale.scalers.core.slots cimport Slot
from stream_scale.scalers.core.values cimport is_nothing, read_number
from stream_scale.sketches.memory cimport doubles

# As constants, these cost no load in the loops of other modules.
cdef enum:
    PASSING, NUMBER, NOTHING, RESPELT, NESTED, LIST

@cython.final
cdef class Fields:
    cdef list slots, keys, respelt
    cdef bint flat, dotted, nested, positions
    cdef object storage
    cdef double* numbers
    cdef char* kinds
    cdef char* selected
    cdef Py_ssize_t count, others, shape, met_shape
    cdef Py_ssize_t read(self, Engine engine, dict record) except -1
    cdef Py_ssize_t _walk(self, Engine engine, dict record, Slot parent, Py_ssize_t place, Py_ssize_t depth) except -1
    cdef Py_ssize_t _spread(self, Engine engine, list values, Slot parent, Py_ssize_t place) except -1
    cdef inline Py_ssize_t _take(self, Engine engine, Slot slot, object value, Py_ssize_t place) except -1
    cdef Py_ssize_t settle(self, Engine engine, Slot slot, object value, Py_ssize_t place) except -1
    cdef Py_ssize_t _check_names(self) except -1
    cdef bint _skim(self, Engine engine, dict record) except -1
    cdef void _grow(self)
    cdef Py_ssize_t classify(self, Engine engine, object value, Py_ssize_t place) except -1

cpdef dict as_dict(object x)
cpdef bint is_object(object value) except -1
cpdef bint is_list(object value) except -1
cpdef list as_list(object values)
cpdef Py_ssize_t check_depth(object name, Py_ssize_t depth) except -1
