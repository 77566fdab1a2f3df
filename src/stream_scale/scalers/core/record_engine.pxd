cimport cython

from stream_scale.scalers.core.bank cimport Bank
from stream_scale.scalers.core.banks cimport Engine
from stream_scale.scalers.core.features cimport Feature
from stream_scale.scalers.core.field_loops cimport learn_fields, scale_fields
from stream_scale.scalers.core.fields cimport NOTHING, NUMBER, Fields, as_dict
from stream_scale.scalers.core.gaps cimport absent_from, fill_gaps, filled_features, with_null
from stream_scale.scalers.core.keys cimport Keys
from stream_scale.scalers.core.outputs cimport Pattern, Writer
from stream_scale.scalers.core.respellings cimport key_in, resolve
from stream_scale.scalers.core.slots cimport Slot
from stream_scale.scalers.core.turns cimport Turn
from stream_scale.scalers.core.values cimport seconds
from stream_scale.sketches.memory cimport doubles

cdef class Holder:
    cdef readonly RecordEngine _engine

@cython.final
cdef class Workspace:
    cdef Fields fields
    cdef Pattern pattern, resting
    cdef Writer writer
    cdef Py_ssize_t last_shape

cdef class RecordEngine(Engine):
    cdef Workspace idle
    cdef readonly Turn turn
    cdef readonly Keys keys
    cdef dict filled_names
    cdef Py_ssize_t filled_from
    cpdef object filled(self)
    @cython.final
    cdef inline Bank _read(self, Fields fields, dict record)
    @cython.final
    cdef Py_ssize_t _learn(self, object x, object t) except -1
    @cython.final
    cdef inline Workspace _take_workspace(self)
    @cython.final
    cdef object _group_key(self, dict record, Fields fields)
    @cython.final
    cdef Py_ssize_t _check(self, Fields fields) except -1
    @cython.final
    cdef dict _map_record(self, object x, bint inverse)
    @cython.final
    cdef inline dict _map_in_turn(self, object x, bint inverse)
