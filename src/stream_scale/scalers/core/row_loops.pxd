from stream_scale.scalers.core.bank cimport Bank
from stream_scale.scalers.core.banks cimport Engine
from stream_scale.scalers.core.columns cimport Columns
from stream_scale.scalers.core.features cimport Feature
from stream_scale.scalers.core.slots cimport Slot
from stream_scale.sketches.memory cimport doubles

cdef void learn_by_row(Engine engine, list slots, Columns source, Columns target, object grouping, object times)
