cimport cython

from stream_scale.mappings.affine cimport Affine
from stream_scale.mappings.mapping cimport Mapping
from stream_scale.scalers.core.admission cimport Admission
from stream_scale.scalers.core.bank cimport Bank
from stream_scale.scalers.core.features cimport Feature
from stream_scale.scalers.core.rules cimport Rule
from stream_scale.scalers.core.slots cimport Slot, Slots
from stream_scale.scalers.core.values cimport read_number

cdef class Engine:
    cdef readonly Slots slots
    cdef readonly Bank overall
    cdef readonly object groups
    cdef public object evicted, layout
    cdef readonly tuple by
    cdef readonly bint needs_time, frozen, pass_unknown
    cdef bint keep_raw, checks_signs, has_digests, fills
    cdef readonly list row_rules
    cdef long long min_count, max_groups, dropped_before
    cdef readonly long long evictions, refusals
    cdef tuple windows
    cdef Admission admission
    cdef list dropped
    cdef Bank learning_group(self, object key)
    cdef Bank touch(self, object key, long long stamp)
    cdef void evict(self)
    cdef Bank group(self, object key)
    @cython.final
    cdef Feature serving(self, Bank group, Py_ssize_t index)
    cpdef double fill_for(self, Slot slot, Bank group) except? -7
    cdef Mapping mapping_for(self, Slot slot, Bank group)
    @cython.final
    cdef inline Bank _bank_for(self, Bank group, Py_ssize_t index)
    cpdef bint holds_numbers(self, Slot slot) except -1
    cpdef bint has_values(self, object name) except -1
    cpdef Py_ssize_t check_position(self, Slot slot) except -1
    cdef Py_ssize_t check_sign(self, Slot slot, double number) except -1
    cpdef Py_ssize_t refuse_text(self, Slot slot, str kind) except -1
    cpdef Py_ssize_t refuse_unknown(self, Slot slot) except -1
    cpdef Py_ssize_t refuse_sign(self, Slot slot) except -1
