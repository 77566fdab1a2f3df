from stream_scale.records.c_types cimport Bits, Bytes
from stream_scale.records.registry.edits cimport CLOSE, CUT, DOUBLE, FIELD, OPEN, VARINT
from stream_scale.records.registry.walker cimport Role, Walker
