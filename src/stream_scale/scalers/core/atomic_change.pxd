cimport cython

from stream_scale.scalers.core.bank cimport Bank
from stream_scale.scalers.core.banks cimport Engine
from stream_scale.scalers.core.features cimport Feature
from stream_scale.scalers.core.slots cimport Slot
from stream_scale.sketches.journal cimport Journal

@cython.final
cdef class AtomicChange:
    cdef Engine engine
    cdef Journal journal
    cdef list banks, admitted, keys
    cdef Py_ssize_t known
    cdef bint begun
    cdef list admit(self, list slots)
    cdef void cover(self, object key, list places)
    cdef void begin(self)
    cdef void _retrace(self)
    cdef void _undo(self)
