from stream_scale.kafka.clients.batches.fetch cimport BASE_OFFSET, BASE_TIME, CODEC, COUNT, END, IS_APPEND_TIME, NEXT_OFFSET, START, Table
from stream_scale.records.c_types cimport Bytes, ByteView, ReadOnlyView
from stream_scale.records.headers cimport are_headers
from stream_scale.records.varints cimport read_string, read_varint

cdef enum:
    _KEY, _KEY_SIZE, _VALUE, _VALUE_SIZE, _HEADERS, _HEADERS_SIZE, _TIME, _OFFSET, _COLUMNS
