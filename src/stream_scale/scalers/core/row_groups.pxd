cimport cython

from stream_scale.mappings.mapping cimport Mapping
from stream_scale.scalers.core.banks cimport Bank, Engine
from stream_scale.scalers.core.columns cimport Columns
from stream_scale.scalers.core.features cimport Feature
from stream_scale.scalers.core.slots cimport Slot
from stream_scale.sketches.memory cimport doubles, keep_finite

@cython.final
cdef class Grouping:
    cdef readonly list keys
    cdef object storage
    cdef long long* codes
    cdef tuple _runs(self)
