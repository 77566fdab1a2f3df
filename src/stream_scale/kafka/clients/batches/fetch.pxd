from stream_scale.records.c_types cimport Bits, Bytes, ReadOnlyView
from stream_scale.records.varints cimport read_string, read_varint

ctypedef long long[:, ::1] Table

cdef enum:
    START, END, CODEC, COUNT, BASE_OFFSET, NEXT_OFFSET, BASE_TIME, IS_APPEND_TIME, COLUMNS
