from stream_scale.mappings.mapping cimport LANES, Mapping
from stream_scale.mappings.norms cimport normalize
from stream_scale.scalers.core.bank cimport Bank
from stream_scale.scalers.core.banks cimport Engine
from stream_scale.scalers.core.features cimport Feature
from stream_scale.scalers.core.fields cimport NESTED, NOTHING, NUMBER, PASSING, Fields
from stream_scale.scalers.core.rules cimport Rule
from stream_scale.scalers.core.slots cimport Slot
from stream_scale.scalers.core.timeline cimport Timeline
from stream_scale.sketches.memory cimport allocate
from stream_scale.sketches.sketch cimport FlatSketch

cdef Py_ssize_t learn_fields(Engine engine, Fields fields, Bank group) except -1
cdef Py_ssize_t scale_fields(Engine engine, Fields fields, Bank group, bint inverse) except -1
