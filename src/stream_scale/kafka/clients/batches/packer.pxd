from stream_scale.records.c_types cimport Bytes, IndexView, Output, ReadOnlyView
from stream_scale.records.varints cimport varint_size, write_string, write_varint
