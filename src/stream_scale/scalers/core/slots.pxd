cimport cython

from stream_scale.scalers.core.features cimport Feature
from stream_scale.scalers.core.rules cimport Rule

@cython.final
cdef class Slot:
    cdef readonly object name, raw_key, whole
    cdef readonly Rule rule
    cdef readonly tuple meant
    cdef readonly bint named
    cdef bint dotted, explored, met
    cdef Py_ssize_t index
    cdef object key, label
    cdef dict children
    cdef list positions
    cdef Feature feature

@cython.final
cdef class Slots:
    cdef readonly object selection
    cdef Slot root
    cdef Rule only_rule
    cdef frozenset learned
    cdef Py_ssize_t cached
    cdef readonly dict indexes
    cdef readonly list names
    cdef public object last_heading
    cdef void forget(self)
    cpdef Slot top(self, object key)
    cdef Slot find(self, Slot parent, object key)
    cdef Slot position(self, Slot parent, Py_ssize_t index)
    cdef Py_ssize_t explore(self, Slot slot) except -1
    cdef Slot _new(self, object name, object key)
    cdef Py_ssize_t index_of(self, Slot slot) except -2
    cdef Py_ssize_t admit(self, Slot slot) except -1
    cdef bint has_room(self, Py_ssize_t newcomers) noexcept
    cdef Py_ssize_t check_room(self, Py_ssize_t newcomers) except -1
