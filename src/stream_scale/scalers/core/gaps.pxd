from stream_scale.scalers.core.bank cimport Bank
from stream_scale.scalers.core.banks cimport Engine
from stream_scale.scalers.core.fields cimport NOTHING, NUMBER, Fields, as_dict, is_object
from stream_scale.scalers.core.slots cimport Slot
from stream_scale.sketches.memory cimport doubles

cdef Py_ssize_t fill_gaps(Engine engine, Fields fields, Bank group) except -1
cpdef double fill_of(object engine, Slot slot, Bank group) except? -1
cdef tuple filled_features(object engine)
cdef list absent_from(Fields fields, object names)
cdef dict with_null(object record, object name, object filled, str prefix)
