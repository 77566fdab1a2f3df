cimport cython

from stream_scale.scalers.core.fields cimport NESTED, NUMBER, Fields, as_dict
from stream_scale.scalers.core.record_engine cimport RecordEngine
from stream_scale.scalers.core.respellings cimport key_in
from stream_scale.scalers.core.slots cimport Slot
from stream_scale.scalers.core.values cimport seconds_or_nan
from stream_scale.sketches.memory cimport doubles

@cython.final
cdef class RecordRows:
    cdef readonly Py_ssize_t count
    cdef Py_ssize_t room, width, shape
    cdef double* numbers
    cdef object storage
    cdef list labels
    cdef set names
    cdef Fields fields
    cdef Py_ssize_t add(self, RecordEngine engine, object x, double time) except -1
    cdef void _allocate(self, Py_ssize_t width)
