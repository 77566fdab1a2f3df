cimport cython

from stream_scale.mappings.mapping cimport Mapping
from stream_scale.mappings.norms cimport normalize
from stream_scale.scalers.core.banks cimport Bank, Engine
from stream_scale.scalers.core.fields cimport NESTED, NOTHING, NUMBER, PASSING, Fields, as_dict
from stream_scale.scalers.core.outputs cimport Pattern
from stream_scale.scalers.core.rules cimport Rule
from stream_scale.scalers.core.slots cimport Slot
from stream_scale.scalers.core.values cimport key_part, seconds
from stream_scale.sketches.memory cimport allocate

@cython.final
cdef class Workspace:
    cdef Fields fields
    cdef Pattern pattern, resting
    cdef Py_ssize_t last_shape, cursor

cdef class RecordEngine(Engine):
    cdef Workspace idle
    @cython.final
    cdef Py_ssize_t _learn(self, object x, object t) except -1
    @cython.final
    cdef inline Workspace _take_workspace(self)
    @cython.final
    cdef object _group_key(self, dict record)
    @cython.final
    cdef Py_ssize_t _check(self, Fields fields) except -1
    @cython.final
    cdef dict _map_record(self, object x, bint inverse)
    @cython.final
    cdef Py_ssize_t _scale(self, Fields fields, Bank group, bint inverse) except -1
    @cython.final
    cdef dict _write(self, dict record, dict output, Workspace space, bint numbers, bint keep_raw)
