from stream_scale.scalers.core.banks cimport Engine
from stream_scale.scalers.core.fields cimport NOTHING, NUMBER, PASSING, Fields, as_dict, check_depth, is_object
from stream_scale.scalers.core.keys cimport Keys
from stream_scale.scalers.core.slots cimport Slot
from stream_scale.scalers.core.values cimport is_nothing, read_number

cdef list resolve(Engine engine, Fields fields)
cdef object key_in(Engine engine, Keys keys, dict record, Fields fields, object name)
