cimport cython

from stream_scale.mappings.mapping cimport Mapping
from stream_scale.scalers.core.bank cimport Bank
from stream_scale.scalers.core.banks cimport Engine
from stream_scale.scalers.core.columns cimport Columns
from stream_scale.scalers.core.features cimport Feature
from stream_scale.scalers.core.slots cimport Slot
from stream_scale.sketches.memory cimport doubles

@cython.final
cdef class GroupRuns:
    cdef Engine engine
    cdef list slots, keys, banks
    cdef Columns source
    cdef object storage
    cdef long long* places
    cdef long long* last_rows
    cdef long long* stops
    cdef void learn(self, bint in_order)
    cpdef void transform(self, Columns target, bint inverse)
